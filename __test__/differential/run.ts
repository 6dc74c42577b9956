// npm run differential [-- --seeds N [--from N] | --seed N] [--jobs N] [--extension FOLDER].
// docs/architecture.md describes it.
import { existsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { ROOT } from "../rig/rig.ts";
import { compare } from "./compare.ts";

const { values } = parseArgs({
  options: {
    seeds: { type: "string", default: "20" },
    from: { type: "string", default: "1" },
    seed: { type: "string" },
    jobs: { type: "string", default: String(availableParallelism()) },
    extension: { type: "string", default: ROOT },
  },
});
function refuse(message) {
  console.error(message);
  process.exit(1);
}
function positive(option) {
  const number = Number(values[option]);
  if (!Number.isSafeInteger(number) || number < 1)
    refuse(`--${option} takes a positive integer, such as 200, not "${values[option]}".`);
  return number;
}
const first = positive(values.seed === undefined ? "from" : "seed");
const last = values.seed ? first : first + positive("seeds") - 1;
const jobs = positive("jobs");
const extension = resolve(values.extension);
if (!existsSync(resolve(extension, "index.ts"))) refuse(`--extension takes a built checkout, not "${extension}".`);

const results = [];
const started = performance.now();
let next = first;
async function work() {
  while (next <= last) {
    const result = await compare(next++, extension);
    results.push(result);
    if (result.broken.length > 0 || values.seed) console.log(`${result.report}\n`);
  }
}
await Promise.all(Array.from({ length: jobs }, work));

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
