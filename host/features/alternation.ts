// A summary is a user's turn, and some chat templates refuse two of those in a row.
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Driver } from "../driver.ts";
import type { Message } from "../pi/rows.ts";
import { toSpending, toUsage } from "../pi/spending.ts";
import { NOTE_TYPE } from "../pi/stored.ts";
import { isRecord } from "./record/placement.ts";

/** Puts a short answer after the summary, a record of its own and a pin, where the user speaks next. That suits any cut. */
export function alternateTurns(driver: Driver, messages: Message[]): void {
  const local = driver.session.localModel;
  if (!local) return;
  const { api, provider, id: model } = local;
  const content = [{ type: "text", text: "Understood." } as const];
  const answer: AssistantMessage = {
    role: "assistant",
    content,
    api,
    provider,
    model,
    usage: toUsage(toSpending([])),
    stopReason: "stop",
    timestamp: 0,
  };
  const isOurs = (message: Message): boolean =>
    message.role === "custom"
      ? message.customType.startsWith(NOTE_TYPE)
      : message.role === "compactionSummary" || isRecord(message, driver.session.branch.compaction);
  for (let at = messages.length - 1; at >= 0; at--) {
    const message = messages[at];
    const next = messages[at + 1];
    if (message && isOurs(message) && !isAnswer(next))
      messages.splice(at + 1, 0, { ...answer, timestamp: message.timestamp });
  }
}

/** Pi leaves out an answer that failed. */
function isAnswer(message: Message | undefined): boolean {
  return (
    !message || (message.role === "assistant" && message.stopReason !== "error" && message.stopReason !== "aborted")
  );
}
