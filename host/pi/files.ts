// Collects the files that were read and modified. They come from the whole branch each time, so no compaction loses them.
import type { FileTouch } from "#native";
import type { Branch } from "./branch.ts";
import type { Message } from "./rows.ts";
import { field } from "./stored.ts";

export function touchesBefore(branch: Branch, firstKeptId: string | undefined): FileTouch[] {
  const inherited = branch.entries.flatMap((entry) => {
    if (entry.type !== "compaction" && entry.type !== "branch_summary") return [];
    return [...listed(entry.details, "readFiles", false), ...listed(entry.details, "modifiedFiles", true)];
  });
  const cut = branch.indexOf(firstKeptId, branch.entries.length);
  const touched = Array.from({ length: cut }, (_, index) => branch.messagesAt(index).flatMap(touchesIn)).flat();
  return [...inherited, ...touched];
}

function listed(details: unknown, key: string, modified: boolean): FileTouch[] {
  const paths = field(details, key);
  return Array.isArray(paths)
    ? paths.filter((path) => typeof path === "string").map((path) => ({ path, modified }))
    : [];
}

function touchesIn(message: Message): FileTouch[] {
  const nested = message.role === "toolResult" ? (message.nestedCalls?.calls ?? []) : [];
  const calls = message.role === "assistant" ? message.content.filter((block) => block.type === "toolCall") : nested;
  return calls.flatMap((call) => {
    const path = field(call.arguments, "path");
    const modified = call.name === "write" || call.name === "edit";
    return typeof path === "string" && path && (modified || call.name === "read") ? [{ path, modified }] : [];
  });
}
