// One session of Pi's, as the features read it.
import type { Usage } from "@earendil-works/pi-ai";
import type { ExtensionContext, SettingsManager } from "@earendil-works/pi-coding-agent";
import type { Facts, Model, Notice } from "#native";
import { Branch, type RowSink } from "./branch.ts";
import { leavingFileWhole } from "./internals/append.ts";
import { isOvertaken } from "./internals/resume.ts";
import { type Hooks, Seam } from "./internals/seam.ts";
import { LastRequest } from "./last-request.ts";
import { describeModel, findModel, isOnSubscription, physicalModel, type PiModel } from "./models.ts";
import { Neighbours } from "./neighbours.ts";
import { orDefault } from "./or-default.ts";
import { type Server, Servers } from "./server-window.ts";
import { Settings } from "./settings.ts";
import { Shown } from "./shown.ts";
import { errorText, notify } from "./views.ts";

export class Session {
  readonly ctx: ExtensionContext;
  readonly seam: Seam;
  readonly neighbours: Neighbours;
  readonly branch: Branch;
  readonly shown: Shown;
  readonly lastRequest = new LastRequest();
  readonly settingsFiles = new Settings();
  summaryHeardAt = 0;
  #typedAt = 0;
  readonly #closing = new AbortController();
  readonly #servers = new Servers(this.#closing.signal);

  /** Throws, with nothing changed, if this Pi lacks something that the seam needs. */
  constructor(ctx: ExtensionContext, rows: RowSink, hooks: Hooks) {
    this.ctx = ctx;
    this.seam = new Seam(ctx, hooks);
    try {
      this.neighbours = new Neighbours(this.seam.live.resourceLoader.getExtensions().extensions);
    } catch (error) {
      this.seam.detach();
      throw error;
    }
    this.branch = new Branch(rows);
    this.shown = new Shown(this.branch, () =>
      this.neighbours.handle("context", "context_with_system", "before_provider_request"),
    );
  }

  /** A terminal also reports its focus and answers Pi's questions. Those start with an escape, as only some keys do. */
  watchKeys(): void {
    const isTyping = (data: string): boolean => !data.startsWith("\x1b") || /^.\[(200~|[\d:;]+u)/.test(data);
    this.ctx.ui.onTerminalInput((data) => void (isTyping(data) && (this.#typedAt = Date.now())));
  }

  /** Stores an entry that the model never sees. If that fails, as on a full disk, the file is left as it was. */
  store(type: string, data: object): void {
    this.#append(() => this.seam.live.sessionManager.appendCustomEntry(type, data));
  }

  /** Adds a request of ours to Pi's total. */
  storeUsage(kind: string, modelKey: string, usage: Usage): void {
    const [provider = "", ...id] = modelKey.split("/");
    this.#append(() => this.seam.live.sessionManager.appendUsage(kind, provider, id.join("/"), usage).id);
  }

  #append(write: () => string): void {
    const entry = this.ctx.sessionManager.getEntry(leavingFileWhole(this.ctx, write));
    if (entry) this.seam.tellClient({ type: "entry_appended", entry });
  }

  /** Adds a message that the model gets and the user does not see. During a run, Pi holds it until the turn ends. */
  tellModel(customType: string, content: string, details: object): void {
    this.seam.live
      .sendCustomMessage({ customType, content, display: false, details }, { triggerTurn: false })
      .catch((error: unknown) => this.notify({ level: "error", text: errorText(error) }));
  }

  offers(tool: string): boolean {
    return this.seam.live.getActiveToolNames().includes(tool);
  }

  close(): void {
    this.seam.detach();
    this.#closing.abort();
  }

  /** Once closed, `ctx` may throw on use. */
  get isOpen(): boolean {
    return !this.#closing.signal.aborted;
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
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
    const isSubscribed = physical && isOnSubscription(this.ctx, physical);
    return { ...describeModel(settings, model, physical), ...this.#servers.factsOf(physical), isSubscribed };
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
  facts(summaryKey: string | undefined, wouldChangeResume = false): Facts {
    const { ctx, seam, compactionSettings: settings } = this;
    this.branch.sync(ctx.sessionManager);
    // While the user writes in an external editor, Pi has handed the terminal over.
    const isEditing = ctx.mode === "tui" && process.stdin.isRaw === false;
    if (isEditing || seam.live.isBashRunning) this.#typedAt = Date.now();
    const summaryModel = summaryKey ? findModel(ctx, summaryKey) : undefined;
    return {
      now: Date.now(),
      model: this.describe(ctx.model, settings),
      summaryModel: summaryModel && this.describe(summaryModel, settings),
      compactionEnabled: Boolean(settings.getCompactionEnabled()),
      othersListen: this.neighbours.handle("session_before_compact"),
      othersWrite: this.neighbours.writeSummaries,
      hasFilter: this.shown.hasFilter,
      hasHidden: this.shown.hasHidden,
      hasUnwatchedFilter: this.shown.hasUnwatchedFilter,
      typedAt: this.#typedAt,
      wouldChangeResume,
      isOvertaken: wouldChangeResume && isOvertaken(ctx),
      idle: ctx.isIdle(),
      hasQueuedMessages: ctx.hasPendingMessages(),
      hasUi: ctx.hasUI,
      hasFile: ctx.sessionManager.getSessionFile() !== undefined,
      isShellRunning: seam.live.isBashRunning,
      hasTerminal: ctx.mode === "tui",
      canRepeatRequest:
        this.lastRequest.canRepeat(ctx.model) && !this.shown.mayContextHoldLeftOut && !this.shown.isPruned,
      couldRepeatRequest: this.lastRequest.knowsFormatOf(ctx.model) && !this.shown.isPruned,
      summaryHeardAt: this.summaryHeardAt,
      silenceLimitMs: orDefault(() => settings.getHttpIdleTimeoutMs(), 0) || Infinity,
    };
  }

  notify(notice: Notice): void {
    if (this.isOpen) notify(this.ctx, notice);
  }
}
