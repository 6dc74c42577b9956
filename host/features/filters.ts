// Watches what other extensions take out of each request, and records where. We never call a filter: many keep state.
import { contentText } from "@earendil-works/pi-ai";
import type { Driver } from "../driver.ts";
import type { Preparation } from "../pi/internals/preparation.ts";
import { collectStrings, collectTexts, imagesIn, textOf } from "../pi/messages.ts";
import type { Message } from "../pi/rows.ts";
import { field, FILTERED_TYPE, filteredData, marker, WATCHED_TYPE, type Change, type Range } from "../pi/stored.ts";

/** Of a payload's new strings, this many are tried as what became of a prompt. */
const MOST_CANDIDATES = 20;

/** A message that each request should hold. */
interface Expected {
  id: string;
  message: Message;
  /** Its texts, and then its images' data. */
  parts: string[];
  /** The same as the `context` handlers last left them, if they changed any. */
  seen?: string[];
}

export class Filters {
  readonly #driver: Driver;
  #context = { key: "", end: 0, messages: [] as Expected[] };

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** Says on the branch that the requests from here to the next prompt are watched. */
  mark(unless: "isGuarded" | "isWatching"): void {
    const { ctx, branch, shown } = this.#driver.session;
    branch.sync(ctx.sessionManager);
    if (!shown.isGuarded || shown.marks[unless]) return;
    this.#driver.session.store(WATCHED_TYPE, marker());
    branch.sync(ctx.sessionManager);
  }

  /** `request` is what the `context` handlers have left. */
  watchContext(request: Message[]): void {
    this.mark("isWatching");
    if (!this.#driver.session.othersHandle("context", "context_with_system")) return;
    this.#compare(this.#expected(), request);
  }

  /** Call it before the `session_before_compact` handlers, which may edit in place, and its result after them. */
  watchSummary(preparation: Preparation): () => void {
    const offered = (): Message[] => [...preparation.messagesToSummarize, ...preparation.turnPrefixMessages];
    const counterpartOf = pairing(this.#expected(), offered());
    const expected = this.#expected().flatMap((one) =>
      counterpartOf(one) ? { id: one.id, message: structuredClone(one.message), parts: one.parts } : [],
    );
    return () => this.#compare(expected, offered());
  }

  #compare(expected: Expected[], request: Message[]): void {
    const shown = request.filter(({ role }) => role !== "system");
    const counterpartOf = pairing(expected, shown);
    let everything: string[] | undefined;
    this.#record(expected, (one, position) => {
      const inPlace = shown.length === expected.length && shown[position] && partsOf(shown[position]);
      if (inPlace && isSame(inPlace, one.seen ?? one.parts)) return undefined;
      const counterpart = counterpartOf(one);
      if (counterpart && isSame(partsOf(counterpart), one.seen ?? one.parts)) return undefined;
      one.seen = counterpart && partsOf(counterpart);
      const data = imagesIn(one.message).map((image) => image.data);
      // Text that was moved into another message has lost nothing.
      const holders = one.seen ?? (everything ??= shown.flatMap(partsOf));
      const isHeld = (part: string): boolean => holders.some((text) => text.includes(part));
      const isTextHeld = one.parts.slice(0, one.parts.length - data.length).every(isHeld);
      return this.#changeOf(
        one,
        isTextHeld ? undefined : [counterpart ? textOf(counterpart) : ""],
        !data.every(isHeld),
      );
    });
  }

  /** Call it before the `before_provider_request` handlers, which may edit in place, and its result after them. */
  watchPayload(payload: unknown): ((sent: unknown) => void) | undefined {
    if (!this.#driver.session.othersHandle("before_provider_request")) return undefined;
    const before = collectStrings(payload, []);
    return (sent) => {
      const after = collectStrings(sent, []);
      const inPlace = (n: number): string[] => [after[n] ?? "", after[n + after.length - before.length] ?? ""];
      const moved = before.filter((text, n) => !inPlace(n).some((other) => other === text || other.includes(text)));
      if (moved.length === 0) return;
      const [had, has, expected] = [new Set(before), new Set(after), this.#expected()];
      const [lost, gained] = [new Set(moved.filter((text) => !has.has(text))), after.filter((text) => !had.has(text))];
      const parts = new Set(expected.flatMap((one) => one.seen ?? one.parts));
      // A payload holds most texts as they are, and some inside others, or as JSON.
      const wrappers = [...lost].filter((text) => !parts.has(text));
      const isIn = (texts: string[], part: string): boolean =>
        texts.some((text) => text.length >= part.length && formsOf(part).some((form) => text.includes(form)));
      const isLost = (part: string): boolean =>
        (lost.has(part) || isIn(wrappers, part)) && !has.has(part) && !isIn(gained, part);
      this.#record(expected, (one) => {
        const data = new Set(imagesIn(one.message).map((image) => image.data));
        const gone = (one.seen ?? one.parts).filter((part) => part && isLost(part));
        const text = gone.find((part) => !data.has(part));
        const candidates =
          text === undefined
            ? undefined
            : [...inPlace(before.indexOf(text)).filter((other) => !had.has(other)), ...gained, ""];
        return this.#changeOf(
          one,
          candidates?.slice(0, MOST_CANDIDATES),
          gone.some((part) => data.has(part)),
        );
      });
    };
  }

  /** One of `candidates` is what became of its text. With none, the text is whole. */
  #changeOf({ id, message }: Expected, candidates: string[] | undefined, lostImages: boolean): Change | undefined {
    const { native } = this.#driver;
    if (!candidates || candidates.some((seen) => native.holdsAll(textOf(message), seen)))
      return lostImages ? { id, removed: [], lostImages } : undefined;
    // The rest of a prompt may hold a rule. Any other message is given up.
    if (message.role !== "user" && message.role !== "custom") return { id };
    const original = contentText(message.content);
    const [removed = []] = candidates
      .map((seen) => native.removedRanges(original, seen))
      .sort((a, b) => lengthOf(a) - lengthOf(b));
    return lengthOf(removed) < original.trim().length ? { id, removed, lostImages: lostImages || undefined } : { id };
  }

  #record(expected: Expected[], compare: (one: Expected, position: number) => Change | undefined): void {
    const { ctx, branch, shown } = this.#driver.session;
    const changes = expected.flatMap((one, position) => {
      const known = shown.changeOf(one.id);
      const change = known && !known.removed ? undefined : compare(one, position);
      const both = change?.removed && known?.removed ? merged(known, change) : change;
      return both && JSON.stringify(both) !== JSON.stringify(known) ? both : [];
    });
    if (changes.length === 0) return;
    this.#driver.session.store(FILTERED_TYPE, filteredData(changes));
    branch.sync(ctx.sessionManager);
  }

  /** An ordinary turn only adds to them. */
  #expected(): Expected[] {
    const { branch } = this.#driver.session;
    const key = [branch.compaction?.id, branch.revision, branch.editCount].join();
    const isNew = key !== this.#context.key;
    if (isNew) this.#context = { key, end: branch.firstKept, messages: [] };
    const context = this.#context;
    const add = (index: number): void => {
      const [id = "", message] = [branch.entries[index]?.id, branch.messagesAt(index).at(-1)];
      if (message && message.role !== "system") context.messages.push({ id, message, parts: partsOf(message) });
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
const lengthOf = (ranges: Range[]): number => ranges.reduce((sum, [from, to]) => sum + to - from, 0);
const formsOf = (text: string): string[] => [text.replace(/\p{Surrogate}/gu, ""), JSON.stringify(text).slice(1, -1)];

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
    const [peers = [], candidates = []] = [groups[0].get(keyOf(one.message)), groups[1].get(keyOf(one.message))];
    return peers.length === candidates.length ? candidates[peers.indexOf(one)] : undefined;
  };
}
