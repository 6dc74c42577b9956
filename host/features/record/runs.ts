// How the runs of a branch lie around its compaction.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { RecordSpec } from "#native";
import { argument, textOf, toolCalls } from "../../pi/messages.ts";
import type { Message } from "../../pi/rows.ts";
import { RunClock } from "../../pi/run-clock.ts";

/** The run before the compaction went on only if the agent answered again without a new prompt. */
export function runsAround(
  entries: readonly SessionEntry[],
  compactionRow: number,
  isIdle: boolean,
): Pick<RecordSpec, "hadRunEnded" | "hasMovedOn"> {
  const clock = new RunClock();
  let hasGoneOn = false;
  for (let row = compactionRow; row < entries.length; row++) {
    const entry = entries[row];
    const message = entry?.type === "message" ? entry.message : undefined;
    const isPrompt = message?.role === "user" && !clock.joinsRun(message) && !isContinuation(entries, row);
    if (isPrompt) return { hadRunEnded: !hasGoneOn, hasMovedOn: true };
    hasGoneOn ||= message?.role === "assistant";
    if (entry) clock.note(entry);
  }
  return { hadRunEnded: !hasGoneOn && isIdle, hasMovedOn: false };
}

/** It follows the result of the tool that asked for it, though it is sent after the compaction. */
function isContinuation(entries: readonly SessionEntry[], row: number): boolean {
  const messageAt = (index: number): Message | undefined => {
    const entry = entries[index];
    return entry?.type === "message" ? entry.message : undefined;
  };
  let last = row - 1;
  while (last >= 0 && messageAt(last)?.role !== "assistant") last--;
  const answer = messageAt(last);
  const prompt = messageAt(row);
  const calls = answer?.role === "assistant" ? toolCalls(answer) : [];
  return calls.some((call) => prompt && argument(call, "continuationPrompt")?.trim() === textOf(prompt));
}
