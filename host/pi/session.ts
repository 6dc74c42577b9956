// One session of Pi's, as the features read it.
import type { ExtensionAPI, ExtensionContext, SettingsManager } from "@earendil-works/pi-coding-agent";
import type { Facts, Model, Notice } from "#native";
import { Branch, type RowSink } from "./branch.ts";
import { LastRequest } from "./last-request.ts";
import { describeModel, findModel, physicalModel, type PiModel } from "./models.ts";
import { orDefault } from "./or-default.ts";
import { Settings } from "./settings.ts";
import { notify } from "./views.ts";

export class Session {
  readonly pi: ExtensionAPI;
  readonly branch: Branch;
  readonly lastRequest = new LastRequest();
  readonly settingsFiles = new Settings();
  readonly #closing = new AbortController();
  #ctx: ExtensionContext | undefined;

  constructor(pi: ExtensionAPI, rows: RowSink) {
    this.pi = pi;
    this.branch = new Branch(rows);
  }

  open(ctx: ExtensionContext): void {
    this.#ctx = ctx;
  }

  close(): void {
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

  describe(model: PiModel | undefined, settings = this.settings): Model {
    return describeModel(settings, model, physicalModel(this.ctx, this.branch, model));
  }

  /** Also brings Rust's rows up to date. */
  facts(summaryKey: string | undefined): Facts {
    const { ctx, settings } = this;
    this.branch.sync(ctx.sessionManager);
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
      couldRepeatRequest: this.lastRequest.knowsFormatOf(ctx.model),
      silenceLimitMs: orDefault(() => settings.getHttpIdleTimeoutMs(), 0) || Infinity,
    };
  }

  notify(notice: Notice): void {
    if (this.isOpen) notify(this.ctx, notice);
  }
}
