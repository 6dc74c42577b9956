import { assert, holdSummaries, holdTurn, lastPrompts, onBoth, SessionFile } from "./rig/index.ts";

const large = () => new SessionFile().work(10, 8000);

async function choose(pi, model, answer) {
  const chosen = pi.setModel(model);
  const question = await pi.question();
  question.answer(answer);
  await chosen;
  return question;
}

onBoth("Yes compacts on the outgoing model and then switches, even with compaction disabled", async (rig, provider) => {
  const pi = await rig.settings({ compaction: { enabled: false } }).rpc(...rig.resume(large()));
  const { message, timeout } = await choose(pi, "small", true);
  assert.match(message, /8\d,\d{3} tokens.*loopback\/small.*64,000.*loopback\/big.*1,000,000/);
  assert.equal(timeout, 20_000);
  assert.equal(await pi.model(), "small");
  await pi.prompt("Hello");
  assert.deepEqual(
    provider.requests.map(({ kind, model }) => `${kind} ${model}`),
    ["summary big", "agent small"],
  );
  assert.deepEqual([provider.refusals, pi.warnings], [[], []]);
});

onBoth("No, or a failed compaction, leaves everything as it was", async (rig, provider) => {
  const pi = await rig.rpc(...rig.resume(large()));
  await pi.send("set_thinking_level", { level: "high" });
  provider.summarize = () => ({ status: 500 });
  for (const answer of [false, true]) {
    await choose(pi, "small", answer);
    const { model, thinkingLevel } = await pi.send("get_state");
    assert.deepEqual([model.id, thinkingLevel, await pi.compactions()], ["big", "high", []]);
  }
  assert.match(pi.notices.at(-1), /^error: Staying on loopback\/big, because the compaction failed: .*500/);
});

onBoth("a model whose last request failed is left with no question", async (rig, provider) => {
  provider.rule = ({ model }) => model === "big" && { status: 500, error: "Internal server error" };
  const pi = await rig.rpc(...rig.resume(large()));
  await pi.prompt("Hello");
  await pi.setModel("small");
  await pi.prompt("Again");
  assert.deepEqual([pi.ui("confirm"), await pi.answer()], [[], "Done."]);
  assert.deepEqual(new Set(provider.summaries.map(({ model }) => model)), new Set(["small"]));
});

onBoth("No returns to a model that only --model named", async (rig) => {
  const pi = await rig.rpc("--model", "loopback/unlisted", ...rig.resume(large()));
  await choose(pi, "small", false);
  assert.deepEqual([await pi.model(), pi.warnings], ["unlisted", []]);
});

onBoth("a switch that fits, grows the window or cycles asks nothing", async (rig) => {
  const pi = await rig.rpc("--models", "loopback/big,loopback/small", ...rig.resume(large()));
  await pi.setModel("org/mid");
  await pi.setModel("big");
  await pi.send("cycle_model");
  assert.equal(await pi.model(), "small");
  await pi.setModel("org/mid");
  assert.deepEqual([pi.ui("confirm"), await pi.model()], [[], "org/mid"]);
});

onBoth("with no UI the switch passes", async (rig, provider) => {
  rig.extension((pi) => {
    pi.registerCommand("small", { handler: (_, ctx) => pi.setModel(ctx.modelRegistry.find("loopback", "small")) });
  });
  assert.equal((await rig.print(...rig.resume(large()), "/small", "Hello")).stdout, "Done.\n");
  assert.deepEqual(
    provider.turns.map((turn) => turn.model),
    ["small"],
  );
});

onBoth("the size right after a compaction is estimated, and the result fits the target", async (rig, provider) => {
  const pi = await rig.rpc(...rig.resume(large()));
  await pi.send("compact");
  assert.match((await choose(pi, "tiny", true)).message, /context is 2\d,\d{3} tokens/);
  await pi.prompt("Hello");
  assert.deepEqual([provider.turns.map((turn) => turn.model), provider.refusals], [["tiny"], []]);
  assert.doesNotMatch(pi.notices.join(), /does not fit its window/);
});

onBoth("a result that cannot fit is said plainly", async (rig) => {
  rig.write("AGENTS.md", "A long rule. ".repeat(6000));
  const pi = await rig.rpc();
  rig.reads(5, 8000);
  await pi.prompt("Work");
  await choose(pi, "tiny", true);
  assert.match(pi.warnings.at(-1), /still does not fit its window of 16,000/);
});

onBoth("during a run the small model gets nothing until the context is compacted", async (rig, provider) => {
  const pi = await rig.rpc(...rig.resume(large()));
  const first = holdTurn(provider, { calls: [rig.read(10)] });
  rig.reads(2, 10);
  const last = holdTurn(provider, { calls: [rig.read(10)] });
  const run = pi.prompt("Work");
  await first.reached;
  pi.setModel("small");
  first.release();
  const question = await pi.question();
  await last.reached;
  assert.match(await pi.command("/autocompact"), /Pending +asking about loopback\/small/);
  question.answer(true);
  await pi.notice(/at the next pause/);
  last.release();
  await run;
  assert.deepEqual(
    provider.requests.map(({ model }) => model),
    ["big", "big", "big", "big", "big", "small"],
  );
  assert.deepEqual([provider.refusals, pi.all("agent_start").length, await pi.answer()], [[], 1, "Done."]);
});

onBoth(
  "a slow summary locks nobody out, and completes the switch unless another model was chosen",
  async (rig, provider) => {
    rig.extension((pi) => {
      const now = Date.now;
      pi.registerCommand("later", { handler: () => void (Date.now = () => now() + 180_000) });
    });
    const { summarize } = provider;
    for (const [meanwhile, expected] of [
      [undefined, "small"],
      ["org/mid", "org/mid"],
      ["big", "big"],
      ["small", "small"],
    ]) {
      provider.summarize = summarize;
      Object.assign(provider, { requests: [] });
      const release = holdSummaries(provider);
      const pi = await rig.rpc(...rig.resume(large()));
      const chosen = pi.setModel("small");
      (await pi.question()).answer(true);
      await pi.until(() => provider.summaries.length);
      await pi.command("/later");
      await chosen;
      if (meanwhile) await pi.setModel(meanwhile);
      assert.equal(await pi.model(), meanwhile ?? "big");
      if (expected === "small") release();
      await pi.until(async () =>
        expected === "small"
          ? (await pi.notes()).length && (await pi.model()) === "small"
          : provider.summaries[0].wasAborted,
      );
      assert.deepEqual([await pi.model(), pi.ui("confirm").length], [expected, 1]);
      assert.equal((await pi.notes()).length, expected === "small" ? 1 : 0);
    }
  },
);

onBoth("a switch and a request share one compaction, in either order", async (rig, provider) => {
  const request = ["request_compaction", { customInstructions: "FOCUS", continuationPrompt: "Next" }];
  for (const isSwitchFirst of [true, false]) {
    provider.requests = [];
    const pi = await rig.rpc(...rig.resume(large()));
    const release = holdSummaries(provider);
    const turn = holdTurn(provider, { calls: [request, rig.read(10)] });
    const run = pi.prompt("Work");
    await turn.reached;
    if (!isSwitchFirst) await pi.until(() => (turn.release(), provider.summaries.length));
    pi.setModel("small");
    (await pi.question()).answer(true);
    await pi.notice(/then switching/);
    turn.release();
    release();
    await run;
    assert.deepEqual(
      provider.requests.map(({ kind, model }) => `${kind} ${model}`),
      ["agent big", "summary big", "agent small"],
    );
    assert.deepEqual([lastPrompts(provider), provider.summaries[0].text.includes("FOCUS")], [["Work", "Next"], true]);
  }
});

onBoth("the dialog says why it asks when the context is below the window", async (rig) => {
  const pi = await rig.rpc(...rig.resume(new SessionFile().work(6, 8000)));
  const chosen = pi.setModel("small");
  (await pi.question()).answer(false);
  await chosen;
  assert.match(pi.ui("confirm")[0].message, /leaves only 1\d,\d{3} tokens for answers/);
});

onBoth("a program's prompt waits for the answer about the model that it chose", async (rig, provider) => {
  const pi = await rig.open(new SessionFile().work(12, 8000));
  const chosen = pi.setModel("small");
  const question = await pi.question();
  const run = pi.prompt("Review it");
  await pi.send("get_state");
  question.answer(true);
  await Promise.all([chosen, run]);
  assert.deepEqual(
    provider.turns.map(({ body }) => body.model),
    ["small"],
  );
});

onBoth("a prompt that another extension routes to a smaller model goes to no other", async (rig, provider) => {
  rig.extension((pi) =>
    pi.on(
      "before_agent_start",
      async (_, ctx) => void (await pi.setModel(ctx.modelRegistry.find("loopback", "small"))),
    ),
  );
  await (await rig.open(large())).prompt("Private");
  const terminal = await rig.tui(...rig.resume(large()));
  await terminal.submit("Private");
  await terminal.see(/Private[^]*Done\./);
  assert.deepEqual(new Set(provider.requests.map(({ model }) => model)), new Set(["small"]));
});
