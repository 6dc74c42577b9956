// How many of the facts that an agent went on to use the request after a compaction holds, and recall finds.
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as pause } from "node:timers/promises";
import { contentText } from "@earendil-works/pi-ai";
import {
  estimateTokens,
  migrateSessionEntries,
  parseSessionEntries,
  sessionEntryToContextMessages,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import * as native from "#native";
import { mockSummary } from "../__test__/rig/provider.ts";
import { textOfRecord } from "../host/features/record/record.ts";
import { touchesBefore } from "../host/pi/files.ts";
import { factsIn, queryFor, type Fact } from "./facts.ts";
import { BenchPast, branchOf, textsOf } from "./past.ts";
import { median, ms, report, sum, timed } from "./report.ts";

const TAIL_TOKENS = 20_000;
const REQUESTS_AHEAD = 20;
const REQUESTS_BETWEEN_CUTS = 10;
const BUDGET = { total: 40_000, user: 20_000, skills: 10_000, agent: 16_000, names: 2000 };
const SUMMARY = mockSummary("Go on.");

interface Cut {
  /** The tail runs from `firstKept` to `end`, where the compaction happens. */
  firstKept: number;
  end: number;
  needs: Fact[];
}

const isRequest = (entry: SessionEntry): boolean => entry.type === "message" && entry.message.role === "assistant";
const tokensOf = (entry: SessionEntry): number => sum(sessionEntryToContextMessages(entry).map(estimateTokens));

function messagesIn(file: string): SessionEntry[] {
  const parsed = parseSessionEntries(readFileSync(file, "utf8"));
  migrateSessionEntries(parsed);
  return parsed.filter((entry) => entry.type === "message");
}

/** Every tenth request, once as much lies before the tail as in it. */
function cutsIn(entries: SessionEntry[], texts: string[]): Cut[] {
  const requests = entries.flatMap((entry, index) => (isRequest(entry) ? index : []));
  const sizes = entries.map(tokensOf);
  return requests.flatMap((end, number) => {
    const firstKept = requests.findLast((start) => sum(sizes.slice(start, end)) >= TAIL_TOKENS) ?? 0;
    if (number % REQUESTS_BETWEEN_CUTS || sum(sizes.slice(0, firstKept)) < TAIL_TOKENS) return [];
    const compacted = texts.slice(0, firstKept).join("\n");
    const needs = requests.slice(number, number + REQUESTS_AHEAD).flatMap((index) => {
      const since = texts.slice(firstKept, index).join("\n");
      return factsIn(entries[index]).filter(({ text }) => !since.includes(text) && compacted.includes(text));
    });
    return [{ firstKept, end, needs }];
  });
}

/** Pi's own lists are not bounded, as ours are. */
function stockFileLists(entries: SessionEntry[]): string {
  const blocks = entries.flatMap((entry) =>
    entry.type === "message" && entry.message.role === "assistant" ? entry.message.content : [],
  );
  const calls = blocks.filter((block) => block.type === "toolCall");
  return calls.flatMap(({ name, arguments: { path } }) => (/^(read|edit|write)$/.test(name) ? path : [])).join("\n");
}

function sourceOf(path: string, entries: SessionEntry[], firstKept: number): BenchPast {
  return new BenchPast(branchOf(path, entries, firstKept));
}

/** As a reader takes it: with folders in full, each of `dir/{a, b}` by itself, and quotations unescaped. */
function spelledOut(record: string): string {
  let text = record.replaceAll(
    /(\S*\/)\{(.*?)\}/g,
    (_, folder, names) => folder + names.replaceAll(", ", ` ${folder}`),
  );
  for (const [, form, folder] of record.matchAll(/^(…\S+) is short for (.*)$/gm)) text = text.replaceAll(form, folder);
  return `${record}\n${text.replaceAll(/\\(["\\])/g, "$1")}`;
}

async function recordOf({ branch, store }: BenchPast, summary: string): Promise<string> {
  const rows = { fromRow: 0, cutRow: branch.firstKept, endRow: branch.entries.length };
  const nothing = { pins: [], staleSkillRows: [], contextFiles: [], hadRunEnded: false, hasMovedOn: false };
  const order = { ...rows, ...nothing, summary, budget: BUDGET, extent: "whole" as const, canRecall: true };
  return spelledOut(textOfRecord(await store.use((past) => past.record(order))));
}

async function instant({ branch, store }: BenchPast, fileLists: string): Promise<string> {
  const order = {
    fromRow: 0,
    cutRow: branch.firstKept,
    fileLists,
    maxTokens: 5000,
    showsPrompts: true,
    canRecall: true,
  };
  return (await store.use((past) => past.instantSummary(order))) + fileLists;
}

const WAYS = ["stock", "ours", "instant", "recall"] as const;
type Outcome = Record<(typeof WAYS)[number], boolean> & { kind: Fact["kind"] };

async function outcomesIn(file: string, path: string): Promise<Outcome[]> {
  const entries = messagesIn(file);
  const outcomes: Outcome[] = [];
  for (const { firstKept, end, needs } of cutsIn(entries, textsOf(branchOf(path, entries)))) {
    const source = sourceOf(path, entries.slice(0, end), firstKept);
    const lists = native.fileLists(touchesBefore(source.branch, `e${firstKept}`)).text;
    const stock = stockFileLists(entries.slice(0, firstKept));
    const ours = lists + (await recordOf(source, SUMMARY + lists));
    const written = await instant(source, lists);
    const withInstant = spelledOut(written) + (await recordOf(source, written));
    for (const need of needs) {
      const { body } = await source.recall(queryFor(need));
      const [inStock, inOurs, inInstant, inAnswer] = [stock, ours, withInstant, body].map((text) =>
        text.includes(need.text),
      );
      outcomes.push({ kind: need.kind, stock: inStock, ours: inOurs, instant: inInstant, recall: inAnswer });
    }
  }
  return outcomes;
}

const RULES = [
  "Never touch the folder legacy.",
  "Keine neuen Abhängigkeiten ohne Rückfrage.",
  "Les messages de commit sont en français.",
  "コメントは必ず日本語で書いてください。",
  "不要修改数据库的结构。",
  "Никогда не отключай тесты.",
  "No subas nada a la rama principal.",
  "لا تحذف أي ملف دون إذن.",
];

/** Adds a rule to the end of prompts all through a session. Gives how many were planted and in view, over every cut. */
async function rulesIn(file: string, path: string): Promise<[planted: number, inView: number]> {
  const entries = messagesIn(file);
  const prompts = entries.flatMap((entry, index) =>
    entry.type === "message" && entry.message.role === "user" ? { index, message: entry.message } : [],
  );
  const planted = RULES.flatMap((rule, n) => {
    const prompt = prompts[Math.floor((n * prompts.length) / RULES.length)];
    if (prompt) prompt.message.content = `${contentText(prompt.message.content)}\n${rule}`;
    return prompt ? { rule, index: prompt.index } : [];
  });
  const counts: [number, number] = [0, 0];
  for (const { firstKept, end } of cutsIn(entries, textsOf(branchOf(path, entries)))) {
    const text = await recordOf(sourceOf(path, entries.slice(0, end), firstKept), SUMMARY);
    const compacted = planted.filter(({ index }) => index < firstKept);
    counts[0] += compacted.length;
    counts[1] += compacted.filter(({ rule }) => text.includes(rule)).length;
  }
  return counts;
}

async function measureSpeed(path: string, sample: SessionEntry[]): Promise<void> {
  const repeated = (count: number): SessionEntry[] =>
    Array.from({ length: count }, (_, n) => sample[n % sample.length]);
  const count = Math.ceil((1e6 / sum(sample.map(tokensOf))) * sample.length);
  const million = sourceOf(path, repeated(count), count - 50);
  const holds: number[] = [];
  while (holds.length < 5) {
    const delay = monitorEventLoopDelay({ resolution: 1 });
    globalThis.gc?.();
    delay.enable();
    await pause(5);
    await recordOf(new BenchPast(million.branch), SUMMARY);
    await pause(5);
    delay.disable();
    holds.push(delay.max / 1e6);
  }
  report("Longest hold of the event loop, ms, a record of 1M tokens", Math.max(...holds), { atMost: 20 }, "");

  const writes: number[] = [];
  const copies: number[] = [];
  while (writes.length < 5) {
    writes.push(
      await timed(() =>
        instant(new BenchPast(million.branch), native.fileLists(touchesBefore(million.branch, `e${count - 50}`)).text),
      ),
    );
    copies.push(await timed(() => structuredClone(million.branch.entries)));
  }
  const baseline = `copying that history once, as Pi does for each request, takes ${ms(median(copies))}`;
  report("Instant summary of 1M tokens, ms", median(writes), { atMost: 100 }, baseline);
}

export default async function needs(_: string, sessionFiles: string[]): Promise<void> {
  const files = sessionFiles.filter(existsSync);
  if (files.length === 0) return console.log("  Skipped: pass session files with --session");
  const folder = mkdtempSync(join(tmpdir(), "pi-autocompact-"));
  const path = join(folder, "session.jsonl");
  const all: Outcome[] = [];
  const share = (outcomes: Outcome[], way: (typeof WAYS)[number]): number =>
    outcomes.filter((outcome) => outcome[way]).length / outcomes.length;
  const describe = (name: string, outcomes: Outcome[]): void => {
    const shares = outcomes.length ? WAYS.map((way) => `, ${way} ${share(outcomes, way).toFixed(2)}`) : [];
    console.log(`  ${name}: ${outcomes.length} needs${shares.join("")}`);
  };
  for (const file of files) {
    const outcomes = await outcomesIn(file, path);
    describe(basename(file), outcomes);
    all.push(...outcomes);
  }
  for (const [kind, outcomes] of Map.groupBy(all, (outcome) => outcome.kind)) describe(kind, outcomes);
  if (all.length > 0) {
    const stock = `stock Pi ${share(all, "stock").toFixed(3)}`;
    report("Needs in the next request", share(all, "ours"), { atLeast: 0.75 }, stock);
    report("The same with the instant summary", share(all, "instant"), { atLeast: 0.8 }, stock);
    report("Needs in recall's first answer", share(all, "recall"), { atLeast: 0.75 }, "");
  }
  const rules: number[][] = [];
  for (const file of files) rules.push(await rulesIn(file, path));
  const [planted, inView] = [0, 1].map((column) => sum(rules.map((counts) => counts[column])));
  if (planted > 0) report("Planted rules in view", inView / planted, { atLeast: 1 }, `${planted} over all cuts`);
  await measureSpeed(path, messagesIn(files[0]));
  rmSync(folder, { recursive: true });
}
