// Reads a session's file without opening the session, writing to it, or holding the event loop.
import { open, readFile, stat } from "node:fs/promises";
import { setImmediate as nextTick } from "node:timers/promises";
import {
  migrateSessionEntries,
  parseSessionEntries,
  type FileEntry,
  type SessionEntry,
  type SessionHeader,
} from "@earendil-works/pi-coding-agent";

const BYTES_PER_TICK = 500_000;
export const HEADER_BYTES = 16_384;
const NO_HEADER = "it does not start with a Pi session header in UTF-8";

export function headerIn(start: Buffer): SessionHeader | undefined {
  const [first] = parseSessionEntries(start.toString().split("\n", 1)[0] ?? "");
  return first?.type === "session" ? first : undefined;
}

export async function readHeader(path: string): Promise<SessionHeader> {
  const file = await open(path);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(HEADER_BYTES)).finally(() => file.close());
  const header = headerIn(buffer.subarray(0, bytesRead));
  if (!header) throw new Error(NO_HEADER);
  return header;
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
  let wholeLines = 0;
  for (let start = 0; start < bytes.length; await nextTick(undefined, { signal })) {
    const end = bytes.indexOf("\n", start + BYTES_PER_TICK) + 1 || bytes.length;
    const text = bytes.toString("utf8", start, end);
    for (const entry of parseSessionEntries(text)) if (entry?.type) entries.push(entry);
    wholeLines += text
      .split("\n")
      .slice(0, -1)
      .filter((line) => line.trim()).length;
    start = end;
  }
  if (entries[0]?.type !== "session") throw new Error(NO_HEADER);
  migrateSessionEntries(entries);
  const stored = entries.filter((entry) => entry.type !== "session" && typeof entry.id === "string") as SessionEntry[];
  return { entries: stored, damagedLines: Math.max(0, wholeLines - entries.length) };
}
