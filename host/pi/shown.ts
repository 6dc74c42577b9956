// The one view of the history: each message as the model was shown it, after every other extension's filter.
import { contentText } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Branch } from "./branch.ts";
import { masked, patternOf } from "./masking.ts";
import { imagesIn, textOf, toolCalls } from "./messages.ts";
import type { Message } from "./rows.ts";
import {
  changesIn,
  DROPPED_TYPE,
  field,
  isOurEntry,
  leftOutIn,
  lineageOf,
  WATCHED_TYPE,
  type Change,
} from "./stored.ts";

const GAP = "[hidden]";
const WORD = /[\p{L}\p{N}](?:[\p{L}\p{N}_+/@.-]*[\p{L}\p{N}])?/gu;

export type History = Pick<Branch, "entries" | "undroppedAt">;

/** What the branch says of its requests, read from its start up to `end`. */
class Requests {
  end = 0;
  readonly changes = new Map<string, Change>();
  /** Words that 0.2.0 took for secrets. */
  readonly secrets = new Set<string>();
  /** What the user had left out of the entries before `end`, and how much of that before each compaction in force. */
  readonly leftOut: { pattern: RegExp; end: number }[] = [];
  readonly leftOutBefore: number[] = [];
  /** By index: a request has held it, and we watched that request's filters. */
  readonly held: boolean[] = [];
  readonly watched: boolean[] = [];
  /** Later requests hold only the line that stands for these. */
  readonly droppedUnseen = new Set<number>();
  firstKept = 0;
  /** What lies before these indices was compacted before we were installed, and before any filter was. */
  foreignEnd = 0;
  unguardedEnd = 0;
  /** `unguardedEnd` as it was at the last message. */
  unguardedEndBefore = 0;
  heldEnd = 0;
  watchedEnd = 0;
  isInstalled = false;
  isGuarded = false;
  isWatching = false;
}

export class Shown implements History {
  readonly #branch: Branch;
  readonly #isFiltering: () => boolean;
  #record = new Requests();
  #branchRevision = 0;

  /** `isFiltering`: another extension could change the next request. */
  constructor(branch: Branch, isFiltering: () => boolean) {
    this.#branch = branch;
    this.#isFiltering = isFiltering;
  }

  get entries(): readonly SessionEntry[] {
    return this.#branch.entries;
  }

  /** Changes whenever something that has been compacted may read differently. */
  get revision(): string {
    return [
      this.#branch.revision,
      this.hasHidden,
      this.#isFiltering(),
      ...this.#leftOut.map(({ pattern }) => pattern),
    ].join();
  }

  get #leftOut(): Requests["leftOut"] {
    return this.#branch.hasFilterRecords ? this.#read().leftOut : [];
  }

  get hasLeftOut(): boolean {
    return this.#leftOut.length > 0;
  }

  withoutLeftOut(index: number, messages: Message[]): Message[] {
    const patterns = this.#leftOut.flatMap(({ pattern, end }) => (index < end ? pattern : []));
    return patterns.length > 0 ? messages.map((message) => masked(message, patterns)) : messages;
  }

  get isFiltering(): boolean {
    return this.#isFiltering();
  }

  get hasHidden(): boolean {
    return this.#branch.hasFilterRecords && this.#read().changes.size > 0;
  }

  /** Filters are at work, or have been on this branch. */
  get isGuarded(): boolean {
    return this.#isFiltering() || (this.#branch.hasFilterRecords && this.#read().isGuarded);
  }

  /** The branch says that filters have been at work, and that we have watched them since the last prompt. */
  get marks(): Pick<Requests, "isGuarded" | "isWatching"> {
    return this.#read();
  }

  changeOf(id: string): Change | undefined {
    return this.hasHidden ? this.#read().changes.get(id) : undefined;
  }

  /** No filter has changed it, and none could have unseen. */
  isWhole(index: number): boolean {
    return !this.changeOf(this.entries[index]?.id ?? "") && !this.#isUnknown(index);
  }

  #isUnknown(index: number): boolean {
    const record = this.#read();
    const hasHidden = record.changes.size > 0;
    if (record.droppedUnseen.has(index)) return true;
    if (record.watched[index]) return false;
    if (index < record.foreignEnd && hasHidden) return true;
    if (!record.held[index] && (hasHidden || this.#isFiltering())) return true;
    return index >= record.unguardedEnd && this.isGuarded;
  }

  /** A message that was hidden keeps its place and its kind, and nothing else. */
  messagesAt(index: number): Message[] {
    return this.withoutLeftOut(index, this.#filtered(index, this.#branch.messagesAt(index)));
  }

  undroppedAt(index: number): Message[] {
    return this.withoutLeftOut(index, this.#filtered(index, this.#branch.undroppedAt(index)));
  }

  #filtered(index: number, messages: Message[]): Message[] {
    if (!this.hasHidden && !this.isGuarded) return messages;
    const { changes, secrets } = this.#read();
    const change = changes.get(this.entries[index]?.id ?? "");
    const isUnknown = this.#isUnknown(index) && change?.text === undefined;
    const leaksSecret = (message: Message): boolean =>
      !change && [...secrets].some((word) => textOf(message).includes(word));
    return messages.map((stored) => {
      // No request holds the calls that a script made.
      const message = stored.role === "toolResult" ? { ...stored, nestedCalls: undefined } : stored;
      if (isUnknown || leaksSecret(message)) return emptied(message);
      return change ? asLeft(message, change) : message;
    });
  }

  #read(): Requests {
    const { entries, revision } = this.#branch;
    if (this.#branchRevision !== revision) [this.#record, this.#branchRevision] = [new Requests(), revision];
    const record = this.#record;
    for (; record.end < entries.length; record.end++) this.#takeIn(record, entries[record.end]);
    return record;
  }

  #takeIn(record: Requests, entry: SessionEntry | undefined): void {
    if (!entry) return;
    record.isInstalled ||= isOurEntry(entry);
    if (entry.type === "compaction") {
      record.firstKept = this.#branch.indexOf(entry.firstKeptEntryId, record.end);
      const { revision } = lineageOf(entry);
      if (!revision) record.leftOutBefore.push(record.leftOut.length);
      if (revision === "undo") record.leftOut.splice(record.leftOutBefore.pop() ?? 0);
      // An undo brings messages back.
      record.heldEnd = Math.min(record.heldEnd, record.firstKept);
      record.watchedEnd = Math.min(record.watchedEnd, record.firstKept);
      if (!record.isInstalled) record.foreignEnd = record.firstKept;
      record.unguardedEnd = record.isGuarded ? Math.min(record.unguardedEnd, record.firstKept) : record.firstKept;
    } else if (entry.type === "custom" && entry.customType === WATCHED_TYPE) {
      // One that follows a compaction at once speaks for it too.
      record.unguardedEnd = Math.min(record.unguardedEnd, record.unguardedEndBefore);
      record.isGuarded = record.isWatching = true;
    } else if (entry.type === "custom" && entry.customType === DROPPED_TYPE) {
      const index = this.#branch.indexOf(String(field(entry.data, "targetId")), -1);
      if (!record.watched[index] && (record.isGuarded || this.#isFiltering())) record.droppedUnseen.add(index);
    } else if (entry.type === "context_edit") {
      // Positions mean nothing in another text.
      if (record.changes.has(entry.targetId)) record.changes.set(entry.targetId, { id: entry.targetId });
    } else if (entry.type === "message" || entry.type === "custom_message") {
      const message = entry.type === "message" ? entry.message : undefined;
      record.unguardedEndBefore = record.unguardedEnd;
      // Each run may be another process's.
      if (!message || message.role === "user") record.isWatching = false;
      if (message?.role === "assistant" && (message.stopReason !== "aborted" || textOf(message))) noteRequest(record);
    }
    for (const piece of leftOutIn(entry)) record.leftOut.push({ pattern: patternOf(piece), end: record.firstKept });
    for (const change of changesIn(entry)) {
      record.changes.set(change.id, change);
      const [message] = change.secretsAt?.length ? this.#branch.messagesAt(this.#branch.indexOf(change.id, -1)) : [];
      for (const { 0: word, index } of message ? textOf(message).matchAll(WORD) : [])
        if (change.secretsAt?.includes(index)) record.secrets.add(word);
    }
  }
}

function noteRequest(record: Requests): void {
  const { held, watched, firstKept, end } = record;
  for (let index = Math.max(record.heldEnd, firstKept); index < end; index++) held[index] = true;
  record.heldEnd = end;
  if (!record.isWatching) return;
  for (let index = Math.max(record.watchedEnd, firstKept); index < end; index++) watched[index] = true;
  record.watchedEnd = end;
}

function asLeft(message: Message, { text, removed, lostImages }: Change): Message {
  const hasBlocks = message.role === "user" || message.role === "custom" || message.role === "toolResult";
  if (!hasBlocks || !(text || removed)) return emptied(message);
  const original = contentText(message.content);
  const pieces = [...(removed ?? []), [Infinity]].map(([from], n) => original.slice(removed?.[n - 1]?.[1] ?? 0, from));
  const images = lostImages || text ? [] : imagesIn(message);
  return { ...message, content: [{ type: "text", text: text || pieces.join(GAP) }, ...images] };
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
