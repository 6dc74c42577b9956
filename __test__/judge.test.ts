import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { judgeSummary } from "#native";
import { assert, LARGE_SESSION, mockSummary, onBoth, prose, SessionFile } from "./rig/index.ts";

const COMPACTED_SESSION = join(LARGE_SESSION, "../before-compaction.jsonl");

onBoth("Pi's own templates are doubtful, and a copy of its prompt is no summary", async (rig, provider) => {
  rig.extensions = [];
  const pi = await rig.rpc(...rig.resume(new SessionFile().chat(3, 3000).work(6, 8000)));
  await pi.send("compact");
  rig.reads(4, 8000);
  await pi.prompt("More");
  await pi.send("compact");
  const prompts = provider.summaries.map(({ messages }) =>
    messages
      .at(-1)
      .text.split(/<\/conversation>|<\/previous-summary>|# Instructions/)
      .at(-1),
  );
  assert.equal(new Set(prompts).size, 3);
  const history = provider.summaries[1].text.slice(500, 8000);
  for (const prompt of prompts) {
    const template = prompt.slice(prompt.indexOf("## "));
    assert.equal(judgeSummary(template, history), "template");
    assert.equal(judgeSummary(prompt, history, prompt), "echo");
  }
  assert.equal(judgeSummary(provider.summaries[0].messages[0].text, history), "unrelated");
  for (const { summary } of await pi.compactions()) assert.equal(judgeSummary(summary, history), null);
});

test("the rig's summary passes, and a bare label does not", () => {
  assert.equal(judgeSummary(mockSummary("SUMMARY-1"), prose(500_000)), null);
  assert.equal(judgeSummary("## Goal\nSUMMARY-1", prose(5000)), "unrelated");
});

test("real summaries pass against their history, and refusals do not", { skip: !existsSync(COMPACTED_SESSION) }, () => {
  const lines = readFileSync(COMPACTED_SESSION, "utf8").trim().split("\n");
  const compactions = [...lines.entries()].filter(([, line]) => JSON.parse(line).type === "compaction");
  assert.equal(compactions.length, 2);
  for (const [index, line] of compactions) {
    const { summary } = JSON.parse(line);
    const history = lines.slice(0, index).join("\n");
    for (const text of [summary, summary.slice(0, 400), summary.replaceAll(/[#*\n]/g, " ")])
      assert.equal(judgeSummary(text, history), null);
    // This session is about summarizing conversations, so it holds all of these words.
    for (const text of [
      "I cannot summarize this conversation.",
      "I don't see any previous messages in the context. Please provide the conversation history to summarize.",
    ])
      for (const length of [10_000, Infinity]) assert.equal(judgeSummary(text, history.slice(-length)), "unrelated");
  }
});
