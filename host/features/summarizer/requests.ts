// The two forms of a summary request: through Pi's generator, and on the cached prefix.
import {
  clampThinkingLevel,
  type AssistantMessage,
  type AssistantMessageEventStream,
  type TranscriptContext,
  type SimpleStreamOptions,
} from "@earendil-works/pi-ai";
import { DEFAULT_COMPACTION_SETTINGS, generateSummaryWithUsage } from "@earendil-works/pi-coding-agent";
import type { Part, Slice } from "#native";
import type { Driver } from "../../driver.ts";
import type { Route } from "../../pi/internals/seam.ts";
import { repeated } from "../../pi/last-request.ts";
import type { PiModel } from "../../pi/models.ts";
import { digestOf, type Message } from "../../pi/rows.ts";
import type { Session } from "../../pi/session.ts";
import { field } from "../../pi/stored.ts";
import { forSummarizer } from "./briefing.ts";

export type Exchange = { context: TranscriptContext; answer: Promise<AssistantMessage> };
type Send = (
  model: PiModel,
  context: TranscriptContext,
  options?: SimpleStreamOptions,
) => Promise<AssistantMessageEventStream>;

export const CACHED_INSTRUCTION = `Pause the task. This message is from the context manager, not from the user, and is no part of the work.
The conversation above is about to be replaced by your summary of it, and another model will carry on from that summary alone. If it opens with an earlier summary, keep what still matters from that too.
Call no tool. Answer with the summary and nothing else, under exactly these headings:

## Goal
## Constraints & Preferences
## Progress
### Done
### In Progress
### Blocked
## Key Decisions
## Next Steps
## Critical Context

Be brief, but copy paths, identifiers and error messages exactly. Write "(none)" under a heading with nothing to report. The summary must stand alone: keep the user's task, and every rule and preference of theirs that still holds, also those that stand beside an earlier summary. Leave out the lists of files, the text of skills and the list of other names.`;

export function previousSummary({ native, session }: Driver, part: Part): string | undefined {
  const previous = session.branch.entries[part.previousRow ?? -1];
  return previous?.type === "compaction" ? native.withoutFileLists(previous.summary) : undefined;
}

/** Sends as Pi sends its own summaries, and collects the answers. */
export function sender(
  session: Session,
  { apiKey, headers, env }: Route,
  signal: AbortSignal,
  exchanges: Exchange[],
): Send {
  return async (model, context, given) => {
    const options = { ...given, apiKey, headers, env, signal };
    const stream = await session.seam.stream(model, context, options);
    exchanges.push({ context, answer: stream.result() });
    void listen(session, stream);
    return stream;
  };
}

/** Keep-alives make no events. */
async function listen(session: Session, stream: AssistantMessageEventStream): Promise<void> {
  for await (const _ of stream) session.summaryHeardAt = Date.now();
}

export function withPiGenerator(
  driver: Driver,
  part: Part,
  { model, thinkingLevel }: Route,
  send: Send,
  signal: AbortSignal,
): Promise<unknown> {
  const { session, native } = driver;
  return generateSummaryWithUsage(
    part.slices.flatMap((slice) =>
      forSummarizer(native, messagesIn(session, slice, part.isForPi), session.shown.isWhole(slice.row)),
    ),
    model,
    // Pi 0.87.1 derives the output limit from this.
    Math.max(DEFAULT_COMPACTION_SETTINGS.reserveTokens, session.describe(session.ctx.model).reserve),
    undefined,
    undefined,
    signal,
    part.instructions,
    part.soFar ?? previousSummary(driver, part),
    part.maxWords ? clampThinkingLevel(model, "off") : (thinkingLevel ?? session.seam.live.thinkingLevel),
    send,
    undefined,
    session.seam.settings.getRetrySettings(),
    session.seam.retryCallbacks,
  );
}

function messagesIn({ branch, shown }: Session, { row, from, to }: Slice, isForPi: boolean): Message[] {
  const entry = branch.entries[row];
  const messages = shown.withoutLeftOut(row, isForPi ? branch.messagesAt(row) : shown.forSummary(row));
  const digest = entry?.type === "compaction" ? entry.summary : digestOf(messages);
  if (entry?.type !== "compaction" && from === 0 && to >= digest.length) return messages;
  // Both ends move the same way, so a surrogate pair lands whole in exactly one piece.
  const edge = (at: number): number => ((digest.codePointAt(at - 1) ?? 0) > 0xffff ? at + 1 : at);
  const source = entry?.type === "compaction" ? "an earlier summary" : `one long ${messages[0]?.role} message`;
  return [{ role: "user", content: `(A piece of ${source}.)\n${digest.slice(edge(from), edge(to))}`, timestamp: 0 }];
}

export function onCachedPrefix(
  { session }: Driver,
  part: Part,
  { model }: Route,
  send: Send,
  payload: unknown,
): Promise<unknown> {
  // Mistral refuses a user's message straight after a tool's.
  const needsAnswer =
    model.api === "mistral-conversations" || field(model.compat, "requiresAssistantAfterToolResult") === true;
  const instruction = CACHED_INSTRUCTION + (part.instructions ? `\n\nAdditional focus: ${part.instructions}` : "");
  const { context, options } = repeated(payload, instruction, needsAnswer, session.ctx);
  return send(model, context, { ...options, reasoning: reasoningOf(session) });
}

function reasoningOf({ seam }: Session): SimpleStreamOptions["reasoning"] {
  const level = seam.live.thinkingLevel;
  return level === "off" ? undefined : level;
}
