import { assert, holdTurn, hookSpy, onBoth, SessionFile } from "./rig/index.ts";

const SOON = { idleMinutes: 0.005, tokenThreshold: "50k" };
/** After this decision no timer is set, so nothing more can happen. */
const lastOf =
  (...kinds) =>
  ({ event, wakeAt }) =>
    kinds.includes(event.kind) && wakeAt === null;
const large = () => new SessionFile().work(10, 8000);

onBoth("an idle session compacts once, through Pi's hooks, and leaves its line", async (rig, provider) => {
  rig.logs().settings({ idleCompaction: SOON }).extension(hookSpy);
  const pi = await rig.rpc(...rig.resume(large()));
  const line =
    /^info: Idle compaction: compacted 8\d,\d{3} tokens after 0.005 min idle, since the prompt cache had expired\. It kept/;
  await pi.notice(line);
  await rig.decided(lastOf("PiFinished"));
  assert.deepEqual(pi.notices.slice(0, -1), ["info: hook: before", "info: hook: after"]);
  assert.deepEqual([(await pi.compactions()).length, (await pi.notes()).length], [1, 1]);

  rig.reads(5, 8000);
  await pi.prompt("Work");
  assert.doesNotMatch(provider.turns[0].text, /Idle compaction/);
  await pi.until(async () => (await pi.notes()).length === 2);
});

onBoth("idle settings decide, and are read each time the timer starts", async (rig, provider) => {
  rig.logs().settings({ idleCompaction: false });
  const pi = await rig.rpc("--approve", ...rig.resume(large()));
  for (const settings of [
    { idleCompaction: { ...SOON, enabled: false } },
    { idleCompaction: { ...SOON, tokenThreshold: 100_000 } },
    { idleCompaction: SOON, compaction: { enabled: false } },
    { idleCompaction: { ...SOON, enabled: "maybe" } },
  ]) {
    rig.settings(settings);
    await pi.prompt("Hello");
    await rig.decided(lastOf("Settled", "Tick"));
    assert.deepEqual(provider.summaries, [], JSON.stringify(settings));
  }
  await pi.prompt("Hello");
  assert.equal(pi.warnings.length, 1);
  assert.match(pi.warnings[0], /idleCompaction.enabled is "maybe"/);

  rig.settings({ idleCompaction: { ...SOON, idleMinutes: 60 }, compaction: { enabled: false } });
  rig.write(".pi/settings.json", { idleCompaction: { enabled: true, idleMinutes: 0.005 } });
  await pi.prompt("Hello");
  await pi.notice(/Idle compaction: compacted/);
});

onBoth("a run cancels the timer, and a failure is not retried in the same pause", async (rig, provider) => {
  rig.logs().settings({ idleCompaction: { ...SOON, idleMinutes: 60 } });
  const pi = await rig.rpc(...rig.resume(large()));
  rig.settings({ idleCompaction: SOON });
  const turn = holdTurn(provider, { text: "Slow." });
  const run = pi.prompt("Work");
  await turn.reached;
  await pi.command("/autocompact");
  await rig.decided(lastOf("Tick"));
  assert.deepEqual(provider.summaries, []);
  provider.summarize = () => ({ status: 500 });
  turn.release();
  await run;
  assert.match(await pi.until(() => pi.warnings[0]), /Idle compaction failed: 500/);
  await rig.decided(lastOf("PartReturned"));
  assert.deepEqual([provider.summaries.length, await pi.notes(), pi.warnings.length], [1, [], 1]);
});

onBoth('"auto" is never under five minutes, and a refresh restarts the timer', async (rig, provider) => {
  // Pi refreshes ten seconds before the expiry, so here once a second.
  rig
    .models({ big: { promptCache: { short: 11 } } })
    .settings({ cacheWarming: "idle", idleCompaction: { idleMinutes: "auto" } });
  rig.extension((pi) => {
    let refreshes = 0;
    pi.on("cache_warming_decision", () => ({ action: refreshes++ < 1 ? "warm" : "stop" }));
  });
  const pi = await rig.rpc(...rig.resume(large()));
  assert.match(await pi.command("/autocompact"), /after 5 min/);
  rig.settings({ cacheWarming: "idle", idleCompaction: { ...SOON, idleMinutes: 0.03 } });
  await pi.prompt("Hello");
  await pi.notice(/Idle compaction: compacted/);
  const [, refresh, summary] = provider.requests;
  assert.deepEqual([refresh.kind, summary.kind], ["capped", "summary"]);
  assert.ok(summary.arrivedAt - refresh.arrivedAt >= 1750);
});

onBoth("the timer survives a sleep and never keeps pi -p alive", async (rig, provider) => {
  rig.settings({ idleCompaction: { tokenThreshold: "50k" } });
  assert.deepEqual(await rig.print(...rig.resume(large()), "Hello"), { stdout: "Done.\n", stderr: "", code: 0 });
  assert.deepEqual(provider.summaries, []);

  // A sleep moves the wall clock while timers stand still.
  rig.extension((pi) => {
    const now = Date.now;
    pi.registerCommand("sleep", { handler: () => void (Date.now = () => now() + 3_600_000) });
  });
  const pi = await rig.rpc(...rig.resume(large()));
  await pi.command("/sleep");
  await pi.notice(/after 5 min idle/);
});

onBoth("the line does not say that a cache has expired when it may not have", async (rig) => {
  const free = { cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } };
  rig.models({ big: { promptCache: { short: 300 } }, "org/mid": free }).settings({ idleCompaction: SOON });
  for (const model of ["big", "org/mid"]) {
    const pi = await rig.rpc("--model", `loopback/${model}`, ...rig.resume(new SessionFile(model).work(10, 8000)));
    assert.match(await pi.notice(/Idle compaction: compacted/), /after 0.005 min idle\. It kept/);
  }
});

onBoth("a break does not make again what the user has undone", async (rig, provider) => {
  const pi = await rig
    .logs()
    .settings({ idleCompaction: SOON })
    .rpc(...rig.resume(large()));
  await pi.notice(/Idle compaction: compacted/);
  await pi.command("/autocompact undo");
  rig.reads(3, 8000);
  await pi.prompt("Work");
  await rig.decided(lastOf("Tick"));
  assert.match(await pi.command("/autocompact"), /Idle compaction +off until the next compaction/);
  assert.equal(provider.summaries.length, 1);
});
