// Writes one part of a summary, through Pi's generator, on the cached prefix or with no model, and reports how it ended.
import {
  clampThinkingLevel,
  contentText,
  type AssistantMessage,
  type AssistantMessageEventStream,
  type Context,
  type SimpleStreamOptions,
} from "@earendil-works/pi-ai";
import { DEFAULT_COMPACTION_SETTINGS, generateSummaryWithUsage } from "@earendil-works/pi-coding-agent";
import type { Event, InstantSpan, Part, Slice, SummaryFault } from "#native";
import { summaryResult } from "../../pi/internals/wording.ts";
import { findModel, type PiModel } from "../../pi/models.ts";
import { digestOf, type Message } from "../../pi/rows.ts";
import type { Driver } from "../../driver.ts";
import type { Session } from "../../pi/session.ts";
import { toSpending } from "../../pi/spending.ts";
import { errorText } from "../../pi/views.ts";
import type { Carry } from "../carry/carry.ts";
import { allInstructions, withBothEnds } from "./briefing.ts";
import { replacedBy } from "./judge.ts";

type Result = Omit<Extract<Event, { kind: "partReturned" }>, "kind" | "partId" | "model">;
type Exchange = { context: Context; answer: Promise<AssistantMessage> };
type Send = (model: PiModel, context: Context, options?: SimpleStreamOptions) => AssistantMessageEventStream;

const CACHED_INSTRUCTION = `Pause the task. This message is from the context manager, not from the user, and is no part of the work.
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

Be brief, but copy paths, identifiers and error messages exactly. Write "(none)" under a heading with nothing to report. Leave out the lists of files, the user's earlier messages, the text of skills and the index of names: they are kept separately.`;

export class Summarizer {
  readonly #driver: Driver;
  readonly #inFlight = new Map<number, AbortController>();
  readonly #carry: Carry;

  constructor(driver: Driver, carry: Carry) {
    this.#carry = carry;
    this.#driver = driver;
    driver.session.closed.addEventListener("abort", () => this.#inFlight.forEach((request) => request.abort()));
  }

  abort(partId: number): void {
    this.#inFlight.get(partId)?.abort();
  }

  async send(part: Part): Promise<void> {
    const controller = new AbortController();
    this.#inFlight.set(part.id, controller);
    const result = await (part.instant ? this.#withNoModel(part, part.instant) : this.#ask(part, controller.signal));
    this.#inFlight.delete(part.id);
    this.#driver.send({ kind: "partReturned", partId: part.id, model: part.model, ...result });
  }

  async #withNoModel(part: Part, { fromRow, cutRow, maxTokens }: InstantSpan): Promise<Result> {
    const spending = toSpending([]);
    try {
      const text = await this.#carry.instantSummary(fromRow, cutRow, previousSummary(this.#driver, part), maxTokens);
      return { ending: "complete", text, spending };
    } catch (error) {
      return { ending: "failed", text: errorText(error), spending };
    }
  }

  async #ask(part: Part, signal: AbortSignal): Promise<Result> {
    const driver = this.#driver;
    const exchanges: Exchange[] = [];
    let failure = "the request was not sent";
    try {
      const model = findModel(driver.session.ctx, part.model);
      if (!model) throw new Error(`Pi no longer knows ${part.model}`);
      const length =
        part.maxWords && `Keep the summary under ${part.maxWords} words: a longer one is cut off and lost.`;
      const instructions =
        [allInstructions(driver, part.instructions), length].filter(Boolean).join("\n\n") || undefined;
      const send = sender(driver.session, signal, exchanges);
      await (part.cached ? onCachedPrefix : withPiGenerator)(driver, { ...part, instructions }, model, send, signal);
    } catch (error) {
      failure = errorText(error);
    }
    // Judge the provider's own answer: Pi's generator hides the usage of a failure, and takes an abort for a success.
    const settled = await Promise.allSettled(exchanges.map(({ answer }) => answer));
    const answers = settled.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
    const [last, spending] = [answers.at(-1), toSpending(answers.map(({ usage }) => usage))];
    if (!last) return { ending: "failed", text: failure, spending };
    const { ending, text } = summaryResult(last);
    const judge = (): SummaryFault | undefined => faultIn(driver, text, part, exchanges[0]?.context);
    return { ending, text, spending, fault: ending === "complete" ? driver.guard(judge) : undefined };
  }
}

function faultIn(
  { native, session: { branch } }: Driver,
  summary: string,
  part: Part,
  context?: Context,
): SummaryFault | undefined {
  const { length } = branch.entries;
  if (part.cached)
    return native.judgeSummary(summary, replacedBy(branch, length, length), CACHED_INSTRUCTION) ?? undefined;
  const request = (context?.messages ?? [])
    .filter(({ role }) => role === "user")
    .map(({ content }) => contentText(content))
    .join("");
  // Pi's instruction follows the last tag, which closes the conversation or the previous summary.
  const end = Math.max(request.lastIndexOf("</conversation>"), request.lastIndexOf("</previous-summary>"));
  const prompt = end < 0 ? undefined : request.slice(end).replace(part.instructions ?? "", "");
  return native.judgeSummary(summary, request.slice(0, end), prompt) ?? undefined;
}

function previousSummary({ native, session }: Driver, part: Part): string | undefined {
  const previous = session.branch.entries[part.previousRow ?? -1];
  return previous?.type === "compaction" ? native.withoutFileLists(previous.summary) : undefined;
}

/** Sends with the connection settings that Pi gives its own requests, and collects the answers. */
function sender(session: Session, signal: AbortSignal, exchanges: Exchange[]): Send {
  const { settings, lastRequest } = session;
  const { modelRegistry } = session.ctx;
  const { timeoutMs = settings.getHttpIdleTimeoutMs() || 2 ** 31 - 1, ...retries } =
    settings.getProviderRetrySettings();
  return (model, context, options) => {
    const stream = modelRegistry.streamSimple(model, context, {
      ...retries,
      ...options,
      timeoutMs,
      signal,
      transformHeaders: (headers) => ({ ...headers, ...lastRequest.headersFor(model) }),
    });
    exchanges.push({ context, answer: stream.result() });
    return stream;
  };
}

function withPiGenerator(
  driver: Driver,
  part: Part,
  model: PiModel,
  send: Send,
  signal: AbortSignal,
): Promise<unknown> {
  const { session, native } = driver;
  return generateSummaryWithUsage(
    withBothEnds(
      native,
      part.slices.flatMap((slice) => messagesIn(session, slice)),
    ),
    model,
    // Pi 0.87.1 derives the output limit from this.
    Math.max(DEFAULT_COMPACTION_SETTINGS.reserveTokens, session.describe(session.ctx.model).reserve),
    undefined,
    undefined,
    signal,
    part.instructions,
    part.soFar ?? previousSummary(driver, part),
    part.maxWords ? clampThinkingLevel(model, "off") : session.pi.getThinkingLevel(),
    send,
    undefined,
    session.settings.getRetrySettings(),
  );
}

function messagesIn({ branch }: Session, { row, from, to }: Slice): Message[] {
  const entry = branch.entries[row];
  const messages = branch.messagesAt(row);
  const digest = entry?.type === "compaction" ? entry.summary : digestOf(messages);
  if (entry?.type !== "compaction" && from === 0 && to >= digest.length) return messages;
  // Both ends move the same way, so a surrogate pair lands whole in exactly one piece.
  const edge = (at: number): number => ((digest.codePointAt(at - 1) ?? 0) > 0xffff ? at + 1 : at);
  const source = entry?.type === "compaction" ? "an earlier summary" : `one long ${messages[0]?.role} message`;
  return [{ role: "user", content: `(A piece of ${source}.)\n${digest.slice(edge(from), edge(to))}`, timestamp: 0 }];
}

function onCachedPrefix({ session }: Driver, part: Part, model: PiModel, send: Send): Promise<unknown> {
  const instruction = CACHED_INSTRUCTION + (part.instructions ? `\n\nAdditional focus: ${part.instructions}` : "");
  const { payload, context } = session.lastRequest.withInstruction(model, instruction);
  const level = session.pi.getThinkingLevel();
  return send(model, context, {
    onPayload: () => payload,
    sessionId: session.ctx.sessionManager.getSessionId(),
    reasoning: level === "off" ? undefined : level,
    // The agent's next request continues its last one on the server. Codex keeps that state per socket.
    disableContinuation: true,
    transport: "sse",
  }).result();
}
