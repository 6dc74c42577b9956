// What a summarizer is given besides Pi's own request: both ends of long results, and the standing instructions.
import { contentText } from "@earendil-works/pi-ai";
import type { Driver, Native } from "../../driver.ts";
import { contextFiles } from "../../pi/internals/context-files.ts";
import type { Preparation } from "../../pi/internals/preparation.ts";
import { textOf } from "../../pi/messages.ts";
import { pinsIn } from "../../pi/pins.ts";
import type { Message } from "../../pi/rows.ts";

const CLOSING_TAG = /<(?=\/ ?(conversation|previous-summary)\b)/gi;

/** Left to themselves, summaries keep a decision and drop why it was made. */
export const FINDINGS_AND_REASONS =
  "Also keep what tool results showed, the reason for each decision, and what was tried or proposed and then rejected.";

/** Asks for the rules of the user's messages in `rows`. Those that were compacted before are in no summary request. */
export function rulesAboutToGo(
  { native, session }: Driver,
  rows: number[],
  isCached: boolean,
  roomTokens: number,
): string | undefined {
  if (rows.length === 0) return undefined;
  const { branch, shown } = session;
  const unread = rows
    .filter((row) => row < branch.firstKept && !isCached)
    .flatMap((row) => shown.messagesAt(row).map(textOf));
  const ask =
    "Some of the user's messages will no longer be shown beside this summary. Keep every rule, constraint and preference of the user's, word for word";
  const quoted = native.quotedMessages(unread, roomTokens);
  return quoted ? `${ask}, also those in these earlier messages:\n${quoted}` : `${ask}.`;
}

/** A standard request does not show the record. Beside a filter it must not, since that may redact it on its way out. */
export function quotedRecord({ native, session }: Driver, record: string, roomTokens: number): string | undefined {
  if (!record || session.shown.hasFilter) return undefined;
  return `This is kept from before the previous summary:\n${native.quotedMessages([record], roomTokens)}`;
}

/** The standing instructions, followed by those `given` for this one summary. */
export function allInstructions({ native, configuration, session }: Driver, given?: string): string | undefined {
  const files = contextFiles(session.ctx).map(({ content }) => content);
  const { entries, firstKept } = session.branch;
  const withdrawn = pinsIn(entries).filter(({ withdrawnAt }) => withdrawnAt >= firstKept && withdrawnAt < Infinity);
  const texts = withdrawn.flatMap(({ index }) => session.shown.messagesAt(index).map(textOf));
  const withdrawal =
    texts.length > 0 && `The user has withdrawn these pins. Leave them out of the summary:\n${texts.join("\n")}`;
  return (
    [native.standingInstructions(configuration?.instructions, files), withdrawal, given].filter(Boolean).join("\n\n") ||
    undefined
  );
}

/**
 * Pi shows a summarizer only the start of a result. We show its end too, unless a filter may have hidden something there.
 * The whole stays behind it, for other extensions to read.
 */
export function forSummarizer(native: Native, messages: Message[], isWhole: boolean): Message[] {
  return messages.map(withoutClosingTags).map((message) => {
    if (!isWhole || message.role !== "toolResult" || !Array.isArray(message.content)) return message;
    const text = native.bothEnds(contentText(message.content, ""), message.isError === true);
    return text ? { ...message, content: [{ type: "text", text }, ...message.content] } : message;
  });
}

function withoutClosingTags(message: Message): Message {
  const escaped = (_: string, value: unknown): unknown =>
    typeof value === "string" ? value.replace(CLOSING_TAG, "&lt;") : value;
  return JSON.parse(JSON.stringify(message, escaped));
}

/** A hook cannot change the instructions of Pi's own request, so they go at the end of each conversation in it. */
export function briefPi(driver: Driver, preparation: Preparation, given: string | undefined): void {
  const briefed = (messages: Message[], instructions: string | undefined): Message[] => {
    const shown = forSummarizer(driver.native, messages, !driver.session.shown.isBesideFilter);
    const content = `(Not part of the conversation.) My instructions for writing its summary:\n${instructions}`;
    return instructions && shown.length > 0 ? [...shown, { role: "user", content, timestamp: 0 }] : shown;
  };
  preparation.messagesToSummarize = briefed(preparation.messagesToSummarize, allInstructions(driver));
  // Pi 0.87.1 leaves the instructions of /compact out of this half.
  preparation.turnPrefixMessages = briefed(preparation.turnPrefixMessages, allInstructions(driver, given));
}
