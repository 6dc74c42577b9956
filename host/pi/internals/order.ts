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

/** Of those messages, the second would overtake the first. So all but the first of a tick wait for the one ahead. */
export function keptInOrder(): <Message>(message: Promise<Message>) => Promise<Message> {
  let last: Promise<void> | undefined;
  return (message) => {
    const ahead = last;
    const own: Promise<void> = (ahead?.then(afterQueuedPrompt) ?? afterQueuedPrompt()).then(() => {
      if (last === own) last = undefined;
    });
    last = own;
    return ahead ? ahead.then(() => message) : message;
  };
}

/** The TUI draws a resumed session's history after `session_start`, which would push a notice off the screen. */
export function afterHistoryIsDrawn(): Promise<void> {
  return pause(250, undefined, { ref: false });
}
