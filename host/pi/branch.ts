// The current branch, kept in step with Rust's rows: an index here is the same index there.
import type {
  CompactionEntry,
  ContextEditEntry,
  ExtensionContext,
  SessionEntry,
} from "@earendil-works/pi-coding-agent";
import type { Engine } from "#native";
import { messagesOf, outlineOf, toRow, type Message } from "./rows.ts";
import { DROPPED_TYPE, field, FILTERED_TYPE, LEFT_OUT_TYPE, WATCHED_TYPE } from "./stored.ts";

/** The rows of a long session are garbage while they are still cheap to collect. */
const BATCH_ROWS = 1000;
/** A long session is measured in full only at its start, which shows the system prompt's size, and near its end. */
const MEASURED = { firstEntries: 200, lastEntries: 5000, lastCompactions: 3 };

export type RowSink = Pick<Engine, "sync" | "reach">;

/** A branch's messages, as they are stored or as the model was shown them. */
export interface History {
  readonly entries: readonly SessionEntry[];
  messagesAt(index: number): Message[];
  undroppedAt(index: number): Message[];
  /**
   * For each change other than an append, the first index that may read differently. The list only grows, so a reader
   * remembers its length, and reads again from the lowest index that has been added since.
   */
  readonly invalidations: readonly number[];
}

/** The first index that may read differently than when `invalidations` had `known` items. */
export function firstInvalidated({ invalidations }: History, known: number): number {
  return invalidations.slice(known).reduce((first, index) => Math.min(first, index), Infinity);
}

export class Branch implements History {
  readonly #entries: SessionEntry[] = [];
  readonly #invalidations: number[] = [];
  #moves = 0;
  #compaction: CompactionEntry | undefined;
  #hasFilterMarks = false;
  readonly #engine: RowSink;
  readonly #indices = new Map<string, number>();
  readonly #edits = new Map<string, ContextEditEntry>();
  /** For each result that the user has dropped, the edit that held before. */
  readonly #dropped = new Map<string, ContextEditEntry | undefined>();
  readonly #everDropped = new Set<string>();
  #leafId: string | null = null;
  /** Before this index, Rust may have only outlines. */
  #outlineEnd = 0;

  constructor(engine: RowSink) {
    this.#engine = engine;
  }

  /** One that is only read, such as another session's. `add` gives it its entries. */
  static detached(): Branch {
    return new Branch({ sync: () => {}, reach: () => 0 });
  }

  add(entry: SessionEntry): void {
    this.#append(entry);
  }

  get entries(): readonly SessionEntry[] {
    return this.#entries;
  }

  get invalidations(): readonly number[] {
    return this.#invalidations;
  }

  /** How often entries have left the branch. */
  get moves(): number {
    return this.#moves;
  }

  /** Whether any entry says that filters were at work, or that text was left out. Without one, a start need not read the branch for them. */
  get hasFilterMarks(): boolean {
    return this.#hasFilterMarks;
  }

  get compaction(): CompactionEntry | undefined {
    return this.#compaction;
  }

  /** Walks back from the leaf only as far as what is already known, so an ordinary turn costs a few rows. */
  sync(manager: ExtensionContext["sessionManager"]): void {
    if (manager.getLeafId() === this.#leafId) return;
    this.#leafId = manager.getLeafId();
    const added: SessionEntry[] = [];
    let entry = manager.getLeafEntry();
    while (entry && !this.#indices.has(entry.id)) {
      added.push(entry);
      entry = entry.parentId ? manager.getEntry(entry.parentId) : undefined;
    }
    this.#replaceFrom(entry ? this.indexOf(entry.id, -1) + 1 : 0, added.reverse());
  }

  #replaceFrom(keep: number, added: SessionEntry[]): void {
    if (keep < this.#entries.length) {
      const kept = this.#entries.splice(0).slice(0, keep);
      this.#indices.clear();
      this.#edits.clear();
      this.#dropped.clear();
      this.#compaction = undefined;
      this.#moves += 1;
      this.#invalidations.push(0);
      for (const entry of kept) this.#append(entry);
    }
    for (const entry of added) this.#append(entry);
    if (keep === 0) this.#outlineEnd = distantPastEnd(added);
    this.#sendFrom(keep);
    // A move in the tree, undos or a run of placeholders can make the distant past matter again.
    if (this.#outlineEnd > 0 && Math.min(keep || Infinity, this.#engine.reach()) < this.#outlineEnd) {
      this.#outlineEnd = 0;
      this.#sendFrom(0);
    }
  }

  #sendFrom(keep: number): void {
    const find = (id: string): SessionEntry | undefined => this.#entries[this.indexOf(id, -1)];
    const isDistant = (index: number): boolean => index >= MEASURED.firstEntries && index < this.#outlineEnd;
    // Even no rows must cross, to drop those after `keep`.
    for (let from = keep; from === keep || from < this.#entries.length; from += BATCH_ROWS) {
      const batch = this.#entries.slice(from, from + BATCH_ROWS);
      const rows = batch.map((entry, offset) => (isDistant(from + offset) && outlineOf(entry)) || toRow(entry, find));
      this.#engine.sync(from, JSON.stringify(rows));
    }
  }

  #append(entry: SessionEntry): void {
    this.#indices.set(entry.id, this.#entries.length);
    this.#entries.push(entry);
    if (entry.type === "compaction") this.#compaction = entry;
    if (entry.type === "custom")
      this.#hasFilterMarks ||= [FILTERED_TYPE, WATCHED_TYPE, LEFT_OUT_TYPE].includes(entry.customType);
    if (entry.type === "context_edit") {
      const before = this.#entries.at(-2);
      this.#dropped.delete(entry.targetId);
      if (
        before?.type === "custom" &&
        before.customType === DROPPED_TYPE &&
        field(before.data, "targetId") === entry.targetId
      ) {
        this.#dropped.set(entry.targetId, this.#edits.get(entry.targetId));
        this.#everDropped.add(entry.targetId);
      }
      this.#edits.set(entry.targetId, entry);
      this.#invalidations.push(this.indexOf(entry.targetId, Infinity));
    }
  }

  indexOf(id: string | undefined, otherwise: number): number {
    return this.#indices.get(id ?? "") ?? otherwise;
  }

  /** Everything before this index has left the model's context. */
  get firstKept(): number {
    return this.#compaction ? this.indexOf(this.#compaction.firstKeptEntryId, this.indexOf(this.#compaction.id, 0)) : 0;
  }

  /** What a summary of the entries from `from` up to `to` would read. */
  conversation(from: number, to: number): Message[] {
    return this.#entries
      .slice(from, to)
      .flatMap((entry, offset) => (entry.type === "compaction" ? [] : this.messagesAt(from + offset)))
      .filter(({ role }) => role !== "system");
  }

  /** The ids of what the user has dropped, oldest first. */
  get dropped(): Set<string> {
    return new Set(this.#dropped.keys());
  }

  isDropped(id: string): boolean {
    return this.#dropped.has(id);
  }

  wasEverDropped(id: string): boolean {
    return this.#everDropped.has(id);
  }

  /** As `messagesAt`, but for a drop. Recall reads these. */
  undroppedAt(index: number): Message[] {
    const entry = this.#entries[index];
    return entry && this.#dropped.has(entry.id)
      ? messagesOf(entry, this.#dropped.get(entry.id))
      : this.messagesAt(index);
  }

  /** The entry's messages as context edits have left them. */
  messagesAt(index: number): Message[] {
    const entry = this.#entries[index];
    return entry ? messagesOf(entry, this.#edits.get(entry.id)) : [];
  }
}

/** It ends with a compaction, so that the usage after it is measured afresh. */
function distantPastEnd(entries: SessionEntry[]): number {
  let compactions = 0;
  const isEnd = (entry: SessionEntry, index: number): boolean =>
    entry.type === "compaction" &&
    ++compactions > MEASURED.lastCompactions &&
    index < entries.length - MEASURED.lastEntries;
  return entries.findLastIndex(isEnd) + 1;
}
