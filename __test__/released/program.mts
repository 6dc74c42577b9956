// A program written against the types of 0.1.0. It calls every function and method that they have. Never edit it.
import assert from "node:assert/strict";
import * as core from "#native";
import type { Action, Event, Facts, Model, Row, Spending } from "#native";

const prices = [{ above: 0, input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 }];
const model: Model = { key: "a/b", window: 1_000_000, keepRecent: 20_000, reserve: 16_384, prices };
const facts: Facts = {
  now: 200_000,
  model,
  compactionEnabled: true,
  idle: false,
  hasQueuedMessages: false,
  hasUi: true,
  canRepeatRequest: false,
  silenceLimitMs: Infinity,
};
const rows = Array.from({ length: 20 }, (_, n): Row => {
  const row = { id: `r${n}`, at: n * 10_000, estimate: 4000, digest: 16_000 };
  const reply = { model: model.key, startedAt: row.at, prompt: 4000 * n, cached: 0, output: 4000 };
  return n % 2 ? { ...row, kind: "assistant", reply } : { ...row, kind: "user" };
});
const costs = { inputCost: 0.1, outputCost: 0, cacheReadCost: 0, cacheWriteCost: 0, cost: 0.1 };
const spending: Spending = { input: 60_000, output: 50, cacheRead: 0, cacheWrite: 0, ...costs };
const SUMMARY = "## Goal\nRead the files.\n\n## Progress\n- Ten of them were read, and nothing stands in the way.";

const engine = new core.Engine();
const totals = { compactions: 2, freed: 1000, waitedMs: 0, usedCost: 0, discardedCost: 0 };
const { recall, keepUserTokens, warnings } = engine.configure('{"piAutocompact":{"keepUserTokens":500}}', totals);
assert.deepEqual([recall, keepUserTokens, warnings], [true, 500, []]);
assert.equal(engine.configureIdle('{"idleCompaction":{"enabled":"maybe"}}', "{}").length, 1);
engine.sync(0, rows);
assert.deepEqual([engine.size(model.key), engine.piCut(20_000), engine.wordsBudget(model)], [80_000, "r15", 500]);
assert.equal(engine.setLimit(facts, "50k").level, "info");
assert.deepEqual(engine.command(facts, "advise here"), { kind: "advise", path: "here" });

const boundary: Event = { kind: "boundary", settling: false, runGoesOn: true, aborted: false };
const opening: Event[] = [{ kind: "sessionStarted" }, { kind: "prompted" }, { kind: "runStarted" }, boundary];
const actions: Action[] = opening.flatMap((event) => engine.step(facts, event).actions);
const [part] = actions.flatMap((action) => (action.kind === "summarize" ? [action.part] : []));
assert.ok(part && part.slices.length > 0);
engine.step(facts, {
  kind: "partReturned",
  partId: part.id,
  model: part.model,
  ending: "complete",
  text: SUMMARY,
  spending,
});
const { verdict } = engine.step(facts, { kind: "recheck" });
assert.ok(verdict.kind === "commit" && verdict.commit.trigger === "threshold" && verdict.commit.summary === SUMMARY);

const advisor = new core.Advisor({ fallback: model, keepUserTokens: 0, cacheWarming: false });
await advisor.add(
  JSON.stringify(rows),
  rows.map((_, n) => n - 1),
  [model],
);
assert.equal(advisor.costs().find(({ policy }) => policy === "stock Pi")?.requests, 10);
assert.match(advisor.report() ?? "", /10 requests/);

const index = new core.RecallIndex();
await index.add([{ id: "e1", role: "tool", tools: ["read"], paths: ["a.txt"], text: "The port is 48213." }]);
assert.match((await index.answer({ query: "port", role: "tool" })).body, /48213/);

const ledger = core.fileLedger([{ path: "a.txt", modified: true }]);
assert.deepEqual([ledger.modifiedFiles, core.withoutFileLists(SUMMARY + ledger.text)], [["a.txt"], SUMMARY]);
assert.match(core.userWords([{ id: "u1", text: "Keep the port." }], 1000, true), /Keep the port\./);
assert.ok(core.completions("au").some(({ value }) => value === "auto"));
assert.match(core.version(), /^\d+\.\d+\.\d+/);
