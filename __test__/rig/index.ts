// What the test files import.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { NEWEST, PI, Rig, ROOT } from "./rig.ts";

export { setTimeout as pause } from "node:timers/promises";
export * from "./extensions.ts";
export { until } from "./process.ts";
export { countTokens, mockSummary } from "./provider.ts";
export { NEWEST, PRICES, ROOT } from "./rig.ts";
export { prose, seeded, SessionFile } from "./sessions.ts";
export { assert };

function inPi(versions, name, body, options = {}) {
  for (const version of versions) {
    test(`${name} (Pi ${version})`, { timeout: 180_000, ...options }, async (t) => {
      const rig = await new Rig(version).start();
      t.after(() => rig.stop());
      await body(rig, rig.provider);
      assert.ok(!rig.provider.refusals.includes("unpaired tool call"));
      for (const pi of rig.processes) {
        assert.deepEqual(pi.all("extension_error"), []);
        assert.ok(!pi.child.exitCode, `Pi crashed: ${pi.stderr}`);
        if (!options.expectsBug) assert.doesNotMatch(pi.notices.join("\n"), /internal error/);
      }
    });
  }
}

export const onBoth = (...args) => inPi(Object.keys(PI), ...args);
export const onNewest = (...args) => inPi([NEWEST], ...args);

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
  const [{ promise, resolve }, summarize] = [Promise.withResolvers(), provider.summarize];
  provider.summarize = (request) => {
    const reply = summarize(request);
    return promise.then(() => reply);
  };
  return resolve;
}

/** Scripts a turn that waits. `reached` resolves when the agent asks for it. */
export function holdTurn(provider, reply) {
  const [reached, released] = [Promise.withResolvers(), Promise.withResolvers()];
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
