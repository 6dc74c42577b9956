// npm run bench [-- PART… --session FILE]. docs/benchmarks.md describes each part.
import { cpus } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";

const PARTS = ["overhead", "planning", "cost", "recall", "advise", "waiting", "local"];
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    session: { type: "string", default: resolve(import.meta.dirname, "../../shared/pi-sessions/large-session.jsonl") },
  },
});
const unknown = positionals.find((name) => !PARTS.includes(name));
if (unknown) {
  console.error(`There is no benchmark named "${unknown}". The parts are ${PARTS.join(", ")}.`);
  process.exit(1);
}

console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}`);
for (const name of positionals.length ? positionals : PARTS) {
  console.log(`\n${name}`);
  const { default: run } = await import(`./${name}.ts`);
  await run(resolve(process.env.INIT_CWD ?? "", values.session));
}
