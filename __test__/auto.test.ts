import { assert, clock, holdSummaries, onBoth, PRICES, SessionFile, skip } from "./rig/index.ts";

const DEAR_READS = { cost: { ...PRICES, cacheRead: 3 } };
const FREE = { cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } };

onBoth("auto leaves a short session alone, then compacts without waiting", async (rig, provider) => {
  const pi = await rig.models({ big: DEAR_READS }).rpc("--autocompact", "auto");
  const release = holdSummaries(provider);
  rig.reads(9, 8000);
  await pi.prompt("Short");
  assert.deepEqual(provider.summaries, []);
  assert.match(
    await pi.command("/autocompact"),
    /Auto +Contexts below 80k are left alone. Above that it compacts when it pays, and by 964k at the latest/,
  );
  assert.match(pi.status, /^compact 7\dk\/auto$/);
  rig.reads(5, 8000);
  await pi.prompt("Long");
  assert.deepEqual([provider.summaries.map(({ kind }) => kind), await pi.compactions()], [["summary"], []]);
  release();
  await pi.until(() => pi.status.endsWith("summary ready"));
  await pi.prompt("Next");
  assert.deepEqual(
    (await pi.notes()).map((note) => note.trigger),
    ["auto"],
  );
  assert.ok(provider.turns.at(-1).tokens < 70_000);
});

onBoth(
  "auto stays below a price step and ahead of Pi's trigger, and says when it has no prices",
  async (rig, provider) => {
    const cheap = { ...PRICES, cacheRead: 0.1 };
    const tiers = [{ inputTokensAbove: 90_000, ...PRICES, cacheRead: 0.6 }];
    // No request goes to the two free models. The address only says that one is not local.
    const free = {
      "org/mid": { ...FREE, baseUrl: "https://models.invalid" },
      home: { ...FREE, contextWindow: 128_000 },
    };
    rig.models({ big: { cost: { ...cheap, tiers } }, small: { cost: cheap }, ...free });
    const pi = await rig.settings({ piAutocompact: { defaultLimit: "auto" } }).rpc();
    for (const [model, limit, reason] of [
      ["big", 90_000, /price step at 90k/],
      ["small", 47_616, /ahead of Pi's own trigger/],
    ]) {
      await pi.send("new_session");
      await pi.setModel(model);
      provider.requests = [];
      rig.reads(14, 8000);
      await pi.prompt("Work");
      assert.ok((await pi.notes()).length > 0 && provider.turns.every((turn) => turn.tokens <= limit), model);
      assert.deepEqual([...new Set((await pi.notes()).map(({ trigger }) => trigger))], ["auto"]);
      assert.match(await pi.command("/autocompact"), reason);
    }
    await pi.send("new_session");
    rig.settings({ piAutocompact: { defaultLimit: "auto" }, compaction: { keepRecentTokens: 20_000 } });
    await pi.setModel("tiny");
    assert.match(await pi.command("/autocompact"), /no room to choose[^]*of 10,880 tokens/);
    await pi.setModel("org/mid");
    assert.match(await pi.command("/autocompact"), /no prices, so typical ratios/);
    await pi.setModel("home");
    assert.match(await pi.command("/autocompact"), /ahead of Pi's own trigger\. This model is local/);
  },
);

async function idleOnAuto(rig, lifetime, piAutocompact = {}) {
  rig.provider.requests = [];
  rig.models({ big: { promptCache: { short: lifetime } } });
  rig.settings({ cacheWarming: "idle", piAutocompact: { modelLimits: { "loopback/big": "auto" }, ...piAutocompact } });
  const pi = await rig.rpc(
    ...rig.resume(
      new SessionFile()
        .user("Read")
        .tools(...Array(8).fill(["read", {}, "word ".repeat(5000)]))
        .work(3, 7000),
    ),
  );
  await pi.prompt("Hello");
  return pi;
}

onBoth(
  "auto summarizes before the cache expires, and commits only for a user who is back after that",
  async (rig, provider) => {
    const late = await idleOnAuto(rig.logs().extension(clock), 200);
    await skip(late, provider, 175);
    await late.until(() => late.status.endsWith("summary ready"));
    await skip(late, provider, 30);
    assert.deepEqual([provider.summaries.length, await late.compactions()], [1, []]);
    await late.prompt("Back");
    assert.ok(provider.turns[1].tokens < 40_000);
    assert.equal(provider.summaries.length, 1);
    await late.quit();

    // With this lifetime Pi would refresh the cache every half second.
    const early = await idleOnAuto(rig, 10.5);
    await early.until(() => early.status.endsWith("summary ready"));
    await rig.decided(({ event, verdict }) => event.kind === "CacheExpiring" && verdict === "Cancel");
    await early.prompt("Back");
    // Pi also refreshes during any request that takes that long, so only the pause counts.
    const next = provider.requests[provider.requests.indexOf(provider.summaries[0]) + 1];
    assert.deepEqual([next.kind, provider.summaries.length, await early.compactions()], ["agent", 1, []]);
    await early.quit();

    await skip(await idleOnAuto(rig, 200, { prepare: false }), provider, 175);
    await rig.decided(({ event }) => event.kind === "Tick");
    assert.deepEqual(provider.summaries, []);
  },
);
