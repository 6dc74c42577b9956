// Collects the files that were read and modified. They come from the whole branch each time, so no compaction loses them.
import type { ToolCall } from "@earendil-works/pi-ai";
import type { FileTouch } from "#native";
import type { Branch } from "./branch.ts";
import { argument, scriptCalls, toolCalls, type Call } from "./messages.ts";
import { field } from "./stored.ts";

export function touchesBefore(branch: Branch, firstKeptId: string | undefined): FileTouch[] {
  const touched = [] as FileTouch[];
  const tried = new Set<string>();
  const cut = branch.indexOf(firstKeptId, branch.entries.length);
  let calls: ToolCall[] = [];
  for (let index = 0; index < cut; index++) {
    const message = branch.messagesAt(index).at(-1);
    if (message?.role === "assistant") calls = toolCalls(message);
    if (message?.role !== "toolResult") continue;
    const own = calls.filter(({ id }) => id === message.toolCallId).flatMap(touchOf);
    for (const { path } of own) tried.add(path);
    touched.push(
      ...own.filter(({ modified }) => !(modified && message.isError)),
      ...scriptCalls(message).flatMap(touchOf),
    );
  }
  const inherited = branch.entries.flatMap((entry) => {
    if (entry.type !== "compaction" && entry.type !== "branch_summary") return [];
    const touches = [...listed(entry.details, "readFiles", false), ...listed(entry.details, "modifiedFiles", true)];
    // Pi also lists an edit that failed.
    return touches.filter(({ path }) => entry.type === "branch_summary" || !tried.has(path));
  });
  return [...inherited, ...touched];
}

function listed(details: unknown, key: string, modified: boolean): FileTouch[] {
  const paths = field(details, key);
  return Array.isArray(paths)
    ? paths.filter((path) => typeof path === "string").map((path) => ({ path, modified }))
    : [];
}

function touchOf(call: Call): FileTouch[] {
  const path = argument(call, "path");
  const modified = call.name === "write" || call.name === "edit";
  return path && (modified || call.name === "read") ? [{ path, modified }] : [];
}
