// The link to the arbiter: sends it events with the facts of the moment, and applies each step.
import { appendFileSync } from "node:fs";
import type { Action, Configuration, Engine, Event, Facts, Step, Verdict } from "#native";
import { onInterrupt } from "./pi/internals/interrupt.ts";
import { wouldChangeResume } from "./pi/internals/resume.ts";
import { orDefault } from "./pi/or-default.ts";
import type { Session } from "./pi/session.ts";
import { recordedTotals } from "./pi/stored.ts";
import { errorText, showProgress } from "./pi/views.ts";

export type Native = typeof import("#native");

/** Timers stand still while a laptop sleeps, so look at the wall clock at least this often. */
const LONGEST_NAP_MS = 10_000;
const STATUS_KEY = "autocompact";

export interface Performers {
  /** Returns a promise only if later actions must wait for this one. */
  perform(action: Action): Promise<void> | void;
  /** The user pressed Escape where Pi does not listen for it. */
  stopped(): void;
}

export class Driver {
  readonly native: Native;
  readonly engine: Engine;
  readonly session: Session;
  readonly #performers: Performers;
  #configuration: Configuration | undefined;
  #step: Step | undefined;
  #logPath = process.env.PI_AUTOCOMPACT_LOG;
  #backlog: Promise<void> | undefined;
  #change = Promise.withResolvers<void>();
  #timer: NodeJS.Timeout | undefined;
  #stopAwaitingEscape: (() => void) | undefined;
  #heldPrompt: string | undefined;

  constructor(native: Native, engine: Engine, session: Session, performers: Performers) {
    this.native = native;
    this.engine = engine;
    this.session = session;
    this.#performers = performers;
    if (this.#logPath) engine.startLog();
  }

  get configuration(): Readonly<Configuration> | undefined {
    return this.#configuration;
  }

  get step(): Readonly<Step> | undefined {
    return this.#step;
  }

  configure(): Readonly<Configuration> {
    const { settings, ctx, branch } = this.session;
    branch.sync(ctx.sessionManager);
    const totals = recordedTotals(branch.entries);
    return (this.#configuration = this.engine.configure(JSON.stringify(settings.getGlobalSettings()), totals));
  }

  readIdleSettings(): void {
    this.guard(() => {
      const { settings } = this.session;
      const user = settings.getGlobalSettings();
      const project = settings.getProjectSettings();
      for (const text of this.engine.configureIdle(JSON.stringify(user), JSON.stringify(project)))
        this.session.notify({ level: "warning", text });
    });
  }

  /** Also brings Rust's rows up to date. */
  facts(wouldChangeResume = false): Facts {
    return this.session.facts(this.#configuration?.summaryModel, wouldChangeResume);
  }

  /** Never throws, so it is safe in timers and background promises. */
  send(event: Event): Verdict {
    const step = this.guard(() => {
      const step = this.engine.step(this.facts(this.#wouldChangeResumeAt(event)), event);
      this.#apply(step);
      return step;
    });
    this.#announceChange();
    return step?.verdict ?? { kind: "pass" };
  }

  /** Does nothing once the session is closed, and never throws. */
  guard<T>(work: () => T): T | undefined {
    if (!this.session.isOpen) return undefined;
    try {
      return work();
    } catch (error) {
      this.fail(error);
      return undefined;
    }
  }

  /** The one wait, wherever Pi is held: until every action so far has been performed and `isBusy` no longer holds. */
  async whenQuiet(isBusy: (step: Step) => boolean = (step) => step.holds): Promise<void> {
    while (this.session.isOpen && (this.#backlog || (this.#step && isBusy(this.#step))))
      await (this.#backlog ?? this.#change.promise);
  }

  /** Shows a prompt that waits, which Pi would not until its run starts. */
  showHeld(prompt: string | undefined): void {
    this.#heldPrompt = prompt;
    this.guard(() => this.#showProgress(this.#step?.progress));
  }

  /** Makes later actions wait for `pending`. */
  queue(pending: Promise<unknown>): void {
    const backlog: Promise<void> = Promise.all([this.#backlog, pending])
      .catch((error: unknown) => this.guard(() => this.session.notify({ level: "error", text: errorText(error) })))
      .then(() => void (this.#backlog === backlog && (this.#backlog = undefined)));
    this.#backlog = backlog;
  }

  /** After a bug our state cannot be trusted, so we step aside and leave the session to Pi. */
  fail(error: unknown): void {
    if (!this.session.isOpen) return;
    const what = `pi-autocompact stopped after an internal error: ${errorText(error)}`;
    const text = `${what}. Pi's own compaction still works. Run /reload to start it again.`;
    orDefault(() => this.session.notify({ level: "warning", text }), undefined);
    this.#close();
  }

  shutDown(): void {
    this.send({ kind: "shutdown" });
    this.#close();
  }

  /** Only what happens unattended needs to know. */
  #wouldChangeResumeAt({ kind }: Event): boolean {
    const { ctx } = this.session;
    const isDue = kind === "tick" || Date.now() >= (this.#step?.wakeAt ?? Infinity);
    return (isDue || kind === "partReturned") && ctx.isIdle() && wouldChangeResume(ctx);
  }

  async #wake(): Promise<void> {
    const confirming = this.guard(() => this.session.server?.confirm());
    if (confirming) await confirming;
    this.readIdleSettings();
    this.send({ kind: "tick" });
  }

  #apply(step: Step): void {
    if (step.log) this.#log(step.log);
    if (step.status !== this.#step?.status) this.session.ctx.ui.setStatus(STATUS_KEY, step.status);
    if (step.progress !== this.#step?.progress) this.#showProgress(step.progress);
    this.#step = step;
    clearTimeout(this.#timer);
    if (step.wakeAt !== undefined) {
      const nap = Math.min(Math.max(step.wakeAt - Date.now(), 1), LONGEST_NAP_MS);
      this.#timer = setTimeout(() => void this.#wake(), nap).unref();
    }
    for (const action of step.actions) this.#enqueue(action);
  }

  #log(line: string): void {
    try {
      if (this.#logPath) appendFileSync(this.#logPath, `${line}\n`);
    } catch (error) {
      this.#logPath = undefined;
      const text = `PI_AUTOCOMPACT_LOG cannot be written, so nothing is logged: ${errorText(error)}`;
      this.session.notify({ level: "warning", text });
    }
  }

  #showProgress(text: string | undefined): void {
    const { ctx } = this.session;
    showProgress(ctx, text, this.#heldPrompt);
    this.#stopAwaitingEscape?.();
    this.#stopAwaitingEscape = text && ctx.isIdle() ? onInterrupt(ctx, () => this.#performers.stopped()) : undefined;
  }

  /** An action waits for any earlier one that is still under way. */
  #enqueue(action: Action): void {
    const perform = (): Promise<void> | void => this.guard(() => this.#performers.perform(action));
    // These do not wait, since they name rows of the branch as it is right now.
    const isUrgent = action.kind === "summarize" || action.kind === "abort" || action.kind === "append";
    const pending = this.#backlog && !isUrgent ? this.#backlog.then(perform) : perform();
    if (pending) this.queue(pending);
  }

  #announceChange(): void {
    this.#change.resolve();
    this.#change = Promise.withResolvers();
  }

  #close(): void {
    const { session } = this;
    if (session.isOpen && this.#step?.status)
      orDefault(() => session.ctx.ui.setStatus(STATUS_KEY, undefined), undefined);
    session.close();
    clearTimeout(this.#timer);
    this.#announceChange();
  }
}
