// npm run differential [-- --seeds N | --seed N]. docs/architecture.md describes it.
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { compare } from "./compare.ts";

const { values } = parseArgs({ options: { seeds: { type: "string", default: "20" }, seed: { type: "string" } } });
const number = Number(values.seed ?? values.seeds);
if (!Number.isSafeInteger(number) || number < 1) {
  console.error(`--seed and --seeds take a positive integer, such as 200, not "${values.seed ?? values.seeds}".`);
  process.exit(1);
}

const results = [];
const [first, started] = [values.seed ? number : 1, performance.now()];
let next = first;
async function work() {
  while (next <= number) {
    const result = await compare(next++);
    results.push(result);
    if (result.broken.length > 0 || values.seed) console.log(`${result.report}\n`);
  }
}
await Promise.all(Array.from({ length: availableParallelism() }, work));

const count = (holds) => results.filter(holds).length;
for (const [name, side] of [
  ["Stock Pi", "stock"],
  ["With pi-autocompact", "ours"],
]) {
  const summaries = results.reduce((sum, result) => sum + result[side].summaries, 0);
  console.log(
    `${name}: finished ${count((result) => result[side].finished.every(Boolean))} of ${results.length} sessions, with ${summaries} summary requests`,
  );
  if (values.seed)
    console.log(
      [results[0][side].requests.join(", "), ...results[0][side].notices].map((line) => `  ${line}`).join("\n"),
    );
}
const byRule = Map.groupBy(
  results.flatMap(({ broken }) => broken),
  ({ rule }) => rule,
);
for (const [rule, { length }] of byRule) console.log(`Broken in ${length}: ${rule}`);
const failed = count(({ broken }) => broken.length > 0);
console.log(
  `${failed} of ${results.length} seeds broke a rule, in ${Math.round((performance.now() - started) / 1000)} s.`,
);
if (failed > 0 && !values.seed) console.log("To see one seed's requests: npm run differential -- --seed N");
process.exitCode = failed > 0 ? 1 : 0;
