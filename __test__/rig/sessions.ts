// Text of a known size, and session files made of it.
import { countTokens } from "./provider.ts";

/** About `tokens` tokens by the provider's count, in lines that all differ. */
export function prose(tokens, label = "line") {
  let text = "";
  for (let line = 0; text.length < tokens * 3; line++)
    text += `${label} ${line} the quick brown fox jumps over a lazy dog\n`;
  return text.slice(0, tokens * 3);
}

export function seeded(seed) {
  let state = seed >>> 0;
  const next = () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  const below = (count) => Math.floor(next() * count);
  return { next, below, pick: (items) => items[below(items.length)] };
}

/** Writes entries as Pi would have, with the usage that the provider would have reported. */
export class SessionFile {
  entries = [];
  #size = 2400;
  #cached = 0;

  /** `model` is the id of a loopback model, or what `Rig.catalogue` gave. */
  constructor(model = "big") {
    const { id = model, provider = "loopback", api = "openai-completions" } = model;
    this.model = id;
    this.author = { api, provider, model: id };
    this.add({ type: "model_change", provider, modelId: id });
  }

  get lastId() {
    return this.entries.at(-1).id;
  }

  add(entry) {
    const id = (this.entries.length + 1).toString(16).padStart(8, "0");
    const timestamp = new Date(Date.UTC(2026, 0, 1, 0, 0, 10 * this.entries.length)).toISOString();
    this.entries.push({ id, parentId: this.entries.at(-1)?.id ?? null, timestamp, ...entry });
    return this;
  }

  message(message, text = "") {
    this.#size += countTokens(text) + 3;
    return this.add({
      type: "message",
      message: { timestamp: Date.UTC(2026, 0, 1, 0, 0, 10 * this.entries.length), ...message },
    });
  }

  user(text) {
    return this.message({ role: "user", content: [{ type: "text", text }] }, text);
  }

  assistant(text, blocks = []) {
    const billed = text + blocks.map((block) => block.thinking ?? JSON.stringify(block.arguments)).join("");
    const input = this.#size - this.#cached;
    const cacheRead = this.#cached;
    const output = countTokens(billed);
    this.#cached = this.#size;
    const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
    const usage = { input, output, cacheRead, cacheWrite: 0, totalTokens: this.#size + output, cost };
    const stopReason = blocks.some((block) => block.type === "toolCall") ? "toolUse" : "stop";
    const content = [...(text ? [{ type: "text", text }] : []), ...blocks];
    const author = { ...this.author, model: this.model };
    return this.message({ role: "assistant", content, ...author, usage, stopReason }, billed);
  }

  /** One assistant message with a call for each `[name, arguments, result]`, and the results. */
  tools(...calls) {
    const blocks = calls.map(([name, args], n) => ({
      type: "toolCall",
      id: `c${this.entries.length}_${n}`,
      name,
      arguments: args,
    }));
    this.assistant("", blocks);
    for (const [n, [toolName, , text]] of calls.entries()) {
      this.message(
        { role: "toolResult", toolCallId: blocks[n].id, toolName, content: [{ type: "text", text }], isError: false },
        text,
      );
    }
    return this;
  }

  /** Later usage counts from `sizeAfter`. */
  compaction(fields, sizeAfter) {
    const tokensBefore = this.#size;
    this.#size = sizeAfter;
    this.#cached = 0;
    return this.add({ type: "compaction", tokensBefore, ...fields });
  }

  /** `count` prompts, each answered with `tokens` of prose. */
  chat(count, tokens) {
    for (let n = 0; n < count; n++) this.user(`question ${n}`).assistant(prose(tokens, `reply-${n}`));
    return this;
  }

  /** One prompt, answered after `count` reads of `tokens` each. */
  work(count, tokens, prompt = "Read the files.") {
    this.user(prompt);
    for (let n = 0; n < count; n++) this.tools(["read", { path: `old/${n}.txt` }, prose(tokens, `old-${n}`)]);
    return this.assistant("All read.");
  }

  toText(cwd) {
    const header = { type: "session", version: 3, id: crypto.randomUUID(), timestamp: "2026-01-01T00:00:00.000Z", cwd };
    return [header, ...this.entries].map((entry) => `${JSON.stringify(entry)}\n`).join("");
  }
}
