// Assumes how Pi words its errors, since it reports how a request or a compaction ended in no other way.
import {
  contentText,
  isContextOverflow,
  isRecoverableLength,
  isRetryableAssistantError,
  type AssistantMessage,
} from "@earendil-works/pi-ai";
import type { Ending, SummaryEnding } from "#native";

const withStatus = (codes: string): RegExp => new RegExp(`^(${codes})\\b|\\((${codes})\\)`);

/** Pi 0.87.1 does not know a bare HTTP 413 as an overflow. */
const PAYLOAD_TOO_LARGE = withStatus("413");
const UNAUTHORIZED = withStatus("401|403");
/** These hold even where the rest reads like an overflow: "too many tokens". But no waiting cures "too large". */
const BARRED = new RegExp(
  `^(?![^]*(too large|context.length))[^]*?(${withStatus("401|402|429").source}|throttl|tokens (today|per day))`,
  "i",
);
const ABOUT_SUPPLY = /quota|billing|credit|(rate|usage).?limit|overloaded|^529\b/i;
const ABOUT_CONTENT = /content.?(filter|management|policy)|flagged|moderation|safety|(process|invalid) image/i;
const STATED_LIMIT =
  /(?:n_ctx\\?":|context size (?:\(|is)|(?:context|prompt) length (?:is|of(?: only)?|\()|tokens >|\blimit(?: of| is|:)?)\s*(\d{1,3}(?:[,._'\s]\d{3})+(?!\d)|\d+)(k\b)?/i;

/** Refusals that name the size in words that Pi does not know: Ollama's, LM Studio's, and a figure with separators. */
const TOO_LARGE =
  /prompt is longer than the context length|loaded with context length of only|maximum context length is/i;
const TOO_MANY_IMAGES = /(maximum number of|too many) images/i;
/** OpenAI's refusal of one request above the account's tokens per minute. Where waiting helps, it also says "Used". */
const ABOVE_RATE = /\bLimit:? ([\d,]+), Requested:? ([\d,]+)/i;

function isAboveRate(errorMessage: string): boolean {
  const [, limit, requested] = ABOVE_RATE.exec(errorMessage)?.map((digits) => Number(digits.replaceAll(",", ""))) ?? [];
  return /tokens per min|TPM/i.test(errorMessage) && Number(requested) > Number(limit);
}

function isBarred(errorMessage: string): boolean {
  return BARRED.test(errorMessage) && !isAboveRate(errorMessage);
}

function isTooLarge(errorMessage: string, provider = ""): boolean {
  if (TOO_LARGE.test(errorMessage) || isAboveRate(errorMessage)) return true;
  if (BARRED.test(errorMessage)) return false;
  const none = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...none, totalTokens: 0, cost: { ...none, total: 0 } };
  const blank = { role: "assistant", api: "", provider, model: "", timestamp: 0, usage } as const;
  return (
    PAYLOAD_TOO_LARGE.test(errorMessage) ||
    isContextOverflow({ ...blank, content: [], stopReason: "error", errorMessage })
  );
}

export function statedLimit({ errorMessage = "" }: AssistantMessage): number | undefined {
  const [, digits = "", thousands] = STATED_LIMIT.exec(errorMessage) ?? [];
  const isOfTokens = /token|context|TPM/i.test(errorMessage);
  return (isOfTokens && Number(digits.replace(/\D/g, "")) * (thousands ? 1000 : 1)) || undefined;
}

export function refusesThinking({ errorMessage = "" }: AssistantMessage): boolean {
  return /signature/i.test(errorMessage) && /thinking/i.test(errorMessage);
}

function callsTool(message: AssistantMessage): boolean {
  return message.content.some((block) => block.type === "toolCall");
}

export function answerEnding(message: AssistantMessage, outputLimit: number, hadImages: () => boolean): Ending {
  if (message.stopReason === "aborted") return "aborted";
  if (message.stopReason === "error") return errorEnding(message, hadImages);
  return isRecoverableLength(message, outputLimit) && !callsTool(message) ? "starved" : "complete";
}

export function errorEnding(message: AssistantMessage, hadImages: () => boolean): Ending {
  const error = message.errorMessage ?? "";
  if (isBarred(error)) return isContextOverflow(message) ? "falseOverflow" : "barred";
  if (TOO_MANY_IMAGES.test(error) || (PAYLOAD_TOO_LARGE.test(error) && hadImages())) return "tooHeavy";
  if (isTooLarge(error, message.provider)) return /\bbytes\b/i.test(error) ? "tooHeavy" : "tooLarge";
  if (refusesThinking(message)) return "mendable";
  if (ABOUT_SUPPLY.test(error) && !/too large/i.test(error)) return "barred";
  // A model that has begun to answer, or gives a reason for stopping, has taken the request.
  const wasTaken =
    callsTool(message) || contentText(message.content) || !/^$|error|fail/i.test(message.rawStopReason ?? "");
  if (wasTaken) return "stoppedForContent";
  if (ABOUT_CONTENT.test(error)) return "blocked";
  return isRetryableAssistantError(message) ? "failed" : "refused";
}

export function summaryResult(message: AssistantMessage): { ending: SummaryEnding; text: string } {
  if (message.stopReason === "error" || message.stopReason === "aborted") {
    const text = message.errorMessage ?? "the request was aborted";
    if (isTooLarge(text, message.provider)) return { ending: "tooLarge", text };
    return { ending: UNAUTHORIZED.test(text) ? "unauthorized" : "failed", text };
  }
  const ending = message.stopReason === "length" ? "cutOff" : callsTool(message) ? "toolCall" : "complete";
  return { ending, text: contentText(message.content) };
}

/** Pi wraps the cause in prefixes such as "Summarization failed: ". */
export function causeIn(error: string): string {
  return error.replace(/^(?:[\w -]+ failed: )+/, "");
}
