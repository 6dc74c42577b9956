// A search of a project's sessions, against parsing them.
import { existsSync, linkSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { migrateSessionEntries, parseSessionEntries } from "@earendil-works/pi-coding-agent";
import * as native from "#native";
import { ProjectSearch } from "../host/features/recall/project.ts";
import { median, ms, report, timed } from "./report.ts";

const BYTES = 200e6;
const QUERY = "Why does the theme selector lose thinkingLevel after a resume?";

export default async function project(sessionFile: string): Promise<void> {
  if (!existsSync(sessionFile)) return console.log("  Skipped: pass a session file with --session");
  const folder = mkdtempSync(join(tmpdir(), "pi-autocompact-"));
  const entries = parseSessionEntries(readFileSync(sessionFile, "utf8"));
  const paths = [] as string[];
  migrateSessionEntries(entries);
  for (let bytes = 0; bytes < BYTES;) {
    // With times of their own, copies do not pass for forks.
    const own = { timestamp: new Date(paths.length * 1000).toISOString() };
    const text = entries
      .map(
        (entry, n) =>
          `${JSON.stringify({ ...entry, ...own, ...(n === 0 && { cwd: folder, id: crypto.randomUUID() }) })}\n`,
      )
      .join("");
    writeFileSync(paths[paths.push(join(folder, `${paths.length}.jsonl`)) - 1], text);
    bytes += Buffer.byteLength(text);
  }
  const scope = {
    native,
    folder,
    cwd: folder,
    ownFile: undefined,
    ownEntry: () => undefined,
    signal: new AbortController().signal,
  };
  async function search(): Promise<{ time: number; hold: number; grown: number }> {
    globalThis.gc?.();
    const delay = monitorEventLoopDelay({ resolution: 1 });
    const before = process.memoryUsage.rss();
    let peak = before;
    const sampling = setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 20);
    delay.enable();
    const time = await timed(async () => {
      const sieve = await new ProjectSearch(scope).sift({ query: QUERY }, undefined);
      const { hits } = await sieve.answer(new native.Past());
      if (hits.length === 0) throw new Error("The search found nothing");
    });
    delay.disable();
    clearInterval(sampling);
    return { time, hold: delay.max / 1e6, grown: (peak - before) / 1e6 };
  }
  const runs = [] as Awaited<ReturnType<typeof search>>[];
  const parses = [] as number[];
  while (runs.length < 3) {
    runs.push(await search());
    parses.push(await timed(() => paths.forEach((path) => parseSessionEntries(readFileSync(path, "utf8")))));
  }
  const time = median(runs.map((run) => run.time));
  report("Search ÷ parse, 200 MB", time / median(parses), { atMost: 2 }, `${ms(time)} against ${ms(median(parses))}`);
  report("Longest hold of the event loop, ms", median(runs.map((run) => run.hold)), { atMost: 20 }, "");
  for (const path of paths) for (let copy = 1; copy < 10; copy++) linkSync(path, `${path}.${copy}.jsonl`);
  report("Growth of the process at 2 GB, MB", (await search()).grown, {}, `${runs[0].grown.toFixed(0)} MB at 200 MB`);
  rmSync(folder, { recursive: true });
}
