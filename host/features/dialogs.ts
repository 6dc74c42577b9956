// Notes which tool call showed the user a dialog, since its result is then the user's answer.
import type { Driver } from "../driver.ts";
import { ASKED_TYPE, askedData } from "../pi/stored.ts";

export class Dialogs {
  readonly #driver: Driver;
  readonly #running = new Map<string, string>();
  /** For each dialog, the calls that were running when it opened. The first of them to end is taken for its owner. */
  #opened: Set<string>[] = [];
  #isOpen = false;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  callStarted({ toolCallId, toolName }: { toolCallId: string; toolName: string }): void {
    this.#running.set(toolCallId, toolName);
  }

  dialogOpened(): void {
    this.#driver.guard(() => {
      const { pi, seam } = this.#driver.session;
      // A permission gate asks before or after a tool, whose output is then no answer of the user's.
      if (this.#running.size === 0 || seam.isInToolHook !== false) return;
      const asking = new Set(
        pi.getAllTools().flatMap(({ name, sourceInfo }) => (sourceInfo.source === "builtin" ? [] : name)),
      );
      this.#opened.push(new Set([...this.#running].flatMap(([id, name]) => (asking.has(name) ? id : []))));
      this.#isOpen = true;
    });
  }

  dialogClosed(): void {
    this.#isOpen = false;
  }

  callEnded({ toolCallId }: { toolCallId: string }): void {
    this.#running.delete(toolCallId);
    if (this.#isOpen) this.#opened.at(-1)?.delete(toolCallId);
    const hasAsked = this.#opened.some((calls) => calls.has(toolCallId));
    this.#opened = this.#opened.filter((calls) => calls.size > 0 && !calls.has(toolCallId));
    if (hasAsked) this.#driver.guard(() => this.#driver.session.pi.appendEntry(ASKED_TYPE, askedData(toolCallId)));
  }
}
