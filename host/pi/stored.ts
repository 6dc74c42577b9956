// What we leave in session files. Every later release must read it: see "Stored data" in docs/architecture.md.
import type { Usage } from "@earendil-works/pi-ai";
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Commit, FileLists, Note, Revision, Row, Shelved, Totals } from "#native";
import { toSpending, toUsage } from "./spending.ts";

const VERSION = 1;
/** Up to 0.3.0, `restore` marked an undo that we made ourselves. */
const REVISIONS = new Map<unknown, Revision>([
  ["edit", "edit"],
  ["rewrite", "rewrite"],
  ["undo", "undo"],
  ["restore", "undo"],
]);
export const NOTE_TYPE = "pi-autocompact";
export const DISCARD_TYPE = "pi-autocompact-discarded";
export const FILTERED_TYPE = "pi-autocompact-filtered";
export const WATCHED_TYPE = "pi-autocompact-watched";
export const SHELVED_TYPE = "pi-autocompact-prepared";
export const DROPPED_TYPE = "pi-autocompact-dropped";
export const PIN_TYPE = "pi-autocompact-pin";
export const RELAYED_TYPE = "pi-autocompact-relayed";
export const LEFT_OUT_TYPE = "pi-autocompact-left-out";
export const FRESH_START_TYPE = "pi-autocompact-fresh-start";
export const HINT_TYPE = "pi-autocompact-hint";
export const REQUEST_TOOL = "request_compaction";
export const RECALL_TOOL = "recall_history";

/** Session files are not validated, so read them as unknown. */
export function field(value: unknown, key: string): unknown {
  return typeof value === "object" && value !== null ? Reflect.get(value, key) : undefined;
}

export function fields(value: unknown): Record<string, unknown> {
  return Object(value);
}

/** Each stored field is named here, so that a rename in the core cannot change a session file. */
export function noteData({ trigger, text, before, after, waitedMs, totals }: Note): object {
  const { compactions, freed, usedCost, discardedCost } = totals;
  const stored = { compactions, freed, waitedMs: totals.waitedMs, usedCost, discardedCost };
  return { version: VERSION, trigger, text, before, after, waitedMs, totals: stored };
}

export function discardData(cost: number, waitedMs?: number): object {
  return { version: VERSION, cost, waitedMs };
}

export interface Shelf {
  row: number;
  shelved: Shelved;
  /** Pi's total holds its cost already. */
  isBilled: boolean;
  /** Of the standing instructions that it followed. */
  instructionsHash: string | undefined;
}

export function shelvedData({
  shelved: { text, model, lastId, lastReadId, spending },
  isBilled,
  instructionsHash,
}: Omit<Shelf, "row">): object {
  const usage = toUsage(spending);
  return {
    version: VERSION,
    text,
    model,
    lastId,
    lastReadId,
    usage,
    billed: isBilled || undefined,
    brief: instructionsHash,
  };
}

/** The summary that was ready at the last quit, unless it has been used or written off since. */
export function shelvedIn(entries: readonly SessionEntry[]): Shelf | undefined {
  const settles = (entry: SessionEntry): boolean =>
    entry.type === "compaction" ||
    (entry.type === "custom" &&
      (entry.customType === SHELVED_TYPE || (entry.customType === DISCARD_TYPE && field(entry.data, "cost") !== 0)));
  const row = entries.findLastIndex(settles);
  const { text, model, lastId, lastReadId = lastId, usage, billed, brief } = fields(field(entries[row], "data"));
  if (typeof text !== "string" || !field(usage, "cost")) return undefined;
  const spending = toSpending([usage as Usage]);
  return {
    row,
    shelved: { text, model: String(model), lastId: String(lastId), lastReadId: String(lastReadId), spending },
    isBilled: billed === true,
    instructionsHash: typeof brief === "string" ? brief : undefined,
  };
}

export function summarizersData(summarizers: string[]): object {
  return { version: VERSION, summarizers };
}

export function marker(): object {
  return { version: VERSION };
}

/** With no topic, it is the hint about `auto`. */
export function hintData(topic: string | undefined): object {
  return { version: VERSION, topic };
}

export function droppedData(targetId: string): object {
  return { version: VERSION, targetId };
}

export function relayedData(timestamp: number): object {
  return { version: VERSION, timestamp };
}

export function leftOutData(pieces: string[]): object {
  return { version: VERSION, pieces };
}

export function leftOutIn(entry: SessionEntry): string[] {
  const pieces = entry.type === "custom" && entry.customType === LEFT_OUT_TYPE && field(entry.data, "pieces");
  return Array.isArray(pieces) ? pieces.filter((piece) => typeof piece === "string" && piece) : [];
}

/** With no `text`, it withdraws the pin of that number. */
export interface PinNote {
  number: number;
  text?: string;
}

export function pinDetails({ number, text }: PinNote): object {
  return { version: VERSION, number, text };
}

export function pinNoteIn(entry: SessionEntry | undefined): PinNote | undefined {
  if (entry?.type !== "custom_message" || entry.customType !== PIN_TYPE) return undefined;
  const text = field(entry.details, "text");
  return { number: Number(field(entry.details, "number")), text: typeof text === "string" ? text : undefined };
}

export function isOurEntry(entry: SessionEntry): boolean {
  if (entry.type === "compaction") return field(entry.details, "piAutocompact") !== undefined;
  return entry.type === "custom" && String(entry.customType).startsWith(NOTE_TYPE);
}

export type Range = [from: number, to: number];

export function lengthOf(ranges: Range[]): number {
  return ranges.reduce((sum, [from, to]) => sum + to - from, 0);
}

/** What a filter did to a message. With neither `removed` nor `text`, nothing of it may be repeated. */
export interface Change {
  id: string;
  removed?: Range[];
  lostImages?: boolean;
  /** From 0.2.0: a prompt as the filter left it, and where hidden words start. */
  text?: string;
  secretsAt?: number[];
}

export function whollyHidden(id: string): Change {
  return { id };
}

export function isWhollyHidden(change: Change): boolean {
  return change.removed === undefined;
}

export function filteredData(changes: Change[]): object {
  return { version: VERSION, changes: changes.map(({ id, removed, lostImages }) => ({ id, removed, lostImages })) };
}

export function changesIn(entry: SessionEntry): Change[] {
  const changes = entry.type === "custom" && entry.customType === FILTERED_TYPE && field(entry.data, "changes");
  return (Array.isArray(changes) ? changes : []).map((change) => {
    const { id, removed, lostImages, text, secretsAt } = fields(change);
    return {
      id: String(id),
      removed: Array.isArray(removed) && removed.every(Array.isArray) ? (removed as Range[]) : undefined,
      lostImages: lostImages === true || undefined,
      text: typeof text === "string" ? text : undefined,
      secretsAt: Array.isArray(secretsAt) ? secretsAt : undefined,
    };
  });
}

/** JSON leaves out what does not apply. */
export function compactionDetails(
  commit: Commit,
  { readFiles, modifiedFiles }: FileLists,
  billedBefore?: number,
): object {
  const { trigger, revision, model, lastReadId } = commit;
  const provisional = commit.isProvisional || undefined;
  const doubtful = commit.isDoubtful || undefined;
  return {
    readFiles,
    modifiedFiles,
    piAutocompact: { version: VERSION, trigger, revision, provisional, doubtful, model, lastReadId, billedBefore },
  };
}

/** The details of `original`, which another extension may need, marked as brought back. */
export function restoredDetails({ trigger, revision }: Commit, original: CompactionEntry): object {
  const foreign = isForeignCompaction(original) || undefined;
  const marks = { version: VERSION, trigger, revision, restores: original.id, foreign, billedBefore: undefined };
  const piAutocompact = Object.assign({}, field(original.details, "piAutocompact"), marks);
  return Object.assign({}, original.details, { piAutocompact });
}

export function isOwnCompaction(entry: CompactionEntry): boolean {
  const marks = field(entry.details, "piAutocompact");
  return marks !== undefined && field(marks, "foreign") !== true;
}

export function isForeignCompaction(entry: CompactionEntry): boolean {
  return Boolean(entry.fromHook) && !isOwnCompaction(entry);
}

/** A summary that was shelved is in Pi's total from then on, and so not in the compaction's usage. */
export function costOf({ usage, details }: CompactionEntry): number {
  return (Number(usage?.cost?.total) || 0) + (Number(field(field(details, "piAutocompact"), "billedBefore")) || 0);
}

export function lineageOf(
  entry: CompactionEntry,
): Pick<Row, "revision" | "isProvisional" | "isDoubtful" | "isIdle" | "isHandoff"> {
  const marks = field(entry.details, "piAutocompact");
  return {
    revision: REVISIONS.get(field(marks, "revision")),
    isIdle: field(marks, "trigger") === "idle",
    isHandoff: field(marks, "trigger") === "handoff",
    isProvisional: field(marks, "provisional") === true,
    isDoubtful: field(marks, "doubtful") === true,
  };
}

/** An undo that brought the whole history back left only a line that says so. */
export function isEmptyUndo(entry: CompactionEntry): boolean {
  const { revision } = lineageOf(entry);
  return revision === "undo" && !field(field(entry.details, "piAutocompact"), "restores");
}

/** Each note carries the totals up to it. Summaries discarded since then have entries of their own. */
export function recordedTotals(entries: readonly SessionEntry[]): Totals {
  const noted = entries.findLastIndex((entry) => entry.type === "custom" && entry.customType === NOTE_TYPE);
  const note = entries[noted];
  const discards = entries
    .slice(noted + 1)
    .filter((entry) => entry.type === "custom" && entry.customType === DISCARD_TYPE);
  const since = (key: string): number =>
    discards.reduce((sum, entry) => sum + (Number(field(field(entry, "data"), key)) || 0), 0);
  const total = (key: keyof Totals): number => Number(field(field(field(note, "data"), "totals"), key)) || 0;
  return {
    compactions: total("compactions"),
    freed: total("freed"),
    waitedMs: total("waitedMs") + since("waitedMs"),
    usedCost: total("usedCost"),
    discardedCost: total("discardedCost") + since("cost"),
  };
}
