// Where the record stands in a request.

import type { CompactionEntry } from "@earendil-works/pi-coding-agent";
import type { RecordPiece } from "#native";
import type { Branch } from "../../pi/branch.ts";
import type { Message } from "../../pi/rows.ts";
import { isForeignCompaction } from "../../pi/stored.ts";

/** At the end of our summary or Pi's. Another extension may look for its own by the exact text. */
export function withRecord(messages: Message[], compaction: CompactionEntry | undefined, text: string): Message[] {
  if (!compaction || !text) return messages;
  const summary = messages.find((message) => message.role === "compactionSummary");
  if (summary && !isForeignCompaction(compaction))
    return messages.with(messages.indexOf(summary), {
      ...summary,
      summary: `${summary.summary}\n\n${text.trimStart()}`,
    });
  return afterSummary(messages, [asPrompt(text.trimStart(), timeOf(compaction))]);
}

/**
 * As filters get it: as the user's message, since many pass over summaries. What repeats another extension's message
 * is one of that kind, so that its owner can take it back without taking the rest.
 */
export function withRecordApart(messages: Message[], branch: Branch, pieces: RecordPiece[]): Message[] {
  if (!branch.compaction) return messages;
  const timestamp = timeOf(branch.compaction);
  const asMessage = ({ text, row }: RecordPiece): Message => {
    const [original] = branch.messagesAt(row ?? -1);
    return original?.role === "custom" ? { ...original, content: text, timestamp } : asPrompt(text, timestamp);
  };
  return afterSummary(messages, pieces.map(asMessage));
}

export function isRecord(message: Message, compaction: CompactionEntry | undefined): boolean {
  return compaction !== undefined && message.timestamp === timeOf(compaction);
}

/** Or after whatever an extension has put in its place. */
function afterSummary(messages: Message[], added: Message[]): Message[] {
  const summaryAt = messages.findIndex(({ role }) => role === "compactionSummary");
  const start = messages[0]?.role === "system" ? 1 : 0;
  return messages.toSpliced(summaryAt < 0 ? start : summaryAt + 1, 0, ...added);
}

function asPrompt(text: string, timestamp: number): Message {
  return { role: "user", content: [{ type: "text", text }], timestamp };
}

/** Messages have no ids. Any other message's time is a whole number. */
function timeOf(compaction: CompactionEntry): number {
  return (Date.parse(compaction.timestamp) || 0) + 0.5;
}
