// Has one part of a summary written, by a model or without one, and reports how that ended.
import { contentText, type TranscriptContext } from "@earendil-works/pi-ai";
import type { Event, InstantSpan, Part, SummaryFault } from "#native";
import type { Driver } from "../../driver.ts";
import { summaryResult } from "../../pi/internals/wording.ts";
import { findModel, unpromptedHeaders } from "../../pi/models.ts";
import { digestOf } from "../../pi/rows.ts";
import { toSpending } from "../../pi/spending.ts";
import { errorText } from "../../pi/views.ts";
import type { LeftOut } from "../left-out.ts";
import { type Records, textOfRecord } from "../record/record.ts";
import { allInstructions, FINDINGS_AND_REASONS, quotedRecord, rulesAboutToGo } from "./briefing.ts";
import {
  CACHED_INSTRUCTION,
  type Exchange,
  onCachedPrefix,
  previousSummary,
  sender,
  withPiGenerator,
} from "./requests.ts";

type Result = Omit<Extract<Event, { kind: "partReturned" }>, "kind" | "partId" | "model">;

export class Summarizer {
  readonly #driver: Driver;
  readonly #inFlight = new Map<number, AbortController>();
  readonly #records: Records;
  readonly #leftOut: LeftOut;

  constructor(driver: Driver, records: Records, leftOut: LeftOut) {
    this.#leftOut = leftOut;
    this.#records = records;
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

  async #withNoModel(part: Part, span: InstantSpan): Promise<Result> {
    const spending = toSpending([]);
    try {
      const text = await this.#records.instantSummary(span, previousSummary(this.#driver, part));
      return { ending: "complete", text, spending };
    } catch (error) {
      return { ending: "failed", text: errorText(error), spending };
    }
  }

  async #ask(part: Part, signal: AbortSignal): Promise<Result> {
    const driver = this.#driver;
    const { payload } = driver.session.lastRequest;
    const exchanges: Exchange[] = [];
    let failure = "the request was not sent";
    let instructions: string | undefined;
    let question: string | undefined;
    try {
      const model = findModel(driver.session.ctx, part.model);
      if (!model) throw new Error(`Pi no longer knows ${part.model}`);
      const roomTokens = model.contextWindow / 10;
      const isFirst = part.soFar === undefined;
      const going = isFirst && !part.isHandoff ? await this.#records.aboutToGo(part.cutRow) : [];
      const record = isFirst && !part.cached ? textOfRecord(await this.#records.current()) : "";
      question = this.#leftOut.question(part.instructions);
      instructions = [
        allInstructions(driver, part.instructions),
        FINDINGS_AND_REASONS,
        rulesAboutToGo(driver, going, part.cached, roomTokens),
        part.maxWords && `Keep the summary under ${part.maxWords} words: a longer one is cut off and lost.`,
        question,
        (question || part.isHandoff) && quotedRecord(driver, record, roomTokens),
      ]
        .filter(Boolean)
        .join("\n\n");
      const route = await driver.session.seam.route(model, signal);
      if (!part.isTyped) route.headers = { ...route.headers, ...unpromptedHeaders(route.model) };
      const send = sender(driver.session, route, signal, exchanges);
      if (part.cached) await onCachedPrefix(driver, { ...part, instructions }, route, send, payload);
      else await withPiGenerator(driver, { ...part, instructions }, route, send, signal);
    } catch (error) {
      failure = errorText(error);
    }
    // Judge the provider's own answer: Pi's generator hides the usage of a failure, and takes an abort for a success.
    const settled = await Promise.allSettled(exchanges.map(({ answer }) => answer));
    const answers = settled.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
    const last = answers.at(-1);
    const spending = toSpending(answers.map(({ usage }) => usage));
    if (!last) return { ending: "failed", text: failure, spending };
    const { ending, text: answer } = summaryResult(last);
    const text = question && ending === "complete" ? this.#leftOut.takeFrom(answer) : answer;
    const judge = (): SummaryFault | undefined =>
      faultIn(driver, text, { ...part, instructions }, exchanges[0]?.context);
    return { ending, text, spending, fault: ending === "complete" ? driver.guard(judge) : undefined };
  }
}

function faultIn(
  { native, session: { branch } }: Driver,
  summary: string,
  part: Part,
  context?: TranscriptContext,
): SummaryFault | undefined {
  if (part.cached) {
    const history = `${branch.compaction?.summary ?? ""}\n${digestOf(branch.conversation(branch.firstKept, Infinity))}`;
    return native.judgeSummary(summary, history, CACHED_INSTRUCTION) ?? undefined;
  }
  const request = (context?.messages ?? [])
    .filter(({ role }) => role === "user")
    .map(({ content }) => contentText(content))
    .join("");
  // Pi's instruction follows the last tag, which closes the conversation or the previous summary.
  const end = Math.max(request.lastIndexOf("</conversation>"), request.lastIndexOf("</previous-summary>"));
  const prompt = end < 0 ? undefined : request.slice(end).replace(part.instructions ?? "", "");
  return native.judgeSummary(summary, request.slice(0, end), prompt) ?? undefined;
}
