// Reads the branch as the model was meant to see it, and says who really wrote each entry.
import { contentText, type AssistantMessage, type ImageContent, type ToolCall } from "@earendil-works/pi-ai";
import type { PastEntry } from "#native";
import type { Branch } from "./branch.ts";
import type { Message } from "./rows.ts";
import { field, RECALL_TOOL, REQUEST_TOOL } from "./stored.ts";

/** The user or another extension may have added to a continuation. A shorter one could be there by chance. */
const DISTINCTIVE_LENGTH = 40;

/** Feed it the branch's indices in order. */
export class PastReader {
  readonly #branch: Branch;
  #calls: ToolCall[] = [];
  /** Stored user messages carry no source, so continuations are known by the calls that asked for them. */
  readonly #continuations = new Set<string>();

  constructor(branch: Branch) {
    this.#branch = branch;
  }

  read(index: number): PastEntry | undefined {
    const entry = this.#branch.entries[index];
    if (!entry) return undefined;
    const message = this.#branch.messagesAt(index).at(-1);
    if (entry.type === "message" && entry.message.role === "assistant") {
      this.#calls = message?.role === "assistant" ? toolCalls(message) : [];
      this.#noteContinuations(entry.message);
    }
    const past = message && this.#describe(message);
    const images = (message && imagesIn(message).length) || undefined;
    const text = past?.text || (images && "[image]");
    return past && text ? { id: entry.id, tools: [], paths: [], ...past, text, images } : undefined;
  }

  /** Takes the unedited message, since its continuation was sent whatever became of the call later. */
  #noteContinuations(message: AssistantMessage): void {
    for (const call of toolCalls(message).filter(({ name }) => name === REQUEST_TOOL)) {
      const continuation = field(call.arguments, "continuationPrompt");
      if (typeof continuation === "string" && continuation.trim()) this.#continuations.add(continuation.trim());
    }
  }

  #describePrompt(text: string): Pick<PastEntry, "role" | "text"> {
    if (this.#continuations.delete(text.trim())) return { role: "assistant", text };
    const inside = [...this.#continuations].find(
      (prompt) => prompt.length >= DISTINCTIVE_LENGTH && text.includes(prompt),
    );
    if (inside) this.#continuations.delete(inside);
    return { role: "user", text: inside ? text.replace(inside, "[the model's continuation prompt]") : text };
  }

  #describe(message: Message): (Pick<PastEntry, "role" | "text"> & Partial<PastEntry>) | undefined {
    switch (message.role) {
      case "user":
        return this.#describePrompt(contentText(message.content));
      case "assistant": {
        const calls = toolCalls(message).filter(({ name }) => name !== RECALL_TOOL);
        const text = [contentText(message.content), ...calls.map(callText)].filter(Boolean).join("\n");
        return {
          role: "assistant",
          text,
          tools: [...new Set(calls.map((call) => call.name))],
          paths: calls.flatMap(pathsOf),
        };
      }
      case "toolResult": {
        if (message.toolName === RECALL_TOOL) return undefined;
        const paths = this.#calls.filter((call) => call.id === message.toolCallId).flatMap(pathsOf);
        return { role: "tool", text: contentText(message.content), tools: [String(message.toolName)], paths };
      }
      case "bashExecution":
        return message.excludeFromContext
          ? undefined
          : { role: "shell", text: `$ ${message.command}\n${message.output}` };
      case "custom":
        return { role: "extension", text: contentText(message.content) };
      case "compactionSummary":
      case "branchSummary":
        return { role: "summary", text: message.summary };
      default:
        return undefined;
    }
  }
}

export function imagesIn(message: Message): ImageContent[] {
  const hasBlocks = message.role === "user" || message.role === "toolResult" || message.role === "custom";
  return hasBlocks && Array.isArray(message.content) ? message.content.filter((block) => block.type === "image") : [];
}

export function toolCalls(message: AssistantMessage): ToolCall[] {
  return Array.isArray(message.content) ? message.content.filter((block) => block.type === "toolCall") : [];
}

function pathsOf(call: ToolCall): string[] {
  const path = field(call.arguments, "path");
  return typeof path === "string" ? [path] : [];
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
