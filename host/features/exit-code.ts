// Makes `pi -p` fail when its last run was lost in a way that Pi takes for a success.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

export class ExitCode {
  #hasLastRunFailed = false;

  runStarted(): void {
    this.#hasLastRunFailed = false;
  }

  runFailed(): void {
    this.#hasLastRunFailed = true;
  }

  /** A code that someone else has set stays. */
  sessionEnded(ctx: ExtensionContext): void {
    if (this.#hasLastRunFailed && ctx.mode === "print") process.exitCode ||= 1;
  }
}
