// What a release stored opens whole. Each file in released/ was written by the release that it is named after: never edit one.
import { join } from "node:path";
import { assert, entriesOnDisk, onBoth } from "./rig/index.ts";

const RELEASED = join(import.meta.dirname, "released");

for (const [name, path, count, wanted = [/<summary>/]] of [
  ["our own session", join(RELEASED, "0.1.0.jsonl"), 3],
  ["the shared session", join(RELEASED, "5475c49.jsonl"), 4],
  ["a session with every optional field", join(RELEASED, "10dc268.jsonl"), 4, [/EDITED-BY-THE-USER/]],
  [
    "a session with pins, a drop and text left out",
    join(RELEASED, "0199135.jsonl"),
    4,
    [/EDITED-BY-THE-USER/, /Never push to main/, /take the blue one/],
  ],
]) {
  onBoth(`${name} opens whole, and can be compacted again`, async (rig, provider) => {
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
    for (const pattern of wanted) assert.match(provider.turns[0].text, pattern);
    assert.ok(provider.turns.every(({ text }) => !/made-up-(secret-77|word-31)/.test(text)));
    assert.deepEqual([entriesOnDisk(file).slice(1, entries.length + 1), pi.warnings], [entries, []]);
  });
}
