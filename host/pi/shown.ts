// The one view of the history: each message as the model was shown it, after every other extension's filter.
//
// What a filter removed is cut out of a message of any kind, and the rest is kept. Most filters only tidy up, so a
// change to one message says nothing about another. A message is *held back* whole only where a filter removed all of
// it, or where we cannot know what a filter would have removed: see exposure.ts.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Branch, firstInvalidated, type History } from "./branch.ts";
import { Exposure, isExtensionsOwn } from "./exposure.ts";
import { masked } from "./masking.ts";
import { mapTexts, textOf, toolCalls } from "./messages.ts";
import type { Message } from "./rows.ts";
import { type Change, isWhollyHidden, type Range } from "./stored.ts";

const GAP = "[hidden]";

export class Shown implements History {
  readonly #branch: Branch;
  readonly #hasFilter: () => boolean;
  readonly #invalidations: number[] = [];
  #cached: { exposure: Exposure; moves: number; hasFilter: boolean } | undefined;
  #branchInvalidations = 0;

  /** `hasFilter`: another extension could change the next request. */
  constructor(branch: Branch, hasFilter: () => boolean) {
    this.#branch = branch;
    this.#hasFilter = hasFilter;
  }

  get entries(): readonly SessionEntry[] {
    return this.#branch.entries;
  }

  get invalidations(): readonly number[] {
    if (!this.isPlain || this.#cached) this.#exposure();
    const first = firstInvalidated(this.#branch, this.#branchInvalidations);
    if (first < Infinity) this.#invalidations.push(first);
    this.#branchInvalidations = this.#branch.invalidations.length;
    return this.#invalidations;
  }

  #exposure(): Exposure {
    const { moves } = this.#branch;
    const hasFilter = this.#hasFilter();
    if (this.#cached?.moves !== moves || this.#cached.hasFilter !== hasFilter) {
      const exposure = new Exposure(
        this.#branch,
        () => hasFilter,
        (index) => this.#invalidations.push(index),
      );
      this.#cached = { exposure, moves, hasFilter };
      this.#invalidations.push(0);
    }
    return this.#cached.exposure.catchUp();
  }

  get hasFilter(): boolean {
    return this.#hasFilter();
  }

  /** Every message reads as it is stored. That is the usual case, and costs no walk through the branch. */
  get isPlain(): boolean {
    return !this.#branch.hasFilterMarks && !this.#hasFilter();
  }

  /** A filter has removed more than extensions' own messages. */
  get hasHidden(): boolean {
    return !this.isPlain && this.#exposure().hasHidden;
  }

  get hadFilter(): boolean {
    return !this.isPlain && this.#exposure().hadFilter;
  }

  /** A filter is loaded, or was. */
  get isBesideFilter(): boolean {
    return this.#hasFilter() || this.hadFilter;
  }

  get isRunWatched(): boolean {
    return this.#exposure().isRunWatched;
  }

  /** A filter is loaded, and we have not seen what it makes of the messages in the context. */
  get hasUnwatchedFilter(): boolean {
    return this.#hasFilter() && !this.#exposure().wasLastRequestWatched;
  }

  /** The context still holds messages from before the user had something left out. */
  get mayContextHoldLeftOut(): boolean {
    return !this.isPlain && this.#exposure().leftOut.some(({ end }) => end > this.#branch.firstKept);
  }

  changeOf(index: number): Change | undefined {
    return this.isPlain ? undefined : this.#exposure().changes.get(this.entries[index]?.id ?? "");
  }

  /** No filter has changed it, and none could have unseen. */
  isWhole(index: number): boolean {
    return this.isPlain || (!this.changeOf(index) && !this.#exposure().isUnknown(index));
  }

  /** How many of the compacted messages reach the model through us not at all. */
  heldBack(): number {
    const branch = this.#branch;
    const isHeldBack = (entry: SessionEntry, index: number): boolean =>
      entry.type !== "compaction" &&
      !isExtensionsOwn(entry) &&
      !this.isWhole(index) &&
      branch.messagesAt(index).some((message) => message.role !== "system" && this.#isHeldBack(index, message));
    return this.isPlain ? 0 : this.entries.slice(0, branch.firstKept).filter(isHeldBack).length;
  }

  /** A message that is held back keeps its place and its kind, and nothing else. */
  messagesAt(index: number): Message[] {
    return this.#asShown(index, this.#branch.messagesAt(index));
  }

  undroppedAt(index: number): Message[] {
    return this.#asShown(index, this.#branch.undroppedAt(index));
  }

  /** A filter takes old messages out to save room. Only a summary of the originals can keep what they held. */
  get isPruned(): boolean {
    return !this.isPlain && this.#exposure().isPruned;
  }

  /**
   * As a summary request of ours may read it. Like Pi's own, that reads what no filter is known to hide, and what a
   * pruner took out after the model had seen it. Only the user's shell output must have passed the filters first.
   */
  forSummary(index: number): Message[] {
    const stored = this.#branch.messagesAt(index);
    if (this.isPlain) return stored;
    const id = this.entries[index]?.id ?? "";
    const { gutted, isPruned } = this.#exposure();
    if (isPruned && gutted.has(id)) {
      const earlier = gutted.get(id);
      return earlier ? stored.map((message) => asLeft(message, earlier)) : stored;
    }
    return this.changeOf(index) || stored[0]?.role === "bashExecution" ? this.messagesAt(index) : stored;
  }

  withoutLeftOut(index: number, messages: Message[]): Message[] {
    if (this.isPlain) return messages;
    const patterns = this.#exposure().leftOut.flatMap(({ pattern, end }) => (index < end ? pattern : []));
    return patterns.length > 0 ? messages.map((message) => masked(message, patterns)) : messages;
  }

  #asShown(index: number, messages: Message[]): Message[] {
    if (this.isPlain) return messages;
    const change = this.changeOf(index);
    const left = messages.map((stored) => {
      // No request holds the calls that a script made, so no filter has seen them.
      const message =
        stored.role === "toolResult" && this.isBesideFilter ? { ...stored, nestedCalls: undefined } : stored;
      if (this.#isHeldBack(index, message)) return emptied(message);
      return change ? asLeft(message, change) : message;
    });
    return this.withoutLeftOut(index, left);
  }

  #isHeldBack(index: number, message: Message): boolean {
    const exposure = this.#exposure();
    const change = this.changeOf(index);
    if (change?.text !== undefined) return false;
    if (exposure.isUnknown(index)) return true;
    return change ? isWhollyHidden(change) : [...exposure.secrets].some((word) => textOf(message).includes(word));
  }
}

function asLeft(message: Message, { text, removed = [], lostImages }: Change): Message {
  if (text !== undefined) return { ...message, content: [{ type: "text", text }] } as Message;
  let start = 0;
  const cut = mapTexts(message, (part) => {
    const left = withoutRanges(
      part,
      removed.map(([from, to]) => [from - start, to - start]),
    );
    start += part.length + 1;
    return left;
  });
  const blocks = lostImages && "content" in cut && Array.isArray(cut.content) ? cut.content : undefined;
  return blocks ? ({ ...cut, content: blocks.filter((block) => block?.type !== "image") } as Message) : cut;
}

function withoutRanges(text: string, ranges: Range[]): string {
  const within = ranges.filter(([from, to]) => to > 0 && from < text.length);
  const pieces = within.map(([from], n) => text.slice(within[n - 1]?.[1] ?? 0, Math.max(from, 0)));
  return [...pieces, text.slice(within.at(-1)?.[1] ?? 0)].join(GAP);
}

function emptied(message: Message): Message {
  switch (message.role) {
    case "assistant":
      return { ...message, content: toolCalls(message).map((call) => ({ ...call, arguments: {} })) };
    case "bashExecution":
      return { ...message, excludeFromContext: true };
    case "compactionSummary":
    case "branchSummary":
      return { ...message, summary: "" };
    case "system":
      return message;
    default:
      return { ...message, content: [], details: undefined } as Message;
  }
}
