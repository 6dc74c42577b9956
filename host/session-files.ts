// Finds session files and reads them as rows, without holding the event loop.
import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import {
  migrateSessionEntries,
  parseSessionEntries,
  type FileEntry,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import type { RecordedSession, Row } from "#native";
import { toRow } from "./rows.ts";

const MAX_FILE_MB = 500;
const ROWS_PER_TICK = 1000;

export async function findSessionFiles(path: string): Promise<string[]> {
  if (!(await stat(path)).isDirectory()) return [path];
  const names = await readdir(path, { recursive: true });
  return names
    .filter((name) => name.endsWith(".jsonl"))
    .sort()
    .map((name) => join(path, name));
}

export async function readSession(path: string, signal: AbortSignal): Promise<Omit<RecordedSession, "models">> {
  const entries = await readEntries(path, signal);
  migrateSessionEntries(entries);
  const sessionEntries = entries.filter(
    (entry) => entry.type !== "session" && typeof entry.id === "string",
  ) as SessionEntry[];
  const indices = new Map(sessionEntries.map((entry, index) => [entry.id, index]));
  const find = (id: string): SessionEntry | undefined => sessionEntries[indices.get(id) ?? -1];
  const rows: Row[] = [];
  for (const entry of sessionEntries) {
    if (rows.push(toRow(entry, find)) % ROWS_PER_TICK === 0) await nextTick(undefined, { signal });
  }
  return { rows, parents: sessionEntries.map((entry) => indices.get(entry.parentId ?? "") ?? -1) };
}

async function readEntries(path: string, signal: AbortSignal): Promise<FileEntry[]> {
  const stats = await stat(path);
  if (!stats.isFile()) throw new Error("it is not a file");
  if (stats.size > MAX_FILE_MB * 1e6) throw new Error(`it is larger than the limit of ${MAX_FILE_MB} MB`);
  const entries: FileEntry[] = [];
  const parse = (lines: string): void => {
    for (const entry of parseSessionEntries(lines)) if (entry?.type) entries.push(entry);
  };
  let unfinished = "";
  for await (const chunk of createReadStream(path, {
    encoding: "utf8",
    highWaterMark: 2 ** 20,
    signal,
  }) as AsyncIterable<string>) {
    const end = chunk.lastIndexOf("\n") + 1;
    if (end > 0) parse(unfinished + chunk.slice(0, end));
    unfinished = end > 0 ? chunk.slice(end) : unfinished + chunk;
  }
  parse(unfinished);
  if (entries[0]?.type !== "session") throw new Error("it does not start with a Pi session header in UTF-8");
  return entries;
}
