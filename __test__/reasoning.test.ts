// What tells the kinds of reasoning apart in Pi's data:
// - `usage.reasoning` is the part of `usage.output` that was reasoning. A thinking block's text is only a summary.
// - Hidden: `usage.reasoning` is above 0 and the message has no thinking block.
// - Any kind: Pi sends a thinking block only to the `provider`, `api` and `model` that wrote it.
// - Dropped after a user's text: no field says so. Only the id does (Claude up to 4.5, GPT before 5.6), or a prompt
//   that shrinks after a user's message. These models lack `compat.forceAdaptiveThinking` and `supportsAdditionalTools`,
//   but so do many that keep their reasoning.
// - Bound to its prefix: on anthropic-messages, `compat.supportsMidConvoEffort` makes Pi send `drop_block`. Gateways'
//   entries for the same models lack it. A reply's `diagnostics` name what was voided: `anthropic_input_transformations`
//   or, on 1.10.0, `openai_input_transformations`.
import { assert, NEWEST, onBoth, prose } from "./rig/index.ts";

const HIDDEN = ["openrouter", "x-ai/grok-4.3"];
const BOUND = ["anthropic", "claude-opus-5-5"];
const BOUND_BEHIND_GATEWAY = ["vercel-ai-gateway", "anthropic/claude-opus-5.5"];
const UNTIL_USER_TEXT = ["anthropic", "claude-haiku-4-5"];
const REASONS = { reasoning: 3000 };

const start = async (rig, model) => rig.rpc("--model", (await rig.catalogue(...model)).key, "--thinking", "high");
const near = (value, truth) => Math.abs(value - truth) <= 0.15 * truth;

onBoth("the provider keeps, voids, drops and hides reasoning as each model's rule says", async (rig, provider) => {
  rig.extensions = [];
  rig.settings({ compaction: { keepRecentTokens: 2000 } });
  // For each model: the reasoning in the prompt within a run, after the next prompt, and after a compaction.
  const expected = [
    [BOUND, [6000, 6000, 0]],
    [BOUND_BEHIND_GATEWAY, [6000, 6000, "refused"]],
    [UNTIL_USER_TEXT, [6000, 0, 0]],
    [
      ["openai", "gpt-5.5"],
      [6000, 0, 0],
    ],
    [
      ["openai", "gpt-5.6-sol"],
      [6000, 6000, 3000],
    ],
    ...(rig.version === NEWEST
      ? [
          [
            ["openai", "gpt-6.2-sol"],
            [6000, 6000, 0],
          ],
        ]
      : []),
    [HIDDEN, [0, 0, 0]],
  ];
  for (const [model] of expected) await rig.catalogue(...model);
  const pi = await rig.rpc("--thinking", "high");
  const reasoningSent = async () => {
    await pi.prompt("Work");
    const { refused, messages } = provider.requests.at(-1);
    return refused ? "refused" : messages.reduce((sum, { reasoning }) => sum + reasoning, 0);
  };
  for (const [[name, id], sizes] of expected) {
    await pi.send("new_session");
    await pi.setModel(id, name);
    rig.reads(2, 2000, REASONS);
    const seen = [await reasoningSent(), await reasoningSent()];
    await pi.send("compact");
    assert.deepEqual([...seen, await reasoningSent()], sizes, id);
    const { message } = (await pi.entries("message")).find(({ message }) => message.role === "assistant");
    assert.equal(message.usage.reasoning, 3000, id);
    assert.equal(message.content[0].type, id === HIDDEN[1] ? "toolCall" : "thinking", id);
  }
});

for (const [kind, model] of Object.entries({ hidden: HIDDEN, voided: BOUND, dropped: UNTIL_USER_TEXT })) {
  onBoth(`with ${kind} reasoning, the kept tail and the size in our line are true`, async (rig, provider) => {
    const pi = await start(rig.settings({ piAutocompact: { defaultLimit: "50k", prepare: false } }), model);
    for (let n = 0; n < 40 && provider.summaries.length === 0; n++) {
      provider.script.push({ text: prose(1500, `answer-${n}`), ...REASONS });
      await pi.prompt(`Question ${n}`);
    }
    const { after } = (await pi.notes())[0];
    const sent = provider.requests.indexOf(provider.summaries.at(-1));
    await pi.prompt("More");
    const { tokens: empty } = provider.turns[0];
    const { tokens } = provider.requests[sent + 1];
    const kept = tokens - empty - provider.count(provider.requests[sent + 1].messages[1].text);
    assert.ok(near(kept, 20_000), `kept ${kept}`);
    assert.ok(near(after, tokens), `said ${after}, and sent ${tokens}`);
  });
}

/** Chooses the 200k model, and declines if that brings a question. */
async function switchAsks(pi) {
  const asked = pi.ui("confirm").length;
  let isChosen = false;
  const chosen = pi.setModel("org/mid").then(() => (isChosen = true));
  await pi.until(() => isChosen || pi.ui("confirm").length > asked);
  if (!isChosen) (await pi.question()).answer(false);
  await chosen;
  return pi.ui("confirm").length > asked;
}

for (const [kind, model, reasoning] of [
  ["hidden", HIDDEN, 1400],
  ["another model's", BOUND, 3500],
]) {
  onBoth(`${kind} reasoning neither fills nor empties the context in a switch`, async (rig, provider) => {
    await rig.catalogue(...model);
    const pi = await rig.rpc("--model", "loopback/org/mid");
    rig.reads(2, 2000);
    await pi.prompt("Work");
    await pi.setModel(model[1], model[0]);
    rig.reads(35, 2000, { reasoning });
    await pi.prompt("Work");
    assert.equal(await switchAsks(pi), false);
    // Pi itself counts that reasoning until the new model has answered, and so compacts.
    if (model === BOUND) return;
    // The rig's own models hide their reasoning too.
    rig.reads(35, 2000, { reasoning: 1400 });
    await pi.prompt("Work");
    assert.ok(near(provider.turns.at(-36).tokens, 77_000));

    await pi.setModel(model[1], model[0]);
    rig.reads(7, 9000);
    await pi.prompt("Work");
    assert.equal(await switchAsks(pi), true);
    assert.deepEqual([await pi.compactions(), provider.refusals], [[], []]);
  });
}

onBoth(
  "behind a gateway that refuses voided thinking, the session goes on after an idle compaction",
  async (rig, provider) => {
    rig.settings({ idleCompaction: { idleMinutes: 0.005, tokenThreshold: "50k" } });
    const pi = await start(rig, BOUND_BEHIND_GATEWAY);
    rig.reads(10, 4000, REASONS);
    await pi.prompt("Work");
    await pi.notice(/Idle compaction: compacted/);
    for (const text of ["First.", "Second."]) {
      rig.reads(1, 100, REASONS).provider.script.push({ text, ...REASONS });
      await pi.prompt("More");
      assert.equal(await pi.answer(), text);
    }
    await pi.quit();

    const resumed = await rig.rpc("--continue");
    await resumed.prompt("Again");
    assert.equal(await resumed.answer(), "Done.");
    assert.ok(
      provider.turns.at(-1).messages.some(({ reasoning }) => reasoning > 0),
      "newer reasoning is still sent",
    );
    assert.ok(provider.refusals.length <= 1, provider.refusals.join("\n"));
  },
);
