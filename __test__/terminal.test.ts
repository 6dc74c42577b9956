import { assert, entriesOnDisk, holdSummaries, lastPrompts, onBoth, SessionFile, until } from "./rig/index.ts";

const large = () => new SessionFile().work(10, 8000);
const compactions = (rig) => entriesOnDisk(rig.sessionPath).filter((entry) => entry.type === "compaction");

async function choose(terminal, model) {
  await terminal.submit("/model");
  await terminal.see(/org\/mid/);
  await terminal.type(model);
  await terminal.see(new RegExp(`→ +${model}`));
  terminal.press("Enter");
  await terminal.see(/Compact before switching/);
}

onBoth("the switch dialog: Escape stays, Yes switches, and the screen tells the truth", async (rig, provider) => {
  const terminal = await rig.tui(...rig.resume(large()));
  await choose(terminal, "small");
  terminal.press("Escape");
  await terminal.see(/Staying on loopback\/big[^]* big •/);
  assert.doesNotMatch(terminal.screen(), /Model: small/);

  const release = holdSummaries(provider);
  await choose(terminal, "small");
  terminal.press("Enter");
  await until(() => provider.summaries.length);
  await terminal.submit("Typed meanwhile");
  await terminal.see(/Steering: Typed meanwhile/);
  release();
  await terminal.see(/Done\.[^]* small\s*$/m);
  assert.deepEqual(
    provider.requests.map(({ kind, model }) => `${kind} ${model}`),
    ["summary big", "agent small"],
  );
});

onBoth(
  "the idle line is grey italic and there after a resume, and Escape cancels an idle compaction",
  async (rig, provider) => {
    rig.settings({ idleCompaction: { idleMinutes: 0.005, tokenThreshold: "50k" } });
    const args = rig.resume(large());
    const release = holdSummaries(provider);
    const terminal = await rig.tui(...args);
    await terminal.see(/Compacting context/);
    terminal.press("Escape");
    await terminal.see(/cancelled/);
    assert.deepEqual(compactions(rig), []);
    release();
    await terminal.submit("Hello");
    await terminal.see(/Idle compaction: compacted/);
    terminal.close();

    const resumed = await rig.tui(...args);
    await resumed.see(/Idle compaction: compacted 8\d,\d{3} tokens after 0.005 min idle/);
    assert.match(resumed.screen("-e").replaceAll("\x1b", "^"), /\^\[(2;3|3m\^\[38;[\d;]+)mIdle compaction/);
  },
);

onBoth("prompts typed during a compaction arrive once and in order", async (rig, provider) => {
  const release = holdSummaries(provider);
  const terminal = await rig.tui("--autocompact", "50k", ...rig.resume(large()));
  await terminal.submit("First");
  await terminal.see(/Compacting/);
  await terminal.submit("Second");
  await terminal.see(/Steering: Second/);
  await terminal.submit("Third");
  await terminal.see(/Steering: Third/);
  release();
  await until(
    () => lastPrompts(provider).length === 3,
    () => terminal.screen(),
  );
  assert.deepEqual([lastPrompts(provider), compactions(rig).length], [["First", "Second", "Third"], 1]);
});

onBoth(
  "a wait at a boundary is visible, Escape ends it with nothing lost, and Tab completes",
  async (rig, provider) => {
    holdSummaries(provider);
    const terminal = await rig.reads(6, 8000).tui("--autocompact", "50k", ...rig.resume(new SessionFile()));
    await terminal.submit("Work");
    await terminal.see(/Compacting 5\dk tokens… \(Esc to cancel\)[^]*compact 5\dk\/50k · summarizing/);
    await until(() => provider.summaries.length);
    terminal.press("Escape");
    await until(() => provider.summaries[0].wasAborted && !terminal.screen().includes("Compacting"));
    assert.deepEqual(compactions(rig), []);

    await terminal.type("/autocompact de");
    await terminal.see(/default +Drop/);
    terminal.press("Tab");
    await terminal.see(/\/autocompact default/);
  },
);

onBoth(
  "a summary that Pi does not know of yet shows progress, keeps typed prompts and yields to Escape",
  async (rig, provider) => {
    const session = new SessionFile();
    for (let n = 0; n < 10; n++) session.user(`質問 ${n}`).assistant("日本語。".repeat(1500));
    const release = holdSummaries(provider);
    const terminal = await rig.tui(...rig.resume(session));
    for (const key of ["Escape", undefined]) {
      await choose(terminal, "small");
      terminal.press("Enter");
      await terminal.see(/Compacting 6\dk tokens/);
      if (key) terminal.press(key);
      if (key) await terminal.see(/Compaction cancelled. Staying on loopback\/big/);
    }
    await terminal.submit("First");
    await terminal.see(/Steering: First/);
    await terminal.submit("Second");
    release();
    await until(
      () => lastPrompts(provider).length === 2,
      () => terminal.screen(),
    );
    assert.deepEqual([lastPrompts(provider), provider.refusals], [["First", "Second"], []]);
    assert.ok(provider.turns.every((turn) => turn.model === "small"));
  },
);
