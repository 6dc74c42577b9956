// The hooks where Pi takes a summary from us: the two boundaries, and `session_before_compact`.
import type {
  AgentBeforeSettleEvent,
  BoundaryResult,
  CompactionResult,
  SessionBeforeCompactEvent,
  SessionBoundaryDraft,
  SessionCompactEvent,
  SessionCompactFailedEvent,
  TurnEndEvent,
} from "@earendil-works/pi-coding-agent";
import type { Commit, Event, Verdict } from "#native";
import { compactionEnding } from "./endings.ts";
import { ledgerBefore } from "./files.ts";
import type { Session } from "./session.ts";
import { toUsage } from "./spending.ts";
import { compactionDetails, REQUEST_TOOL } from "./stored.ts";
import { onEscape, showProgress } from "./views.ts";

type BoundaryEvent = TurnEndEvent | AgentBeforeSettleEvent;

export function listenAtBoundaries(session: Session): () => void {
  const stops = [
    session.pi.on("turn_end", (event) => atBoundary(session, event)),
    session.pi.on("agent_before_settle", (event) => atBoundary(session, event)),
  ];
  return () => stops.forEach((stop) => stop());
}

/** Sends `event`, and rechecks after every change for as long as the arbiter says to wait. */
async function passGate(
  session: Session,
  event: Event,
  signal: AbortSignal,
  show: (text?: string) => void,
): Promise<Verdict> {
  let verdict = session.send(event);
  if (verdict.kind !== "wait") return verdict;
  const wake = (): void => void session.send({ kind: "tick" });
  signal.addEventListener("abort", wake);
  while (verdict.kind === "wait") {
    show(verdict.message);
    if (!signal.aborted) await session.nextChange();
    verdict = session.send({ kind: signal.aborted ? "escaped" : "recheck" });
  }
  signal.removeEventListener("abort", wake);
  if (session.isOpen) show(undefined);
  return verdict;
}

async function atBoundary(session: Session, event: BoundaryEvent): Promise<BoundaryResult | undefined> {
  if (!session.isOpen || event.entries.some((draft) => draft.type === "compaction")) return undefined;
  const { ctx, branch } = session;
  const settling = event.type === "agent_before_settle";
  session.guard(() => {
    branch.sync(ctx.sessionManager);
    branch.preview(event.entries.filter((draft) => draft.type === "context_edit"));
  });

  // While settling, Pi has no spinner and no signal.
  const escape = new AbortController();
  const signal = ctx.signal ?? escape.signal;
  const stopListening = settling ? onEscape(ctx, () => escape.abort()) : undefined;
  const show = (text?: string): void =>
    ctx.mode === "tui" && !settling ? ctx.ui.setWorkingMessage(text) : showProgress(ctx, text);
  const aborted = event.outcome === "aborted" || signal.aborted;
  const verdict = await passGate(
    session,
    { kind: "boundary", settling, runGoesOn: runGoesOn(session, event), aborted },
    signal,
    show,
  );
  stopListening?.();
  if (verdict.kind !== "commit") return undefined;

  const { commit } = verdict;
  const compaction = { type: "compaction", ...compactionOf(session, commit) } as const;
  if (!commit.retry) return { entries: [...event.entries, compaction] };
  return { entries: [...event.entries, ...omitFailedAnswer(event), compaction], continue: true };
}

function runGoesOn({ ctx }: Session, event: BoundaryEvent): boolean {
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

export function compactionOf(
  session: Session,
  commit: Commit,
): Omit<CompactionResult, "tokensBefore" | "firstKeptEntryId"> & { firstKeptEntryId: string | null } {
  const ledger = ledgerBefore(session, commit.firstKeptId);
  return {
    summary: commit.summary + ledger.text,
    firstKeptEntryId: commit.firstKeptId ?? null,
    details: compactionDetails(commit.trigger, ledger),
    usage: toUsage(commit.spending),
  };
}

export async function beforeCompact(
  session: Session,
  { preparation, reason, customInstructions, signal }: SessionBeforeCompactEvent,
): Promise<{ cancel?: boolean; compaction?: CompactionResult } | undefined> {
  const event: Event = {
    kind: "piCompacting",
    cause: reason,
    firstKeptId: preparation.firstKeptEntryId,
    instructions: customInstructions ?? undefined,
  };
  const wasOpen = session.isOpen;
  const verdict = await passGate(session, event, signal, (text) => showProgress(session.ctx, text));
  if (!session.isOpen) return wasOpen && signal.aborted ? { cancel: true } : undefined;
  if (verdict.kind === "cancel") return { cancel: true };
  if (verdict.kind === "commit") {
    // Pi reads a null first kept entry as "keep nothing" here too, though only the drafts' type says so.
    return {
      compaction: {
        ...compactionOf(session, verdict.commit),
        tokensBefore: preparation.tokensBefore,
      } as CompactionResult,
    };
  }
  if (verdict.kind === "passUnsplit") {
    // One request instead of two in sequence. On 0.87.1 the second would also ignore the instructions.
    preparation.messagesToSummarize = [...preparation.messagesToSummarize, ...preparation.turnPrefixMessages];
    preparation.turnPrefixMessages = [];
    preparation.isSplitTurn = false;
  }
  session.guard(() => carryFiles(session, preparation));
  return undefined;
}

/** Pi forgets the file lists of any compaction that it did not write, and never bounds its own. */
function carryFiles(session: Session, preparation: SessionBeforeCompactEvent["preparation"]): void {
  const { readFiles, modifiedFiles, rest } = ledgerBefore(session, preparation.firstKeptEntryId);
  const read = new Set(rest ? [...readFiles, rest] : readFiles);
  Object.assign(preparation.fileOps, { read, edited: new Set(modifiedFiles), written: new Set() });
  preparation.previousSummary &&= session.native.withoutFileLists(preparation.previousSummary);
}

export function compacted(session: Session, { compactionEntry }: SessionCompactEvent): void {
  const send = (): void => void session.send({ kind: "piFinished", ending: "done", text: compactionEntry.summary });
  // The TUI redraws the chat straight after this hook, which would wipe a notice.
  if (session.isOpen && session.ctx.mode === "tui") setImmediate(send);
  else send();
}

export function compactionFailed(session: Session, { aborted, errorMessage = "" }: SessionCompactFailedEvent): void {
  session.send({
    kind: "piFinished",
    ending: aborted ? "cancelled" : compactionEnding(errorMessage),
    text: errorMessage,
  });
}
