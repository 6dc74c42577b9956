// What the test files import.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { NEWEST, PI, Rig, ROOT } from "./rig.ts";

export { setTimeout as pause } from "node:timers/promises";
export * from "./extensions.ts";
export { until } from "./process.ts";
export { countTokens, mockSummary } from "./provider.ts";
export { FREE, NEWEST, PRICES, ROOT } from "./rig.ts";
export { prose, seeded, SessionFile } from "./sessions.ts";
export { assert };

/** What every test checks at its end. */
export function assertNoHarm(rig, { expectsBug = false } = {}) {
  assert.ok(!rig.provider.refusals.includes("unpaired tool call"));
  for (const pi of rig.processes) {
    assert.equal(pi.crash, undefined, `Pi crashed with ${pi.crash}: ${pi.stderr}`);
    assert.deepEqual(expectsBug ? pi.faults.filter((fault) => !/internal error/.test(fault)) : pi.faults, []);
  }
  for (const terminal of rig.terminals) if (terminal.crash) assert.fail(`${terminal.crash}\n${terminal.screen()}`);
}

/** These files always run on both versions of Pi. The others run on the oldest too with BOTH_PIS=1, as in .ci/run. */
const DIFFERS = /(platform|released)\.test/;
const VERSIONS = process.env.BOTH_PIS || DIFFERS.test(process.argv[1]) ? Object.keys(PI) : [NEWEST];

/** The tests of a file share a rig, and so its processes. */
const sharedRigs = new Map();
// Benchmarks import this file too, and a hook would make Node print a report of no tests.
if (process.argv[1]?.endsWith(".test.ts")) after(() => Promise.all([...sharedRigs.values()].map((rig) => rig.stop())));

/** With `isAlone`, a test gets a home and processes of its own. */
function inPi(versions, name, body, { isAlone = false, ...options } = {}) {
  for (const version of versions) {
    test(`${name} (Pi ${version})`, { timeout: 180_000, ...options }, async (t) => {
      const shared = isAlone ? undefined : sharedRigs.get(version);
      const rig = await (shared?.renew() ?? new Rig(version).start());
      rig.keepsPace = true;
      if (shared) sharedRigs.delete(version);
      t.after(() => sharedRigs.get(version) === rig || rig.stop());
      try {
        await body(rig, rig.provider);
        assertNoHarm(rig, options);
      } catch (error) {
        t.diagnostic(traffic(rig.provider));
        for (const pi of rig.processes) t.diagnostic(pi.warnings.join("\n"));
        throw error;
      }
      if (!isAlone) sharedRigs.set(version, rig);
    });
  }
}

export const onBoth = (...args) => inPi(VERSIONS, ...args);
export const onNewest = (...args) => inPi([NEWEST], ...args);
export const inOwnPi = (name, body, options) => onBoth(name, body, { ...options, isAlone: true });

/** Each request's kind and size in thousands of tokens, with a mark on those that were refused or given up. */
function traffic({ requests }) {
  const mark = ({ refused, error, wasAborted }) => (refused || error ? "!" : wasAborted ? "~" : "");
  const kind = (request) => (request.kind === "agent" ? "" : `${request.kind}:`);
  return requests.map((request) => kind(request) + Math.round(request.tokens / 1000) + mark(request)).join(" ");
}

export function assertAtMost(actual, most, what) {
  assert.ok(actual <= most, `${what}: ${actual}, but at most ${most} will do`);
}

/** The agent made every scripted call, and gave its last answer. */
export async function assertFinished(pi, provider) {
  assert.equal(provider.script.length, 0, `the run stopped ${provider.script.length} turns short`);
  assert.equal(await pi.answer(), "Done.");
}

export const largest = (requests) => Math.max(...requests.map(({ tokens }) => tokens));

/** Moves on the clocks of the provider and of a Pi that has the `clock` extension, and lets its timers notice. */
export async function skip(pi, provider, seconds) {
  const { now } = provider;
  provider.now = () => now() + seconds * 1000;
  await pi.command(`/skip ${seconds}`);
  await pi.command("/autocompact");
}

export const occurrences = (text, part) => text.split(part).length - 1;

/** The prompts that end a request, as the model received them. */
export const lastPrompts = (provider) =>
  provider.turns.flatMap(({ messages }) =>
    messages.slice(messages.findLastIndex(({ role }) => role !== "user") + 1).map(({ text }) => text),
  );

export const entriesOnDisk = (path) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/** Makes summaries wait. Returns the function that lets them all go. */
export function holdSummaries(provider) {
  const { promise, resolve } = Promise.withResolvers();
  const summarize = provider.summarize;
  provider.summarize = (request) => {
    const reply = summarize(request);
    return promise.then(() => reply);
  };
  return resolve;
}

/** Scripts a turn that waits. `reached` resolves when the agent asks for it. */
export function holdTurn(provider, reply) {
  const reached = Promise.withResolvers();
  const released = Promise.withResolvers();
  provider.script.push(() => (reached.resolve(), released.promise.then(() => reply)));
  return { reached: reached.promise, release: released.resolve };
}

/** Every entry that the session started with is still in its file, unchanged. */
export function assertWhole(rig, session) {
  assert.deepEqual(entriesOnDisk(rig.sessionPath).slice(1, session.entries.length + 1), session.entries);
}

export const PIXEL = {
  type: "image",
  mimeType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
};

/** A public session that is not ours to copy. Its tests are skipped where it is absent. */
export const LARGE_SESSION = join(ROOT, "../shared/pi-sessions/large-session.jsonl");

/** Real extensions to run beside ours. */
export const PLAN_MODE = join(
  ROOT,
  "node_modules/@earendil-works/pi-coding-agent/examples/extensions/plan-mode/index.ts",
);
export const SUBAGENTS = join(ROOT, "node_modules/pi-subagents");
