// Assumes: the session manager that extensions get as read-only is the real one, and Pi builds each request from it.
import type { CompactionResult, ExtensionContext, SessionManager } from "@earendil-works/pi-coding-agent";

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
