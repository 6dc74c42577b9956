// Watches what other extensions take out of each request, and records where. We never call a filter: many keep state.
import type { Driver } from "../driver.ts";
import { displacedStrings, PayloadDiff } from "../pi/payload-diff.ts";
import type { Preparation } from "../pi/internals/preparation.ts";
import { collectStrings, collectTexts, imagesIn, textOf } from "../pi/messages.ts";
import { orDefault } from "../pi/or-default.ts";
import type { Message } from "../pi/rows.ts";
import type { Session } from "../pi/session.ts";
import {
  type Change,
  field,
  FILTERED_TYPE,
  filteredData,
  marker,
  type Range,
  WATCHED_TYPE,
  isWhollyHidden,
  lengthOf,
  whollyHidden,
} from "../pi/stored.ts";

/** Of a payload's new strings, this many are tried as what became of a text. */
const MOST_CANDIDATES = 20;

/** A message that each request should hold. */
interface Expected {
  index: number;
  id: string;
  message: Message;
  /** Its texts, and then its images' data. */
  parts: string[];
  /** The same as the `context` handlers last left them, if they changed any. */
  seen?: string[];
  /** What the payload's handlers last made of the parts that they changed. */
  sentAs?: string;
}

export class Filters {
  readonly #driver: Driver;
  #context = { key: "", end: 0, messages: [] as Expected[] };

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** Says on the branch that a filter was loaded when it was compacted. */
  compacted(): void {
    const { shown } = this.#synced();
    if (shown.hasFilter && !shown.hadFilter) this.#store(WATCHED_TYPE, marker());
  }

  /** `request` is what the `context` handlers have left. */
  watchContext(request: Message[]): void {
    const session = this.#synced();
    // The mark says that the requests from here to the next prompt are watched.
    if (session.shown.isBesideFilter && !session.shown.isRunWatched) this.#store(WATCHED_TYPE, marker());
    if (session.neighbours.handle("context", "context_with_system")) this.#compare(this.#expected(), request);
  }

  #synced(): Session {
    const { session } = this.#driver;
    session.branch.sync(session.ctx.sessionManager);
    return session;
  }

  #store(type: string, data: object): void {
    this.#driver.session.store(type, data);
    this.#synced();
  }

  /** Call it before the `session_before_compact` handlers, which may edit in place, and its result after them. */
  watchSummary(preparation: Preparation): () => void {
    const offered = (): Message[] => [...preparation.messagesToSummarize, ...preparation.turnPrefixMessages];
    const counterpartOf = pairing(this.#expected(), offered());
    const expected = this.#expected().flatMap((one) =>
      counterpartOf(one) ? { ...one, message: structuredClone(one.message), seen: undefined } : [],
    );
    return () => this.#compare(expected, offered());
  }

  #compare(expected: Expected[], request: Message[]): void {
    const shown = request.filter(({ role }) => role !== "system");
    const counterpartOf = pairing(expected, shown);
    let everything: string[] | undefined;
    this.#note(expected, (one, position) => {
      const inPlace = shown.length === expected.length && shown[position] && partsOf(shown[position]);
      if (inPlace && isSame(inPlace, one.seen ?? one.parts)) return undefined;
      const counterpart = counterpartOf(one);
      if (counterpart && isSame(partsOf(counterpart), one.seen ?? one.parts)) return undefined;
      one.seen = counterpart && partsOf(counterpart);
      const data = imagesIn(one.message).map((image) => image.data);
      // Text that was moved into another message has lost nothing.
      const haystack = one.seen ?? (everything ??= shown.flatMap(partsOf));
      const isThere = (part: string): boolean => haystack.some((text) => text.includes(part));
      const isTextThere = one.parts.slice(0, one.parts.length - data.length).every(isThere);
      return this.#changeOf(
        one,
        isTextThere ? undefined : counterpart ? textOf(counterpart) : "",
        !data.every(isThere),
      );
    });
  }

  /** Call it before the `before_provider_request` handlers, which may edit in place, and its result after them. */
  watchPayload(payload: unknown): ((sent: unknown) => void) | undefined {
    if (!this.#driver.session.neighbours.handle("before_provider_request")) return undefined;
    const before = collectStrings(payload, []);
    return (sent) => {
      const after = collectStrings(sent, []);
      const displaced = displacedStrings(before, after);
      if (displaced.length === 0) return;
      const expected = this.#expected();
      const diff = new PayloadDiff(before, after, displaced, new Set(expected.flatMap((one) => one.seen ?? one.parts)));
      this.#note(expected, (one) => this.#changeInPayload(one, diff));
    };
  }

  #changeInPayload(one: Expected, diff: PayloadDiff): Change | undefined {
    const parts = one.seen ?? one.parts;
    const images = new Set(imagesIn(one.message).map((image) => image.data));
    const lost = parts.filter((part) => part && diff.isLost(part));
    const lostTexts = lost.filter((part) => !images.has(part));
    const sentAs = JSON.stringify([lost.length, lostTexts.map((part) => diff.inPlaceOf(part))]);
    if (lost.length === 0 || sentAs === one.sentAs) return undefined;
    one.sentAs = sentAs;
    const asSent = (text: string): string =>
      lostTexts.includes(text) ? this.#likest(text, [...diff.inPlaceOf(text), ...diff.added]) : text;
    const texts = parts.filter((part) => !images.has(part)).map(asSent);
    return this.#changeOf(one, texts.join("\n"), lostTexts.length < lost.length);
  }

  /** What became of `text`: the candidate that keeps the most of it. */
  #likest(text: string, candidates: string[]): string {
    const tried = [...new Set(candidates)].slice(0, MOST_CANDIDATES).map(unpacked);
    const losses = tried.map((candidate) => lengthOf(this.#driver.native.removedRanges(text, candidate)));
    return tried[losses.indexOf(Math.min(...losses))] ?? "";
  }

  /** `left` is what became of its text, unless that is known to be whole. */
  #changeOf({ id, message }: Expected, left: string | undefined, lostImages: boolean): Change | undefined {
    const original = textOf(message);
    const removed = left === undefined ? [] : this.#driver.native.removedRanges(original, left);
    if (removed.length === 0 && !lostImages) return undefined;
    const isAllGone = removed.length > 0 && lengthOf(removed) >= original.trim().length;
    return isAllGone ? whollyHidden(id) : { id, removed, lostImages: lostImages || undefined };
  }

  #note(expected: Expected[], compare: (one: Expected, position: number) => Change | undefined): void {
    const { shown } = this.#driver.session;
    const changes = expected.flatMap((one, position) => {
      const known = shown.changeOf(one.index);
      const change = known && isWhollyHidden(known) ? undefined : compare(one, position);
      const both = change?.removed && known?.removed ? merged(known, change) : change;
      return both && JSON.stringify(both) !== JSON.stringify(known) ? both : [];
    });
    if (changes.length > 0) this.#store(FILTERED_TYPE, filteredData(changes));
  }

  /** An ordinary turn only adds to them. */
  #expected(): Expected[] {
    const { branch } = this.#driver.session;
    const key = [branch.compaction?.id, branch.invalidations.length].join();
    const isNew = key !== this.#context.key;
    if (isNew) this.#context = { key, end: branch.firstKept, messages: [] };
    const context = this.#context;
    const add = (index: number): void => {
      const id = branch.entries[index]?.id ?? "";
      const message = branch.messagesAt(index).at(-1);
      if (message && message.role !== "system") context.messages.push({ index, id, message, parts: partsOf(message) });
    };
    if (isNew) add(branch.indexOf(branch.compaction?.id, -1));
    for (; context.end < branch.entries.length; context.end++)
      if (branch.entries[context.end]?.type !== "compaction") add(context.end);
    return context.messages;
  }
}

function partsOf(message: Message): string[] {
  const parts = collectTexts(message, []);
  for (const { data } of imagesIn(message)) parts.push(data);
  return parts;
}

const isSame = (a: string[], b: string[]): boolean => a.length === b.length && a.every((text, n) => text === b[n]);

/** A payload may hold a call's arguments as JSON. */
function unpacked(text: string): string {
  return text.startsWith("{") ? orDefault(() => collectStrings(JSON.parse(text), []).join("\n"), text) : text;
}

function merged(known: Change, change: Change): Change {
  const removed: Range[] = [];
  for (const [from, to] of [...(known.removed ?? []), ...(change.removed ?? [])].sort((a, b) => a[0] - b[0])) {
    const last = removed.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else removed.push([from, to]);
  }
  return { id: change.id, removed, lostImages: known.lostImages || change.lostImages };
}

/** Messages in a request have no ids. Those of one role and millisecond are paired in order, if none is missing. */
function pairing(expected: Expected[], shown: Message[]): (one: Expected) => Message | undefined {
  const keyOf = (message: Message): string => [message.role, message.timestamp, field(message, "toolCallId")].join();
  let groups: [Map<string, Expected[]>, Map<string, Message[]>] | undefined;
  return (one) => {
    groups ??= [Map.groupBy(expected, ({ message }) => keyOf(message)), Map.groupBy(shown, keyOf)];
    const peers = groups[0].get(keyOf(one.message)) ?? [];
    const candidates = groups[1].get(keyOf(one.message)) ?? [];
    return peers.length === candidates.length ? candidates[peers.indexOf(one)] : undefined;
  };
}
