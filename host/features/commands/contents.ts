// Tells the core, and the browser, what each row of the context is.

import { contentText, type ToolCall } from "@earendil-works/pi-ai";
import type { Contents, ContextItem, RecordPart, Role, RowGroup } from "#native";
import type { Driver } from "../../driver.ts";
import type { Branch } from "../../pi/branch.ts";
import { imagesIn, toolCalls } from "../../pi/messages.ts";
import { estimateOfText, type Message } from "../../pi/rows.ts";
import { field, pinNoteIn } from "../../pi/stored.ts";
import { plain } from "../../pi/views.ts";

const ROLES: Partial<Record<Message["role"], Role>> = {
  user: "user",
  assistant: "assistant",
  toolResult: "tool",
  bashExecution: "shell",
  branchSummary: "summary",
  custom: "extension",
};
const DETAIL_CHARS = 200;

export function contentsOf(driver: Driver, record: RecordPart[]): Contents {
  const facts = driver.facts();
  const { seam, ctx, branch } = driver.session;
  const active = new Set(seam.live.getActiveToolNames());
  const tools = seam.live.getAllTools().filter(({ name }) => active.has(name));
  const definitions = tools.map(({ name, description, parameters }) =>
    JSON.stringify({ name, description, parameters }),
  );
  return {
    systemPrompt: estimateOfText(ctx.getSystemPrompt()),
    tools: estimateOfText(definitions.join("")),
    record,
    groups: groupsOf(branch),
    largest: driver.engine.largestRows(facts).flatMap((row) => itemAt(branch, row) ?? []),
  };
}

export function roleOf(message: Message | undefined): Role | undefined {
  return message && ROLES[message.role];
}

function groupsOf(branch: Branch): RowGroup[] {
  const groups = new Map<string, RowGroup>();
  for (let row = branch.firstKept; row < branch.entries.length; row++) {
    const message = branch.messagesAt(row).at(-1);
    const role = message && ROLES[message.role];
    if (!role) continue;
    const tool = message.role === "toolResult" ? String(message.toolName) : undefined;
    const key = `${role} ${tool}`;
    const group = groups.get(key) ?? { role, tool: tool && plain(tool), rows: [] };
    groups.set(key, group);
    group.rows.push(row);
  }
  return [...groups.values()];
}

export function itemAt(branch: Branch, row: number): ContextItem | undefined {
  const message = branch.undroppedAt(row).at(-1);
  const role = message && ROLES[message.role];
  const pin = pinNoteIn(branch.entries[row]);
  if (pin) return { row, role: "pin", detail: `${pin.number}: ${opening(pin.text ?? "(withdrawn)")}` };
  return role && { row, role, ...describe(message, () => callsBefore(branch, row)) };
}

function callsBefore(branch: Branch, row: number): ToolCall[] {
  for (let earlier = row - 1; earlier >= 0; earlier--) {
    const message = branch.messagesAt(earlier).at(-1);
    if (message?.role === "assistant") return toolCalls(message);
  }
  return [];
}

function describe(message: Message, earlierCalls: () => ToolCall[]): Pick<ContextItem, "tool" | "detail"> {
  switch (message.role) {
    case "assistant": {
      const length = (call: ToolCall): number => JSON.stringify(call.arguments).length;
      const text = contentText(message.content);
      const [call] = toolCalls(message).sort((a, b) => length(b) - length(a));
      if (!call || length(call) < text.length) return { detail: opening(text) };
      return { tool: plain(String(call.name)), detail: subjectOf(call) };
    }
    case "toolResult": {
      const call = earlierCalls().find(({ id }) => id === message.toolCallId);
      return { tool: plain(String(message.toolName)), detail: call ? subjectOf(call) : "" };
    }
    case "bashExecution":
      return { detail: opening(String(message.command)) };
    case "branchSummary":
    case "compactionSummary":
      return { detail: opening(String(message.summary)) };
    default:
      return { detail: opening(contentText(message.content)) || (imagesIn(message).length > 0 ? "[image]" : "") };
  }
}

function subjectOf({ arguments: values }: ToolCall): string {
  const named = [field(values, "command"), field(values, "pattern"), field(values, "path")];
  const texts = named.filter((value) => typeof value === "string");
  return opening(texts.length > 0 ? texts.join(" ") : JSON.stringify(values));
}

function opening(text: string): string {
  return plain(text.length > DETAIL_CHARS ? `${text.slice(0, DETAIL_CHARS)}…` : text);
}
