// A summary is a user's turn, and some chat templates refuse two of those in a row.
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Driver } from "../driver.ts";
import type { Message } from "../pi/rows.ts";
import { toSpending, toUsage } from "../pi/spending.ts";

/** Puts a short answer after the summary, and after a carry of its own, where the user speaks next. That suits any cut. */
export function alternateTurns(driver: Driver, messages: Message[]): void {
  const { compaction } = driver.session.branch;
  const local = compaction && driver.session.localModel;
  if (!local) return;
  const [timestamp, { api, provider, id: model }] = [Date.parse(compaction.timestamp), local];
  const content = [{ type: "text", text: "Understood." } as const];
  const answer: AssistantMessage = {
    role: "assistant",
    content,
    api,
    provider,
    model,
    usage: toUsage(toSpending([])),
    stopReason: "stop",
    timestamp,
  };
  let at = messages.findIndex(({ role }) => role === "compactionSummary");
  for (; at >= 0 && messages[at]?.timestamp === timestamp && !isAnswer(messages[at + 1]); at += 2)
    messages.splice(at + 1, 0, answer);
}

/** Pi leaves out an answer that failed. */
function isAnswer(message: Message | undefined): boolean {
  return (
    !message || (message.role === "assistant" && message.stopReason !== "error" && message.stopReason !== "aborted")
  );
}
