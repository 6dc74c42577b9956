// Local servers whose real window is smaller than the declared one.
import { assert, assertAtMost, assertFinished, FREE, largest, SessionFile, sharingPi } from "./rig/index.ts";

const onBoth = sharingPi();
const REAL = 32_768;
const open = (rig, reads) =>
  rig.models({ "org/mid": { cost: FREE } }).open(new SessionFile("org/mid").work(reads, 2000));

onBoth("a server that silently drops the front of a prompt cuts at most 5 requests", async (rig, provider) => {
  provider.truncatesAt = REAL;
  const pi = await open(rig, 12);
  rig.reads(28, 2000);
  await pi.prompt("Work");
  await assertFinished(pi, provider);
  assertAtMost(provider.requests.filter(({ tokens }) => tokens > REAL).length, 5, "requests that were cut");
  assert.match(pi.warnings.join("\n"), /^(?=[^\n]*num_ctx)[^\n]*contextWindow[^\n]*$/);
});

onBoth("one odd figure, or no usage at all, is not that", async (rig, provider) => {
  for (const [count, usage] of [
    [1, { prompt: 9000, cached: 0 }],
    [8, { prompt: 0, cached: 0, output: 0 }],
  ]) {
    provider.requests = [];
    const pi = await open(rig, 14);
    rig
      .reads(1, 2000)
      .reads(count, 2000, { usage })
      .reads(9 - count, 2000);
    await pi.prompt("Work");
    assert.deepEqual([provider.summaries.length, pi.warnings], [0, []]);
    assert.ok(provider.turns.at(-1).tokens > 50_000);
  }
});

onBoth("the limit that a refusal states is used once it is confirmed", async (rig, provider) => {
  provider.rule = ({ tokens }) => {
    const message = `request (${tokens} tokens) exceeds the available context size (${REAL} tokens), try increasing it`;
    const error = { code: 400, message, type: "exceed_context_size_error", n_prompt_tokens: tokens, n_ctx: REAL };
    return tokens > REAL ? { status: 400, error } : undefined;
  };
  // Far above the limit, so that no guess from the refused size comes near it.
  const pi = await open(rig, 60);
  rig.reads(14, 2000);
  await pi.prompt("Work");
  await assertFinished(pi, provider);
  assertAtMost(provider.refusals.length, 3, "refusals");
  assert.ok(largest(provider.turns.slice(5)) > 0.7 * REAL);
});

onBoth("a real window of 32k behind a declared 200k gets a tail that suits it", async (rig, provider) => {
  provider.windows["org/mid"] = 32_000;
  const pi = await rig.reads(40, 2000).rpc("--model", "loopback/org/mid");
  await pi.prompt("Work");
  assert.equal(await pi.answer(), "Done.");
  assert.ok((await pi.compactions()).length <= 6, `${(await pi.compactions()).length} compactions`);
});
