// Assumes: the session manager that extensions get as read-only is the real one, and Pi builds each request from it.
import type {
  CompactionResult,
  ContextEditEntry,
  ExtensionContext,
  SessionManager,
} from "@earendil-works/pi-coding-agent";

/** A null first kept entry keeps nothing. */
export type Compaction = Omit<CompactionResult, "tokensBefore" | "firstKeptEntryId"> & {
  firstKeptEntryId: string | null;
};

export function appendCompaction(ctx: ExtensionContext, compaction: Compaction, tokensBefore: number): string {
  const { summary, firstKeptEntryId, details, usage } = compaction;
  return (ctx.sessionManager as SessionManager).appendCompaction(
    summary,
    firstKeptEntryId,
    tokensBefore,
    details,
    true,
    usage,
  );
}

/** Assumes: Pi applies an edit to shell output too, though `appendContextEdit` refuses to store one. */
export function appendEdit(
  ctx: ExtensionContext,
  targetId: string,
  replacement: ContextEditEntry["replacement"],
): void {
  const manager = ctx.sessionManager as ExtensionContext["sessionManager"] & {
    _appendEntry(entry: ContextEditEntry): void;
  };
  const [id, timestamp] = [crypto.randomUUID().slice(-12), new Date().toISOString()];
  manager._appendEntry({ type: "context_edit", id, parentId: manager.getLeafId(), timestamp, targetId, replacement });
}
