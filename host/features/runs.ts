// Translates the events of runs and turns.
import { estimateTokens, type ExtensionContext, type MessageEndEvent } from "@earendil-works/pi-coding-agent";
import type { Driver } from "../driver.ts";
import { answerEnding, statedLimit } from "../pi/internals/wording.ts";
import { physicalModel } from "../pi/models.ts";
import { replyOf } from "../pi/rows.ts";
import { field } from "../pi/stored.ts";

export function messageEnded(driver: Driver, { message }: MessageEndEvent): void {
  driver.guard(() => {
    if (message.role !== "assistant") return;
    const { ctx, branch, lastRequest } = driver.session;
    const reply = replyOf(message);
    const outputLimit = physicalModel(ctx, branch, ctx.model)?.maxTokens ?? 0;
    // Pi 0.87.1 reports some aborted requests as errors.
    const ending = ctx.signal?.aborted ? "aborted" : answerEnding(message, outputLimit, () => holdsImages(ctx));
    if (message.stopReason === "error" && ending !== "aborted") lastRequest.noteFailure();
    if (["complete", "starved", "tooLarge"].includes(ending)) driver.session.server?.answered();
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

export function cacheExpiring(driver: Driver): { action: "stop" } | undefined {
  return driver.send({ kind: "cacheExpiring" }).kind === "cancel" ? { action: "stop" } : undefined;
}
