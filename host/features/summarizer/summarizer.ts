// Sends one summary request, through Pi's generator or on the cached prefix, and reports how it ended.
import type {
  AssistantMessage,
  AssistantMessageEventStream,
  Context,
  SimpleStreamOptions,
} from "@earendil-works/pi-ai";
import { DEFAULT_COMPACTION_SETTINGS, generateSummaryWithUsage } from "@earendil-works/pi-coding-agent";
import type { Part, Slice } from "#native";
import { summaryResult } from "../../pi/internals/wording.ts";
import { findModel, type PiModel } from "../../pi/models.ts";
import { digestOf, type Message } from "../../pi/rows.ts";
import type { Driver } from "../../driver.ts";
import type { Session } from "../../pi/session.ts";
import { toSpending } from "../../pi/spending.ts";
import { errorText } from "../../pi/views.ts";
import { allInstructions, withBothEnds } from "./briefing.ts";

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

  constructor(driver: Driver) {
    this.#driver = driver;
    driver.session.closed.addEventListener("abort", () => this.#inFlight.forEach((request) => request.abort()));
  }

  abort(partId: number): void {
    this.#inFlight.get(partId)?.abort();
  }

  async send(part: Part): Promise<void> {
    const driver = this.#driver;
    const controller = new AbortController();
    this.#inFlight.set(part.id, controller);
    const answers: Promise<AssistantMessage>[] = [];
    let failure = "the request was not sent";
    try {
      const model = findModel(driver.session.ctx, part.model);
      if (!model) throw new Error(`Pi no longer knows ${part.model}`);
      const send = sender(driver.session, controller.signal, answers);
      const briefed = { ...part, instructions: allInstructions(driver, part.instructions) };
      await (part.cached ? onCachedPrefix : withPiGenerator)(driver, briefed, model, send, controller.signal);
    } catch (error) {
      failure = errorText(error);
    }
    // Judge the provider's own answer: Pi's generator hides the usage of a failure, and takes an abort for a success.
    const messages = (await Promise.allSettled(answers)).flatMap((answer) =>
      answer.status === "fulfilled" ? answer.value : [],
    );
    const last = messages.at(-1);
    this.#inFlight.delete(part.id);
    driver.send({
      kind: "partReturned",
      partId: part.id,
      model: part.model,
      ...(last ? summaryResult(last) : { ending: "failed", text: failure }),
      spending: toSpending(messages.map((message) => message.usage)),
    });
  }
}

/** Sends with the connection settings that Pi gives its own requests, and collects the answers. */
function sender(session: Session, signal: AbortSignal, answers: Promise<AssistantMessage>[]): Send {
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
      transformHeaders: (headers) => ({ ...lastRequest.headersFor(model), ...headers }),
    });
    answers.push(stream.result());
    return stream;
  };
}

function withPiGenerator(
  { session, native }: Driver,
  part: Part,
  model: PiModel,
  send: Send,
  signal: AbortSignal,
): Promise<unknown> {
  const previous = session.branch.entries[part.previousRow ?? -1];
  const inherited = previous?.type === "compaction" ? native.withoutFileLists(previous.summary) : undefined;
  return generateSummaryWithUsage(
    withBothEnds(
      native,
      part.slices.flatMap((slice) => messagesIn(session, slice)),
    ),
    model,
    // Pi 0.87.1 derives the output limit from this.
    DEFAULT_COMPACTION_SETTINGS.reserveTokens,
    undefined,
    undefined,
    signal,
    part.instructions,
    part.soFar ?? inherited,
    session.pi.getThinkingLevel(),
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
