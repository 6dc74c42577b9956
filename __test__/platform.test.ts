// The workflow runs this on every platform that it builds for, so it uses no shell, tmux or git.
import { readFileSync } from "node:fs";
import { assert, assertWhole, onNewest, prose, SessionFile } from "./rig/index.ts";

onNewest("a threshold compaction, recall, changed settings and advise work on this platform", async (rig, provider) => {
  const saveAsNotepadDoes = (settings) => {
    const saved = JSON.parse(readFileSync(rig.settings(settings).settingsPath, "utf8"));
    rig.write(rig.settingsPath, `\uFEFF${JSON.stringify(saved, null, 2).replaceAll("\n", "\r\n")}`);
  };
  const settings = (reserveTokens) => ({ compaction: { reserveTokens }, piAutocompact: { defaultLimit: "50k" } });
  saveAsNotepadDoes(settings(20_000));
  const session = new SessionFile().chat(1, 10);
  const pi = await rig.rpc(...rig.resume(session));
  const path = rig.write("notes/données 1.txt", `${prose(500)}\nThe port is NEEDLE-48213.\n`.replaceAll("\n", "\r\n"));
  provider.script.push({ calls: [["read", { path }]] });
  rig.reads(7, 8000);
  provider.script.push({ calls: [["recall_history", { query: "NEEDLE-48213" }]] });
  await pi.prompt("Work");

  const [compaction] = await pi.compactions();
  assert.deepEqual([(await pi.notes()).map(({ trigger }) => trigger), provider.refusals], [["threshold"], []]);
  assert.ok(compaction.details.readFiles.includes(path));
  assert.match(provider.turns.at(-1).messages.at(-1).text, /The port is NEEDLE-48213/);
  assertWhole(rig, session);

  // The file keeps its size, so only its time shows the change.
  assert.match(await pi.command("/autocompact"), /980,000/);
  saveAsNotepadDoes(settings(30_000));
  assert.match(await pi.command("/autocompact"), /970,000/);
  assert.match(await pi.command(`/autocompact advise ${rig.sessionPath}`), /1 session/);
  assert.deepEqual(pi.warnings, []);
});
