// Reads a session's file without opening the session, writing to it, or holding the event loop.
import { closeSync, openSync, readSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { setImmediate as nextTick } from "node:timers/promises";
import {
  migrateSessionEntries,
  parseSessionEntries,
  type FileEntry,
  type SessionEntry,
  type SessionHeader,
} from "@earendil-works/pi-coding-agent";

const NEWLINE = 0x0a;
const BYTES_PER_TICK = 500_000;
const HEADER_BYTES = 16_384;
const NO_HEADER = "it does not start with a Pi session header in UTF-8";

export function readHeader(path: string): SessionHeader {
  const [first] = parseSessionEntries(bytesAt(path, 0, HEADER_BYTES).toString().split("\n", 1)[0] ?? "");
  if (first?.type !== "session") throw new Error(NO_HEADER);
  return first;
}

export function bytesAt(file: string, position: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  const descriptor = openSync(file, "r");
  try {
    return bytes.subarray(0, readSync(descriptor, bytes, { position }));
  } finally {
    closeSync(descriptor);
  }
}

/** `damagedLines` are those that Pi's parser passes over, apart from a half-written last one. */
export async function readEntries(
  path: string,
  mostMb: number,
  signal: AbortSignal,
): Promise<{ entries: SessionEntry[]; damagedLines: number }> {
  const stats = await stat(path);
  if (!stats.isFile()) throw new Error("it is not a file");
  if (stats.size > mostMb * 1e6) throw new Error(`it is larger than the limit of ${mostMb} MB`);
  const bytes = await readFile(path, { signal });
  const entries: FileEntry[] = [];
  let damagedLines = 0;
  for (let start = 0, pauseAt = BYTES_PER_TICK; start < bytes.length;) {
    const end = bytes.indexOf(NEWLINE, start) + 1 || bytes.length;
    const line = bytes.toString("utf8", start, end);
    const [entry] = parseSessionEntries(line);
    if (entry?.type) entries.push(entry);
    else if (line.trim() && line.endsWith("\n")) damagedLines += 1;
    start = end;
    if (start > pauseAt) pauseAt = await nextTick(start + BYTES_PER_TICK, { signal });
  }
  if (entries[0]?.type !== "session") throw new Error(NO_HEADER);
  migrateSessionEntries(entries);
  const stored = entries.filter((entry) => entry.type !== "session" && typeof entry.id === "string") as SessionEntry[];
  return { entries: stored, damagedLines };
}
