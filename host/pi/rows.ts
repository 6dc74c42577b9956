// Turns Pi's entries into the rows that Rust decides on.
import { type AssistantMessage, contentText } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  type ContextEditEntry,
  convertToLlm,
  estimateTokens,
  serializeConversation,
  type SessionEntry,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import type { Reply, Row, RowKind } from "#native";
import { errorEnding } from "./internals/wording.ts";
import { orDefault } from "./or-default.ts";
import { reasoningRule } from "./reasoning.ts";
import {
  changesIn,
  costOf,
  FRESH_START_TYPE,
  isForeignCompaction,
  isOwnCompaction,
  lineageOf,
  REQUEST_TOOL,
} from "./stored.ts";

export const FILE_TOOLS = ["read", "write", "edit"];

export type Message = ReturnType<typeof sessionEntryToContextMessages>[number];

/** The messages that the model sees for `entry`, by Pi's own rules. */
export function messagesOf(entry: SessionEntry, edit?: ContextEditEntry): Message[] {
  if (!edit) return sessionEntryToContextMessages(entry).map(tidied);
  return buildSessionProjection([
    { ...entry, parentId: null },
    { ...edit, parentId: entry.id },
  ]).messages.map(tidied);
}

/** Pi can send these as they are stored, but its own serializer throws on them: no list of blocks, or null arguments. */
function tidied(message: Message): Message {
  if (message.role !== "assistant") return message;
  const stored: unknown = message.content;
  if (!Array.isArray(stored)) return { ...message, content: [{ type: "text", text: String(stored ?? "") }] };
  if (message.content.every((block) => block && (block.type !== "toolCall" || block.arguments))) return message;
  const content = message.content
    .filter(Boolean)
    .map((block) => (block.type === "toolCall" ? { ...block, arguments: block.arguments || {} } : block));
  return { ...message, content };
}

/** The text of `messages` in a standard summary request. */
export function digestOf(messages: Message[]): string {
  return orDefault(() => serializeConversation(convertToLlm(messages)), undefined) ?? JSON.stringify(messages);
}

/** Session files are not validated, and Pi's measures throw on more than its providers do. */
function estimateOf(message: Message): number {
  const estimate = orDefault(() => estimateTokens(message), NaN);
  return Number.isFinite(estimate) ? estimate : Math.ceil(JSON.stringify(message).length / 4);
}

/** As Pi estimates any text. */
export function estimateOfText(text: string): number {
  return Math.ceil(text.length / 4);
}

/** Rows cross as JSON, which has no other numbers. */
function finite(value: unknown): number {
  return Number.isFinite(Number(value)) ? Number(value) : 0;
}

function exactDigest(messages: Message[], _estimate: number): Pick<Row, "digest" | "density"> {
  return lengthOf(digestOf(messages));
}

function lengthOf(text: string): Pick<Row, "digest" | "density"> {
  const density = Buffer.byteLength(text) / text.length;
  return { digest: text.length, density: density > 1 ? density : undefined };
}

/** The share of an answer's length that is thinking. */
function thinkingShare(message: AssistantMessage): number {
  const thoughts = Array.isArray(message.content) ? message.content.filter((block) => block?.type === "thinking") : [];
  return (thoughts.length && estimateOf({ ...message, content: thoughts }) / estimateOf(message)) || 0;
}

export function replyOf(message: AssistantMessage): Reply | undefined {
  const { provider, model, usage, stopReason, timestamp } = message;
  if (!usage || stopReason === "error" || stopReason === "aborted") return undefined;
  const prompt = finite(Number(usage.input) + Number(usage.cacheRead) + Number(usage.cacheWrite));
  if (!(prompt > 0)) return undefined;
  const startedAt = finite(timestamp);
  const cached = finite(usage.cacheRead);
  const output = finite(usage.output);
  const reasoning = {
    reasoning: finite(usage.reasoning) || output * thinkingShare(message) || undefined,
    reasoningRule: reasoningRule(message),
  };
  return { model: `${provider}/${model}`.toWellFormed(), startedAt, prompt, cached, output, ...reasoning };
}

function answerIn(message: AssistantMessage): Pick<Row, "model" | "reply" | "failure" | "words"> {
  const model = `${message.provider}/${message.model}`.toWellFormed();
  if (message.stopReason === "aborted") return { model, failure: "aborted" };
  if (message.stopReason === "error")
    return { model, failure: orDefault(() => errorEnding(message, () => false), "failed") };
  return { model, reply: replyOf(message), words: contentText(message.content).length / 4 };
}

export function toRow(
  entry: SessionEntry,
  find: (id: string) => SessionEntry | undefined,
  measureDigest = exactDigest,
): Row {
  const measured = (row: Row, messages: Message[]): Row => {
    for (const message of messages) row.estimate += estimateOf(message);
    return Object.assign(row, measureDigest(messages, row.estimate));
  };
  const row: Row = { id: entry.id, kind: "other", at: Date.parse(entry.timestamp) || 0, estimate: 0, digest: 0 };
  switch (entry.type) {
    case "compaction": {
      const kind = isOwnCompaction(entry)
        ? "ownCompaction"
        : isForeignCompaction(entry)
          ? "foreignCompaction"
          : "piCompaction";
      const length = lengthOf(String(entry.summary ?? ""));
      const target = entry.firstKeptEntryId ?? undefined;
      const cost = finite(costOf(entry));
      return { ...row, kind, estimate: Math.ceil(length.digest / 4), ...length, target, cost, ...lineageOf(entry) };
    }
    case "context_edit": {
      const target = find(entry.targetId);
      const kind = entry.replacement === null ? "omission" : "replacement";
      return measured({ ...row, kind, target: entry.targetId }, target ? messagesOf(target, entry) : []);
    }
    case "model_change":
      return { ...row, kind: "modelChange", model: `${entry.provider}/${entry.modelId}`.toWellFormed() };
    case "usage":
      return entry.kind === "cache_warm" ? { ...row, kind: "cacheRefresh" } : row;
    case "custom": {
      if (entry.customType === FRESH_START_TYPE) return { ...row, kind: "freshStart" };
      // They are stored in the order of the context. An extension that takes back its own note has hidden nothing.
      const first = changesIn(entry).find(({ id }) => find(id)?.type === "message");
      return first ? { ...row, kind: "hiding", target: first.id } : row;
    }
    default: {
      const messages = messagesOf(entry);
      const [message] = messages;
      if (message) row.kind = kindOf(message);
      if (message?.role === "assistant") Object.assign(row, answerIn(message));
      if (message?.role === "toolResult") row.isOnFile = FILE_TOOLS.includes(message.toolName) || undefined;
      if (message?.role === "system") row.hasOurTools = message.toolsAdded?.some(({ name }) => name === REQUEST_TOOL);
      return measured(row, messages);
    }
  }
}

/** A row that only holds the place of an answer or a tool's result. Measuring those is most of the cost of a start. */
export function outlineOf(entry: SessionEntry): Pick<Row, "id"> | undefined {
  const role = entry.type === "message" && entry.message?.role;
  const isBulk = role === "assistant" || role === "toolResult";
  return isBulk ? { id: entry.id } : undefined;
}

function kindOf({ role }: Message): RowKind {
  return role === "system" || role === "user" || role === "assistant" || role === "toolResult" ? role : "aside";
}
