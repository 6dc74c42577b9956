// Holds a prompt while the context is compacted for it, and keeps later ones from overtaking it.
import { setImmediate as nextTick, setTimeout as pause } from "node:timers/promises";
import type { InputEvent, InputEventResult } from "@earendil-works/pi-coding-agent";
import type { Session } from "./session.ts";

/** A held prompt may never start a run: another extension can take it, or its model may lack a key. */
const START_TIMEOUT_MS = 5000;
/** Once `before_agent_start` has fired, only slow hooks stand between it and the run. */
const SLOW_START_TIMEOUT_MS = 120_000;

export class Prompts {
  readonly #session: Session;
  readonly #waiting = new Set<InputEvent>();
  /** Set from the compaction until the held prompt's run starts. `line` is the last prompt waiting behind it. */
  #held: { line: Promise<unknown>; release: () => void; timeoutMs: number } | undefined;

  constructor(session: Session) {
    this.#session = session;
  }

  async admit(event: InputEvent): Promise<InputEventResult | undefined> {
    const session = this.#session;
    if (!session.isOpen || event.streamingBehavior || !session.ctx.isIdle()) return;
    this.#waiting.add(event);
    await this.#waitForTurn();
    // Released into a session that the user has left, the prompt would start a run that nobody can see or stop.
    return this.#waiting.delete(event) ? undefined : { action: "handled" };
  }

  /** The user is leaving the session, so hand back what was still waiting. */
  giveBack(): void {
    const texts = [...this.#waiting].filter(({ source }) => source !== "extension").map(({ text }) => text);
    this.#waiting.clear();
    if (texts.length > 0) this.#session.guard(() => this.#session.ctx.ui.setEditorText(texts.join("\n\n")));
  }

  async #waitForTurn(): Promise<void> {
    const session = this.#session;
    if (this.#held) {
      // Pi sends what was typed during a compaction before it tells us that the compaction is over.
      await (this.#held.line = this.#held.line.then(() => nextTick()));
      return;
    }
    const wasCalling = session.step?.calling;
    session.send({ kind: "prompted" });
    // Pi queues prompts itself behind a compaction that it knows of.
    const mustHold = session.step?.progress !== undefined || (session.step?.calling && !wasCalling);
    if (mustHold) {
      const { promise, resolve } = Promise.withResolvers<void>();
      this.#held = { line: promise, release: resolve, timeoutMs: START_TIMEOUT_MS };
    }
    await session.whenQuiet((step) => step.calling);
    if (mustHold) void this.#releaseIfNoRunStarts();
  }

  runIsStarting(): undefined {
    if (this.#held) this.#held.timeoutMs = SLOW_START_TIMEOUT_MS;
  }

  runStarted(): void {
    this.#release();
    this.#session.send({ kind: "runStarted" });
  }

  async #releaseIfNoRunStarts(): Promise<void> {
    const [held, session] = [this.#held, this.#session];
    for (let waitedMs = 0; held && this.#held === held;) {
      if (!session.isOpen || waitedMs >= held.timeoutMs) return this.#release();
      // Pi may be compacting once more before it starts the run.
      if (session.guard(() => session.ctx.isIdle())) waitedMs += 250;
      await pause(250, undefined, { ref: false });
    }
  }

  #release(): void {
    this.#held?.release();
    this.#held = undefined;
  }
}
