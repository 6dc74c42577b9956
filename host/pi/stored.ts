// What we leave in session files. Every later release must read it: see "Stored data" in docs/architecture.md.
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Ledger, Note, Totals, Trigger } from "#native";

const VERSION = 1;
export const NOTE_TYPE = "pi-autocompact";
export const DISCARD_TYPE = "pi-autocompact-discarded";
export const REQUEST_TOOL = "request_compaction";
export const RECALL_TOOL = "recall_history";

/** Session files are not validated, so read them as unknown. */
export function field(value: unknown, key: string): unknown {
  return typeof value === "object" && value !== null ? Reflect.get(value, key) : undefined;
}

export function noteData(note: Note): object {
  return { version: VERSION, ...note };
}

export function discardData(cost: number): object {
  return { version: VERSION, cost };
}

export function compactionDetails(trigger: Trigger, { readFiles, modifiedFiles }: Ledger): object {
  return { readFiles, modifiedFiles, piAutocompact: { version: VERSION, trigger } };
}

export function isOwnCompaction(entry: CompactionEntry): boolean {
  return field(entry.details, "piAutocompact") !== undefined;
}

/** Each note carries the totals up to it. Summaries discarded since then have entries of their own. */
export function recordedTotals(entries: SessionEntry[]): Totals {
  const noted = entries.findLastIndex((entry) => entry.type === "custom" && entry.customType === NOTE_TYPE);
  const note = entries[noted];
  const discards = entries
    .slice(noted + 1)
    .filter((entry) => entry.type === "custom" && entry.customType === DISCARD_TYPE);
  const discarded = discards.reduce((sum, entry) => sum + (Number(field(field(entry, "data"), "cost")) || 0), 0);
  const total = (key: keyof Totals): number => Number(field(field(field(note, "data"), "totals"), key)) || 0;
  return {
    compactions: total("compactions"),
    freed: total("freed"),
    waitedMs: total("waitedMs"),
    usedCost: total("usedCost"),
    discardedCost: total("discardedCost") + discarded,
  };
}
