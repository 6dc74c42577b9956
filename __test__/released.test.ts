// What 0.1.0 stored and exported keeps working. That release wrote released/0.1.0.*: never edit them.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { assert, entriesOnDisk, onBoth, ROOT } from "./rig/index.ts";

const RELEASED = join(import.meta.dirname, "released");

for (const [name, path, count] of [
  ["our own session", join(RELEASED, "0.1.0.jsonl"), 3],
  ["the shared session", join(ROOT, "../shared/released/5475c49.jsonl"), 4],
]) {
  onBoth(
    `${name} from 0.1.0 opens whole, and can be compacted again`,
    async (rig, provider) => {
      const [header, ...entries] = entriesOnDisk(path);
      const lines = [{ ...header, cwd: rig.cwd }, ...entries].map((entry) => `${JSON.stringify(entry)}\n`);
      const file = rig.write("released.jsonl", lines.join(""));
      const pi = await rig.rpc("--model", "loopback/big", "--autocompact", "50k", "--session", file);
      assert.match(await pi.command("/autocompact"), new RegExp(`${count} compactions`));

      provider.script.push({ calls: [["recall_history", { query: "NEEDLE-2-15838" }]] });
      rig.reads(7, 8000);
      await pi.prompt("Work");
      assert.match(provider.turns[1].messages.at(-1).text, /<past-record>[^]*NEEDLE-2-15838/);
      assert.equal((await pi.notes()).at(-1).totals.compactions, count + 1);
      for (const { text } of [provider.turns[0], provider.turns.at(-1)]) {
        assert.match(text, /port[^\n]* 48213/);
        assert.match(text, /<read-files>[^]*\bf1\.txt/);
      }
      assert.deepEqual([entriesOnDisk(file).slice(1, entries.length + 1), pi.warnings], [entries, []]);
    },
    { skip: !existsSync(path) && `${path} is absent` },
  );
}

function assertRuns(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd: ROOT, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
}

test("a program written against the types of 0.1.0 compiles and runs", (t) => {
  const folder = mkdtempSync(join(tmpdir(), "pac-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const [program, old] = [join(RELEASED, "program.mts"), join(RELEASED, "0.1.0.d.ts")];
  // A copy of the program that sees the old types shows that it uses nothing newer.
  cpSync(program, join(folder, "program.mts"));
  cpSync(old, join(folder, "old.d.ts"));
  cpSync(join(ROOT, "index.d.ts"), join(folder, "new.d.ts"));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module", imports: { "#native": "./old.js" } }));

  const exported = Array.from(readFileSync(old, "utf8").matchAll(/^export (?:declare )?(\w+) (\w+)/gm));
  const checks = exported.map(([, kind, name]) => {
    // Whatever a program passed or built then is still taken, and whatever it called is still there.
    if (kind === "function" || kind === "const") return `now.${name} satisfies typeof old.${name};`;
    if (kind === "class") return `({}) as keyof old.${name} satisfies keyof now.${name};`;
    return `({}) as old.${name} satisfies now.${name};`;
  });
  const imports = ['import * as old from "./old.js";', 'import * as now from "./new.js";'];
  writeFileSync(join(folder, "types.mts"), [...imports, ...checks].join("\n"));

  const options = "--ignoreConfig --noEmit --strict --module nodenext --target es2024 --types node".split(" ");
  const sources = [program, join(folder, "program.mts"), join(folder, "types.mts")];
  assertRuns("node_modules/typescript/bin/tsc", ...options, ...sources);
  assertRuns(program);
});
