// What a branch says of its own requests: which messages they held, which of them we watched, and what was cut out.
//
// A *filter* is another extension that can change requests. While one is loaded, we mark each run as *watched*, and
// store what the filter removed. Of a message that no watched request held, we do not know what a filter would remove.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Branch } from "./branch.ts";
import { patternOf } from "./masking.ts";
import { textOf } from "./messages.ts";
import {
  type Change,
  changesIn,
  DROPPED_TYPE,
  field,
  isOurEntry,
  leftOutIn,
  lengthOf,
  lineageOf,
  PIN_TYPE,
  WATCHED_TYPE,
  whollyHidden,
} from "./stored.ts";

const WORD = /[\p{L}\p{N}](?:[\p{L}\p{N}_+/@.-]*[\p{L}\p{N}])?/gu;

/** A filter that has gutted more messages than this, after the model had seen them, prunes them as they age. */
const MOST_LATE_HIDINGS = 2;

/** Another extension's own message, such as a note of plan mode's. */
export function isExtensionsOwn(entry: SessionEntry | undefined): boolean {
  return entry?.type === "custom_message" && entry.customType !== PIN_TYPE;
}

/** The indices of the entries that some kind of request has held. */
class Indices {
  readonly #isIn: boolean[] = [];
  #end = 0;

  has(index: number): boolean {
    return this.#isIn[index] === true;
  }

  /** Returns the first index that was not known to be held. */
  add(from: number, to: number): number {
    const first = Math.max(this.#end, from);
    for (let index = first; index < to; index++) this.#isIn[index] = true;
    this.#end = to;
    return first;
  }

  /** An undo brings messages back, and later requests hold them again. */
  goBackTo(index: number): void {
    this.#end = Math.min(this.#end, index);
  }
}

export class Exposure {
  /** What filters removed, by entry id. */
  readonly changes = new Map<string, Change>();
  /** The messages that lost most of their text only after a watched request, each with what it had lost by then. */
  readonly gutted = new Map<string, Change | undefined>();
  /** Words that 0.2.0 stored as secrets, to be hidden in any message. */
  readonly secrets = new Set<string>();
  /** What the user had left out of the entries before `end`. */
  readonly leftOut: { pattern: RegExp; end: number }[] = [];
  /** A filter has removed more than extensions' own messages. */
  hasHidden = false;
  /** Some run on this branch was watched, so a filter was loaded then. */
  hadFilter = false;
  isRunWatched = false;
  /** Also true while there has been none. */
  wasLastRequestWatched = true;

  readonly #branch: Branch;
  readonly #hasFilter: () => boolean;
  readonly #invalidate: (index: number) => void;
  readonly #sent = new Indices();
  readonly #watched = new Indices();
  /** Later requests hold only the line that stands for these. */
  readonly #droppedUnwatched = new Set<number>();
  /** The length of `leftOut` before each compaction in force. */
  readonly #leftOutBefore: number[] = [];
  #end = 0;
  #firstKept = 0;
  #isInstalled = false;
  /** What lies before these indices was compacted before we were installed, and before any filter was. */
  #compactedBeforeUs = 0;
  #compactedBeforeFilters = 0;

  /** `invalidate` hears of each index from which the branch may read differently. */
  constructor(branch: Branch, hasFilter: () => boolean, invalidate: (index: number) => void) {
    this.#branch = branch;
    this.#hasFilter = hasFilter;
    this.#invalidate = invalidate;
  }

  /** Whether a filter may have hidden something in it without our seeing that. */
  isUnknown(index: number): boolean {
    // Watched requests held only the line that stands for it.
    if (this.#droppedUnwatched.has(index)) return true;
    // We saw what the filters made of it.
    if (this.#watched.has(index)) return false;
    // A filter is known to hide things, and may have done so before we were installed.
    if (this.hasHidden && index < this.#compactedBeforeUs) return true;
    // No request has held it, so no filter has had its chance.
    if (!this.#sent.has(index) && (this.hasHidden || this.#hasFilter())) return true;
    // It was sent unwatched. That is safe only if it was compacted before any filter came.
    if (this.hadFilter) return index >= this.#compactedBeforeFilters;
    // A filter has just come, and has yet to see what is in the context.
    return this.#hasFilter() && index >= this.#firstKept;
  }

  get isPruned(): boolean {
    return this.gutted.size > MOST_LATE_HIDINGS;
  }

  catchUp(): this {
    for (const { entries } = this.#branch; this.#end < entries.length; this.#end++) {
      const entry = entries[this.#end];
      if (entry) this.#takeIn(entry);
    }
    return this;
  }

  #takeIn(entry: SessionEntry): void {
    this.#isInstalled ||= isOurEntry(entry);
    if (entry.type === "compaction") this.#compacted(entry);
    if (entry.type === "message" || entry.type === "custom_message") this.#messageCame(entry);
    // Positions mean nothing in another text.
    if (entry.type === "context_edit" && this.changes.has(entry.targetId)) {
      this.#changed(whollyHidden(entry.targetId));
      this.gutted.delete(entry.targetId);
    }
    if (entry.type !== "custom") return;
    if (entry.customType === WATCHED_TYPE) {
      if (!this.hadFilter) this.#invalidate(0);
      this.hadFilter = true;
      this.isRunWatched = true;
    } else if (entry.customType === DROPPED_TYPE) {
      const index = this.#branch.indexOf(String(field(entry.data, "targetId")), -1);
      if (!this.#watched.has(index) && (this.hadFilter || this.#hasFilter())) this.#droppedUnwatched.add(index);
    }
    for (const piece of leftOutIn(entry)) {
      this.leftOut.push({ pattern: patternOf(piece), end: this.#end });
      this.#invalidate(0);
    }
    for (const change of changesIn(entry)) this.#changed(change);
  }

  #compacted(entry: SessionEntry & { type: "compaction" }): void {
    this.#firstKept = this.#branch.indexOf(entry.firstKeptEntryId, this.#end);
    const { revision } = lineageOf(entry);
    if (!revision) this.#leftOutBefore.push(this.leftOut.length);
    if (revision === "undo") this.leftOut.splice(this.#leftOutBefore.pop() ?? 0);
    if (revision === "undo" || (!this.hadFilter && this.#hasFilter())) this.#invalidate(0);
    this.#sent.goBackTo(this.#firstKept);
    this.#watched.goBackTo(this.#firstKept);
    if (!this.#isInstalled) this.#compactedBeforeUs = this.#firstKept;
    this.#compactedBeforeFilters = Math.min(this.#compactedBeforeFilters, this.#firstKept);
  }

  #messageCame(entry: SessionEntry): void {
    // Not at the compaction itself, since a mark that follows it at once speaks for it too.
    if (!this.hadFilter) this.#compactedBeforeFilters = this.#firstKept;
    const message = entry.type === "message" ? entry.message : undefined;
    // Each run may be another process's.
    if (!message || message.role === "user") this.isRunWatched = false;
    if (message?.role !== "assistant" || (message.stopReason === "aborted" && !textOf(message))) return;
    const firstSent = this.#sent.add(this.#firstKept, this.#end);
    const firstWatched = this.isRunWatched ? this.#watched.add(this.#firstKept, this.#end) : Infinity;
    this.wasLastRequestWatched = this.isRunWatched;
    if (this.hadFilter || this.hasHidden || this.#hasFilter()) this.#invalidate(Math.min(firstSent, firstWatched));
  }

  #guts({ removed }: Change, index: number): boolean {
    if (isExtensionsOwn(this.#branch.entries[index])) return false;
    const length = this.#branch.messagesAt(index).map(textOf).join("").length;
    return !removed || lengthOf(removed) > length / 2;
  }

  #changed(change: Change): void {
    const index = this.#branch.indexOf(change.id, 0);
    const isFirstHidden = !this.hasHidden && !isExtensionsOwn(this.#branch.entries[index]);
    if (this.#watched.has(index) && !this.gutted.has(change.id) && this.#guts(change, index))
      this.gutted.set(change.id, this.changes.get(change.id));
    this.changes.set(change.id, change);
    this.hasHidden ||= isFirstHidden;
    this.#invalidate(isFirstHidden || change.secretsAt ? 0 : index);
    const [message] = change.secretsAt ? this.#branch.messagesAt(index) : [];
    for (const { 0: word, index: at } of message ? textOf(message).matchAll(WORD) : [])
      if (change.secretsAt?.includes(at)) this.secrets.add(word);
  }
}
