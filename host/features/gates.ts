// The places in a run where Pi waits for us: before a request, after a turn, and before and after it settles.
import { setTimeout as pause } from "node:timers/promises";
import type { AgentBeforeSettleEvent, BoundaryResult, SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import type { Event } from "#native";
import type { Driver } from "../driver.ts";
import { afterQueuedPrompt } from "../pi/internals/order.ts";
import type { Turn } from "../pi/internals/seam.ts";
import { REQUEST_TOOL } from "../pi/stored.ts";

/** A server needs a moment to notice that our own request has gone. */
const RETRY_PAUSE_MS = 250;

export class Gates {
  readonly #driver: Driver;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  async #pass(event: Event): Promise<void> {
    const driver = this.#driver;
    if (driver.step?.holds) await driver.whenQuiet();
    driver.send(event);
    const hasWaited = driver.step?.holds;
    await driver.whenQuiet();
    if (hasWaited) await afterQueuedPrompt();
  }

  /** Pi builds the request and picks its model after this hook, so a compaction or a model change finishes first. */
  async turnStarted(): Promise<void> {
    const driver = this.#driver;
    await driver.guard(() => driver.session.server?.confirm());
    // A run that was aborted starts one more turn, whose request is never sent.
    if (driver.guard(() => !driver.session.ctx.signal?.aborted)) await this.#pass({ kind: "turnStarted" });
    driver.session.lastRequest.expect(true);
  }

  async inputStored(): Promise<void> {
    const { session } = this.#driver;
    if (this.#driver.guard(() => session.localModel && !session.ctx.signal?.aborted))
      await this.#pass({ kind: "inputStored" });
  }

  async turnEnded({ message, toolResults }: Turn): Promise<void> {
    const driver = this.#driver;
    const hasFailed =
      message.role !== "assistant" || message.stopReason === "error" || message.stopReason === "aborted";
    const event = driver.guard((): Event | undefined => {
      const { ctx } = driver.session;
      const hasMoreToSay = toolResults.some((result) => result.toolName !== REQUEST_TOOL || result.isError);
      if (!hasFailed && !ctx.signal?.aborted)
        return { kind: "turnEnded", runGoesOn: hasMoreToSay || ctx.hasPendingMessages() };
    });
    if (!event) return;
    await driver.guard(() => driver.session.server?.confirm());
    await this.#pass(event);
  }

  async beforeSettling(event: AgentBeforeSettleEvent): Promise<BoundaryResult | undefined> {
    const driver = this.#driver;
    if (driver.send({ kind: "settling" }).kind !== "retry") return undefined;
    // If the user stops the run meanwhile, Pi does not continue.
    await pause(RETRY_PAUSE_MS);
    return { entries: [...event.entries, ...omitFailedAnswer(event)], continue: true };
  }

  async settled(): Promise<void> {
    this.#driver.readIdleSettings();
    this.#driver.send({ kind: "settled" });
    await this.#driver.whenQuiet();
  }
}

/** Pi cannot continue from an answer, and omits a refused one only on its own first attempt. */
function omitFailedAnswer({ context }: AgentBeforeSettleEvent): SessionBoundaryDraft[] {
  const last = context.contextEntries.findLast((entry) => entry.messages.length > 0);
  return last?.messages[0]?.role === "assistant"
    ? [{ type: "context_edit", targetId: last.sourceEntry.id, replacement: null }]
    : [];
}
