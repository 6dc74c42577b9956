// Assumes how Pi words its errors, since it reports how a request or a compaction ended in no other way.
import { contentText, isContextOverflow, isRecoverableLength, type AssistantMessage } from "@earendil-works/pi-ai";
import type { CompactionEnding, Ending, SummaryEnding } from "#native";

/** Pi 0.87.1 does not know a bare HTTP 413 as an overflow. */
const PAYLOAD_TOO_LARGE = /^413\b|\(413\)/;

/** Rate limits can be worded like an overflow: "too many tokens". */
const RATE_LIMITED = /^429\b|\(429\)/;

function isTooLarge(errorMessage: string): boolean {
  if (RATE_LIMITED.test(errorMessage)) return false;
  const none = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...none, totalTokens: 0, cost: { ...none, total: 0 } };
  const blank = { role: "assistant", api: "", provider: "", model: "", timestamp: 0, usage } as const;
  return (
    PAYLOAD_TOO_LARGE.test(errorMessage) ||
    isContextOverflow({ ...blank, content: [], stopReason: "error", errorMessage })
  );
}

function callsTool(message: AssistantMessage): boolean {
  return message.content.some((block) => block.type === "toolCall");
}

export function answerEnding(message: AssistantMessage, outputLimit: number, heldImages: () => boolean): Ending {
  if (message.stopReason === "aborted") return "aborted";
  if (PAYLOAD_TOO_LARGE.test(message.errorMessage ?? "") && heldImages()) return "tooHeavy";
  if (message.stopReason === "error") return isTooLarge(message.errorMessage ?? "") ? "tooLarge" : "failed";
  return isRecoverableLength(message, outputLimit) && !callsTool(message) ? "starved" : "complete";
}

export function summaryResult(message: AssistantMessage): { ending: SummaryEnding; text: string } {
  if (message.stopReason === "error" || message.stopReason === "aborted") {
    const text = message.errorMessage ?? "the request was aborted";
    return { ending: isTooLarge(text) ? "tooLarge" : "failed", text };
  }
  const ending = message.stopReason === "length" ? "cutOff" : callsTool(message) ? "toolCall" : "complete";
  return { ending, text: contentText(message.content) };
}

/** Pi reports these as error messages only, wrapped in prefixes such as "Summarization failed: ". */
export function compactionEnding(error: string): CompactionEnding {
  const cause = error.replace(/^(?:[\w -]+ failed: )+/, "");
  if (/^(Nothing to compact|Already compacted)/.test(cause)) return "nothingToCut";
  if (/^(Compaction cancelled|(This operation|Request) was aborted)/.test(cause)) return "cancelled";
  return isTooLarge(cause) ? "tooLarge" : "failed";
}
