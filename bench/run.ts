// npm run bench [-- PART… --session FILE…]. docs/benchmarks.md describes each part.
import { cpus } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";

const PARTS = [
  "overhead",
  "large",
  "planning",
  "cost",
  "resume",
  "recall",
  "project",
  "needs",
  "context",
  "advise",
  "waiting",
  "local",
];
const SESSIONS = ["large-session.jsonl", "before-compaction.jsonl"].map((name) =>
  resolve(import.meta.dirname, "../../shared/pi-sessions", name),
);
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    session: { type: "string", multiple: true, default: SESSIONS },
  },
});
const unknown = positionals.find((name) => !PARTS.includes(name));
if (unknown) {
  console.error(`There is no benchmark named "${unknown}". The parts are ${PARTS.join(", ")}.`);
  process.exit(1);
}

const files = values.session.map((file) => resolve(process.env.INIT_CWD ?? "", file));
console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}`);
for (const name of positionals.length ? positionals : PARTS) {
  console.log(`\n${name}`);
  const { default: run } = await import(`./${name}.ts`);
  await run(files[0], files);
}
