// Finds the other sessions of this working folder, and opens each on the branch that it would resume on.
import { statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { resolve } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { Branch } from "../../pi/branch.ts";
import { readEntries, readHeader } from "../../pi/session-file.ts";
import { field } from "../../pi/stored.ts";

export const MOST_FILE_MB = 250;
const ENTRIES_PER_TICK = 5000;

export interface Folder {
  folder: string;
  cwd: string;
  ownFile: string | undefined;
  signal: AbortSignal;
}

export interface SessionFile {
  path: string;
  id: string;
  size: number;
  mtimeMs: number;
}

export interface OpenedSession {
  branch: Branch;
  name: string | undefined;
  /** Each entry's place in the file, which unlike the ids of an old file never changes. */
  places: Map<string, number>;
}

/** Newest first. */
export async function otherSessions(
  { folder, cwd, ownFile, signal }: Folder,
  skip: (path: string, error: unknown) => void,
): Promise<SessionFile[]> {
  const names = await readdir(folder).catch((error: unknown) =>
    field(error, "code") === "ENOENT" ? [] : Promise.reject(error),
  );
  const files: SessionFile[] = [];
  for (const path of names.filter((name) => name.endsWith(".jsonl")).map((name) => resolve(folder, name))) {
    await nextTick(undefined, { signal });
    try {
      const stats = statSync(path);
      if (!stats.isFile() || stats.size === 0 || path === resolve(ownFile ?? "")) continue;
      const header = readHeader(path);
      if (header.cwd && resolve(header.cwd) === resolve(cwd))
        files.push({ path, id: String(header.id), size: stats.size, mtimeMs: stats.mtimeMs });
    } catch (error) {
      skip(path, error);
    }
  }
  return files.sort((a, b) => b.mtimeMs - a.mtimeMs);
}

export async function openSession(path: string, signal: AbortSignal): Promise<OpenedSession> {
  const { entries, damagedLines } = await readEntries(path, MOST_FILE_MB, signal);
  // A lost line may have said that something was hidden.
  if (damagedLines > 0) throw new Error("some of its lines are not valid JSON");
  const places = new Map<string, number>();
  for (const [place, { id }] of entries.entries()) {
    places.set(id, place);
    if ((place + 1) % ENTRIES_PER_TICK === 0) await nextTick(undefined, { signal });
  }
  const fromLeaf: SessionEntry[] = [];
  for (let at = entries.length - 1, entry = entries[at]; entry; entry = entries[at]) {
    fromLeaf.push(entry);
    const parent = places.get(entry.parentId ?? "") ?? -1;
    at = parent < at ? parent : -1;
  }
  const branch = Branch.detached();
  for (const [count, entry] of fromLeaf.reverse().entries()) {
    branch.add(entry);
    if ((count + 1) % ENTRIES_PER_TICK === 0) await nextTick(undefined, { signal });
  }
  const info = entries.findLast((entry) => entry.type === "session_info");
  return { branch, places, name: typeof info?.name === "string" ? info.name : undefined };
}
