// Finds the first thing in a request that differs from the one before, in the order in which providers cache them.

import type { Difference } from "#native";
import { field, fields } from "../../pi/stored.ts";

/** Where Pi's APIs keep each part of a payload. Google nests two of them in `config`, and Bedrock its tools. */
const SYSTEM_KEYS = ["system", "instructions", "systemInstruction"];
const MESSAGE_KEYS = ["messages", "input", "contents"];
const EFFORT_KEYS = /thinking|reasoning|output_config|additionalModelRequestFields/i;
/** Cache marks move with each request, and make a text a list of blocks. */
const MARKS = ["cache_control", "cachePoint", "type", "role"];

interface Request {
  tools: unknown[];
  systemLines: string[];
  messages: unknown[];
  effort: string;
}

/** Nothing where the user has switched the level of thinking, which is no news. */
export function firstDifference(payloadBefore: unknown, payload: unknown): Difference | undefined {
  const before = partsOf(payloadBefore);
  const now = partsOf(payload);
  const tool = firstUnlike(before.tools.map(contentOf), now.tools.map(contentOf));
  if (tool !== undefined) return { kind: "tool", name: changedTool(before.tools, now.tools, tool) };
  const line = firstUnlike(before.systemLines, now.systemLines);
  if (line !== undefined) return { kind: "systemLine", number: line + 1, text: now.systemLines[line] ?? "" };
  const message = before.messages.findIndex((one, n) => contentOf(one) !== contentOf(now.messages[n]));
  if (message >= 0)
    return { kind: "message", number: message + 1, of: now.messages.length, text: wordsOf(now.messages[message]) };
  return before.effort === now.effort ? { kind: "nothing" } : undefined;
}

function partsOf(payload: unknown): Request {
  const all = { ...fields(field(payload, "config")), ...fields(field(payload, "toolConfig")), ...fields(payload) };
  const listed = (owner: unknown, keys: string[]): unknown[] => keys.flatMap((key) => field(owner, key) ?? []);
  const list = listed(all, MESSAGE_KEYS);
  const start = list.findIndex((message) => !["system", "developer"].includes(String(field(message, "role"))));
  const tools = listed(all, ["tools"]).flatMap((tool) => field(tool, "functionDeclarations") ?? tool);
  return {
    tools: tools.filter(contentOf),
    systemLines: contentOf([...listed(all, SYSTEM_KEYS), ...list.slice(0, start)]).split("\n"),
    // A change of effort may trail the last message.
    messages: list.slice(start).filter((message) => !field(message, "output_config")),
    effort: JSON.stringify(Object.entries(all).filter(([key]) => EFFORT_KEYS.test(key))),
  };
}

function firstUnlike(before: string[], now: string[]): number | undefined {
  const position = (before.length > now.length ? before : now).findIndex((_, n) => before[n] !== now[n]);
  return position < 0 ? undefined : position;
}

function changedTool(before: unknown[], now: unknown[], position: number): string {
  const nameOf = (tool: unknown): string =>
    String(field(field(tool, "function") ?? field(tool, "toolSpec") ?? tool, "name"));
  const wasRemoved = position < before.length && !now.map(nameOf).includes(nameOf(before[position]));
  return nameOf((wasRemoved ? before : now)[position]);
}

function leavesOf(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return value === undefined || value === null ? [] : [String(value)];
  if (ArrayBuffer.isView(value)) return [String(value.byteLength)];
  return Object.entries(value).flatMap(([key, inner]) => (MARKS.includes(key) ? [] : leavesOf(inner)));
}

function contentOf(value: unknown): string {
  return leavesOf(value).join("\n");
}

/** Its longest text, since ids come first in some formats. */
function wordsOf(message: unknown): string {
  return leavesOf(message).reduce((longest, text) => (text.length > longest.length ? text : longest), "");
}
