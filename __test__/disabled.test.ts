import { assert, controls, entriesOnDisk, onBoth, SessionFile } from "./rig/index.ts";

/** A resumed run that outgrows its window, then /compact. Gives what the provider got and what Pi stored. */
async function play(rig, reads, ...flags) {
  const { provider } = rig;
  provider.requests = [];
  provider.script = [...reads];
  const pi = await rig.rpc(...flags, ...rig.resume(new SessionFile("small").work(8, 4000)));
  await pi.prompt("Work");
  await pi.prompt("Go on");
  await pi.attempt("compact");
  await pi.prompt("And now?");
  const stored = entriesOnDisk(rig.sessionPath).map(({ type, summary, details }) => ({ type, summary, details }));
  return { pi, seen: { requests: provider.requests.map(({ raw }) => raw), stored, notices: pi.notices } };
}

onBoth("with enabled: false, Pi's requests are byte for byte stock Pi's", async (rig, provider) => {
  const settings = (enabled) => ({ piAutocompact: { enabled, defaultLimit: "30k" }, idleCompaction: { nonsense: 1 } });
  const reads = rig.reads(8, 6000).provider.script;
  const ours = rig.extension(controls).extensions;
  rig.settings(settings(" False")).extensions = ours.slice(1);
  const stock = await play(rig, reads);
  assert.ok(stock.seen.stored.some(({ type }) => type === "compaction"));
  rig.extensions = ours;
  const { pi, seen } = await play(rig, reads, "--autocompact", "30k");
  assert.deepEqual(seen, stock.seen);
  assert.deepEqual(pi.ui("setStatus"), []);
  assert.match(await pi.command("/autocompact auto"), /is off: piAutocompact.enabled is false.*\/reload/);

  for (const [enabled, warning] of [[true], [false], ["no", /enabled is "no", but it must be true or false/]]) {
    rig.settings({ piAutocompact: { enabled } });
    await pi.command("/do-reload");
    assert.match(pi.warnings.slice(1).join(), warning ?? /^$/);
    await pi.prompt("Which tools are there?");
    assert.equal(provider.turns.at(-1).raw.includes('"name":"recall_history"'), enabled !== false);
  }
});
