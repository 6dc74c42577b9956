// The hooks where Pi waits for us and takes a summary: the two boundaries, and its own compaction.
import { setTimeout as pause } from "node:timers/promises";
import type {
  AgentBeforeSettleEvent,
  BoundaryResult,
  CompactionResult,
  ExtensionContext,
  SessionBeforeCompactEvent,
  SessionBoundaryDraft,
  SessionCompactEvent,
  SessionCompactFailedEvent,
  TurnEndEvent,
} from "@earendil-works/pi-coding-agent";
import type { Cause, Event, Verdict } from "#native";
import type { Driver } from "../driver.ts";
import { onInterrupt, withInterruptKey } from "../pi/internals/interrupt.ts";
import { afterRedraw, letQueuedMessageThrough } from "../pi/internals/order.ts";
import { asHookResult, recut, unsplit } from "../pi/internals/preparation.ts";
import { causeIn, compactionEnding } from "../pi/internals/wording.ts";
import { REQUEST_TOOL } from "../pi/stored.ts";
import { showProgress } from "../pi/views.ts";
import type { Commits } from "./commits.ts";
import { briefPi } from "./summarizer/briefing.ts";
import type { Judge } from "./summarizer/judge.ts";

/** A server needs a moment to notice that our own request has gone. */
const RETRY_PAUSE_MS = 250;

type BoundaryEvent = TurnEndEvent | AgentBeforeSettleEvent;

export class Gates {
  readonly #driver: Driver;
  readonly #commits: Commits;
  readonly #judge: Judge;
  /** The event whose verdict the arbiter is still working on. A newer wait supersedes an older one. */
  #waiting: Event | undefined;
  #piSignal: AbortSignal | undefined;

  constructor(driver: Driver, commits: Commits, judge: Judge) {
    this.#judge = judge;
    this.#driver = driver;
    this.#commits = commits;
  }

  listenAtBoundaries(): () => void {
    const { pi } = this.#driver.session;
    const stops = [
      pi.on("turn_end", (event) => this.#atBoundary(event)),
      pi.on("agent_before_settle", (event) => this.#atBoundary(event)),
    ];
    return () => stops.forEach((stop) => stop());
  }

  /** Sends `event`, and rechecks after every change for as long as the arbiter says to wait. */
  async #pass(event: Event, signal: AbortSignal, show: (text?: string) => void): Promise<Verdict> {
    const driver = this.#driver;
    let verdict = driver.send(event);
    if (verdict.kind !== "wait") return verdict;
    this.#waiting = event;
    const wake = (): void => void driver.send({ kind: "tick" });
    signal.addEventListener("abort", wake);
    while (verdict.kind === "wait") {
      show(verdict.message);
      if (!signal.aborted) await driver.nextChange();
      verdict =
        this.#waiting === event ? driver.send({ kind: signal.aborted ? "escaped" : "recheck" }) : { kind: "cancel" };
    }
    signal.removeEventListener("abort", wake);
    if (driver.session.isOpen) show(undefined);
    return verdict;
  }

  async #atBoundary(event: BoundaryEvent): Promise<BoundaryResult | undefined> {
    const { session } = this.#driver;
    if (!session.isOpen) return undefined;
    const { ctx, branch } = session;
    const settling = event.type === "agent_before_settle";
    this.#driver.guard(() => {
      branch.sync(ctx.sessionManager);
      branch.preview(event.entries.filter((draft) => draft.type === "context_edit"));
    });

    // While settling, Pi has no spinner and no signal.
    const escape = new AbortController();
    const signal = ctx.signal ?? escape.signal;
    const stopListening = settling ? onInterrupt(ctx, () => escape.abort()) : undefined;
    const show = (text?: string): void =>
      ctx.mode === "tui" && !settling
        ? ctx.ui.setWorkingMessage(text && withInterruptKey(text))
        : showProgress(ctx, text);
    const boundary: Event = {
      kind: "boundary",
      settling,
      runGoesOn: runGoesOn(ctx, event),
      aborted: event.outcome === "aborted" || signal.aborted,
      hasCompaction: event.entries.some((draft) => draft.type === "compaction"),
    };
    const verdict = await this.#pass(boundary, signal, show);
    stopListening?.();
    if (verdict.kind === "retry") {
      await pause(RETRY_PAUSE_MS);
      return { entries: [...event.entries, ...omitFailedAnswer(event)], continue: true };
    }
    if (verdict.kind !== "commit") return undefined;

    const { commit } = verdict;
    const compaction = { type: "compaction", ...this.#commits.compactionOf(commit) } as const;
    if (!commit.retry) return { entries: [...event.entries, compaction] };
    return { entries: [...event.entries, ...omitFailedAnswer(event), compaction], continue: true };
  }

  async beforeCompact({
    preparation,
    reason,
    customInstructions,
    signal,
  }: SessionBeforeCompactEvent): Promise<{ cancel?: boolean; compaction?: CompactionResult } | undefined> {
    const { session } = this.#driver;
    const event: Event = {
      kind: "piCompacting",
      cause: reason,
      firstKeptId: preparation.firstKeptEntryId,
      instructions: customInstructions ?? undefined,
    };
    const wasOpen = session.isOpen;
    this.#piSignal = signal;
    const verdict = await this.#pass(event, signal, (text) => showProgress(session.ctx, text || undefined));
    if (!session.isOpen) return wasOpen && signal.aborted ? { cancel: true } : undefined;
    if (verdict.kind === "cancel") return { cancel: true };
    if (verdict.kind === "commit")
      return { compaction: asHookResult(this.#commits.compactionOf(verdict.commit), preparation) };
    if (verdict.kind === "passUnsplit") unsplit(preparation);
    if (verdict.kind === "passAt") {
      const { branch } = session;
      recut(
        preparation,
        verdict.firstKeptId,
        branch.conversation(branch.firstKept, branch.indexOf(verdict.firstKeptId, 0)),
      );
    }
    this.#driver.guard(() => this.#commits.carryFiles(preparation));
    this.#driver.guard(() => briefPi(this.#driver, preparation, customInstructions));
    return undefined;
  }

  compacted({ compactionEntry, reason }: SessionCompactEvent): Promise<void> {
    const { session, step } = this.#driver;
    const hold = Promise.withResolvers<void>();
    // A call of ours ends after the redraw anyway.
    if (session.isOpen && session.ctx.mode === "tui" && !step?.calling)
      this.#driver.queue(hold.promise.then(afterRedraw));
    const [text, fault] = [String(compactionEntry.summary ?? ""), this.#judge.faultInForce(true)];
    return this.#finished({ kind: "piFinished", ending: "done", text, fault }, reason).finally(hold.resolve);
  }

  compactionFailed({ aborted, errorMessage = "", reason }: SessionCompactFailedEvent): Promise<void> {
    const ending = aborted ? "cancelled" : compactionEnding(errorMessage);
    const wasStopped = this.#piSignal?.aborted;
    return this.#finished({ kind: "piFinished", ending, text: causeIn(errorMessage), wasStopped }, reason);
  }

  /** Pi waits while we repair what it wrote, or write what it could not. */
  async #finished(event: Event, cause: Cause): Promise<void> {
    const [driver, signal] = [this.#driver, this.#piSignal];
    this.#piSignal = undefined;
    driver.send(event);
    await driver.whenStored(signal);
    const { session } = driver;
    if (session.isOpen && session.ctx.mode === "tui" && cause !== "manual") letQueuedMessageThrough(session.pi);
  }
}

function runGoesOn(ctx: ExtensionContext, event: BoundaryEvent): boolean {
  const results = event.type === "turn_end" ? event.toolResults : [];
  const hasMoreToSay = results.some((result) => result.toolName !== REQUEST_TOOL || result.isError);
  return hasMoreToSay || event.continue || event.context.pendingMessages.length > 0 || ctx.hasPendingMessages();
}

/** Pi cannot continue from an answer, and omits a refused one only on its own first attempt. */
function omitFailedAnswer({ context }: BoundaryEvent): SessionBoundaryDraft[] {
  const last = context.contextEntries.findLast((entry) => entry.messages.length > 0);
  return last?.messages[0]?.role === "assistant"
    ? [{ type: "context_edit", targetId: last.sourceEntry.id, replacement: null }]
    : [];
}
