// The parts of a message.
import type { AssistantMessage, ImageContent, ToolCall } from "@earendil-works/pi-ai";
import type { Message } from "./rows.ts";
import { field } from "./stored.ts";

export type Call = Pick<ToolCall, "name"> & { arguments?: unknown };

export function imagesIn(message: Message): ImageContent[] {
  const hasBlocks = message.role === "user" || message.role === "toolResult" || message.role === "custom";
  return hasBlocks && Array.isArray(message.content) ? message.content.filter((block) => block?.type === "image") : [];
}

export function toolCalls(message: AssistantMessage): ToolCall[] {
  return Array.isArray(message.content) ? message.content.filter((block) => block?.type === "toolCall") : [];
}

/** The calls that a script made, and that went through. Its result records them. */
export function scriptCalls(message: Message): Call[] {
  const calls = message.role === "toolResult" ? message.nestedCalls?.calls : undefined;
  return Array.isArray(calls) ? calls.filter((call) => call?.status !== "error") : [];
}

export function argument(call: Call, key: string): string | undefined {
  const value = field(call.arguments, key);
  return typeof value === "string" ? value : undefined;
}

export function textOf(message: Message): string {
  return collectTexts(message, []).join("\n");
}

/** Adds every text of a message that we might repeat. They are not joined, since this runs on every request. */
export function collectTexts(message: Message, texts: string[]): string[] {
  mapTexts(message, (text) => {
    texts.push(text);
    return text;
  });
  return texts;
}

/** The message with each of those texts changed, in the same order. What does not change is not copied. */
export function mapTexts(message: Message, change: (text: string) => string): Message {
  const within = <Value>(value: Value): Value => mapLeaves(value, change) as Value;
  const withField = <Owner extends object>(
    owner: Owner,
    key: keyof Owner,
    value: unknown = within(owner[key]),
  ): Owner => (value === owner[key] ? owner : { ...owner, [key]: value });
  if (message.role === "bashExecution") return withField(withField(message, "command"), "output");
  if (message.role === "branchSummary" || message.role === "compactionSummary") return withField(message, "summary");
  if (!Array.isArray(message.content)) return withField(message, "content");
  const blocks = message.content.map((block) => {
    if (block?.type === "text") return withField(block, "text");
    if (block?.type === "thinking") return withField(block, "thinking");
    return block?.type === "toolCall" ? withField(block, "arguments") : block;
  });
  const isSame = message.content.every((block, n) => block === blocks[n]);
  return isSame ? message : withField(message, "content", blocks);
}

/** A number counts as text, since a secret may be one. */
function mapLeaves(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === "string" || typeof value === "number") {
    const text = change(String(value));
    return text === String(value) ? value : text;
  }
  if (typeof value !== "object" || value === null) return value;
  let copy: object | undefined;
  for (const [key, inner] of Object.entries(value)) {
    const changed = mapLeaves(inner, change);
    if (changed !== inner) Reflect.set((copy ??= Array.isArray(value) ? [...value] : { ...value }), key, changed);
  }
  return copy ?? value;
}

export function collectStrings(value: unknown, strings: string[]): string[] {
  if (typeof value === "string") strings.push(value);
  else if (typeof value === "object") for (const key in value) collectStrings(Reflect.get(value, key), strings);
  return strings;
}
