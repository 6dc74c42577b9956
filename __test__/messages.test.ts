// No message is lost to a compaction, and none runs after a stop.
import {
  assert,
  clock,
  entriesOnDisk,
  holdSummaries,
  lastPrompts,
  ownSummarizer,
  pause,
  SessionFile,
  onBoth,
  skip,
  until,
} from "./rig/index.ts";

const IDLE = { idleCompaction: { idleMinutes: 5, tokenThreshold: "50k" } };
/** Long enough for a prompt or a summary that must not be sent to have arrived. */
const GRACE_MS = 250;
const large = (model) => new SessionFile(model).work(10, 8000);
const withSender = (rig) =>
  rig.extension(clock).extension((pi) => pi.registerCommand("send", { handler: (text) => pi.sendUserMessage(text) }));

for (const [sender, message] of [
  ["an RPC client", "Meanwhile"],
  ["another extension", "/send Meanwhile"],
]) {
  onBoth(`a message from ${sender} goes through an idle compaction, which commits nothing`, async (rig, provider) => {
    const release = holdSummaries(provider);
    const pi = await withSender(rig).settings(IDLE).open(large());
    await skip(pi, provider, 301);
    await pi.until(() => provider.summaries.length);
    const isShown = pi.ui("setWidget").some(({ widgetLines }) => /Compacting/.test(widgetLines));

    provider.script.push(async () => (release(), await pause(GRACE_MS), { calls: [rig.read(10)] }));
    await pi.send("prompt", { message });
    await pi.until(() => pi.all("agent_settled").length, 10_000);
    assert.deepEqual([lastPrompts(provider), await pi.answer()], [["Meanwhile"], "Done."]);
    assert.ok(provider.turns.every(({ text }) => text.includes("old-0 100 ")));
    assert.deepEqual([await pi.compactions(), pi.warnings, isShown], [[], [], true]);

    await skip(pi, provider, 301);
    await pi.notice(/Idle compaction: compacted/);
    assert.deepEqual([(await pi.compactions()).length, provider.summaries.length], [1, 1], "the first summary is used");
  });
}

onBoth("with prepare off, an idle compaction goes through Pi", async (rig, provider) => {
  const release = holdSummaries(provider);
  const pi = await withSender(rig)
    .settings({ ...IDLE, piAutocompact: { prepare: false } })
    .open(large());
  await skip(pi, provider, 301);
  await pi.until(() => provider.summaries.length);
  assert.equal((await pi.send("get_state")).isCompacting, true);
  release();
  await pi.notice(/Idle compaction: compacted/);
});

onBoth("an extension that has compacted this session writes its idle summary too", async (rig, provider) => {
  const session = new SessionFile().chat(1, 10);
  const theirs = { summary: "Theirs.", firstKeptEntryId: session.lastId, tokensBefore: 1, fromHook: true };
  session.add({ type: "compaction", ...theirs }).work(10, 8000);
  const pi = await rig.extension(clock).extension(ownSummarizer).settings(IDLE).open(session);
  await skip(pi, provider, 301);
  await pi.notice(/Idle compaction: compacted/);
  assert.deepEqual([(await pi.compactions()).at(-1).summary, provider.requests], ["FOREIGN summary", []]);
});

onBoth("a prompt that is held for a compaction does not run after an abort", async (rig, provider) => {
  const release = holdSummaries(provider);
  const pi = await withSender(rig)
    .settings({ piAutocompact: { defaultLimit: "50k" } })
    .open(large());
  const held = pi.attempt("prompt", { message: "Held" });
  await pi.until(() => provider.summaries.length);
  await pi.send("abort");
  await held;
  release();
  await pause(GRACE_MS);
  assert.deepEqual([lastPrompts(provider), provider.summaries.length, await pi.compactions()], [[], 1, []]);
  await pi.prompt("Next");
  assert.deepEqual(lastPrompts(provider), ["Next"]);
});

onBoth("Escape gives a held prompt back to the editor, and nothing tries again", async (rig, provider) => {
  const release = holdSummaries(provider);
  const terminal = await rig.tui("--autocompact", "50k", ...rig.resume(large()));
  await terminal.submit("Held prompt");
  await terminal.see(/Compacting/);
  await until(() => provider.summaries.length);
  terminal.press("Escape");
  await until(() => provider.summaries[0].wasAborted);
  await pause(GRACE_MS);
  assert.deepEqual([lastPrompts(provider), provider.summaries.length], [[], 1]);
  await terminal.see(/─\n *Held prompt *\n─/);
  assert.ok(entriesOnDisk(rig.sessionPath).every(({ type }) => type !== "compaction"));

  release();
  terminal.press("Enter");
  await terminal.see(/Done\./);
  assert.deepEqual(lastPrompts(provider), ["Held prompt"]);
});

onBoth("a message typed during Pi's own compaction after a run is sent", async (rig, provider) => {
  const release = holdSummaries(provider);
  // The answer takes the context past Pi's trigger, far from the window.
  rig.settings({ compaction: { reserveTokens: 1_000_000 - 48_000 } });
  provider.script.push({ text: "word ".repeat(3000) });
  const terminal = await rig.tui(...rig.resume(new SessionFile().chat(10, 4200)));
  await terminal.submit("Work");
  await until(() => provider.summaries.length);
  await terminal.submit("Typed");
  await terminal.see(/Steering: Typed/);
  release();
  await until(
    () => provider.turns.length === 2,
    () => terminal.screen(),
    10_000,
  );
  assert.deepEqual(lastPrompts(provider), ["Work", "Typed"]);
});
