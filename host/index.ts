// What index.ts registers. It is loaded only once load.ts has found a Pi and an addon that it can run on.
export { perform } from "./actions.ts";
export { command } from "./command.ts";
export { beforeCompact, compacted, compactionFailed, listenAtBoundaries } from "./gates.ts";
export {
  cacheExpiring,
  messageEnded,
  modelSelected,
  navigated,
  settled,
  shutDown,
  start,
  turnStarted,
} from "./lifecycle.ts";
export { Prompts } from "./prompts.ts";
export { Recall } from "./recall.ts";
export { requestTool } from "./request-tool.ts";
export { Session } from "./session.ts";
export { NOTE_TYPE } from "./stored.ts";
export { UserWords } from "./user-words.ts";
export { renderNote } from "./views.ts";
