// /autocompact context: tells Rust what each row of the context is.
import { contentText, type AssistantMessage, type ToolCall } from "@earendil-works/pi-ai";
import { estimateTokens } from "@earendil-works/pi-coding-agent";
import type { ContextItem, Notice } from "#native";
import type { Driver } from "../../driver.ts";
import type { Branch } from "../../pi/branch.ts";
import { imagesIn, toolCalls } from "../../pi/past.ts";
import type { Message } from "../../pi/rows.ts";
import { field } from "../../pi/stored.ts";
import { noticeWidth, plain } from "../../pi/views.ts";
import type { Carry } from "../carry/carry.ts";

const DETAIL_CHARS = 200;
const OPENING_CHARS = 60;
const CHARS_PER_ESTIMATED_TOKEN = 4;

export async function showContext(driver: Driver, carry: Carry): Promise<Notice | undefined> {
  const carried = await carry.text();
  return driver.guard(() => {
    const [facts, { pi, ctx, branch }] = [driver.facts(), driver.session];
    const active = new Set(pi.getActiveTools());
    const tools = pi.getAllTools().filter(({ name }) => active.has(name));
    const definitions = tools.map(({ name, description, parameters }) =>
      JSON.stringify({ name, description, parameters }),
    );
    const contents = {
      systemPrompt: estimate(ctx.getSystemPrompt()),
      tools: estimate(definitions.join("")),
      carry: estimate(carried),
      items: itemsOf(branch),
    };
    return { level: "info", text: driver.engine.breakdown(facts, contents, noticeWidth(ctx)) };
  });
}

function estimate(text: string): number {
  return text.length / CHARS_PER_ESTIMATED_TOKEN;
}

function itemsOf(branch: Branch): ContextItem[] {
  const items: ContextItem[] = [];
  let calls: ToolCall[] = [];
  for (let row = branch.firstKept; row < branch.entries.length; row++) {
    const message = branch.messagesAt(row).at(-1);
    if (message?.role === "assistant") calls = toolCalls(message);
    const item = message && describe(message, calls);
    if (item) items.push({ ...item, row });
  }
  return items;
}

function describe(message: Message, calls: ToolCall[]): Omit<ContextItem, "row"> | undefined {
  switch (message.role) {
    case "user":
    case "custom": {
      const detail = opening(contentText(message.content)) || (imagesIn(message).length > 0 ? "[image]" : "");
      return { role: message.role === "user" ? "user" : "extension", detail };
    }
    case "assistant": {
      const [text, thinking] = [contentText(message.content), thinkingShare(message)];
      const length = (call: ToolCall): number => JSON.stringify(call.arguments).length;
      const [call] = calls.length > 1 ? calls.toSorted((a, b) => length(b) - length(a)) : calls;
      if (!call || length(call) < text.length) return { role: "assistant", detail: opening(text), thinking };
      return { role: "assistant", tool: plain(String(call.name)), detail: subjectOf(call), thinking };
    }
    case "toolResult": {
      const call = calls.find(({ id }) => id === message.toolCallId);
      return { role: "tool", tool: plain(String(message.toolName)), detail: call ? subjectOf(call) : "" };
    }
    case "bashExecution":
      return { role: "shell", detail: opening(String(message.command), DETAIL_CHARS) };
    case "branchSummary":
      return { role: "summary", detail: opening(String(message.summary)) };
    default:
      return undefined;
  }
}

function subjectOf({ arguments: values }: ToolCall): string {
  const named = [field(values, "command"), field(values, "pattern"), field(values, "path")];
  const texts = named.filter((value) => typeof value === "string");
  return opening(texts.length > 0 ? texts.join(" ") : JSON.stringify(values), DETAIL_CHARS);
}

function opening(text: string, chars = OPENING_CHARS): string {
  return plain(text.length > chars ? `${text.slice(0, chars)}…` : text);
}

function thinkingShare(message: AssistantMessage): number | undefined {
  const thoughts = Array.isArray(message.content) ? message.content.filter(({ type }) => type === "thinking") : [];
  return (thoughts.length && estimateTokens({ ...message, content: thoughts }) / estimateTokens(message)) || undefined;
}
