// Our part in Pi's compaction: whether one is due, which cut other extensions see, and whose summary Pi gets.
import type {
  SessionBeforeCompactEvent,
  SessionCompactEvent,
  SessionCompactFailedEvent,
} from "@earendil-works/pi-coding-agent";
import type { Action, Event, Offer, SummaryFault, Verdict } from "#native";
import type { Driver } from "../driver.ts";
import { touchesBefore } from "../pi/files.ts";
import { beforeWrite } from "../pi/internals/append.ts";
import { afterRedraw } from "../pi/internals/order.ts";
import { asHookResult, type Preparation, recut, setFileLists } from "../pi/internals/preparation.ts";
import type { CompactionSettings, HookResult } from "../pi/internals/seam.ts";
import { causeIn } from "../pi/internals/wording.ts";
import { orDefault } from "../pi/or-default.ts";
import { digestOf } from "../pi/rows.ts";
import { isEmptyUndo } from "../pi/stored.ts";
import { errorText } from "../pi/views.ts";
import type { Commits } from "./commits.ts";
import type { Filters } from "./filters.ts";
import { briefPi } from "./summarizer/briefing.ts";

type Finish = Extract<Event, { kind: "piFinished" }>;

export class Compaction {
  readonly #driver: Driver;
  readonly #commits: Commits;
  readonly #filters: Filters;
  /** While one that we started runs: how it has ended so far. */
  #started: { finish: Finish } | undefined;
  /** The history that Pi is summarizing by itself. */
  #readByPi: string | undefined;
  /** Set while Pi is storing our summary. */
  #takeBackWrite: (() => void) | undefined;

  constructor(driver: Driver, commits: Commits, filters: Filters) {
    this.#filters = filters;
    this.#driver = driver;
    this.#commits = commits;
  }

  due(settings: CompactionSettings, hasInstructions: boolean): CompactionSettings {
    const driver = this.#driver;
    const due = driver.guard(() => driver.engine.due(driver.facts(), hasInstructions));
    return {
      enabled: settings.enabled && !due?.isOff,
      reserveTokens: due?.reserve ?? settings.reserveTokens,
      keepRecentTokens: due?.keepRecent ?? settings.keepRecentTokens,
    };
  }

  async start({ isOverflow, isUnattended }: Extract<Action, { kind: "compact" }>): Promise<void> {
    const { seam, ctx } = this.#driver.session;
    const finish: Finish = { kind: "piFinished", ending: "failed", error: "Pi found nothing to compact" };
    const started = (this.#started = { finish });
    try {
      // Pi calls back at once, and the step that asked for this must be applied first.
      await Promise.resolve();
      await seam.compact(isOverflow, isUnattended && ctx.mode === "tui");
    } catch (error) {
      started.finish = { ...finish, error: errorText(error) };
    }
    this.#started = undefined;
    this.#driver.send(started.finish);
  }

  async beforeCompact(event: SessionBeforeCompactEvent, askOthers: () => Promise<HookResult>): Promise<HookResult> {
    const driver = this.#driver;
    const { preparation, reason, customInstructions } = event;
    if (reason === "manual") await driver.guard(() => driver.session.server?.confirm());
    const verdict = driver.send({
      kind: "piCompacting",
      cause: reason,
      firstKeptId: preparation.firstKeptEntryId,
      instructions: customInstructions ?? undefined,
    });
    const isPresented = verdict.kind === "cut" && driver.guard(() => this.#present(event, verdict));
    const given = driver.guard(() => this.#input(preparation));
    const noteLosses = given ? driver.guard(() => this.#filters.watchSummary(preparation)) : undefined;
    const theirs = isPresented ? await askOthers() : undefined;
    const isAmended = given !== driver.guard(() => this.#input(preparation));
    if (isAmended && !theirs?.cancel) driver.guard(() => noteLosses?.());
    driver.send({ kind: "othersAnswered", offer: offerOf(theirs, isAmended) });
    await driver.whenQuiet((step) => step.holds && !step.handover);
    const ours = driver.guard(() => this.#handOver(event, theirs));
    if (ours instanceof Error) throw ours;
    if (driver.session.isOpen) return ours;
    // Without us Pi goes on by itself, but not from a cut that only our answer led to.
    return isPresented ? theirs : { cancel: true };
  }

  /** A listener may add notes to it or redact it, and only Pi's own request would then obey. */
  #input({ messagesToSummarize, turnPrefixMessages, previousSummary, fileOps }: Preparation): string | false {
    return (
      this.#driver.session.neighbours.handle("session_before_compact") &&
      JSON.stringify([
        messagesToSummarize,
        turnPrefixMessages,
        previousSummary,
        Object.values(fileOps).map((paths) => [...paths]),
      ])
    );
  }

  /** Makes the event what it would be had Pi chosen our cut from the user's own settings. */
  #present(
    event: SessionBeforeCompactEvent,
    { firstKeptId, instructions, size }: Extract<Verdict, { kind: "cut" }>,
  ): true {
    const { native, session } = this.#driver;
    const { preparation } = event;
    const { branch, ctx, compactionSettings } = session;
    if (firstKeptId !== preparation.firstKeptEntryId) {
      const cut = branch.indexOf(firstKeptId, branch.entries.length);
      recut(preparation, firstKeptId ?? null, branch.conversation(branch.firstKept, cut));
    }
    if (branch.compaction && isEmptyUndo(branch.compaction)) preparation.previousSummary = undefined;
    // Pi forgets the file lists of any compaction that it did not write, and never bounds its own.
    setFileLists(preparation, native.fileLists(touchesBefore(branch, firstKeptId)));
    preparation.settings = compactionSettings.getCompactionSettings(ctx.model);
    // Pi's line and ours must name one size.
    preparation.tokensBefore = size;
    event.customInstructions ??= instructions;
    return true;
  }

  #handOver(event: SessionBeforeCompactEvent, theirs: HookResult): HookResult | Error {
    const handover = this.#driver.step?.handover ?? { kind: "cancel" };
    switch (handover.kind) {
      case "ours":
        this.#takeBackWrite = beforeWrite(this.#driver.session.ctx);
        return { compaction: asHookResult(this.#commits.compactionOf(handover.commit), event.preparation) };
      case "theirs":
        return theirs;
      case "pi":
        return this.#leaveToPi(event.preparation, event.customInstructions);
      case "failure":
        return new Error(handover.error);
      case "cancel":
        return { cancel: true };
    }
  }

  #leaveToPi(preparation: Preparation, instructions: string | undefined): undefined {
    const { messagesToSummarize, turnPrefixMessages, previousSummary = "" } = preparation;
    this.#readByPi = `${previousSummary}\n${digestOf([...messagesToSummarize, ...turnPrefixMessages])}`;
    preparation.previousSummary &&= this.#driver.native.withoutFileLists(previousSummary);
    briefPi(this.#driver, preparation, instructions);
  }

  failed(): void {
    orDefault(() => this.#takeBackWrite?.(), undefined);
  }

  afterCompact(event: SessionCompactEvent | SessionCompactFailedEvent): void {
    const driver = this.#driver;
    const finish: Finish =
      event.type === "session_compact"
        ? { kind: "piFinished", ending: "done", error: "", fault: this.#faultOfPi() }
        : {
            kind: "piFinished",
            ending: event.aborted ? "cancelled" : "failed",
            error: causeIn(event.errorMessage ?? ""),
          };
    this.#readByPi = undefined;
    this.#takeBackWrite = undefined;
    if (this.#started) return void (this.#started.finish = finish);
    if (driver.guard(() => driver.session.ctx.mode === "tui")) driver.queue(afterRedraw());
    driver.send(finish);
  }

  #faultOfPi(): SummaryFault | undefined {
    const driver = this.#driver;
    const history = this.#readByPi;
    return driver.guard(() => {
      const { branch, ctx } = driver.session;
      branch.sync(ctx.sessionManager);
      return (history && driver.native.judgeSummary(String(branch.compaction?.summary), history)) || undefined;
    });
  }
}

function offerOf(result: HookResult, isAmended: boolean): Offer {
  if (result?.cancel) return "veto";
  if (!result?.compaction) return isAmended ? "amendment" : "nothing";
  return String(result.compaction.summary ?? "").trim() ? "summary" : "blank";
}
