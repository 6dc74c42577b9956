// One session of Pi's, as the features read it.
import type { ExtensionAPI, ExtensionContext, SettingsManager } from "@earendil-works/pi-coding-agent";
import type { Facts, Model, Notice } from "#native";
import { Branch, type RowSink } from "./branch.ts";
import { leavingFileWhole } from "./internals/append.ts";
import { isOvertaken } from "./internals/resume.ts";
import { type Hooks, Seam } from "./internals/seam.ts";
import { LastRequest } from "./last-request.ts";
import { describeModel, findModel, physicalModel, type PiModel } from "./models.ts";
import { orDefault } from "./or-default.ts";
import { type Server, Servers } from "./server-window.ts";
import { Settings } from "./settings.ts";
import { Shown } from "./shown.ts";
import { notify } from "./views.ts";

export class Session {
  readonly pi: ExtensionAPI;
  readonly branch: Branch;
  readonly shown: Shown;
  readonly lastRequest = new LastRequest();
  readonly settingsFiles = new Settings();
  summaryHeardAt = 0;
  #typedAt = 0;
  readonly #closing = new AbortController();
  readonly #servers = new Servers(this.#closing.signal);
  #ctx: ExtensionContext | undefined;
  #seam: Seam | undefined;

  constructor(pi: ExtensionAPI, rows: RowSink) {
    this.pi = pi;
    this.branch = new Branch(rows);
    this.shown = new Shown(this.branch, () =>
      this.othersHandle("context", "context_with_system", "before_provider_request"),
    );
  }

  open(ctx: ExtensionContext): void {
    this.#ctx = ctx;
  }

  /** A terminal also reports its focus and answers Pi's questions. Those start with an escape, as only some keys do. */
  watchKeys(): void {
    const isTyping = (data: string): boolean => !data.startsWith("\x1b") || /^.\[(200~|[\d:;]+u)/.test(data);
    this.ctx.ui.onTerminalInput((data) => void (isTyping(data) && (this.#typedAt = Date.now())));
  }

  /** Throws, with nothing changed, if this Pi lacks something that the seam needs. */
  attach(hooks: Hooks): void {
    this.#seam = new Seam(this.ctx, hooks);
  }

  get seam(): Seam {
    if (!this.#seam) throw new Error("the session has not started");
    return this.#seam;
  }

  othersHandle(...events: string[]): boolean {
    return events.some((event) => this.seam.othersHandle(event));
  }

  /** Stores an entry that the model never sees. If that fails, as on a full disk, the file is left as it was. */
  store(type: string, data: object): void {
    leavingFileWhole(this.ctx, () => this.pi.appendEntry(type, data));
  }

  close(): void {
    this.#seam?.detach();
    this.#closing.abort();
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

  /** Pi's own values, which an SDK program may have set in memory, until the files say something new. */
  get compactionSettings(): SettingsManager {
    const files = this.settings;
    return this.settingsFiles.hasCompactionChanged ? files : this.seam.settings;
  }

  describe(model: PiModel | undefined, settings = this.compactionSettings): Model {
    const physical = physicalModel(this.ctx, this.branch, model);
    return { ...describeModel(settings, model, physical), ...this.#servers.factsOf(physical) };
  }

  get localModel(): PiModel | undefined {
    return this.describe(this.ctx.model).isLocal ? physicalModel(this.ctx, this.branch, this.ctx.model) : undefined;
  }

  /** Undefined for a hosted model, so that nothing waits. */
  get server(): Server | undefined {
    const model = this.localModel;
    return model && this.#servers.of(this.ctx, model);
  }

  /** Also brings Rust's rows up to date. */
  facts(summaryKey: string | undefined, isShadowed = false): Facts {
    const { ctx, seam, compactionSettings: settings } = this;
    this.branch.sync(ctx.sessionManager);
    // While the user writes in an external editor, Pi has handed the terminal over.
    const isEditing = ctx.mode === "tui" && process.stdin.isRaw === false;
    if (isEditing || seam.isShellRunning) this.#typedAt = Date.now();
    const summaryModel = summaryKey ? findModel(ctx, summaryKey) : undefined;
    return {
      now: Date.now(),
      model: this.describe(ctx.model, settings),
      summaryModel: summaryModel && this.describe(summaryModel, settings),
      compactionEnabled: Boolean(settings.getCompactionEnabled()),
      othersListen: seam.othersHandle("session_before_compact"),
      isFiltered: this.shown.hasHidden,
      hasUnwatchedFilter: this.shown.isFiltering && !this.shown.marks.isGuarded,
      typedAt: this.#typedAt,
      isShadowed,
      isOvertaken: isShadowed && isOvertaken(ctx),
      idle: ctx.isIdle(),
      hasQueuedMessages: ctx.hasPendingMessages(),
      hasUi: ctx.hasUI,
      hasFile: ctx.sessionManager.getSessionFile() !== undefined,
      isShellRunning: seam.isShellRunning,
      hasTerminal: ctx.mode === "tui",
      canRepeatRequest: this.lastRequest.canRepeat(ctx.model),
      couldRepeatRequest: this.lastRequest.knowsFormatOf(ctx.model),
      summaryHeardAt: this.summaryHeardAt,
      silenceLimitMs: orDefault(() => settings.getHttpIdleTimeoutMs(), 0) || Infinity,
    };
  }

  notify(notice: Notice): void {
    if (this.isOpen) notify(this.ctx, notice);
  }
}
