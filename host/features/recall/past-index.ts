// Feeds Rust's search index with what has left the context, on first use and then by increments.
import type { Lookup, PastEntry, Recalled, RecallIndex } from "#native";
import type { Branch } from "../../pi/branch.ts";
import type { Native } from "../../driver.ts";
import { PastReader } from "../../pi/past.ts";
import type { Shown } from "../../pi/shown.ts";

/** What crosses to Rust in one go. The event loop runs between batches. */
const BATCH_CHARS = 200_000;
const BATCH_ENTRIES = 500;

interface Coverage {
  index: RecallIndex;
  reader: PastReader;
  revision: string;
  end: number;
  /** Replaced summaries and dropped results that lie after `end`. */
  early: Set<number>;
}

export class PastIndex {
  readonly #branch: Branch;
  readonly #view: Branch | Shown;
  readonly #native: Native;
  #coverage: Coverage | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(branch: Branch, native: Native, view: Branch | Shown = branch) {
    this.#view = view;
    this.#branch = branch;
    this.#native = native;
  }

  /** Lookups take turns, since tools run in parallel and the index grows in order. */
  lookUp(lookup: Lookup, context: PastEntry[]): Promise<Recalled> {
    const answer = this.#queue.then(async () => (await this.#currentIndex()).answer(lookup, context));
    this.#queue = answer.catch(() => undefined);
    return answer;
  }

  async #currentIndex(): Promise<RecallIndex> {
    const [branch, native] = [this.#branch, this.#native];
    const revision = (): string => [this.#view.revision, ...branch.dropped].join();
    for (;;) {
      if (this.#coverage?.revision !== revision() || this.#coverage.end > branch.firstKept) {
        const [index, reader] = [new native.RecallIndex(), new PastReader()];
        this.#coverage = { index, reader, revision: revision(), end: 0, early: new Set() };
      }
      const coverage = this.#coverage;
      const isCaughtUp = coverage.end === branch.firstKept;
      await coverage.index.add(isCaughtUp ? this.#goneFromTail(coverage) : this.#nextBatch(coverage));
      if (isCaughtUp) return coverage.index;
    }
  }

  #read(reader: PastReader, index: number): PastEntry | undefined {
    return reader.read(this.#view.entries[index], this.#view.undroppedAt(index).at(-1));
  }

  #nextBatch(coverage: Coverage): PastEntry[] {
    const batch: PastEntry[] = [];
    const end = Math.min(this.#branch.firstKept, coverage.end + BATCH_ENTRIES);
    for (let chars = 0; coverage.end < end && chars < BATCH_CHARS; coverage.end++) {
      const past = coverage.early.delete(coverage.end) ? undefined : this.#read(coverage.reader, coverage.end);
      if (past) batch.push(past);
      chars += past?.text.length ?? 0;
    }
    return batch;
  }

  #goneFromTail({ end, early }: Coverage): PastEntry[] {
    const { entries, compaction, dropped } = this.#branch;
    return entries.slice(end).flatMap((entry, offset) => {
      const isGone = dropped.has(entry.id) || (entry.type === "compaction" && entry !== compaction);
      if (!isGone || early.has(end + offset)) return [];
      early.add(end + offset);
      return this.#read(new PastReader(), end + offset) ?? [];
    });
  }
}
