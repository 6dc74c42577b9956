// Remembers what earlier extensions took out of each message, so that nothing we add to a request brings it back.
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Branch } from "../../pi/branch.ts";
import type { Message } from "../../pi/rows.ts";
import { field } from "../../pi/stored.ts";

export const FILTERED_TYPE = "pi-autocompact-filtered";
const VERSION = 1;
const WORD = /[\p{L}\p{N}](?:[\p{L}\p{N}_+/@.-]*[\p{L}\p{N}])?/gu;
/** A filter that takes out more words than this is pruning, not hiding a secret. */
const MOST_SECRETS = 8;

interface Change {
  id: string;
  /** A prompt as the model saw it. Empty for any other message, and for one that was dropped. */
  text: string;
  /** Where the words that were hidden start in the message's text. */
  secretsAt: number[];
}

interface Context {
  messages: { id: string; message: Message }[];
  strings: string[];
  /** How many of the branch's entries it covers. */
  end: number;
}

export class Filters {
  readonly #branch: Branch;
  readonly #seenAs = new Map<string, string>();
  readonly #secrets = new Set<string>();
  #read = { revision: 0, end: 0 };
  #context: Context | undefined;

  constructor(branch: Branch) {
    this.#branch = branch;
  }

  /** What is left of the entry's text, or undefined if no filter took anything out. */
  seenAs(id: string): string | undefined {
    this.#catchUp();
    return this.#seenAs.get(id);
  }

  /** Messages can be compacted before any request has shown them to a filter, and may hold these too. */
  get secrets(): string[] {
    this.#catchUp();
    return [...this.#secrets];
  }

  /** Compares a request with the branch. Returns the data to store if anything new was taken out. */
  compare(request: Message[]): object | undefined {
    const { messages: live, strings } = this.#currentContext();
    const shownStrings: string[] = [];
    for (const message of request) if (isComparable(message)) collectStrings(message, shownStrings);
    if (strings.every((text, n) => text === shownStrings[n])) return undefined;

    const shown = request.filter(isComparable);
    const texts = new Set(shown.map(textOf));
    const counterpartOf = pairing(
      live.map(({ message }) => message),
      shown,
    );
    const changes = live.flatMap(({ id, message }): Change[] => {
      const [recorded, original] = [this.seenAs(id), textOf(message)];
      if (recorded === "" || texts.has(recorded ?? original)) return [];
      const counterpart = counterpartOf(message);
      const seen = counterpart ? textOf(counterpart) : "";
      // Text that was only added to, or moved into another message, has lost nothing.
      const holders = counterpart ? [seen] : ["", ...texts];
      if (holders.some((text) => text.includes(recorded ?? original) || text.includes(original))) return [];
      // A prompt that changes a second time is given up, so that the file cannot grow with every request.
      const isKept = recorded === undefined && (message.role === "user" || message.role === "custom");
      return [{ id, text: isKept ? seen : "", secretsAt: secretsAt(original, seen, texts) }];
    });
    return changes.length > 0 ? { version: VERSION, changes } : undefined;
  }

  #catchUp(): void {
    const { entries, revision } = this.#branch;
    if (this.#read.revision !== revision) {
      this.#seenAs.clear();
      this.#secrets.clear();
      this.#read = { revision, end: 0 };
      this.#context = undefined;
    }
    for (; this.#read.end < entries.length; this.#read.end++) this.#takeIn(entries[this.#read.end]);
  }

  /** The messages that a request should hold. An ordinary turn only adds to them. */
  #currentContext(): Context {
    this.#catchUp();
    const branch = this.#branch;
    const context = (this.#context ??= { messages: [], strings: [], end: branch.firstKept });
    for (const { id } of branch.entries.slice(context.end)) {
      const message = branch.messagesAt(context.end++).at(-1);
      if (!message || !isComparable(message)) continue;
      context.messages.push({ id, message });
      collectStrings(message, context.strings);
    }
    return context;
  }

  #takeIn(entry: SessionEntry | undefined): void {
    if (entry?.type === "context_edit" || entry?.type === "compaction") this.#context = undefined;
    // What was recorded is a view of the text before the edit.
    if (entry?.type === "context_edit") this.#seenAs.delete(entry.targetId);
    const changes = entry?.type === "custom" && entry.customType === FILTERED_TYPE && field(entry.data, "changes");
    for (const change of Array.isArray(changes) ? changes : []) {
      const [id, text, offsets] = ["id", "text", "secretsAt"].map((key) => field(change, key));
      this.#seenAs.set(String(id), typeof text === "string" ? text : "");
      if (!Array.isArray(offsets) || offsets.length === 0) continue;
      const [message] = this.#branch.messagesAt(this.#branch.indexOf(String(id), -1));
      for (const { 0: word, index } of message ? textOf(message).matchAll(WORD) : [])
        if (offsets.includes(index) && isDistinctive(word)) this.#secrets.add(word);
    }
  }
}

function isComparable({ role }: Message): boolean {
  return role !== "system" && role !== "compactionSummary";
}

/** Messages in a request have no ids. Those of one role and millisecond are paired in order, if none is missing. */
function pairing(originals: Message[], shown: Message[]): (original: Message) => Message | undefined {
  const keyOf = (message: Message): string => [message.role, message.timestamp, field(message, "toolCallId")].join();
  const [before, after] = [Map.groupBy(originals, keyOf), Map.groupBy(shown, keyOf)];
  return (original) => {
    const [peers = [], candidates = []] = [before.get(keyOf(original)), after.get(keyOf(original))];
    return peers.length === candidates.length ? candidates[peers.indexOf(original)] : undefined;
  };
}

function textOf(message: Message): string {
  return collectStrings(message, []).join("\n");
}

/** Adds every text of a message that we might carry. They are not joined, since this runs on every request. */
function collectStrings(message: Message, strings: string[]): string[] {
  if (message.role === "bashExecution") collect([message.command, message.output], strings);
  else if (message.role === "branchSummary" || message.role === "compactionSummary") collect(message.summary, strings);
  else if (!Array.isArray(message.content)) collect(message.content, strings);
  else
    for (const block of message.content)
      collect(block?.type === "text" ? block.text : block?.type === "toolCall" && block.arguments, strings);
  return strings;
}

function collect(value: unknown, strings: string[]): void {
  if (typeof value === "string") strings.push(value);
  else if (typeof value === "object") for (const key in value) collect(Reflect.get(value, key), strings);
}

function isDistinctive(word: string): boolean {
  return word.length >= 6 && (word.length >= 16 || /.[\p{Lu}\p{N}_-]/u.test(word));
}

/** The words that were replaced in a text that otherwise stayed, and that the request shows nowhere else. */
function secretsAt(original: string, seen: string, shown: Set<string>): number[] {
  if (!seen) return [];
  const kept = new Set(seen.match(WORD));
  const removed = new Map<string, number>();
  let keptCount = 0;
  for (const { 0: word, index } of original.matchAll(WORD)) {
    if (kept.has(word)) keptCount += 1;
    else if (removed.set(word, index).size > MOST_SECRETS) return [];
  }
  const isSecret = (word: string): boolean => isDistinctive(word) && ![...shown].some((text) => text.includes(word));
  return keptCount < removed.size ? [] : [...removed].flatMap(([word, index]) => (isSecret(word) ? index : []));
}
