import { test } from "node:test";
import { compare } from "./differential/compare.ts";
import { assert } from "./rig/index.ts";

// Each of these once broke a rule. `npm run differential` runs many more.
for (const seed of [8, 23, 25, 26, 27]) {
  test(`generated session ${seed} goes no worse than in stock Pi`, { timeout: 180_000 }, async () => {
    const { stock, broken, report } = await compare(seed);
    assert.ok(stock.seen.size > 0 && stock.opening.length > 0, "stock Pi did nothing to compare with");
    assert.deepEqual(broken, [], report);
  });
}
