// Searches the other sessions of this working folder, newest first. It writes nothing and keeps nothing.
import { readdir, stat } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import { crc32 } from "node:zlib";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Lookup, PastEntry, Recalled } from "#native";
import { Branch } from "../../pi/branch.ts";
import type { Native } from "../../driver.ts";
import { collectTexts } from "../../pi/messages.ts";
import { PastReader } from "../../pi/past.ts";
import { readEntries, readHeader } from "../../pi/session-file.ts";
import { Shown, type History } from "../../pi/shown.ts";
import { field } from "../../pi/stored.ts";
import { errorText } from "../../pi/views.ts";

const MOST_MB = { file: 250, all: 1000 };
const BATCH = { chars: 400_000, entries: 500 };
const ENTRIES_PER_TICK = 5000;
const MOST_NAMED = 3;
/** The end of a session's id, and an entry's place in its file, which unlike the ids of an old file never changes. */
const FOREIGN_ID = /^\W*(?:id\W+)?(s([a-z\d]{1,12})_\d+)\b/i;

export interface Scope {
  native: Native;
  folder: string;
  cwd: string;
  ownFile: string | undefined;
  /** The entries of this session, of which a fork or its parent holds copies. */
  ownEntries: readonly SessionEntry[];
  /** Set for the model, which sees each session as it was shown it. The user sees everything. */
  isFiltering?: boolean;
  signal: AbortSignal;
}

interface SessionFile {
  path: string;
  id: string;
  size: number;
  mtimeMs: number;
}

const shortId = ({ id }: SessionFile): string => id.replace(/[^a-z\d]/gi, "").slice(-12);

/** A fork's copy has all three in common with its original. Ids alone are short enough to collide. */
function identity(entry: SessionEntry): string {
  const [text = ""] = entry.type === "message" && entry.message ? collectTexts(entry.message, []) : [];
  return `${entry.id} ${entry.timestamp} ${crc32(text.slice(-200), text.length)}`;
}

export function namesOtherSession({ id, query }: Lookup): boolean {
  return FOREIGN_ID.test(id?.trim() || (query ?? ""));
}

export class ProjectSearch {
  readonly #scope: Scope;
  readonly #skipped: string[] = [];
  readonly #seen = new Set<string>();
  #isHoldingBack = false;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  get isHoldingBack(): boolean {
    return this.#isHoldingBack;
  }

  get note(): string {
    const more = this.#skipped.length - MOST_NAMED;
    return [...this.#skipped.slice(0, MOST_NAMED), ...(more > 0 ? [`Skipped ${more} more.`] : [])].join("\n");
  }

  /** `own` is what has left this session's context. */
  async search(lookup: Lookup, own: AsyncIterable<PastEntry[]> | [], context: PastEntry[]): Promise<Recalled> {
    const sieve = new this.#scope.native.Sieve(lookup);
    for (const entry of this.#scope.ownEntries) this.#seen.add(identity(entry));
    for await (const batch of own) await sieve.add(0, batch);
    let [bytes, sifting] = [0, Promise.resolve()];
    const files = await this.#files();
    for (const [position, file] of files.entries()) {
      bytes += file.size > MOST_MB.file * 1e6 ? 0 : file.size;
      if (bytes > MOST_MB.all * 1e6) {
        this.#skipped.unshift(
          `Only the newest ${MOST_MB.all} MB were searched, which leaves out ${files.length - position} sessions.`,
        );
        break;
      }
      // Rust sifts while the next batches are read.
      const before = sifting;
      for await (const batch of this.#batchesOf(file)) sifting = sifting.then(() => sieve.add(position + 1, batch));
      await before;
    }
    await sifting;
    return sieve.answer(context);
  }

  async open(lookup: Lookup): Promise<Recalled> {
    const [, id, session] = FOREIGN_ID.exec(lookup.id?.trim() || (lookup.query ?? "")) ?? [];
    const index = new this.#scope.native.RecallIndex();
    for (const file of (await this.#files()).filter((one) => shortId(one) === session))
      for await (const batch of this.#batchesOf(file))
        await index.add(batch.filter((entry) => entry.id === id).map((entry) => ({ ...entry, images: undefined })));
    return index.answer({ ...lookup, id: lookup.id?.trim() || lookup.query, query: undefined }, []);
  }

  #skip(path: string, error: unknown): undefined {
    this.#scope.signal.throwIfAborted();
    this.#skipped.push(`Skipped ${basename(path)}: ${errorText(error)}.`);
  }

  async #files(): Promise<SessionFile[]> {
    const { folder, cwd, ownFile, signal } = this.#scope;
    const names = await readdir(folder).catch((error: unknown) =>
      field(error, "code") === "ENOENT" ? [] : Promise.reject(error),
    );
    const files: SessionFile[] = [];
    for (const path of names.filter((name) => name.endsWith(".jsonl")).map((name) => resolve(join(folder, name)))) {
      signal.throwIfAborted();
      try {
        const stats = await stat(path);
        const header =
          stats.isFile() && stats.size > 0 && path !== resolve(ownFile ?? "") ? await readHeader(path) : undefined;
        if (header?.cwd && resolve(header.cwd) === resolve(cwd))
          files.push({ path, id: String(header.id), size: stats.size, mtimeMs: stats.mtimeMs });
      } catch (error) {
        this.#skip(path, error);
      }
    }
    return files.sort((a, b) => b.mtimeMs - a.mtimeMs);
  }

  async *#batchesOf(file: SessionFile): AsyncGenerator<PastEntry[]> {
    try {
      const { entries, damagedLines } = await readEntries(file.path, MOST_MB.file, this.#scope.signal);
      // A lost line may have said that something was hidden.
      if (damagedLines > 0) throw new Error("some of its lines are not valid JSON");
      const [view, places] = await this.#viewOf(entries);
      const name = field(
        entries.findLast(({ type }) => type === "session_info"),
        "name",
      );
      const title = `session ${typeof name === "string" ? `${JSON.stringify(name.slice(0, 50))} ` : ""}${file.id}`;
      const describe = (past: PastEntry | undefined, entry: SessionEntry): PastEntry | undefined => {
        if (this.#seen.size === this.#seen.add(identity(entry)).size || !past) return undefined;
        return Object.assign(past, {
          id: `s${shortId(file)}_${places.get(entry.id)}`,
          session: `${title} of ${String(entry.timestamp).slice(0, 10)}`,
        });
      };
      if (view) yield* batchesOf(view, view.entries.length, this.#scope.signal, describe);
    } catch (error) {
      this.#skip(file.path, error);
    }
  }

  /** The branch that the session would resume on, and each entry's place in the file. */
  async #viewOf(entries: SessionEntry[]): Promise<[History | undefined, Map<string, number>]> {
    const { isFiltering, signal } = this.#scope;
    const [places, path] = [new Map<string, number>(), [] as SessionEntry[]];
    for (const [place, { id }] of entries.entries()) {
      places.set(id, place);
      if ((place + 1) % ENTRIES_PER_TICK === 0) await nextTick(undefined, { signal });
    }
    for (let at = entries.length - 1, entry = entries[at]; entry; entry = entries[at]) {
      path.push(entry);
      const parent = places.get(entry.parentId ?? "") ?? -1;
      at = parent < at ? parent : -1;
    }
    const branch = new Branch({ sync: () => {}, reach: () => 0 });
    const shown = new Shown(branch, () => isFiltering === true);
    for (const [count, entry] of path.reverse().entries()) {
      branch.add(entry);
      if ((count + 1) % ENTRIES_PER_TICK === 0) await nextTick(undefined, { signal });
    }
    if (isFiltering === undefined) return [branch, places];
    const isUnwatched = isFiltering && !shown.marks.isGuarded;
    this.#isHoldingBack ||= isUnwatched || shown.hasHidden;
    return [isUnwatched ? undefined : shown, places];
  }
}

/** The first `end` entries of a view, with a turn of the event loop between batches. */
export async function* batchesOf(
  view: History,
  end: number,
  signal: AbortSignal,
  describe: (past: PastEntry | undefined, entry: SessionEntry) => PastEntry | undefined = (past) => past,
): AsyncGenerator<PastEntry[]> {
  const reader = new PastReader();
  for (let index = 0; index < end; await nextTick(undefined, { signal })) {
    const [batch, stop] = [[] as PastEntry[], Math.min(end, index + BATCH.entries)];
    for (
      let chars = 0, entry = view.entries[index];
      entry && index < stop && chars < BATCH.chars;
      entry = view.entries[++index]
    ) {
      const read = reader.read(entry, view.undroppedAt(index).at(-1));
      const past = describe(read, entry);
      if (past) batch.push(past);
      chars += read?.text.length ?? 0;
    }
    yield batch;
  }
}
