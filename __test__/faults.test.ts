import { assert, assertWhole, mockSummary, onBoth, prose, SessionFile } from "./rig/index.ts";

const FAULTS = {
  429: { status: 429 },
  500: { status: 500 },
  "a dropped connection": { text: "## Goal\nHalf of", drop: true },
  "a stalled stream": { text: "## Goal\nHalf of", stall: true },
  "a blank summary": { text: " \n" },
  "a cut-off summary": { text: "## Goal\nHalf of", isCutOff: true },
  "a tool call": { calls: [["read", { path: "a" }]] },
  "tool-call markup": { text: '<tool_call>{"name":"read"}</tool_call>' },
  "empty headings": { text: "## Goal\n\n## Progress\n### Done\n\n## Next Steps" },
  "a summary no smaller": { text: prose(90_000) },
};
const large = () => new SessionFile().work(10, 8000);

onBoth("no fault of the provider replaces history, at a prompt or at a boundary", async (rig, provider) => {
  const pi = await rig.settings({ httpIdleTimeoutMs: 1500, piAutocompact: { defaultLimit: "50k" } }).rpc();
  for (const [name, fault] of Object.entries(FAULTS)) {
    const session = large();
    await pi.send("switch_session", { sessionPath: rig.resume(session)[1] });
    Object.assign(provider, { requests: [], summarize: () => fault });
    const said = pi.warnings.length;
    rig.reads(1, 10);
    await pi.prompt("Work");
    assert.deepEqual([await pi.compactions(), await pi.answer()], [[], "Done."], name);
    // A cut-off one is asked for once more, with a stated length.
    assert.ok(
      provider.summaries.length <= (fault.isCutOff ? 4 : 2) &&
        provider.turns.every((turn) => turn.text.includes("old-0 5 ")),
      name,
    );
    assert.match(pi.warnings[said], /failed: .*The context is unchanged/, name);
    assertWhole(rig, session);
  }
});

onBoth("30 failing turns cost at most 8 attempts and 3 notices, and recovery needs no help", async (rig, provider) => {
  const pi = await rig.rpc("--autocompact", "50k", ...rig.resume(large()));
  provider.summarize = () => ({ status: 500 });
  rig.reads(29, 10);
  await pi.prompt("Work");
  assert.ok(provider.summaries.length >= 3 && provider.summaries.length <= 8, `${provider.summaries.length} attempts`);
  assert.ok(pi.warnings.length >= 1 && pi.warnings.length <= 3);
  provider.summarize = () => ({ text: "完了。".repeat(70) });
  rig.reads(15, 10);
  await pi.prompt("More");
  assert.match((await pi.compactions())[0].summary, /^完了。/);
});

onBoth("the back-off holds above the window too, and /compact tries at once", async (rig, provider) => {
  rig.settings({ piAutocompact: { prepare: false } });
  const pi = await rig.rpc("--model", "loopback/small", ...rig.resume(new SessionFile().chat(12, 8000)));
  provider.summarize = () => ({ text: "" });
  for (let n = 0; n < 30; n++) await pi.prompt("Hello");
  assert.ok(provider.summaries.filter((summary) => !summary.refused).length <= 8);
  assert.ok(pi.notices.length <= 3, pi.notices.join("\n"));
  provider.summarize = () => ({ text: mockSummary("Fine.") });
  rig.reads(2, 4500);
  await pi.prompt("Work");
  await pi.send("compact");
  await pi.prompt("Hello");
  assert.equal(await pi.answer(), "Done.");
});

onBoth("a passing error is retried by Pi's settings", async (rig, provider) => {
  rig.settings({
    retry: { enabled: true, maxRetries: 2, baseDelayMs: 1 },
    piAutocompact: { defaultLimit: "50k", prepare: false },
  });
  provider.summarize = () => (provider.summaries.length < 3 ? { status: 503 } : { text: mockSummary("Fine.") });
  const pi = await rig.reads(6, 8000).rpc();
  await pi.prompt("Work");
  assert.deepEqual([(await pi.compactions()).length, provider.summaries.length, pi.warnings], [1, 3, []]);
});

onBoth(
  "with rescue off, a blank summary that Pi wrote is reported, and we check the later ones that we start",
  async (rig, provider) => {
    provider.summarize = () => ({ text: "" });
    const pi = await rig
      .settings({ piAutocompact: { rescue: false } })
      .rpc(...rig.resume(new SessionFile().chat(10, 8000)));
    await pi.send("compact");
    assert.match(pi.warnings.join(), /Pi compacted the context, but.*\/tree/);

    rig.reads(6, 8000);
    await pi.prompt("Work");
    for (const [trigger, compact] of Object.entries({
      request: () => (provider.script.push({ calls: [["request_compaction", {}]] }), pi.prompt("Work")),
      switch: () => Promise.all([pi.setModel("small"), pi.question().then(({ answer }) => answer(true))]),
      idle: () => (rig.settings({ idleCompaction: { idleMinutes: 0.001, tokenThreshold: "50k" } }), pi.prompt("Hello")),
    })) {
      const said = pi.warnings.length;
      await compact();
      assert.match(await pi.until(() => pi.warnings[said]), /failed: the summary was blank/, trigger);
      assert.equal((await pi.compactions()).length, 1, trigger);
    }
  },
);

onBoth("a failure that only our requests meet does not shut out Pi's own compaction", async (rig, provider) => {
  rig.extension((pi) => {
    let nonce = 0;
    pi.on("before_provider_headers", ({ headers }) => void (headers["x-nonce"] = `${nonce++}`));
  });
  const nonces = () => provider.requests.map(({ headers }) => headers["x-nonce"]);
  provider.summarize = ({ headers }) =>
    nonces().filter((nonce) => nonce === headers["x-nonce"]).length > 1 || !headers["x-nonce"]
      ? { status: 400, error: "replayed" }
      : { text: mockSummary("By Pi.") };
  const pi = await rig.reads(7, 8000).rpc("--model", "loopback/small", "--autocompact", "40k");
  await pi.prompt("Work");
  assert.match((await pi.compactions())[0].summary, /By Pi/);
});

onBoth("a limit on one message, which only summaries meet, does not cap the context", async (rig, provider) => {
  provider.summarize = ({ tokens }) =>
    tokens > 15_000 ? { status: 413, error: "Payload Too Large" } : { text: mockSummary("Part.") };
  const pi = await rig.rpc(...rig.resume(new SessionFile().chat(10, 8000)));
  await pi.prompt("Hello");
  await pi.attempt("compact");
  rig.reads(10, 8000);
  await pi.prompt("Work");
  assert.equal((await pi.compactions()).length, 1);
});
