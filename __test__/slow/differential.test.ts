import { test } from "node:test";
import { compare } from "../differential/compare.ts";
import { assert } from "../rig/index.ts";

// Each of these once broke a rule. `npm run differential` runs many more.
const SEEDS = {
  3: "true summaries of one line",
  7: "an inflated figure after a large prompt",
  57: "a system prompt that changes, and Escape",
  202: "a stop above Pi's trigger",
  269: "dense talk before a large file",
  292: "a content filter",
  359: "a template that drops old reasoning",
};

for (const [seed, kind] of Object.entries(SEEDS)) {
  test(`generated session ${seed}, with ${kind}, goes no worse than in stock Pi`, { timeout: 180_000 }, async () => {
    const { stock, broken, report } = await compare(seed);
    assert.ok(stock.seen.size > 0 && stock.opening.length > 0, "stock Pi did nothing to compare with");
    assert.deepEqual(broken, [], report);
  });
}
