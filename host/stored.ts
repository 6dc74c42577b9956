// What we leave in session files. Every later release must read it: see "Stored data" in docs/architecture.md.
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Ledger, Note, Totals, Trigger } from "#native";

const VERSION = 1;
export const NOTE_TYPE = "pi-autocompact";
export const REQUEST_TOOL = "request_compaction";
export const RECALL_TOOL = "recall_history";

/** Session files are not validated, so read them as unknown. */
export function field(value: unknown, key: string): unknown {
  return typeof value === "object" && value !== null ? Reflect.get(value, key) : undefined;
}

export function noteData(note: Note): object {
  return { version: VERSION, ...note };
}

export function compactionDetails(trigger: Trigger, { readFiles, modifiedFiles }: Ledger): object {
  return { readFiles, modifiedFiles, piAutocompact: { version: VERSION, trigger } };
}

export function isOwnCompaction(entry: CompactionEntry): boolean {
  return field(entry.details, "piAutocompact") !== undefined;
}

/** Each note carries the totals up to it. */
export function recordedTotals(entries: SessionEntry[]): Totals {
  const note = entries.findLast((entry) => entry.type === "custom" && entry.customType === NOTE_TYPE);
  const total = (key: keyof Totals): number => Number(field(field(field(note, "data"), "totals"), key)) || 0;
  return {
    compactions: total("compactions"),
    freed: total("freed"),
    waitedMs: total("waitedMs"),
    usedCost: total("usedCost"),
    discardedCost: total("discardedCost"),
  };
}
