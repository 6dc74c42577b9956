// Plays a session's hours in seconds. The clock jumps over each turn and pause, and stops where a summary is due.
import { setTimeout as sleep } from "node:timers/promises";
import { type RpcPi, until } from "../__test__/rig/process.ts";
import type { Rig } from "../__test__/rig/rig.ts";
import { type Pace, setSkippedTime, SUMMARY_MS } from "./drive.ts";

/** Timers of the extension's run out within the first minutes of a pause, and notice a jump at the next command. */
const TIMERS_FROM_MS = 240_000;
const TIMERS_UNTIL_MS = 420_000;
const TIMER_STEP_MS = 5000;

export class Timeline implements Pace {
  readonly #rig: Rig;
  readonly #pi: RpcPi;
  readonly #hasExtension: boolean;
  readonly #summaries = new Set<{ dueAt: number; release: () => void }>();
  readonly #watchdog = setInterval(() => this.#endWaiting(), 5);
  #skippedMs = 0;
  #isInPause = false;

  constructor(rig: Rig, pi: RpcPi, hasExtension: boolean) {
    this.#rig = rig;
    this.#pi = pi;
    this.#hasExtension = hasExtension;
  }

  /** Resolves when a summary that is asked for now has taken its time. */
  summary(): Promise<void> {
    return new Promise((release) => this.#summaries.add({ dueAt: this.#skippedMs + SUMMARY_MS, release }));
  }

  turn({ durationMs }: { durationMs: number }): Promise<void> {
    return this.#pass(durationMs);
  }

  async pause(pauseMs: number): Promise<void> {
    this.#isInPause = true;
    let passedMs = 0;
    for (let at = TIMERS_FROM_MS; this.#hasExtension && at < Math.min(pauseMs, TIMERS_UNTIL_MS); at += TIMER_STEP_MS) {
      await this.#pass(at - passedMs);
      await this.#pi.command("/autocompact pins");
      passedMs = at;
    }
    await this.#pass(pauseMs - passedMs);
    this.#isInPause = false;
  }

  /** A summary that is under way at the end is paid for too. */
  async end(): Promise<void> {
    await this.#pass(SUMMARY_MS);
    clearInterval(this.#watchdog);
  }

  async #pass(ms: number): Promise<void> {
    const end = this.#skippedMs + ms;
    for (;;) {
      await until(() => !this.#pi.status?.includes("summarizing") || this.#summaries.size > 0);
      const [next] = this.#summaries;
      if (!next || next.dueAt > end) break;
      this.#answer(next);
      // Pi takes the answer in, and may store a compaction.
      await sleep(100);
    }
    this.#jumpTo(end);
  }

  /** While Pi waits for a summary, nothing else would move the clock. */
  #endWaiting(): void {
    const [next] = this.#summaries;
    if (!next || this.#isInPause) return;
    const isCompacting = this.#pi.all("compaction_start").length > this.#pi.all("compaction_end").length;
    if (isCompacting || this.#pi.ui("setWidget").at(-1)?.widgetLines) this.#answer(next);
  }

  #answer(summary: { dueAt: number; release: () => void }): void {
    this.#jumpTo(summary.dueAt);
    this.#summaries.delete(summary);
    summary.release();
  }

  #jumpTo(skippedMs: number): void {
    this.#skippedMs = Math.max(this.#skippedMs, skippedMs);
    setSkippedTime(this.#rig, this.#skippedMs);
  }
}
