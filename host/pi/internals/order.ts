// Assumes an order in what Pi's TUI does around our hooks. Each wait ends once Pi has done its part.
import { setImmediate as nextTick, setTimeout as pause } from "node:timers/promises";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** The TUI redraws the chat straight after `session_compact`, which would wipe a notice. */
export function afterRedraw(): Promise<void> {
  return nextTick();
}

/** The picker prints "Model: target" once `model_select` returns. A notice must come after that line, to replace it. */
export function afterPickerLine(): Promise<void> {
  return pause(0);
}

/** The TUI submits what was typed during a compaction as that ends, before `onComplete`, and does not await it. */
export function afterQueuedPrompt(): Promise<void> {
  return nextTick();
}

/**
 * Any `input` hook delays a message that was typed during Pi's compaction past Pi's look at its queue.
 * Pi looks again after `agent_before_settle`, so one tick there lets it through.
 */
export function letQueuedMessageThrough(pi: ExtensionAPI): void {
  const stop = pi.on("agent_before_settle", async () => {
    stop();
    await afterQueuedPrompt();
  });
}
