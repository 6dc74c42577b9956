// Translates the events of runs and turns.
import {
  estimateTokens,
  type AgentSettledEvent,
  type ExtensionContext,
  type MessageEndEvent,
} from "@earendil-works/pi-coding-agent";
import type { Driver } from "../driver.ts";
import { answerEnding, statedLimit } from "../pi/internals/wording.ts";
import { physicalModel } from "../pi/models.ts";
import { replyOf } from "../pi/rows.ts";
import { field, recordedTotals } from "../pi/stored.ts";
import type { Judge } from "./summarizer/judge.ts";

export function navigated(driver: Driver): void {
  driver.session.lastRequest.expect(false);
  const totals = driver.guard(() => recordedTotals(driver.session.ctx.sessionManager.getBranch()));
  driver.send({ kind: "navigated", totals });
}

/** Pi builds the request and picks its model after this hook, so a compaction or a model change finishes first. */
export async function turnStarted(driver: Driver, judge: Judge): Promise<void> {
  driver.send({ kind: "turnStarted", fault: judge.faultInForce() });
  if (driver.step?.isStoring) await driver.whenStored(driver.guard(() => driver.session.ctx.signal));
  driver.session.lastRequest.expect(driver.step?.wantsRequests ?? false);
  await driver.whenQuiet();
}

export function messageEnded(driver: Driver, { message }: MessageEndEvent): void {
  driver.guard(() => {
    if (message.role === "toolResult") driver.send({ kind: "toolFinished", estimate: estimateTokens(message) });
    if (message.role !== "assistant") return;
    const { ctx, branch } = driver.session;
    const reply = replyOf(message);
    const outputLimit = physicalModel(ctx, branch, ctx.model)?.maxTokens ?? 0;
    // Pi 0.87.1 reports some aborted requests as errors.
    const ending = ctx.signal?.aborted ? "aborted" : answerEnding(message, outputLimit, () => holdsImages(ctx));
    driver.send({
      kind: "answered",
      ending,
      size: reply && reply.prompt + reply.output,
      estimate: estimateTokens(message),
      statedLimit: statedLimit(message),
    });
  });
}

function holdsImages({ sessionManager }: ExtensionContext): boolean {
  const blocks = sessionManager.buildSessionProjection().messages.flatMap((message) => field(message, "content"));
  return blocks.some((block) => field(block, "type") === "image");
}

/** Waiting here is what keeps `pi -p` alive for a requested compaction and its continuation. */
export async function settled(driver: Driver, event: AgentSettledEvent): Promise<void> {
  driver.readIdleSettings();
  driver.send({ kind: "settled", aborted: event.aborted === true });
  await driver.whenQuiet((step) => step.calling);
}

export function cacheExpiring(driver: Driver): { action: "stop" } | undefined {
  return driver.send({ kind: "cacheExpiring" }).kind === "cancel" ? { action: "stop" } : undefined;
}
