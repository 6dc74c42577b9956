// A compaction voids the thinking that is bound to what came before it, and some gateways then refuse every request.
import type { Driver } from "../driver.ts";
import type { Message } from "../pi/rows.ts";
import { refusesThinking } from "../pi/internals/wording.ts";
import { isBound } from "../pi/reasoning.ts";
import { field } from "../pi/stored.ts";

/** What is left out follows from the branch alone, so it is the same in every request and after a resume. */
export function dropVoidedThinking(driver: Driver, messages: Message[]): void {
  const { ctx, branch } = driver.session;
  const { model } = ctx;
  if (!branch.compaction || model?.api !== "anthropic-messages") return;
  // With this flag Pi asks the provider to drop it.
  const isOursToDrop = isBound(model.id) && !field(model.compat, "supportsMidConvoEffort");
  const refusal = branch.entries
    .slice(branch.firstKept)
    .findLast(
      (entry) => entry.type === "message" && entry.message.role === "assistant" && refusesThinking(entry.message),
    );
  const causes = [refusal, isOursToDrop ? branch.compaction : undefined];
  const voidedAt = Math.max(...causes.map((entry) => Date.parse(entry?.timestamp ?? "") || -Infinity));
  for (const message of messages) {
    if (message.role !== "assistant" || !Array.isArray(message.content) || message.timestamp >= voidedAt) continue;
    if (message.model === model.id) message.content = message.content.filter((block) => block.type !== "thinking");
  }
}
