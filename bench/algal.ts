// A public benchmark of compaction: of the answers that stock Pi loses, how many recall's first reply holds.
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Branch } from "../host/pi/branch.ts";
import { BenchPast } from "./past.ts";
import { report } from "./report.ts";

const FOLDER = resolve(import.meta.dirname, "../../shared/algal");

export async function scoreAlgal(open: (entries: SessionEntry[], firstKept: number) => Branch): Promise<void> {
  if (!existsSync(FOLDER)) return console.log("  Skipped the public benchmark: there is no ../shared/algal");
  const read = (name: string): string => readFileSync(join(FOLDER, name), "utf8").trim();
  const trials = read("trials.jsonl")
    .split("\n")
    .map((line) => JSON.parse(line));
  let lost = 0;
  let found = 0;
  let longest = 0;
  for (const { id, messages, sharedTail, questions } of JSON.parse(read("fixtures.json"))) {
    const { summary, summarizedMessageCount: cut } = trials.find(({ fixtureId }) => fixtureId === id).piDefault;
    const all = [...messages, ...sharedTail];
    const inView = summary + JSON.stringify(all.slice(cut));
    const index = new BenchPast(
      open(
        all.map((message) => ({ type: "message", timestamp: "2026-01-01", message }) as SessionEntry),
        cut,
      ),
    );
    for (const { question, expected } of questions) {
      if (inView.includes(expected)) continue;
      const { text } = await index.recall(question);
      lost = lost + 1;
      found = found + Number(text.includes(expected));
      longest = Math.max(longest, Buffer.byteLength(text) / 3);
    }
  }
  report("Answers that stock Pi loses, in the first reply", found / lost, { atLeast: 0.95 }, `${found} of ${lost}`);
  report("The longest of those replies, tokens", longest, { atMost: 2000 }, "");
}
