// Assumes: the class that Pi exports is that of the live session, which compacts through the members used below.
// This is the only file that holds that session. Each change is to its own objects, never to a prototype, and is undone.
import type { Api, Model } from "@earendil-works/pi-ai";
import {
  AgentSession,
  type CompactionResult,
  type ExtensionContext,
  type generateSummaryWithUsage,
  type SessionBeforeCompactEvent,
  type SessionCompactEvent,
  type SessionCompactFailedEvent,
  type SessionEntry,
  type SettingsManager,
  type TurnEndEvent,
} from "@earendil-works/pi-coding-agent";

export type CompactionSettings = ReturnType<SettingsManager["getCompactionSettings"]>;
export type HookResult = { cancel?: boolean; compaction?: CompactionResult } | undefined;
export type Turn = Pick<TurnEndEvent, "message" | "toolResults">;
type RetryCallbacks = Parameters<typeof generateSummaryWithUsage>[12];
type Messages = AgentSession["messages"];
type Stream = AgentSession["agent"]["streamFunction"];

/** Only `beforeCompact` may throw, which Pi reports as the compaction's error. */
export interface Hooks {
  /** Pi's "compact now, and keep how much?", given what the user's settings say. */
  due(settings: CompactionSettings, hasInstructions: boolean): CompactionSettings;
  /** Pi's "who has a summary?". */
  beforeCompact(event: SessionBeforeCompactEvent, askOthers: () => Promise<HookResult>): Promise<HookResult>;
  /** No other extension has heard of it yet. */
  compactionFailed(): void;
  /** Every other extension has heard of it. */
  afterCompact(event: SessionCompactEvent | SessionCompactFailedEvent): Promise<void>;
  /** The turn's entries are stored, other extensions' drafts included. The run waits. */
  turnEnded(turn: Turn): Promise<void>;
  /** A message that starts a turn is stored. The request waits. */
  inputStored(): Promise<void>;
  /** The messages of a request. `filter` runs every other extension's handlers. */
  context(messages: Messages, filter: (messages: Messages) => Promise<Messages>): Promise<Messages>;
  /** The same for its body. */
  payload(payload: unknown, filter: (payload: unknown) => Promise<unknown>): Promise<unknown>;
  stopped(isForCompaction: boolean): void;
  /** An SDK program is done with the session, which fires no `session_shutdown`. */
  disposed(): void;
}

/** What Pi sends its own summary request with. */
export interface Route {
  model: Model<Api>;
  apiKey?: string;
  headers?: Record<string, string>;
  env?: Record<string, string>;
  thinkingLevel?: AgentSession["thinkingLevel"];
}

interface Private {
  _runAutoCompaction(reason: "threshold" | "overflow", willRetry: boolean): Promise<boolean>;
  _getSummarizationRequestAuth(model: Model<Api>, signal: AbortSignal): Promise<Route>;
  _emit(event: { type: string }): void;
  _summarizationRetryCallbacks?(source: object): RetryCallbacks;
}

const NEEDED = [
  "_runAutoCompaction",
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
  "extensionRunner.emitToolCall",
  "extensionRunner.emitToolResult",
  "extensionRunner.hasHandlers",
  "prompt",
  "refreshContext",
  "setModel",
  "settingsManager.getCompactionSettings",
];
/** Pi emits these only if some extension handles them. */
const WANTED_EVENTS = ["session_before_compact", "session_compact_failed", "before_provider_request"];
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
  readonly #session: AgentSession;
  readonly #runner: Pick<AgentSession["extensionRunner"], "emit" | "hasHandlers">;
  readonly #abortCompaction: () => void;
  readonly #undos: (() => void)[] = [];
  #promptsUnderWay = 0;
  #defaultBefore: { defaultProvider?: string; defaultModel?: string } | undefined;
  #toolHooksUnderWay = 0;
  /** A `/compact` with instructions is under way. */
  #hasInstructions = false;
  #compactingFor: string | undefined;
  #stopPosing: (() => void) | undefined;

  /** Throws, with nothing changed, if this Pi lacks something. */
  constructor(ctx: ExtensionContext, hooks: Hooks) {
    const session = (this.#session = liveSession(ctx));
    const memberAt = (path: string): unknown =>
      path.split(".").reduce<unknown>((owner, key) => Reflect.get(Object(owner), key), session);
    const missing = NEEDED.find((path) => typeof memberAt(path) !== "function");
    if (missing) throw new Error(`its session has no ${missing}`);
    const runner = session.extensionRunner;
    this.settings = session.settingsManager;
    this.#runner = { emit: runner.emit.bind(runner), hasHandlers: runner.hasHandlers.bind(runner) };
    this.#abortCompaction = session.abortCompaction.bind(session);
    this.#answerPi(hooks);
    this.#watchUser(hooks);
    this.#watchAgent(hooks);
  }

  #watchAgent(hooks: Hooks): void {
    const { agent, extensionRunner } = this.#session;
    const stop = agent.subscribe((event) => {
      if (event.type === "turn_end") return hooks.turnEnded(event);
      if (event.type === "message_end" && ["user", "custom"].includes(event.message.role)) return hooks.inputStored();
    });
    this.#undos.push(stop);
    const counted = <Result>(hook: () => Promise<Result>): Promise<Result> => {
      this.#toolHooksUnderWay += 1;
      return hook().finally(() => (this.#toolHooksUnderWay -= 1));
    };
    this.#wrap(extensionRunner, "emitToolCall", (emit, event) => counted(() => emit(event)));
    this.#wrap(extensionRunner, "emitToolResult", (emit, event) => counted(() => emit(event)));
    this.#wrap(extensionRunner, "emitContext", (emit, messages) => hooks.context(messages, emit));
    this.#wrap(extensionRunner, "emitBeforeProviderRequest", (emit, payload) => hooks.payload(payload, emit));
  }

  #answerPi(hooks: Hooks): void {
    const [session, { settings }] = [this.#session, this];
    // Sessions of one SDK program may share a settings manager, so ours gets a stand-in.
    const answer: SettingsManager["getCompactionSettings"] = (model) =>
      hooks.due(settings.getCompactionSettings(model), this.#hasInstructions);
    const get = (target: SettingsManager, key: string | symbol): unknown =>
      key === "getCompactionSettings" && this.#undos.length > 0 ? answer : Reflect.get(target, key);
    this.#undos.push(shadow(session, "settingsManager", new Proxy(settings, { get })));
    this.#wrap(session.extensionRunner, "hasHandlers", (has, type) => WANTED_EVENTS.includes(type) || has(type));
    this.#wrap(session.extensionRunner, "emit", async (emit, event) => {
      if (event.type === "session_before_compact") {
        if (event.branchEntries.at(-1)?.id === SPARE.id) event.branchEntries.pop();
        this.#compactingFor = event.reason;
        try {
          return await hooks.beforeCompact(event, () => this.#runner.emit(event));
        } finally {
          this.#compactingFor = undefined;
        }
      }
      if (event.type === "session_compact_failed") hooks.compactionFailed();
      const result = await emit(event);
      if (event.type === "session_compact" || event.type === "session_compact_failed") await hooks.afterCompact(event);
      return result;
    });
  }

  #watchUser(hooks: Hooks): void {
    const session = this.#session;
    let isForCompaction = false;
    // Every way to stop Pi passes through here, also where Pi gives extensions no signal.
    this.#wrap(session, "abortCompaction", (abort) => {
      abort();
      hooks.stopped(isForCompaction);
    });
    // Escape in the countdown to a retry calls only this.
    this.#wrap(session, "abortRetry", (abort) => {
      if (session.isRetrying) hooks.stopped(isForCompaction);
      abort();
    });
    this.#wrap(session, "compact", (compact, instructions, ...rest) => {
      isForCompaction = true;
      this.#hasInstructions = Boolean(instructions?.trim());
      const result = compact(instructions, ...rest);
      isForCompaction = false;
      return result.finally(() => (this.#hasInstructions = false));
    });
    this.#wrap(session, "dispose", (dispose) => {
      hooks.disposed();
      dispose();
    });
    this.#wrap(session, "setModel", (set, model, options) => {
      this.#defaultBefore = options?.persist ? this.settings.getGlobalSettings() : undefined;
      return set(model, options);
    });
    this.#wrap(session, "prompt", (prompt, text, options) => {
      // Pi would refuse it for a run that has not even begun.
      const streamingBehavior = options?.streamingBehavior ?? (this.#stopPosing && "followUp");
      this.#promptsUnderWay += 1;
      return prompt(text, { ...options, streamingBehavior }).finally(() => (this.#promptsUnderWay -= 1));
    });
  }

  /** Once we are detached, a wrapper that another extension has wrapped in turn only passes calls on. */
  #wrap<Owner extends Record<Key, Method>, Key extends string>(
    owner: Owner,
    key: Key,
    around: (original: Bound<Owner[Key]>, ...args: Parameters<Owner[Key]>) => unknown,
  ): void {
    const original = owner[key].bind(owner) as Bound<Owner[Key]>;
    const wrapper = (...args: Parameters<Owner[Key]>): unknown =>
      this.#undos.length > 0 ? around(original, ...args) : original(...args);
    this.#undos.push(shadow(owner, key, wrapper));
  }

  detach(): void {
    this.poseAsRunning(false);
    for (const undo of this.#undos.splice(0)) undo();
  }

  othersHandle(eventType: string): boolean {
    return this.#runner.hasHandlers(eventType);
  }

  /** Pi's automatic compaction, which neither aborts a run nor refuses messages. With nothing to cut it emits nothing. */
  compact(isOverflow: boolean): Promise<unknown> {
    const { sessionManager } = this.#session;
    // Pi always keeps a message, even one that cannot fit. So its one look at the branch finds a spare one at the end.
    const undo = shadow(sessionManager, "getBranch", (): SessionEntry[] => {
      undo();
      return [...sessionManager.getBranch(), { ...SPARE, parentId: sessionManager.getLeafId() }];
    });
    return this.#private._runAutoCompaction(isOverflow ? "overflow" : "threshold", isOverflow).finally(undo);
  }

  /** Until the result is called, the TUI's redraw after a compaction keeps the whole chat. */
  keepChat(): () => void {
    const { sessionManager } = this.#session;
    const [shown, emit] = [sessionManager.buildContextEntries(), this.#private._emit.bind(this.#session)];
    return shadow(this.#session, "_emit", (event: { type: string }): void => {
      if (event.type !== "compaction_end") return emit(event);
      const [compaction] = sessionManager.buildContextEntries();
      const undo = shadow(sessionManager, "buildContextEntries", () => (undo(), [compaction, ...shown]));
      try {
        emit(event);
      } finally {
        undo();
      }
    });
  }

  abortCompaction(): void {
    this.#abortCompaction();
  }

  /** Puts back the default model that the last choice replaced, if it did. Returns the function that replaces it again. */
  takeBackDefault(model: Model<Api>): (() => void) | undefined {
    const [{ settings }, before] = [this, this.#defaultBefore];
    if (!before) return undefined;
    settings.setDefaultModelAndProvider(before.defaultProvider as string, before.defaultModel as string);
    return () => settings.setDefaultModelAndProvider(model.provider, model.id);
  }

  /** Tells Pi's client, and no extension, that nothing more will come of its prompt. */
  saySettled(): void {
    this.#private._emit({ type: "agent_settled" });
  }

  refresh(): void {
    this.#session.refreshContext();
  }

  /** After a direct write to the session. */
  async announce(event: SessionCompactEvent): Promise<void> {
    this.#session.refreshContext();
    await this.#runner.emit(event);
  }

  get isInToolHook(): boolean {
    return this.#toolHooksUnderWay > 0;
  }

  get isShellRunning(): boolean {
    return this.#session.isBashRunning;
  }

  /** `steer` and `followUp` reach the `input` hook too, but start no run. */
  get isPrompting(): boolean {
    return this.#promptsUnderWay > 0;
  }

  /** While a prompt is held, later messages then go to Pi's queue, where the user sees them and Escape reaches them. */
  poseAsRunning(isOn: boolean): void {
    this.#stopPosing?.();
    this.#stopPosing = isOn ? shadow(this.#session, "isStreaming", true) : undefined;
  }

  takeQueue(): string[] {
    const { steering, followUp } = this.#session.clearQueue();
    return [...steering, ...followUp];
  }

  /** Inside Pi's compaction, the retries of our request are announced as its own would be. */
  get retryCallbacks(): RetryCallbacks {
    const reason = this.#compactingFor;
    return reason ? this.#private._summarizationRetryCallbacks?.({ source: "compaction", reason }) : undefined;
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

type Method = (...args: never[]) => unknown;
type Bound<Of extends Method> = (...args: Parameters<Of>) => ReturnType<Of>;

/** `ctx.getContextUsage` calls the session's method of that name, which is replaced for that one call. */
function liveSession(ctx: ExtensionContext): AgentSession {
  const callers: AgentSession[] = [];
  const undo = shadow(AgentSession.prototype, "getContextUsage", function (this: AgentSession): void {
    callers.push(this);
  });
  try {
    ctx.getContextUsage();
  } finally {
    undo();
  }
  const session = callers.find(({ sessionManager }) => sessionManager === ctx.sessionManager);
  if (!session) throw new Error("its session cannot be reached");
  return session;
}

/** Returns the function that puts back what was there, unless someone has replaced ours since. */
function shadow(owner: object, key: string, value: unknown): () => void {
  const before = Object.getOwnPropertyDescriptor(owner, key);
  Object.defineProperty(owner, key, { value, configurable: true, writable: true });
  return () => {
    if (Reflect.get(owner, key) !== value) return;
    if (before) Object.defineProperty(owner, key, before);
    else Reflect.deleteProperty(owner, key);
  };
}
