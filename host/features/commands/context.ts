// /autocompact context: tells Rust what each row of the context is.
import { contentText, type ToolCall } from "@earendil-works/pi-ai";
import type { ContextItem, Notice, Role, RowGroup } from "#native";
import type { Driver } from "../../driver.ts";
import type { Branch } from "../../pi/branch.ts";
import { imagesIn, toolCalls } from "../../pi/messages.ts";
import { estimateOfText, type Message } from "../../pi/rows.ts";
import { field } from "../../pi/stored.ts";
import { noticeWidth, plain } from "../../pi/views.ts";
import type { Records } from "../record/record.ts";
import type { Drops } from "./drop.ts";

const ROLES: Partial<Record<Message["role"], Role>> = {
  user: "user",
  assistant: "assistant",
  toolResult: "tool",
  bashExecution: "shell",
  branchSummary: "summary",
  custom: "extension",
};
const DETAIL_CHARS = 200;
const OPENING_CHARS = 60;

export async function showContext(driver: Driver, records: Records, drops: Drops): Promise<Notice | undefined> {
  const record = await records.current();
  return driver.guard(() => {
    const [facts, { seam, ctx, branch }] = [driver.facts(), driver.session];
    const active = new Set(seam.live.getActiveToolNames());
    const tools = seam.live.getAllTools().filter(({ name }) => active.has(name));
    const definitions = tools.map(({ name, description, parameters }) =>
      JSON.stringify({ name, description, parameters }),
    );
    const contents = {
      systemPrompt: estimateOfText(ctx.getSystemPrompt()),
      tools: estimateOfText(definitions.join("")),
      record: record.parts,
      groups: groupsOf(branch),
      largest: driver.engine.largestRows(facts).flatMap((row) => itemAt(branch, row) ?? []),
    };
    drops.noteListed(contents.largest.map((item) => ({ ...item, id: branch.entries[item.row]?.id ?? "" })));
    return { level: "info", text: driver.engine.breakdown(facts, contents, noticeWidth(ctx)) };
  });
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

function itemAt(branch: Branch, row: number): ContextItem | undefined {
  const message = branch.messagesAt(row).at(-1);
  const role = message && ROLES[message.role];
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
      const [text, [call]] = [contentText(message.content), toolCalls(message).sort((a, b) => length(b) - length(a))];
      if (!call || length(call) < text.length) return { detail: opening(text) };
      return { tool: plain(String(call.name)), detail: subjectOf(call) };
    }
    case "toolResult": {
      const call = earlierCalls().find(({ id }) => id === message.toolCallId);
      return { tool: plain(String(message.toolName)), detail: call ? subjectOf(call) : "" };
    }
    case "bashExecution":
      return { detail: opening(String(message.command), DETAIL_CHARS) };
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
  return opening(texts.length > 0 ? texts.join(" ") : JSON.stringify(values), DETAIL_CHARS);
}

function opening(text: string, chars = OPENING_CHARS): string {
  return plain(text.length > chars ? `${text.slice(0, chars)}…` : text);
}
