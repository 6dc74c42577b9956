// Assumes: Pi's live session compacts, stops and sends requests through the members used below.
//
// Pi compacts. We say when, and write the summary if nobody else does. Pi has no events for that, so the seam wraps a
// few methods of this one session, and puts them back at shutdown. docs/architecture.md lists each, and why.

import type { Api, Model } from "@earendil-works/pi-ai";
import {
  AgentSession,
  type AgentSessionEvent,
  type CompactionResult,
  type ExtensionContext,
  type generateSummaryWithUsage,
  type InputEvent,
  type SessionBeforeCompactEvent,
  type SessionCompactEvent,
  type SessionCompactFailedEvent,
  type SessionEntry,
  type SettingsManager,
  type TurnEndEvent,
} from "@earendil-works/pi-coding-agent";
import { isOwnCompaction } from "../stored.ts";
import { type ControlHooks, Controls } from "./controls.ts";
import { keptInOrder } from "./order.ts";
import { liveSession, Patches, shadow } from "./patch.ts";

export type CompactionSettings = ReturnType<SettingsManager["getCompactionSettings"]>;
export type HookResult = { cancel?: boolean; compaction?: CompactionResult } | undefined;
export type Turn = Pick<TurnEndEvent, "message" | "toolResults">;
export type Input = Omit<InputEvent, "type">;
type RetryCallbacks = Parameters<typeof generateSummaryWithUsage>[12];
type Messages = AgentSession["messages"];
type Stream = AgentSession["agent"]["streamFunction"];

/** Only `beforeCompact` may throw, which Pi reports as the compaction's error. */
export interface Hooks extends ControlHooks {
  /** Pi's "compact now, and keep how much?", given what the user's settings say. */
  due(settings: CompactionSettings, hasInstructions: boolean): CompactionSettings;
  /** Pi's "who has a summary?". */
  beforeCompact(event: SessionBeforeCompactEvent, askOthers: () => Promise<HookResult>): Promise<HookResult>;
  /** No other extension has heard of it yet. */
  compactionFailed(): void;
  /** Every other extension has heard of it. */
  afterCompact(event: SessionCompactEvent | SessionCompactFailedEvent): Promise<{ recordTokens: number }>;
  /** A message has passed other extensions' `input` handlers, which have left `text`. */
  submitted(input: Input, text: string): void;
  /** It would start a run, which waits. False keeps it from being sent. */
  admit(input: Input): Promise<boolean>;
  /** The turn's entries are stored, other extensions' drafts included. The run waits. */
  turnEnded(turn: Turn): Promise<void>;
  /** A message that starts a turn is stored. The request waits. */
  inputStored(): Promise<void>;
  /** The messages of a request. `filter` runs every other extension's handlers. */
  context(messages: Messages, filter: (messages: Messages) => Promise<Messages>): Promise<Messages>;
  /** The same for its body. */
  payload(payload: unknown, filter: (payload: unknown) => Promise<unknown>): Promise<unknown>;
}

/** What Pi sends its own summary request with. */
export interface Route {
  model: Model<Api>;
  apiKey?: string;
  headers?: Record<string, string>;
  env?: Record<string, string>;
  thinkingLevel?: AgentSession["thinkingLevel"];
}

/**
 * What we call on the session itself. The `pi` object will not do: where SDK sessions share a resource loader, it acts
 * on the one that was created last.
 */
type Live = Pick<
  AgentSession,
  | "clearQueue"
  | "getActiveToolNames"
  | "getAllTools"
  | "getSteeringMessages"
  | "isBashRunning"
  | "isStreaming"
  | "refreshContext"
  | "resourceLoader"
  | "sendCustomMessage"
  | "sendUserMessage"
  | "sessionManager"
  | "setActiveToolsByName"
  | "setModel"
  | "setThinkingLevel"
  | "thinkingLevel"
>;

interface Private {
  _runAutoCompaction(reason: "threshold" | "overflow", willRetry: boolean): Promise<boolean>;
  _getSummarizationRequestAuth(model: Model<Api>, signal: AbortSignal): Promise<Route>;
  _emit(event: AgentSessionEvent): void;
  _runInputHandlers(
    text: string,
    images: Input["images"],
    source: Input["source"],
    streamingBehavior: Input["streamingBehavior"],
  ): Promise<Pick<Input, "text" | "images"> | undefined>;
}

const NEEDED = [
  "_runAutoCompaction",
  "_runInputHandlers",
  "_emit",
  "_getSummarizationRequestAuth",
  "abortCompaction",
  "abortRetry",
  "agent.streamFunction",
  "agent.subscribe",
  "clearQueue",
  "compact",
  "dispose",
  "extensionRunner.emit",
  "extensionRunner.emitBeforeProviderRequest",
  "extensionRunner.emitContext",
  "prompt",
  "refreshContext",
  "resourceLoader.getExtensions",
  "sendCustomMessage",
  "sendUserMessage",
  "sessionManager.appendCustomEntry",
  "setModel",
  "settingsManager.getCompactionSettings",
];

const SPARE: SessionEntry = {
  type: "message",
  id: "pi-autocompact-spare",
  parentId: null,
  timestamp: "",
  message: { role: "user", content: ".", timestamp: 0 },
};

export class Seam {
  /** Pi's own, with the values that it is really using. */
  readonly settings: SettingsManager;
  readonly controls: Controls;
  readonly #session: AgentSession;
  readonly #patches = new Patches();
  /** Events and calls of our own, which the wrappers only pass on. */
  readonly #announced = new WeakSet<object>();
  #keepsChat = false;
  #compactingFor: SessionBeforeCompactEvent["reason"] | undefined;

  /** Throws, with nothing changed, if this Pi lacks something. */
  constructor(ctx: ExtensionContext, hooks: Hooks) {
    const session = liveSession(ctx);
    const memberAt = (path: string): unknown =>
      path.split(".").reduce<unknown>((owner, key) => Reflect.get(Object(owner), key), session);
    const missing = NEEDED.find((path) => typeof memberAt(path) !== "function");
    if (missing) throw new Error(`its session has no ${missing}`);
    this.#session = session;
    this.settings = session.settingsManager;
    this.#answerPi(hooks);
    this.controls = new Controls(session, this.#patches, hooks, ctx.mode === "tui");
    this.#watchInput(hooks);
    this.#watchAgent(hooks);
  }

  /** An `input` handler of ours would delay a message to a running agent past Pi's next look at its queue. */
  #watchInput(hooks: Hooks): void {
    const inOrder = keptInOrder();
    this.#patches.wrap(this.#private, "_runInputHandlers", (run, text, images, source, streamingBehavior) => {
      const input = { text, images, source, streamingBehavior };
      const handled = run(text, images, source, streamingBehavior);
      // Pi gets any error from `handled` itself.
      handled.then((left) => left && hooks.submitted(input, left.text)).catch(() => undefined);
      if (streamingBehavior) return inOrder(handled);
      return handled.then(async (left) => (left && (await hooks.admit(input)) ? left : undefined));
    });
  }

  #watchAgent(hooks: Hooks): void {
    const { agent, extensionRunner } = this.#session;
    const stop = agent.subscribe((event) => {
      if (event.type === "turn_end") return hooks.turnEnded(event);
      if (event.type === "message_end" && ["user", "custom"].includes(event.message.role)) return hooks.inputStored();
    });
    this.#patches.add(stop);
    this.#patches.wrap(extensionRunner, "emitContext", (emit, messages) => hooks.context(messages, emit));
    this.#patches.wrap(extensionRunner, "emitBeforeProviderRequest", (emit, payload) => hooks.payload(payload, emit));
  }

  #answerPi(hooks: Hooks): void {
    const answer: SettingsManager["getCompactionSettings"] = (model) =>
      hooks.due(this.settings.getCompactionSettings(model), this.controls.hasInstructions);
    // Sessions of one SDK program may share a settings manager.
    this.#patches.proxy(this.#session, "settingsManager", "getCompactionSettings", answer);
    this.#patches.wrap(this.#session.extensionRunner, "emit", async (emit, event) => {
      if (this.#announced.has(event)) return emit(event);
      switch (event.type) {
        case "session_before_compact":
          return this.#beforeCompact(event, hooks, () => emit(event));
        case "session_compact":
          await emit(asPisOwn(event));
          return this.#amendEnd((await hooks.afterCompact(event)).recordTokens);
        case "session_compact_failed":
          hooks.compactionFailed();
          await emit(event);
          return void (await hooks.afterCompact(event));
        default:
          return emit(event);
      }
    });
  }

  async #beforeCompact(
    event: SessionBeforeCompactEvent,
    hooks: Hooks,
    askOthers: () => Promise<unknown>,
  ): Promise<HookResult> {
    if (event.branchEntries.at(-1)?.id === SPARE.id) event.branchEntries.pop();
    this.#compactingFor = event.reason;
    try {
      return await hooks.beforeCompact(event, askOthers as () => Promise<HookResult>);
    } finally {
      this.#compactingFor = undefined;
    }
  }

  /** Pi tells its client next. With no result, the TUI does not redraw the chat. */
  #amendEnd(recordTokens: number): void {
    const emit = this.#private._emit.bind(this.#session);
    const undo = shadow(this.#session, "_emit", (event: AgentSessionEvent): void => {
      if (event.type !== "compaction_end") return emit(event);
      undo();
      if (event.result?.estimatedTokensAfter !== undefined) event.result.estimatedTokensAfter += recordTokens;
      emit(this.#keepsChat ? { ...event, result: undefined } : event);
    });
  }

  detach(): void {
    this.controls.poseAsRunning(false);
    this.#patches.undo();
  }

  get live(): Live {
    return this.#session;
  }

  /**
   * Pi's automatic compaction, which neither aborts a run nor refuses messages. With nothing to cut it emits nothing.
   * `keepsChat` leaves the TUI's screen as it is.
   */
  async compact(isOverflow: boolean, keepsChat = false): Promise<void> {
    const { sessionManager } = this.#session;
    // Pi always keeps a message, even one that cannot fit. So its one look at the branch finds a spare one at the end.
    const undo = shadow(sessionManager, "getBranch", (): SessionEntry[] => {
      undo();
      return [...sessionManager.getBranch(), { ...SPARE, parentId: sessionManager.getLeafId() }];
    });
    this.#keepsChat = keepsChat;
    try {
      await this.#private._runAutoCompaction(isOverflow ? "overflow" : "threshold", isOverflow);
    } finally {
      undo();
      this.#keepsChat = false;
    }
  }

  /** Tells Pi's client, and no extension. */
  tellClient(event: AgentSessionEvent): void {
    this.#private._emit(event);
  }

  /** Tells other extensions of a compaction that we have written to the session ourselves. */
  async announce(event: SessionCompactEvent): Promise<void> {
    const told = asPisOwn(event);
    this.#announced.add(told);
    this.#session.refreshContext();
    await this.#session.extensionRunner.emit(told);
  }

  /** Inside Pi's compaction, the retries of our request are announced as its own would be. */
  get retryCallbacks(): RetryCallbacks {
    const reason = this.#compactingFor;
    if (!reason) return undefined;
    return {
      onRetryScheduled: (attempt, maxAttempts, delayMs, errorMessage) =>
        this.tellClient({ type: "summarization_retry_scheduled", attempt, maxAttempts, delayMs, errorMessage }),
      onRetryAttemptStart: () =>
        this.tellClient({ type: "summarization_retry_attempt_start", source: "compaction", reason }),
      onRetryFinished: () => this.tellClient({ type: "summarization_retry_finished" }),
    };
  }

  route(model: Model<Api>, signal: AbortSignal): Promise<Route> {
    return this.#private._getSummarizationRequestAuth(model, signal);
  }

  /** With Pi's headers, identity and timeouts. Pi would keep warming a request that has the session's own id. */
  readonly stream: Stream = (...request) => {
    const undo = shadow(this.#session.sessionManager, "getSessionId", () => "");
    try {
      return this.#session.agent.streamFunction(...request);
    } finally {
      undo();
    }
  };

  get #private(): Private {
    return this.#session as unknown as Private;
  }
}

/** We write in Pi's place, so a listener that skips other compactors' summaries must not skip ours. */
function asPisOwn(event: SessionCompactEvent): SessionCompactEvent {
  return { ...event, fromExtension: event.fromExtension && !isOwnCompaction(event.compactionEntry) };
}
