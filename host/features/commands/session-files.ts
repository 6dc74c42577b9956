// Finds session files and reads them as rows, without holding the event loop.
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Row } from "#native";
import { toRow, type Message } from "../../pi/rows.ts";
import { readEntries } from "../../pi/session-file.ts";
import { recordedCost } from "../../pi/spending.ts";

const MAX_FILE_MB = 500;
const ROWS_PER_TICK = 2000;
/** What Pi's summary request keeps of a tool result. */
const RESULT_CHARS = 2000;

export interface RecordedSession {
  rows: Row[];
  /** The index of each row's parent, or -1. */
  parents: number[];
}

export async function findSessionFiles(path: string): Promise<string[]> {
  if (!(await stat(path)).isDirectory()) return [path];
  const names = await readdir(path, { recursive: true });
  return names
    .filter((name) => name.endsWith(".jsonl"))
    .sort()
    .map((name) => join(path, name));
}

/** `damagedLines` are those that Pi's parser passed over, apart from a half-written last one. */
export async function readSession(
  path: string,
  signal: AbortSignal,
): Promise<RecordedSession & { damagedLines: number }> {
  const { entries, damagedLines } = await readEntries(path, MAX_FILE_MB, signal);
  return { ...(await asRecorded(entries, signal)), damagedLines };
}

export async function asRecorded(sessionEntries: SessionEntry[], signal: AbortSignal): Promise<RecordedSession> {
  const indices = new Map(sessionEntries.map((entry, index) => [entry.id, index]));
  const find = (id: string): SessionEntry | undefined => sessionEntries[indices.get(id) ?? -1];
  const rows: Row[] = [];
  for (const entry of sessionEntries) {
    const row = toRow(entry, find, (...sized) => ({ digest: roughDigestLength(...sized) }));
    row.cost = recordedCost(entry);
    if (rows.push(row) % ROWS_PER_TICK === 0) await nextTick(undefined, { signal });
  }
  return { rows, parents: sessionEntries.map((entry) => indices.get(entry.parentId ?? "") ?? -1) };
}

/** A replay sends no summary request, and writing one out would cost half as much as parsing the file. */
function roughDigestLength([message]: Message[], estimate: number): number {
  if (message?.role === "toolResult") return Math.min(estimate * 4, RESULT_CHARS);
  if (message?.role === "system" || (message?.role === "bashExecution" && message.excludeFromContext)) return 0;
  const blocks = message?.role === "assistant" ? message.content : [];
  return blocks.reduce(
    (length, block) => length - (block.type === "thinking" ? block.thinking.length : 0),
    estimate * 4,
  );
}
