// Assumes: Pi summarizes from the very `preparation` that it shows to `session_before_compact`.
import type { CompactionResult, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import type { FileLists } from "#native";
import type { Compaction } from "./append.ts";

export type Preparation = SessionBeforeCompactEvent["preparation"];

/** `messages` are all that the new cut replaces. They are not split at a turn, so that one request reads them. */
export function recut(
  preparation: Preparation,
  firstKeptEntryId: string | null,
  messages: Preparation["messagesToSummarize"],
): void {
  Object.assign(preparation, { firstKeptEntryId, messagesToSummarize: messages, turnPrefixMessages: [] });
  preparation.isSplitTurn = false;
}

export function setFileLists(preparation: Preparation, { readFiles, modifiedFiles, rest }: FileLists): void {
  const read = new Set(rest ? [...readFiles, rest] : readFiles);
  Object.assign(preparation.fileOps, { read, edited: new Set(modifiedFiles), written: new Set() });
}

/** Assumes: Pi reads a null first kept entry as "keep nothing" here too, though only the drafts' type says so. */
export function asHookResult(compaction: Compaction, { tokensBefore }: Preparation): CompactionResult {
  return { ...compaction, tokensBefore } as CompactionResult;
}
