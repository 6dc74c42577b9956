// Holds a prompt while the context is compacted for it, and keeps later ones from overtaking it.
import { setTimeout as pause } from "node:timers/promises";
import type { InputEvent, InputEventResult } from "@earendil-works/pi-coding-agent";
import type { Driver } from "../driver.ts";
import { afterQueuedPrompt } from "../pi/internals/order.ts";

/** A held prompt may never start a run: another extension can take it, or its model may lack a key. */
const START_TIMEOUT_MS = 5000;
/** Once `before_agent_start` has fired, only slow hooks stand between it and the run. */
const SLOW_START_TIMEOUT_MS = 120_000;
const NOT_RETURNED =
  "A waiting message was not sent. Only typed text goes back to the editor, not images or an extension's message.";

export class Prompts {
  readonly #driver: Driver;
  readonly #waiting = new Set<InputEvent>();
  /** Set from the compaction until the held prompt's run starts. `line` is the last prompt waiting behind it. */
  #held: { line: Promise<unknown>; release: () => void; timeoutMs: number } | undefined;
  #continuation: string | undefined;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  sendContinuation(prompt: string): void {
    this.#continuation = prompt;
    // Pi expands no command, skill or template in an extension's message.
    this.#driver.session.pi.sendUserMessage(prompt, { deliverAs: "steer" });
  }

  async admit(event: InputEvent): Promise<InputEventResult | undefined> {
    const { session } = this.#driver;
    const isContinuation =
      event.source === "extension" && !!this.#continuation && event.text.includes(this.#continuation);
    if (isContinuation) this.#continuation = undefined;
    if (!session.isOpen || event.streamingBehavior || !session.ctx.isIdle()) return;
    this.#waiting.add(event);
    const mayRun = await this.#waitForTurn(isContinuation, event.text.length / 4);
    // Released into a session that the user has left, the prompt would start a run that nobody can see or stop.
    return this.#waiting.delete(event) && mayRun ? undefined : { action: "handled" };
  }

  /** The user has stopped the compaction or is leaving the session, so hand back what was still waiting. */
  giveBack(): void {
    const texts = [...this.#waiting].filter(({ source }) => source !== "extension").map(({ text }) => text);
    const hasMore = [...this.#waiting].some(({ source, images }) => source === "extension" || images?.length);
    if (hasMore) this.#driver.session.notify({ level: "warning", text: NOT_RETURNED });
    this.#waiting.clear();
    this.#release();
    if (texts.length === 0) return;
    this.#driver.guard(() => {
      const { ui } = this.#driver.session.ctx;
      ui.setEditorText([...texts, ui.getEditorText()].filter(Boolean).join("\n\n"));
    });
  }

  async #waitForTurn(isContinuation: boolean, estimate: number): Promise<boolean> {
    if (this.#held) {
      await (this.#held.line = this.#held.line.then(afterQueuedPrompt));
      return true;
    }
    const fate = this.#driver.decide({ kind: "prompted", isContinuation, estimate })?.prompt;
    if (fate === "hold") {
      const { promise, resolve } = Promise.withResolvers<void>();
      this.#held = { line: promise, release: resolve, timeoutMs: START_TIMEOUT_MS };
    }
    // What we store ourselves holds up the run's first request instead, where `abort` can reach it.
    const isIdle = (): boolean => this.#driver.guard(() => this.#driver.session.ctx.isIdle()) ?? true;
    await this.#driver.whenQuiet((step) => step.calling && !(step.isStoring && isIdle()));
    if (fate === "hold") void this.#releaseIfNoRunStarts();
    return fate !== "drop";
  }

  runIsStarting(): undefined {
    if (this.#held) this.#held.timeoutMs = SLOW_START_TIMEOUT_MS;
  }

  runStarted(): void {
    this.#release();
    this.#driver.send({ kind: "runStarted" });
  }

  async #releaseIfNoRunStarts(): Promise<void> {
    const [held, session] = [this.#held, this.#driver.session];
    for (let waitedMs = 0; held && this.#held === held;) {
      if (!session.isOpen || waitedMs >= held.timeoutMs) return this.#release();
      // Pi may be compacting once more before it starts the run.
      if (this.#driver.guard(() => session.ctx.isIdle())) waitedMs += 250;
      await pause(250, undefined, { ref: false });
    }
  }

  #release(): void {
    this.#held?.release();
    this.#held = undefined;
  }
}
