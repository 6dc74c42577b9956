// Feeds the core's store of the history's text: on first use, and from then on only what is new or has changed.

import { setImmediate as nextTick } from "node:timers/promises";
import type { Past, PastEntry, Sight } from "#native";
import type { Native } from "../../driver.ts";
import { type Branch, firstInvalidated, type History } from "../../pi/branch.ts";
import { PastReader } from "./reader.ts";
import type { Skills } from "./skills.ts";

/** What crosses to Rust in one go. The event loop runs between batches. */
const BATCH_CHARS = 200_000;
const BATCH_ROWS = 200;
/** A reader that starts anew first reads this many rows again, to know their calls and continuations. */
const RUN_UP_ROWS = 100;

export interface Source {
  native: Native;
  branch: Branch;
  view: History;
  skills?: Skills;
  /** The entries of the branch that the summary at this row stands for. */
  abandonedAt?(row: number): Iterable<PastEntry>;
}

export function sightOf(branch: Branch): Sight {
  return {
    firstKeptRow: branch.firstKept,
    compactionRow: branch.compaction && branch.indexOf(branch.compaction.id, 0),
  };
}

export class Store {
  readonly #source: Source;
  readonly #past: Past;
  #reader: PastReader;
  #end = 0;
  #knownInvalidations = 0;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(source: Source) {
    this.#source = source;
    this.#past = new source.native.Past();
    this.#reader = new PastReader(source.skills);
  }

  /** Calls `read` as soon as the store holds the whole branch. Readers take turns, since tools run in parallel. */
  use<Result>(read: (past: Past) => Promise<Result>): Promise<Result> {
    const result = this.#queue.then(async () => {
      while (this.#feedBatch()) await nextTick();
      return read(this.#past);
    });
    this.#queue = result.catch(() => undefined);
    return result;
  }

  /** Returns whether there is more. */
  #feedBatch(): boolean {
    const { view } = this.#source;
    this.#goBackTo(firstInvalidated(view, this.#knownInvalidations));
    this.#knownInvalidations = view.invalidations.length;
    const from = this.#end;
    const to = Math.min(view.entries.length, from + BATCH_ROWS);
    const batch: PastEntry[] = [];
    for (let chars = 0; this.#end < to && chars < BATCH_CHARS; this.#end++) {
      for (const entry of this.#entriesAt(this.#end)) {
        batch.push(entry);
        chars += entry.text.length;
      }
    }
    this.#past.feed(from, batch);
    return this.#end < view.entries.length;
  }

  #goBackTo(row: number): void {
    if (row >= this.#end) return;
    this.#end = row;
    this.#reader = new PastReader(this.#source.skills);
    for (let earlier = Math.max(0, row - RUN_UP_ROWS); earlier < row; earlier++) this.#read(earlier);
  }

  *#entriesAt(row: number): Iterable<PastEntry> {
    const { branch, abandonedAt } = this.#source;
    const entry = this.#read(row);
    if (entry?.role === "summary") yield* abandonedAt?.(row) ?? [];
    if (entry) yield branch.isDropped(entry.id) ? { ...entry, absence: "dropped" } : entry;
  }

  #read(row: number): PastEntry | undefined {
    const { view } = this.#source;
    return this.#reader.read(row, view.entries[row], view.undroppedAt(row).at(-1));
  }
}
