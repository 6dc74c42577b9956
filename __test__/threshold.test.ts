import { assert, entriesOnDisk, holdSummaries, hookSpy, lastPrompts, onBoth, PIXEL, SessionFile } from "./rig/index.ts";

onBoth("60 turns under 50k compact with no turn lost or added", async (rig, provider) => {
  const pi = await rig.extension(hookSpy).rpc();
  await pi.command("/autocompact 50k");
  provider.script.push({ calls: [["write", { path: "made.txt", content: "x" }]] });
  rig.reads(58, 2000);
  await pi.prompt("Work");

  const compactions = await pi.compactions();
  const notes = await pi.notes();
  assert.ok(compactions.length >= 2);
  assert.deepEqual([provider.turns.length, provider.refusals, lastPrompts(provider)], [60, [], ["Work"]]);
  assert.deepEqual([pi.all("agent_start").length, pi.all("turn_end").length, await pi.answer()], [1, 60, "Done."]);
  assert.deepEqual(
    pi.notices.slice(1),
    compactions.flatMap(() => ["info: hook: before", "info: hook: after"]),
  );

  const sizes = provider.turns.map((turn) => turn.tokens);
  const drops = sizes.flatMap((size, turn) => (size < sizes[turn - 1] ? [[sizes[turn - 1], size]] : []));
  assert.equal(drops.length, compactions.length);
  for (const [n, [before, after]] of drops.entries()) {
    assert.ok(before <= 50_000 && notes[n].before > 50_000, "commits at the first boundary above the threshold");
    assert.ok(after >= 22_000 && Math.abs(notes[n].after / after - 1) < 0.05, `keeps the tail: ${after}`);
    assert.match(
      notes[n].text,
      /^Threshold compaction: [\d,]+ → [\d,]+ tokens, waited [\d.]+ s\. It kept 1 prompt and \d+ steps\.$/,
    );
  }
  assert.doesNotMatch(provider.turns.at(-1).text, /Threshold compaction/);
  assert.match(provider.summaries[1].text, /<previous-summary>[^]*SUMMARY-1/);
  assert.match(compactions.at(-1).summary, /<read-files>[^]*file-1.txt[^]*<modified-files>\nmade.txt/);

  const replies = (await pi.entries("message")).flatMap(({ message }) => message.usage ?? []);
  const total = [...replies, ...compactions.map((entry) => entry.usage)].reduce(
    (sum, usage) => sum + usage.cost.total,
    0,
  );
  assert.ok(compactions.every((entry) => entry.usage.cost.total > 0));
  assert.ok(Math.abs((await pi.send("get_session_stats")).cost - total) < 1e-9);
});

onBoth("the flag compacts a headless run", async (rig, provider) => {
  const args = rig.resume(new SessionFile().chat(1, 10));
  rig.reads(12, 8000);
  assert.deepEqual(await rig.print("--autocompact", "50k", ...args, "Work"), {
    stdout: "Done.\n",
    stderr: "",
    code: 0,
  });
  assert.ok(entriesOnDisk(rig.sessionPath).filter((entry) => entry.type === "compaction").length >= 2);
  assert.deepEqual([provider.turns.length, provider.refusals], [13, []]);
  assert.match((await rig.print("--autocompact", "lots", "Hello")).stderr, /"lots" is not a threshold/);
});

onBoth("steering and follow-ups go on through a compaction", async (rig, provider) => {
  rig.settings({ piAutocompact: { defaultLimit: "50k", prepare: false } }).reads(6, 8000);
  const release = holdSummaries(provider);
  const pi = await rig.rpc();
  const run = pi.prompt("Work");
  await pi.until(() => provider.summaries.length);
  await pi.send("steer", { message: "Steer" });
  await pi.send("follow_up", { message: "Follow" });
  release();
  await run;
  assert.deepEqual([lastPrompts(provider), (await pi.compactions()).length], [["Work", "Steer", "Follow"], 1]);
});

onBoth("a prompt above the threshold compacts first, through Pi's hooks", async (rig, provider) => {
  const pi = await rig.extension(hookSpy).rpc("--autocompact", "50k", ...rig.resume(new SessionFile().work(10, 8000)));
  const release = holdSummaries(provider);
  const run = pi.prompt("Look", { images: [PIXEL] });
  await pi.until(() => provider.summaries.length);
  await pi.send("follow_up", { message: "Then this" });
  release();
  await run;
  assert.deepEqual(lastPrompts(provider), ["Look[image]", "Then this"]);
  assert.ok(provider.turns[0].tokens < 40_000);
  assert.deepEqual(pi.notices.slice(1), ["info: hook: before", "info: hook: after"]);
  assert.equal((await pi.compactions()).length, 1);
});

onBoth("unknown usage and a context that cannot shrink are left alone", async (rig, provider) => {
  const session = new SessionFile().chat(10, 8000);
  session.add({ type: "compaction", summary: "Earlier.", firstKeptEntryId: session.entries[3].id, tokensBefore: 1 });
  provider.agent = () => ({ text: "Done.", usage: { prompt: 0, cached: 0, output: 0 } });
  await (await rig.rpc("--autocompact", "50k", ...rig.resume(session))).prompt("Unknown");

  provider.script.push({ calls: [1, 2, 3, 4].map(() => rig.read(14_000)) }, { text: "Done." });
  const pi = await rig.rpc("--autocompact", "50k");
  await pi.prompt("One huge turn");
  assert.deepEqual([provider.turns.length, provider.summaries, await pi.compactions()], [3, [], []]);
});

onBoth("an aborted summary leaves the context whole, and a later turn tries again", async (rig, provider) => {
  rig.settings({ piAutocompact: { defaultLimit: "50k", prepare: false } }).reads(6, 8000);
  const release = holdSummaries(provider);
  const pi = await rig.rpc();
  const run = pi.prompt("Work");
  await pi.until(() => provider.summaries.length);
  await pi.send("abort");
  await run;
  await pi.until(() => provider.summaries[0].wasAborted);
  assert.deepEqual([await pi.compactions(), provider.summaries.length, pi.warnings], [[], 1, []]);
  release();
  await pi.prompt("Go on");
  assert.equal((await pi.compactions()).length, 1);
});

onBoth("crossing our threshold and Pi's in one turn gives one compaction", async (rig, provider) => {
  const pi = await rig.rpc("--model", "loopback/small", "--autocompact", "45k");
  rig.reads(5, 8000).reads(1, 12_000);
  await pi.prompt("Work");
  assert.deepEqual([(await pi.compactions()).length, pi.all("compaction_start").length, provider.refusals], [1, 1, []]);
});
