import { assert, controls, entriesOnDisk, holdSummaries, onBoth, pause, SessionFile } from "./rig/index.ts";

const session = new SessionFile().chat(2, 10).work(10, 8000);
const EXITS = {
  "/new": (pi) => pi.send("new_session"),
  "/reload": (pi) => pi.command("/do-reload"),
  fork: (pi) => pi.send("fork", { entryId: session.entries[3].id }),
  "tree navigation": (pi) => pi.command(`/do-tree ${session.entries[2].id}`),
  quitting: async (pi) => assert.equal(await pi.quit(), 0),
};

const STATES = {
  "a timer armed": {
    settings: { idleCompaction: { idleMinutes: 0.01, tokenThreshold: "50k" } },
    isReached: () => true,
  },
  "a background summary in flight": {
    settings: { piAutocompact: { defaultLimit: "90k" } },
    isReached: (provider) => provider.summaries.length,
  },
  "an idle compaction in flight": {
    settings: { idleCompaction: { idleMinutes: 0.001, tokenThreshold: "50k" } },
    isReached: (provider) => provider.summaries.length,
  },
};

for (const [state, { settings, isReached }] of Object.entries(STATES)) {
  onBoth(`leaving with ${state} touches no other session`, async (rig, provider) => {
    const { summarize } = provider;
    const pi = await rig.extension(controls).rpc();
    for (const [name, leave] of Object.entries(EXITS)) {
      Object.assign(provider, { summarize, requests: [] });
      const release = holdSummaries(provider);
      rig.settings({ piAutocompact: settings.piAutocompact });
      await pi.send("switch_session", { sessionPath: rig.resume(session)[1] });
      rig.settings(settings);
      await pi.prompt("Hello");
      await pi.until(() => isReached(provider));
      rig.settings();
      // While it compacts, Pi refuses to navigate, and 1.10.0 to reload. 0.87.1 finishes across the reload.
      const { isCompacting } = await pi.send("get_state");
      const mayFinish = isCompacting && name === "/reload" && rig.version === "0.87.1";
      if (isCompacting && !mayFinish && ["/reload", "tree navigation"].includes(name)) await pi.send("abort");
      await leave(pi);
      if (!mayFinish) await pi.until(() => provider.summaries.every((summary) => summary.wasAborted));
      release();
      await pause(provider.summaries.length ? 150 : 700);

      const compactions = entriesOnDisk(rig.sessionPath).filter((entry) => entry.type === "compaction");
      if (!mayFinish) assert.deepEqual(compactions, [], name);
      if (name === "quitting") continue;
      if (name === "/new" || name === "fork")
        assert.deepEqual([await pi.compactions(), await pi.notes()], [[], []], name);
      await pi.prompt("Still here?");
      assert.equal(await pi.answer(), "Done.");
    }
    assert.equal(pi.stderr, "");
  });
}

onBoth("a prompt that is held when the user leaves is handed back, and starts no run", async (rig, provider) => {
  holdSummaries(provider);
  const pi = await rig.settings({ piAutocompact: { defaultLimit: "50k" } }).rpc();
  for (const [n, name] of ["/new", "fork"].entries()) {
    await pi.send("switch_session", { sessionPath: rig.resume(session)[1] });
    pi.attempt("prompt", { message: `Held ${name}` });
    await pi.until(() => provider.summaries.length > n);
    await EXITS[name](pi);
    await pause(300);
    assert.deepEqual([provider.turns.length, pi.ui("set_editor_text").at(-1)?.text], [0, `Held ${name}`]);
  }
});
