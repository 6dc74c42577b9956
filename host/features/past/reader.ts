// Turns the branch's messages into the entries of the store, and says who really wrote each.

import { type AssistantMessage, contentText, type ToolCall, type ToolResultMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { PastCall, PastEntry, RunEnd } from "#native";
import { argument, type Call, imagesIn, scriptCalls, textOf, toolCalls } from "../../pi/messages.ts";
import { FILE_TOOLS, type Message } from "../../pi/rows.ts";
import { RunClock } from "../../pi/run-clock.ts";
import { field, NOTE_TYPE, PIN_TYPE, RECALL_TOOL, RELAYED_TYPE, REQUEST_TOOL } from "../../pi/stored.ts";
import type { Skills } from "./skills.ts";
import { asTyped } from "./typed.ts";

/** The user or another extension may have added to a continuation. A shorter one could be there by chance. */
const DISTINCTIVE_LENGTH = 40;
const UNRECORDED_LENGTH = 1000;
/** No line of the record shows more of what a tool was given. */
const GIVEN_CHARS = 6000;

type Described = Pick<PastEntry, "role" | "text"> & Partial<PastEntry>;

/** Feed it a branch's entries in order, each with its message as some view shows it. */
export class PastReader {
  readonly #skills: Skills | undefined;
  #calls: ToolCall[] = [];
  /** Stored user messages carry no source, so continuations are known by the calls that asked for them. */
  readonly #continuations = new Set<string>();
  /** A script asked for a compaction, with arguments too long for Pi to record. */
  #awaitsUnknown = false;
  #relayedAt: unknown = NaN;
  readonly #clock = new RunClock();

  constructor(skills?: Skills) {
    this.#skills = skills;
  }

  read(row: number, entry: SessionEntry | undefined, message: Message | undefined): PastEntry | undefined {
    if (!entry) return undefined;
    const stored = entry.type === "message" ? entry.message : undefined;
    if (stored) this.#noteContinuations(stored);
    if (stored?.role === "assistant") this.#calls = message?.role === "assistant" ? toolCalls(message) : [];
    if (entry.type === "custom" && entry.customType === RELAYED_TYPE) this.#relayedAt = field(entry.data, "timestamp");
    const past = message ? this.#describe(row, message, stored) : omitted(stored);
    this.#clock.note(entry);
    if (!past) return undefined;
    const images = (message && imagesIn(message).length) || undefined;
    const text = past.text || (images ? "[image]" : "");
    // The spread comes first: V8 would otherwise keep these objects, and their texts, until a full collection.
    return { ...past, id: entry.id, row, tools: past.tools ?? [], paths: past.paths ?? [], text, images };
  }

  /** Takes the unedited message, since its continuation was sent whatever became of the call later. */
  #noteContinuations(message: Message): void {
    const calls: Call[] = message.role === "assistant" ? toolCalls(message) : scriptCalls(message);
    for (const call of calls.filter(({ name }) => name === REQUEST_TOOL)) {
      const continuation = argument(call, "continuationPrompt")?.trim();
      if (continuation) this.#continuations.add(continuation);
      this.#awaitsUnknown ||= call.arguments === undefined;
    }
  }

  /** A filter may have changed `text`, so its author is known by what is `stored`. */
  #describePrompt(text: string, stored: string): Pick<PastEntry, "role" | "text"> {
    const isUnknown = this.#awaitsUnknown && stored.length > UNRECORDED_LENGTH;
    this.#awaitsUnknown = false;
    if (this.#continuations.delete(stored.trim()) || isUnknown) return { role: "assistant", text };
    const inside = [...this.#continuations].find(
      (prompt) => prompt.length >= DISTINCTIVE_LENGTH && text.includes(prompt),
    );
    if (inside) this.#continuations.delete(inside);
    return { role: "user", text: inside ? text.replace(inside, "[the model's continuation prompt]") : text };
  }

  #describe(row: number, message: Message, stored: Message | undefined): Described | undefined {
    switch (message.role) {
      case "user": {
        const prompt = this.#describePrompt(contentText(message.content), stored ? textOf(stored) : "");
        if (prompt.role !== "user") return prompt;
        return {
          ...prompt,
          typed: asTyped(prompt.text),
          skills: this.#skills?.invoked(row, prompt.text),
          joinsRun: this.#clock.joinsRun(message),
          isRelayed: message.timestamp === this.#relayedAt,
        };
      }
      case "assistant":
        return describeAnswer(message);
      case "toolResult":
        return message.toolName === RECALL_TOOL ? undefined : this.#describeResult(row, message);
      case "bashExecution": {
        const call = {
          tool: "the user ran",
          given: String(message.command),
          isOnFile: false,
          hasFailed: Boolean(message.exitCode),
        };
        return message.excludeFromContext
          ? undefined
          : { role: "shell", text: `$ ${message.command}\n${message.output}`, call };
      }
      case "custom": {
        const text = contentText(message.content);
        if (message.customType === PIN_TYPE) return { role: "pin", text };
        return String(message.customType).startsWith(NOTE_TYPE) ? undefined : { role: "extension", text };
      }
      case "compactionSummary":
        return { role: "compaction", text: String(message.summary ?? "") };
      case "branchSummary":
        return { role: "summary", text: String(message.summary ?? "") };
      default:
        return undefined;
    }
  }

  #describeResult(row: number, message: ToolResultMessage): Described {
    const text = contentText(message.content);
    const searchable = this.#calls.filter(({ name }) => name !== RECALL_TOOL);
    const own = searchable.find(({ id }) => id === message.toolCallId);
    const nested = scriptCalls(message);
    const hasFailed = message.isError === true;
    return {
      role: "tool",
      text,
      tools: [...new Set([message.toolName, ...nested.map(({ name }) => name)].map(String))],
      paths: [...(own ? [own] : []), ...nested].flatMap(pathsOf),
      callNumber: own && searchable.indexOf(own),
      call: describeCall(own ?? { name: message.toolName }, hasFailed),
      ...this.#skills?.readBy(row, hasFailed ? undefined : own, text, nested),
    };
  }
}

/** Pi takes a failed answer out of the context to ask again. If it never did, that is how the run ended. */
function omitted(stored: Message | undefined): Described | undefined {
  const hasFailed = stored?.role === "assistant" && stored.stopReason === "error";
  return hasFailed ? { role: "assistant", text: "", runEnd: "failed", absence: "unfinished" } : undefined;
}

function describeAnswer(message: AssistantMessage): Described {
  const calls = toolCalls(message).filter(({ name }) => name !== RECALL_TOOL);
  const prose = contentText(message.content);
  const texts = calls.map(callText);
  let end = prose ? Buffer.byteLength(prose) + 1 : 0;
  const callStarts = texts.map((text) => {
    const from = end;
    end += Buffer.byteLength(text) + 1;
    return from;
  });
  return {
    role: "assistant",
    text: (prose ? [prose, ...texts] : texts).join("\n"),
    callStarts,
    tools: [...new Set(calls.map((call) => String(call.name)))],
    paths: calls.flatMap(pathsOf),
    runEnd: runEndOf(message),
    absence: message.stopReason === "error" || message.stopReason === "aborted" ? "unfinished" : undefined,
  };
}

function describeCall(call: Call, hasFailed: boolean): PastCall {
  const path = FILE_TOOLS.includes(call.name) ? argument(call, "path") : undefined;
  const given = path ?? (call.name === "bash" ? argument(call, "command") : undefined) ?? argumentsText(call.arguments);
  const ends = given.length > GIVEN_CHARS ? `${given.slice(0, GIVEN_CHARS)} … ${given.slice(-GIVEN_CHARS / 4)}` : given;
  return { tool: String(call.name), given: ends, isOnFile: path !== undefined, hasFailed };
}

/** Like JSON with no quotes or escapes, which the record adds once. A lone text needs no name. */
function argumentsText(given: unknown): string {
  const values = Object.values(Object(given));
  if (values.length === 1 && typeof values[0] === "string") return values[0];
  const inner = (value: unknown, depth: number): string => {
    if (typeof value !== "object" || value === null) return String(value);
    if (depth > 8) return "…";
    const isList = Array.isArray(value);
    const items = Object.entries(value).map(([key, item]) => (isList ? "" : `${key}: `) + inner(item, depth + 1));
    if (depth === 0) return items.join(", ");
    return isList ? `[${items.join(", ")}]` : `{${items.join(", ")}}`;
  };
  return inner(given ?? {}, 0);
}

function pathsOf(call: Call): string[] {
  return [argument(call, "path") ?? []].flat();
}

/** One line per value, unescaped, so that code in an argument is searchable as it was written. */
function callText(call: ToolCall): string {
  const lines = [`Call to ${call.name}`];
  JSON.stringify(call.arguments, (key, value: unknown) => {
    if (typeof value === "object") return value;
    lines.push(`${key}: ${String(value)}`);
    return undefined;
  });
  return lines.join("\n");
}

function runEndOf(message: AssistantMessage): RunEnd | undefined {
  const calls = toolCalls(message);
  // Pi 0.87.1 stores some aborted requests as errors.
  if (message.stopReason === "aborted" || /\b(request|operation) was aborted/i.test(message.errorMessage ?? ""))
    return "stopped";
  if (message.stopReason === "error") return "failed";
  if (calls.length === 0) return message.stopReason === "length" ? "failed" : "answered";
  // Alone in its batch, the tool ends the run unless it has a continuation.
  return calls.every((call) => call.name === REQUEST_TOOL && !argument(call, "continuationPrompt")?.trim())
    ? "unanswered"
    : undefined;
}
