// Tells a prompt that started a run from one that joined it. Pi stores both alike, but a message that waited in its
// queue has the time at which it was sent, and so is older than what the run stored before it.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";

export class RunClock {
  #busyAt = -Infinity;

  joinsRun(prompt: { timestamp: number }): boolean {
    return prompt.timestamp < this.#busyAt;
  }

  /** Takes a branch's entries in order. */
  note(entry: SessionEntry): void {
    const message = entry.type === "message" ? entry.message : undefined;
    if (message?.role === "user") this.#busyAt = Math.max(this.#busyAt, message.timestamp);
    const isOfRun = message?.role === "assistant" || message?.role === "toolResult" || entry.type === "compaction";
    if (isOfRun) this.#busyAt = Date.parse(entry.timestamp) || -Infinity;
  }
}
