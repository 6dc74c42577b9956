import {
  assert,
  holdSummaries,
  holdTurn,
  hookSpy,
  lastPrompts,
  occurrences,
  onBoth,
  SessionFile,
} from "./rig/index.ts";

const request = (args = {}) => ["request_compaction", args];
const large = () => new SessionFile().work(10, 8000);
const isCompacted = (turn) => turn.tokens < 45_000 && turn.text.includes("SUMMARY-");

onBoth(
  "a lone call compacts through Pi's hooks and continues, even with compaction disabled",
  async (rig, provider) => {
    rig.settings({ compaction: { enabled: false } }).extension(hookSpy);
    const pi = await rig.rpc(...rig.resume(large()));
    provider.script.push({ calls: [request({ reason: "checkpoint", continuationPrompt: "/autocompact 77k" })] });
    await pi.prompt("Work");
    assert.deepEqual(lastPrompts(provider), ["Work", "/autocompact 77k"]);
    assert.deepEqual(pi.notices, ["info: hook: before", "info: hook: after"]);
    assert.ok(isCompacted(provider.turns[1]));
    assert.match(
      provider.summaries[0].text,
      /Preserve task goal, completed work, changed\/read files, decisions, blockers, and next steps\./,
    );
    const { result } = pi.all("tool_execution_end")[0];
    assert.deepEqual([result.details.reason, result.terminate, pi.ui("confirm")], ["checkpoint", true, []]);

    const { tools } = provider.turns[0].body;
    const { description, parameters } = tools.find((tool) => tool.function.name === "request_compaction").function;
    assert.match(description, /only when the user, a skill or a prompt template asks, never on a hunch/);
    assert.deepEqual(Object.keys(parameters.properties), ["customInstructions", "reason", "continuationPrompt"]);
  },
);

onBoth("several calls beside another tool make one compaction at that boundary", async (rig, provider) => {
  const pi = await rig.rpc(...rig.resume(large()));
  const calls = [
    request({ reason: "one", customInstructions: "FOCUS-A", continuationPrompt: "first" }),
    rig.read(100),
    request({ reason: "two", customInstructions: "FOCUS-B", continuationPrompt: "!echo last" }),
    request({ customInstructions: "FOCUS-A" }),
  ];
  provider.script.push({ calls });
  await pi.prompt("Work");
  assert.deepEqual([lastPrompts(provider), provider.summaries.length], [["Work", "!echo last"], 1]);
  assert.deepEqual(
    ["FOCUS-A", "FOCUS-B"].map((focus) => occurrences(provider.summaries[0].text, focus)),
    [1, 1],
  );
  assert.ok(isCompacted(provider.turns[1]));
  assert.ok(pi.all("tool_execution_end").some(({ result }) => result.details?.reason === "one; two"));
});

onBoth("a queued message gets a compacted context, after the continuation", async (rig, provider) => {
  const pi = await rig.rpc(...rig.resume(large()));
  const turn = holdTurn(provider, { calls: [request({ continuationPrompt: "Next" })] });
  const run = pi.prompt("Work");
  await turn.reached;
  await pi.send("follow_up", { message: "Queued" });
  turn.release();
  await run;
  assert.deepEqual(lastPrompts(provider), ["Work", "Next", "Queued"]);
  assert.ok(provider.turns.slice(1).every(isCompacted));
});

onBoth("a failure or an abort sends no continuation and is not retried", async (rig, provider) => {
  const pi = await rig.rpc(...rig.resume(large()));
  const { summarize } = provider;
  provider.summarize = () => ({ status: 500 });
  for (const others of [[], [rig.read(10)]]) {
    provider.script.push({ calls: [request({ continuationPrompt: "Next" }), ...others] });
    await pi.prompt("Work");
  }
  assert.equal(pi.notices.filter((text) => /^error: .*500.*continuation was not sent/.test(text)).length, 2);
  provider.summarize = summarize;
  holdSummaries(provider);
  provider.script.push({ calls: [request({ continuationPrompt: "Next" })] });
  const run = pi.prompt("Work");
  await pi.until(() => provider.summaries.length === 3);
  await pi.send("abort");
  await run;
  await pi.prompt("Later");
  assert.deepEqual(lastPrompts(provider), ["Work", "Work", "Work", "Later"]);
  assert.deepEqual([provider.summaries.length, await pi.compactions()], [3, []]);
});

onBoth("too little to compact is said, and the work continues", async (rig, provider) => {
  const pi = await rig.rpc();
  provider.script.push({ calls: [request({ continuationPrompt: "Next" })] });
  await pi.prompt("Work");
  assert.deepEqual([lastPrompts(provider), provider.summaries], [["Work", "Next"], []]);
  assert.match(pi.notices.join(), /^info: There is too little to compact/);
});

onBoth("pi -p lives until the continuation has answered", async (rig, provider) => {
  provider.script.push({ calls: [request({ continuationPrompt: "Next" })] }, { text: "The answer.", delay: 100 });
  assert.deepEqual(await rig.print(...rig.resume(large()), "Work"), { stdout: "The answer.\n", stderr: "", code: 0 });
  assert.ok(isCompacted(provider.turns[1]));
});

onBoth("another extension keeps the tool's name, and we say so once", async (rig, provider) => {
  rig.extension((pi) => {
    const parameters = { type: "object", properties: {} };
    pi.registerTool({
      name: "request_compaction",
      label: "x",
      description: "THEIRS",
      parameters,
      execute: () => ({ content: [] }),
    });
  });
  const pi = await rig.rpc();
  await pi.prompt("Hello");
  assert.equal(pi.warnings.length, 1);
  assert.match(pi.warnings[0], /already provides request_compaction/);
  assert.match(JSON.stringify(provider.turns[0].body.tools), /THEIRS/);
});
