// Assumes an order in what Pi's TUI does around our hooks. Each wait ends once Pi has done its part.
import { setImmediate as nextTick, setTimeout as pause } from "node:timers/promises";

/** The TUI redraws the chat straight after `session_compact`, which would wipe a notice. */
export function afterRedraw(): Promise<void> {
  return nextTick();
}

/** The picker prints "Model: target" once `model_select` returns. A notice must come after that line, to replace it. */
export function afterPickerLine(): Promise<void> {
  return pause(0);
}

/** The TUI submits what was typed during a compaction as that ends, all at once, and does not await it. */
export function afterQueuedPrompt(): Promise<void> {
  return nextTick();
}

/** The TUI draws a resumed session's history after `session_start`, which would push a notice off the screen. */
export function afterHistoryIsDrawn(): Promise<void> {
  return pause(250, undefined, { ref: false });
}
