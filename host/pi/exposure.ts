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
  lineageOf,
  PIN_TYPE,
  WATCHED_TYPE,
} from "./stored.ts";

const WORD = /[\p{L}\p{N}](?:[\p{L}\p{N}_+/@.-]*[\p{L}\p{N}])?/gu;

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
  readonly #isFiltering: () => boolean;
  readonly #rewritten: (index: number) => void;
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

  /** `rewritten` hears of each index from which the branch may read differently. */
  constructor(branch: Branch, isFiltering: () => boolean, rewritten: (index: number) => void) {
    this.#branch = branch;
    this.#isFiltering = isFiltering;
    this.#rewritten = rewritten;
  }

  /** Whether a filter may have hidden something in it without our seeing that. */
  isUnknown(index: number): boolean {
    if (this.#droppedUnwatched.has(index)) return true;
    if (this.#watched.has(index)) return false;
    if (this.hasHidden && index < this.#compactedBeforeUs) return true;
    if (!this.#sent.has(index) && (this.hasHidden || this.#isFiltering())) return true;
    if (this.hadFilter) return index >= this.#compactedBeforeFilters;
    return this.#isFiltering() && index >= this.#firstKept;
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
    if (entry.type === "context_edit" && this.changes.has(entry.targetId)) this.#changed({ id: entry.targetId });
    if (entry.type !== "custom") return;
    if (entry.customType === WATCHED_TYPE) {
      if (!this.hadFilter) this.#rewritten(0);
      this.hadFilter = true;
      this.isRunWatched = true;
    } else if (entry.customType === DROPPED_TYPE) {
      const index = this.#branch.indexOf(String(field(entry.data, "targetId")), -1);
      if (!this.#watched.has(index) && (this.hadFilter || this.#isFiltering())) this.#droppedUnwatched.add(index);
    }
    for (const piece of leftOutIn(entry)) {
      this.leftOut.push({ pattern: patternOf(piece), end: this.#end });
      this.#rewritten(0);
    }
    for (const change of changesIn(entry)) this.#changed(change);
  }

  #compacted(entry: SessionEntry & { type: "compaction" }): void {
    this.#firstKept = this.#branch.indexOf(entry.firstKeptEntryId, this.#end);
    const { revision } = lineageOf(entry);
    if (!revision) this.#leftOutBefore.push(this.leftOut.length);
    if (revision === "undo") this.leftOut.splice(this.#leftOutBefore.pop() ?? 0);
    if (revision === "undo" || (!this.hadFilter && this.#isFiltering())) this.#rewritten(0);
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
    if (this.hadFilter || this.hasHidden || this.#isFiltering()) this.#rewritten(Math.min(firstSent, firstWatched));
  }

  #changed(change: Change): void {
    const index = this.#branch.indexOf(change.id, 0);
    const isFirstHidden = !this.hasHidden && !isExtensionsOwn(this.#branch.entries[index]);
    this.changes.set(change.id, change);
    this.hasHidden ||= isFirstHidden;
    this.#rewritten(isFirstHidden || change.secretsAt ? 0 : index);
    const [message] = change.secretsAt ? this.#branch.messagesAt(index) : [];
    for (const { 0: word, index: at } of message ? textOf(message).matchAll(WORD) : [])
      if (change.secretsAt?.includes(at)) this.secrets.add(word);
  }
}
