// Reads the branch as the model was meant to see it, and says who really wrote each entry.
import { contentText, type AssistantMessage, type ToolCall } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { PastEntry, RunEnd } from "#native";
import { argument, imagesIn, scriptCalls, textOf, toolCalls, type Call } from "./messages.ts";
import type { Message } from "./rows.ts";
import { PIN_TYPE, RECALL_TOOL, REQUEST_TOOL } from "./stored.ts";

/** The user or another extension may have added to a continuation. A shorter one could be there by chance. */
const DISTINCTIVE_LENGTH = 40;
const UNRECORDED_LENGTH = 1000;

/** Feed it a branch's entries in order, each with its message as some view shows it. */
export class PastReader {
  #calls: ToolCall[] = [];
  /** Stored user messages carry no source, so continuations are known by the calls that asked for them. */
  readonly #continuations = new Set<string>();
  /** A script asked for a compaction, with arguments too long for Pi to record. */
  #awaitsUnknown = false;

  read(entry: SessionEntry | undefined, message: Message | undefined): PastEntry | undefined {
    if (!entry) return undefined;
    if (entry.type === "message" && entry.message) this.#noteContinuations(entry.message);
    if (entry.type === "message" && entry.message?.role === "assistant")
      this.#calls = message?.role === "assistant" ? toolCalls(message) : [];
    const past = message && this.#describe(message, entry);
    const images = (message && imagesIn(message).length) || undefined;
    const text = past?.text || (images && "[image]");
    // The spread comes first: V8 would otherwise keep these objects, and their texts, until a full collection.
    return past && text
      ? { ...past, id: entry.id, tools: past.tools ?? [], paths: past.paths ?? [], text, images }
      : undefined;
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

  #describe(
    message: Message,
    entry: SessionEntry,
  ): (Pick<PastEntry, "role" | "text"> & Partial<PastEntry>) | undefined {
    switch (message.role) {
      case "user":
        return this.#describePrompt(
          contentText(message.content),
          entry.type === "message" ? textOf(entry.message) : "",
        );
      case "assistant": {
        const calls = toolCalls(message).filter(({ name }) => name !== RECALL_TOOL);
        const [prose, texts] = [contentText(message.content), calls.map(callText)];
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
          tools: [...new Set(calls.map((call) => call.name))],
          paths: calls.flatMap(pathsOf),
        };
      }
      case "toolResult": {
        if (message.toolName === RECALL_TOOL) return undefined;
        const nested = scriptCalls(message);
        const number = this.#calls
          .filter(({ name }) => name !== RECALL_TOOL)
          .findIndex(({ id }) => id === message.toolCallId);
        const paths = [...this.#calls.filter((call) => call.id === message.toolCallId), ...nested].flatMap(pathsOf);
        const tools = [...new Set([message.toolName, ...nested.map(({ name }) => name)].map(String))];
        return {
          role: "tool",
          text: contentText(message.content),
          tools,
          paths,
          callNumber: number < 0 ? undefined : number,
        };
      }
      case "bashExecution":
        return message.excludeFromContext
          ? undefined
          : { role: "shell", text: `$ ${message.command}\n${message.output}` };
      case "custom":
        return { role: message.customType === PIN_TYPE ? "user" : "extension", text: contentText(message.content) };
      case "compactionSummary":
      case "branchSummary":
        return { role: "summary", text: message.summary };
      default:
        return undefined;
    }
  }
}

function pathsOf(call: Call): string[] {
  return [argument(call, "path") ?? []].flat();
}

/** One line per value, unescaped, so that code in an argument is searchable as it was written. */
export function callText(call: ToolCall): string {
  const lines = [`Call to ${call.name}`];
  JSON.stringify(call.arguments, (key, value: unknown) => {
    if (typeof value === "object") return value;
    lines.push(`${key}: ${String(value)}`);
    return undefined;
  });
  return lines.join("\n");
}

export function runEndOf(message: AssistantMessage): RunEnd | undefined {
  const calls = toolCalls(message);
  // Pi 0.87.1 stores some aborted requests as errors.
  if (message.stopReason === "aborted" || /\b(request|operation) was aborted/i.test(message.errorMessage ?? ""))
    return "stopped";
  if (message.stopReason === "error") return "failed";
  if (calls.length === 0) return message.stopReason === "length" ? "failed" : "answered";
  // Alone in its batch, the tool ends the run unless it has a continuation.
  return calls.every((call) => call.name === REQUEST_TOOL && !argument(call, "continuationPrompt")?.trim())
    ? "answered"
    : undefined;
}
