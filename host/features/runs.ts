// Translates the events of runs and turns.
import {
  estimateTokens,
  type AgentSettledEvent,
  type ExtensionContext,
  type MessageEndEvent,
} from "@earendil-works/pi-coding-agent";
import type { Driver } from "../driver.ts";
import { answerEnding } from "../pi/internals/wording.ts";
import { physicalModel } from "../pi/models.ts";
import { replyOf } from "../pi/rows.ts";
import { field } from "../pi/stored.ts";

export function navigated(driver: Driver): void {
  driver.session.lastRequest.expect(false);
  driver.send({ kind: "navigated" });
}

/** Pi picks the request's model after this hook, so a model change under way finishes first. */
export async function turnStarted(driver: Driver): Promise<void> {
  driver.send({ kind: "turnStarted" });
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
