// Assumes: the session manager that extensions get as read-only is the real one, and Pi builds each request from it.
import { statSync, truncateSync } from "node:fs";
import type {
  CompactionResult,
  ContextEditEntry,
  ExtensionContext,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import { orDefault } from "../or-default.ts";
import { bytesAt } from "../session-file.ts";

/** A null first kept entry keeps nothing. */
export type Compaction = Omit<CompactionResult, "tokensBefore" | "firstKeptEntryId"> & {
  firstKeptEntryId: string | null;
};

export function appendCompaction(ctx: ExtensionContext, compaction: Compaction, tokensBefore: number): string {
  const { summary, firstKeptEntryId, details, usage } = compaction;
  const manager = ctx.sessionManager as SessionManager;
  return leavingFileWhole(ctx, () =>
    manager.appendCompaction(summary, firstKeptEntryId, tokensBefore, details, true, usage),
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
  const id = crypto.randomUUID().slice(-12);
  const timestamp = new Date().toISOString();
  const parentId = manager.getLeafId();
  leavingFileWhole(ctx, () =>
    manager._appendEntry({ type: "context_edit", id, parentId, timestamp, targetId, replacement }),
  );
}

/**
 * Returns the function to call if the next write fails. Assumes: Pi appends a line in place, so a full disk leaves half
 * of it, and the next entry would be glued to that. Pi 0.87.1 also goes on from the entry that it could not store.
 */
export function beforeWrite({ sessionManager }: ExtensionContext): () => void {
  const file = sessionManager.getSessionFile();
  const size = file && statSync(file, { throwIfNoEntry: false })?.size;
  const leafId = sessionManager.getLeafId();
  return () => {
    if (!file || !size || !leafId) return;
    const written = bytesAt(file, size, Math.max(0, statSync(file).size - size));
    if (written.includes("\n")) return;
    truncateSync(file, size);
    if (sessionManager.getLeafId() !== leafId) (sessionManager as SessionManager).branch(leafId);
  };
}

export function leavingFileWhole<T>(ctx: ExtensionContext, write: () => T): T {
  const takeBack = beforeWrite(ctx);
  try {
    return write();
  } catch (error) {
    orDefault(takeBack, undefined);
    throw error;
  }
}
