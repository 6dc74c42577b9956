// Searches the other sessions of this working folder, newest first. It writes nothing and keeps nothing.
import { basename } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import { crc32 } from "node:zlib";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Lookup, PastEntry, Recalled, Sieve } from "#native";
import type { Native } from "../../driver.ts";
import type { History } from "../../pi/branch.ts";
import { collectTexts } from "../../pi/messages.ts";
import { Shown } from "../../pi/shown.ts";
import { errorText } from "../../pi/views.ts";
import { PastReader } from "../past/reader.ts";
import { type Folder, MOST_FILE_MB, openSession, otherSessions, type SessionFile } from "./other-sessions.ts";

const MOST_MB = 1000;
const BATCH = { chars: 400_000, entries: 1000 };
const MOST_NAMED = 3;
/** The end of a session's id, and an entry's place in its file. */
const FOREIGN_ID = /^\W*(?:id\W+)?(s([a-z\d]{1,12})_\d+)\b/i;

export interface Scope extends Folder {
  native: Native;
  /** An entry of this session's branch, of which a fork or its parent holds copies. */
  ownEntry(id: string): SessionEntry | undefined;
  /** Set for the model, which sees each session as it was shown it. The user sees everything. */
  hasFilter?: boolean;
}

/** A history, and how each of its entries appears in an answer, if it does. */
export interface Source {
  view: History;
  present(past: PastEntry, entry: SessionEntry): PastEntry | undefined;
}

/** Whole turns: a message, and then the results of its calls. */
interface Batch {
  pasts: PastEntry[];
  entries: SessionEntry[];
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
  async sift(lookup: Lookup, own: Source | undefined): Promise<Sieve> {
    const sieve = new this.#scope.native.Sieve(lookup);
    let sifting = Promise.resolve();
    // Rust sifts while the next session is read.
    const add = async (session: number, source: Source): Promise<void> => {
      const before = sifting;
      for await (const batch of batchesOf(source.view, this.#scope.signal))
        sifting = sifting.then(() => sift(sieve, session, batch, source));
      await before;
    };
    if (own) await add(0, own);
    for (const [position, file] of this.#withinLimit(await this.#files()).entries())
      await this.#read(file, (source) => add(position + 1, source));
    await sifting;
    return sieve;
  }

  async open(lookup: Lookup): Promise<Recalled> {
    const [, id, session] = FOREIGN_ID.exec(lookup.id?.trim() || (lookup.query ?? "")) ?? [];
    const found: PastEntry[] = [];
    for (const file of (await this.#files()).filter((one) => shortId(one) === session))
      await this.#read(file, async (source) => {
        for await (const batch of batchesOf(source.view, this.#scope.signal)) {
          const all = batch.pasts.flatMap((_, position) => presented(batch, position, source) ?? []);
          found.push(...all.filter((entry) => entry.id === id));
        }
      });
    const past = new this.#scope.native.Past();
    past.feed(
      0,
      found.map((entry) => ({ ...entry, images: undefined })),
    );
    return past.recall({ ...lookup, id: lookup.id?.trim() || lookup.query, query: undefined });
  }

  #skip(path: string, error: unknown): void {
    this.#scope.signal.throwIfAborted();
    this.#skipped.push(`Skipped ${basename(path)}: ${errorText(error)}.`);
  }

  #files(): Promise<SessionFile[]> {
    return otherSessions(this.#scope, (path, error) => this.#skip(path, error));
  }

  #withinLimit(files: SessionFile[]): SessionFile[] {
    let bytes = 0;
    const newest = files.filter(({ size }) => (bytes += size > MOST_FILE_MB * 1e6 ? 0 : size) <= MOST_MB * 1e6);
    const more = files.length - newest.length;
    if (more > 0)
      this.#skipped.unshift(`Only the newest ${MOST_MB} MB were searched, which leaves out ${more} sessions.`);
    return newest;
  }

  async #read(file: SessionFile, use: (source: Source) => Promise<void>): Promise<void> {
    const { hasFilter, signal } = this.#scope;
    try {
      const { branch, name, places } = await openSession(file.path, signal);
      const shown = hasFilter === undefined ? undefined : new Shown(branch, () => hasFilter);
      const isUnwatched = hasFilter === true && !shown?.hadFilter;
      this.#isHoldingBack ||= isUnwatched || shown?.hasHidden === true;
      const title = `session ${name ? `${JSON.stringify(name.slice(0, 50))} ` : ""}${file.id}`;
      const present = (past: PastEntry, entry: SessionEntry): PastEntry | undefined => {
        const id = `s${shortId(file)}_${places.get(entry.id)}`;
        const date = String(entry.timestamp).slice(0, 10);
        return this.#isCopy(entry) ? undefined : { ...past, id, session: `${title} of ${date}` };
      };
      if (!isUnwatched) await use({ view: shown ?? branch, present });
    } catch (error) {
      this.#skip(file.path, error);
    }
  }

  #isCopy(entry: SessionEntry): boolean {
    const key = identity(entry);
    const own = this.#scope.ownEntry(entry.id);
    if (this.#seen.has(key) || (own && identity(own) === key)) return true;
    this.#seen.add(key);
    return false;
  }
}

async function sift(sieve: Sieve, session: number, batch: Batch, source: Source): Promise<void> {
  const texts = batch.pasts.map(({ text }) => text);
  const starts = (await sieve.promising(session, texts)).map((position) => turnStart(batch, position));
  const wanted = [...new Set(starts)].flatMap((start) => presentedTurn(batch, start, source));
  if (wanted.length > 0) await sieve.add(session, wanted);
}

function turnStart({ pasts }: Batch, position: number): number {
  while (position > 0 && pasts[position]?.role === "tool") position -= 1;
  return position;
}

function presentedTurn(batch: Batch, start: number, source: Source): PastEntry[] {
  const turn = [presented(batch, start, source)];
  while (batch.pasts[start + turn.length]?.role === "tool") turn.push(presented(batch, start + turn.length, source));
  // A result whose call is left out must not pass for that of an earlier one.
  return turn.flatMap((past) => (past && !turn[0] ? { ...past, callNumber: undefined } : (past ?? [])));
}

function presented({ pasts, entries }: Batch, position: number, source: Source): PastEntry | undefined {
  const past = pasts[position];
  const entry = entries[position];
  return past && entry && source.present(past, entry);
}

/** The event loop runs between batches. */
async function* batchesOf(view: History, signal: AbortSignal): AsyncGenerator<Batch> {
  const reader = new PastReader();
  let batch: Batch = { pasts: [], entries: [] };
  let start = 0;
  let chars = 0;
  for (const [index, entry] of view.entries.entries()) {
    const past = reader.read(index, entry, view.undroppedAt(index).at(-1));
    if (past?.role !== "tool" && (chars > BATCH.chars || index - start > BATCH.entries)) {
      yield batch;
      await nextTick(undefined, { signal });
      batch = { pasts: [], entries: [] };
      start = index;
      chars = 0;
    }
    if (!past?.text) continue;
    chars += past.text.length;
    batch.pasts.push(past);
    batch.entries.push(entry);
  }
  yield batch;
}
