// One session's link to the arbiter: sends it events with the facts of the moment, and applies each step.
import type { ExtensionAPI, ExtensionContext, SettingsManager } from "@earendil-works/pi-coding-agent";
import type { Action, Configuration, Engine, Event, Facts, Model, Notice, Step, Verdict } from "#native";
import { Branch } from "./branch.ts";
import { LastRequest } from "./last-request.ts";
import type { Native } from "./load.ts";
import { describeModel, findModel, orDefault, physicalModel, type PiModel } from "./models.ts";
import { Settings } from "./settings.ts";
import { errorText, notify, onEscape, showProgress } from "./views.ts";

/** Timers stand still while a laptop sleeps, so look at the wall clock at least this often. */
const LONGEST_NAP_MS = 10_000;
const STATUS_KEY = "autocompact";

export interface Drivers {
  /** Returns a promise only if later actions must wait for this one. */
  perform(session: Session, action: Action): Promise<void> | void;
  /** Returns the function that stops listening. */
  listenAtBoundaries(session: Session): () => void;
}

export class Session {
  readonly pi: ExtensionAPI;
  readonly native: Native;
  readonly engine: Engine;
  readonly branch: Branch;
  readonly lastRequest = new LastRequest();
  /** Summary requests and the open question, by the id that Rust gave them. */
  readonly inFlight = new Map<number | "question", AbortController>();
  readonly settingsFiles = new Settings();
  configuration: Configuration | undefined;
  /** The model that we are setting ourselves, whose `model_select` is no choice of the user's. */
  ownModelChange: string | undefined;
  /** The model before the last choice. One named by `--model` need not be in Pi's registry. */
  outgoingModel: PiModel | undefined;
  step: Step | undefined;

  readonly #drivers: Drivers;
  readonly #closing = new AbortController();
  #ctx: ExtensionContext | undefined;
  #backlog: Promise<void> | undefined;
  #change = Promise.withResolvers<void>();
  #timer: NodeJS.Timeout | undefined;
  #stopListening: (() => void) | undefined;
  #stopAwaitingEscape: (() => void) | undefined;

  constructor(pi: ExtensionAPI, native: Native, drivers: Drivers) {
    this.pi = pi;
    this.native = native;
    this.engine = new native.Engine();
    this.branch = new Branch(this.engine);
    this.#drivers = drivers;
  }

  open(ctx: ExtensionContext): void {
    this.#ctx = ctx;
  }

  /** Once closed, `ctx` and `pi` may throw on use. */
  get isOpen(): boolean {
    return this.#ctx !== undefined && !this.#closing.signal.aborted;
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  get ctx(): ExtensionContext {
    if (!this.#ctx) throw new Error("the session has not started");
    return this.#ctx;
  }

  get settings(): SettingsManager {
    return this.settingsFiles.current(this.ctx);
  }

  describe(model: PiModel | undefined, settings = this.settings): Model {
    return describeModel(settings, model, physicalModel(this.ctx, this.branch, model));
  }

  /** Also brings Rust's rows up to date. */
  facts(): Facts {
    const { ctx, settings } = this;
    this.branch.sync(ctx.sessionManager);
    const summaryKey = this.configuration?.summaryModel;
    const summaryModel = summaryKey ? findModel(ctx, summaryKey) : undefined;
    return {
      now: Date.now(),
      model: this.describe(ctx.model, settings),
      summaryModel: summaryModel && this.describe(summaryModel, settings),
      compactionEnabled: Boolean(settings.getCompactionEnabled()),
      idle: ctx.isIdle(),
      hasQueuedMessages: ctx.hasPendingMessages(),
      hasUi: ctx.hasUI,
      canRepeatRequest: this.lastRequest.canRepeat(ctx.model),
      silenceLimitMs: orDefault(() => settings.getHttpIdleTimeoutMs(), 0) || Infinity,
    };
  }

  /** Never throws, so it is safe in timers and background promises. */
  send(event: Event): Verdict {
    const step = this.guard(() => {
      const step = this.engine.step(this.facts(), event);
      this.#apply(step);
      return step;
    });
    if (event.kind !== "recheck") this.#announceChange();
    return step?.verdict ?? { kind: "pass" };
  }

  /** After a bug our state cannot be trusted, so step aside and leave the session to Pi. */
  guard<T>(work: () => T): T | undefined {
    if (!this.isOpen) return undefined;
    try {
      return work();
    } catch (error) {
      const text = `pi-autocompact stopped after an internal error: ${errorText(error)}. Pi's own compaction still works. Run /reload to start it again.`;
      orDefault(() => this.notify({ level: "warning", text }), undefined);
      this.#close();
      return undefined;
    }
  }

  notify(notice: Notice): void {
    if (this.isOpen) notify(this.ctx, notice);
  }

  /** Resolves after the next event, or when the session closes. */
  nextChange(): Promise<void> {
    return this.#change.promise;
  }

  /** Resolves once every action so far has been performed and `isBusy` no longer holds. */
  async whenQuiet(isBusy: (step: Step) => boolean = () => false): Promise<void> {
    while (this.isOpen && (this.#backlog || (this.step && isBusy(this.step))))
      await (this.#backlog ?? this.nextChange());
  }

  shutDown(): void {
    this.send({ kind: "shutdown" });
    this.#close();
  }

  #apply(step: Step): void {
    if (step.status !== this.step?.status) this.ctx.ui.setStatus(STATUS_KEY, step.status);
    if (step.progress !== this.step?.progress) this.#showProgress(step.progress);
    this.step = step;
    clearTimeout(this.#timer);
    if (step.wakeAt !== undefined) {
      const nap = Math.min(Math.max(step.wakeAt - Date.now(), 1), LONGEST_NAP_MS);
      this.#timer = setTimeout(() => this.send({ kind: "tick" }), nap).unref();
    }
    if (step.wantsBoundaries) {
      this.#stopListening ??= this.#drivers.listenAtBoundaries(this);
    } else {
      this.#stopListening?.();
      this.#stopListening = undefined;
    }
    for (const action of step.actions) this.#enqueue(action);
  }

  #showProgress(text: string | undefined): void {
    showProgress(this.ctx, text);
    this.#stopAwaitingEscape?.();
    this.#stopAwaitingEscape = text ? onEscape(this.ctx, () => this.send({ kind: "escaped" })) : undefined;
  }

  /** Actions run in order, and at once unless a model change is under way. */
  #enqueue(action: Action): void {
    const perform = (): Promise<void> | void => this.guard(() => this.#drivers.perform(this, action));
    // Requests and commits name rows of the branch as it is right now.
    const isUrgent = action.kind === "summarize" || action.kind === "abort" || action.kind === "append";
    const pending = this.#backlog && !isUrgent ? this.#backlog.then(perform) : perform();
    if (!pending) return;
    const backlog: Promise<void> = pending
      .catch((error: unknown) => this.guard(() => this.notify({ level: "error", text: errorText(error) })))
      .then(() => void (this.#backlog === backlog && (this.#backlog = undefined)));
    this.#backlog = backlog;
  }

  #announceChange(): void {
    this.#change.resolve();
    this.#change = Promise.withResolvers();
  }

  #close(): void {
    if (this.isOpen && this.step?.status) orDefault(() => this.ctx.ui.setStatus(STATUS_KEY, undefined), undefined);
    this.#closing.abort();
    clearTimeout(this.#timer);
    for (const controller of this.inFlight.values()) controller.abort();
    this.#announceChange();
  }
}
