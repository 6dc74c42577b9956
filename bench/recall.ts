// How well and how fast recall finds things, on a session file and on ten times its size.
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as pause } from "node:timers/promises";
import { migrateSessionEntries, parseSessionEntries, type SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Branch } from "../host/pi/branch.ts";
import { BenchPast, branchOf, textsOf } from "./past.ts";
import { scoreAlgal } from "./algal.ts";
import { questionsFor, type Question } from "./questions.ts";
import { median, ms, report, sum, timed } from "./report.ts";

/** Near-duplicates that compete with every question: lines that answer one are dropped, and the rest are numbered. */
function copyOf(entries: SessionEntry[], number: number, isAnswer: (line: string) => boolean): SessionEntry[] {
  const altered = (text: string): string =>
    text
      .split("\n")
      .flatMap((line) => (isAnswer(line) ? [] : line && `${line} ${number}`))
      .join("\n");
  const isStructure = /^(type|role|id|toolCallId|toolName|name|timestamp|api|provider|model|stopReason)$/;
  return JSON.parse(JSON.stringify(entries), (key, value) =>
    typeof value === "string" && !isStructure.test(key) ? altered(value) : value,
  );
}

function scan(path: string, word: string): number {
  const holds = (value: unknown): boolean =>
    typeof value === "string"
      ? value.toLowerCase().includes(word)
      : typeof value === "object" && Object.values(value ?? {}).some(holds);
  return parseSessionEntries(readFileSync(path, "utf8")).filter(holds).length;
}

async function nativeBytes(): Promise<number> {
  globalThis.gc?.();
  await pause(200);
  const { rss, heapTotal } = process.memoryUsage();
  return rss - heapTotal;
}

/** The indices stay alive, so that each one's memory is its own. */
const indices: BenchPast[] = [];

/** The growth of the process over `count` indices, after as many have used up the allocator's spare memory. */
async function indexBytes(branch: Branch, count: number): Promise<number> {
  const sizes: number[] = [];
  while (sizes.length < 2) {
    for (let n = 0; n < count; n++) await indices[indices.push(new BenchPast(branch)) - 1].recall("word");
    sizes.push(await nativeBytes());
  }
  return (sizes[1] - sizes[0]) / count;
}

async function measure(size: string, path: string, branch: Branch, questions: Question[]): Promise<void> {
  const scans: number[] = [];
  const builds: number[] = [];
  const holds: number[] = [];
  for (let run = 0; run < 5; run++) scans.push(await timed(() => scan(path, "xylophone")));
  const builtBefore = indices.length;
  while (indices.length < builtBefore + 5) {
    const index = new BenchPast(branch);
    const delay = monitorEventLoopDelay({ resolution: 1 });
    globalThis.gc?.();
    delay.enable();
    await pause(5);
    builds.push(await timed(() => index.recall(questions[0].query)));
    await pause(5);
    delay.disable();
    holds.push(delay.max / 1e6);
    indices.push(index);
  }
  const text = sum(textsOf(branch).map((text) => Buffer.byteLength(text)));
  const bytes = await indexBytes(branch, Math.ceil(80e6 / text));

  const warm = [] as number[];
  const found = new Set<Question>();
  for (const question of questions) {
    const start = performance.now();
    const { body } = await indices[builtBefore].recall(question.query);
    warm.push(performance.now() - start);
    if ((question.kind === "loose" ? body : body.split("\n\nid=")[0]).includes(question.expected)) found.add(question);
  }
  const distinct = ["distinct", questions.filter((question) => question.isDistinct)] as const;
  for (const [kind, asked] of [distinct, ...Map.groupBy(questions, (question) => question.kind)]) {
    const hits = asked.filter((question) => found.has(question)).length;
    const loose = { loose: "Loose words: in the answer", distinct: "Loose words, lines with no lookalike" }[
      kind as string
    ];
    const [name, atLeast] = loose ? [loose, 0.95] : [`Exact ${kind}: first result`, 0.99];
    report(
      `${name}, ${size}`,
      hits / asked.length,
      loose && size === "×10" ? {} : { atLeast },
      `${hits} of ${asked.length}`,
    );
  }
  const scanTime = median(scans);
  report(
    `Scan ÷ warm query, ${size}`,
    scanTime / median(warm),
    size === "×10" ? { atLeast: 20 } : {},
    `${ms(median(warm))} against ${ms(scanTime)}`,
  );
  report(`First query ÷ scan, ${size}`, median(builds) / scanTime, { atMost: 5 }, ms(median(builds)));
  report(`Longest hold of the event loop, ms, ${size}`, Math.max(...holds), { atMost: 20 }, "");
  report(
    `Index memory ÷ text, ${size}`,
    bytes / text,
    { atMost: 2 },
    `${(bytes / 1e6).toFixed(1)} MB for ${(text / 1e6).toFixed(1)} MB`,
  );
}

export default async function recall(sessionFile: string): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "pi-autocompact-"));
  await scoreAlgal((entries, firstKept) => branchOf(join(folder, "algal.jsonl"), entries, firstKept));
  if (!existsSync(sessionFile)) return console.log("  Skipped: pass a session file with --session");
  const parsed = parseSessionEntries(readFileSync(sessionFile, "utf8"));
  migrateSessionEntries(parsed);
  const entries = parsed.filter((entry) => entry.type === "message");
  const once = join(folder, "1.jsonl");
  const tenTimes = join(folder, "10.jsonl");
  const branch = branchOf(once, entries);
  const questions = questionsFor(textsOf(branch).filter(Boolean), 400, Number(process.env.SEED ?? 1));
  await measure("×1", once, branch, questions);

  const known = new Map<string, boolean>();
  const isAnswer = (line: string): boolean =>
    known.get(line) ??
    (known.set(
      line,
      questions.some(({ expected }) => line.includes(expected)),
    ),
    isAnswer(line));
  const copies = Array.from({ length: 10 }, (_, n) => (n === 4 ? entries : copyOf(entries, n, isAnswer)));
  await measure("×10", tenTimes, branchOf(tenTimes, copies.flat()), questions);
  rmSync(folder, { recursive: true });
}
