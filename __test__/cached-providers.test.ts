// Cached summaries on Pi's own catalogue models.
import { assert, NEWEST, onBoth, PIXEL } from "./rig/index.ts";

const CACHED = { piAutocompact: { defaultLimit: "50k", summary: "cached" } };
const listOf = ({ body }) => (body.input ? "input" : "messages");

/** Runs until a compaction, and gives its one summary request and the agent's request that it repeats. */
async function summaryOn(rig, pi, [name, id]) {
  const { provider } = rig;
  await pi.send("new_session");
  await pi.setModel(id, name);
  provider.requests = [];
  rig.reads(13, 4000, { reasoning: 100 });
  await pi.prompt("Look at this", { images: [PIXEL] });
  assert.deepEqual([provider.refusals, provider.summaries.map(({ kind }) => kind)], [[], ["cached"]], `${name}/${id}`);
  assert.equal((await pi.compactions()).length, 1);
  const [summary] = provider.summaries;
  const repeated = provider.turns.find(({ tokens }) => tokens === summary.cached);
  assert.ok(repeated?.tokens > 30_000, `${name}/${id} read ${summary.cached} tokens from the cache`);
  return { summary, repeated };
}

onBoth("a cached summary is the agent's own request in all but its last message, headers included", async (rig) => {
  const models = [
    ["openai-codex", "gpt-6-sol"],
    [rig.version === NEWEST ? "azure" : "azure-openai-responses", "gpt-6-sol"],
    ["github-copilot", "gpt-6-sol"],
    ["github-copilot", "claude-opus-4.8"],
    ["github-copilot", rig.version === NEWEST ? "gemini-4-carbon" : "gemini-3.7-flash"],
    ["anthropic", "claude-opus-5-5"],
  ];
  for (const model of models) await rig.catalogue(...model);
  const pi = await rig.settings({ ...CACHED, transport: "sse" }).rpc("--thinking", "high");
  for (const model of models) {
    const { summary, repeated } = await summaryOn(rig, pi, model);
    const list = listOf(summary);
    assert.deepEqual({ ...summary.body, [list]: summary.body[list].slice(0, -1) }, repeated.body);
    const stable = ({ headers }) => ({ ...headers, "content-length": "", "x-stainless-timeout": "" });
    assert.deepEqual(stable(summary), stable(repeated));
  }
});

onBoth("on a subscription, a cached summary leaves the agent's socket to the agent", async (rig, provider) => {
  const model = ["openai-codex", "gpt-6-sol"];
  await rig.catalogue(...model);
  const { summary } = await summaryOn(rig, await rig.settings(CACHED).rpc("--thinking", "high"), model);
  assert.equal(summary.headers["x-socket"], undefined);
  const whole = provider.turns.filter(({ headers }) => headers["x-socket"] !== "continued");
  assert.equal(whole.length, 2, "only the first request and the compacted one start anew");
});

onBoth("the instruction does not follow a system update, which Anthropic would refuse", async (rig, provider) => {
  const { key } = await rig.catalogue("anthropic", "claude-opus-5-5");
  rig.settings({ piAutocompact: { ...CACHED.piAutocompact, prepare: false } }).extension((pi) => {
    let results = 0;
    pi.on("tool_result", () => void (++results === 11 && pi.setActiveTools(["read", "bash"])));
  });
  const pi = await rig.rpc("--model", key);
  rig.reads(13, 4000);
  await pi.prompt("Work");
  const [summary] = provider.summaries;
  assert.equal(provider.requests[provider.requests.indexOf(summary) - 1].messages.at(-1).role, "system");
  assert.deepEqual([provider.refusals, provider.summaries.map(({ kind }) => kind)], [[], ["cached"]]);
  assert.ok(summary.cached > 0.8 * summary.tokens);
});
