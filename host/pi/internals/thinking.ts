// Assumes: a model switch records the model first and then the thinking level, which going back would not restore.
import type { ExtensionAPI, SessionEntry } from "@earendil-works/pi-coding-agent";

type Level = Parameters<ExtensionAPI["setThinkingLevel"]>[0];

export function levelBeforeSwitch(entries: readonly SessionEntry[]): Level | undefined {
  const switched = entries.findLastIndex((entry) => entry.type === "model_change");
  const change = entries.slice(0, switched).findLast((entry) => entry.type === "thinking_level_change");
  return change?.thinkingLevel as Level | undefined;
}
