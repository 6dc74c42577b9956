import {
  assert,
  assertFinished,
  countTokens,
  FREE,
  mockSummary,
  occurrences,
  onBoth,
  PIXEL,
  prose,
  SessionFile,
} from "./rig/index.ts";

const CACHED = { defaultLimit: "50k", summary: "cached" };
const kinds = (provider) => provider.summaries.map(({ kind, model }) => `${kind} ${model}`);

for (const api of ["openai-completions", "openai-responses", "anthropic-messages"]) {
  onBoth(`a cached summary is the agent's last request plus one instruction on ${api}`, async (rig, provider) => {
    rig.models({}, api).settings({ piAutocompact: CACHED, images: { blockImages: true } });
    rig.extension((pi) => {
      pi.on("context", ({ messages }) => ({
        messages: JSON.parse(JSON.stringify(messages).replaceAll("SECRET", "hidden")),
      }));
      pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: `${systemPrompt} Be terse.` }));
      pi.on("before_provider_headers", ({ headers }) => void (headers["x-gateway"] = "yes"));
    });
    const pi = await rig.rpc("--thinking", "high");
    rig.reads(24, 4000);
    await pi.prompt("The SECRET rule", { images: [PIXEL] });

    assert.ok((await pi.compactions()).length >= 2);
    assert.match(provider.summaries[1].text, /<earlier-conversation>/);
    for (const summary of provider.summaries) {
      const last = provider.turns.findLast(
        (turn) => turn.messages.length === summary.messages.length - 1 && turn.tokens === summary.cached,
      );
      const list = api === "openai-responses" ? "input" : "messages";
      assert.deepEqual({ ...summary.body, [list]: summary.body[list].slice(0, -1) }, last.body);
      const stable = (headers) => ({ ...headers, "content-length": "", "x-stainless-timeout": "" });
      assert.deepEqual(stable(summary.headers), stable(last.headers));
      assert.match(summary.messages.at(-1).text, /## Goal[^]*## Critical Context/);
      assert.doesNotMatch(summary.text, /SECRET|\[image\]/);
    }
    const misses = provider.turns.filter((turn, n) => n > 0 && turn.cached < provider.turns[n - 1].tokens);
    assert.equal(misses.length, (await pi.compactions()).length);
  });
}

const SLOW_NEIGHBOURS = {
  "no other extension": () => {},
  "a slow context handler": (pi) => pi.on("context", () => new Promise((go) => setTimeout(go, 80))),
  "a slow payload handler": (pi) => pi.on("before_provider_request", () => new Promise((go) => setTimeout(go, 80))),
};

for (const [name, neighbour] of Object.entries(SLOW_NEIGHBOURS)) {
  onBoth(`beside ${name}, a summary in mid-run repeats a request that has been answered`, async (rig, provider) => {
    const pi = await rig.settings({ piAutocompact: CACHED }).extension(neighbour).rpc();
    rig.reads(13, 4000, { delay: 50 });
    await pi.prompt("Work");
    assert.deepEqual(
      provider.summaries.map(({ kind, tokens, cached }) => [kind, tokens - cached < 1000]),
      [["cached", true]],
    );
  });
}

onBoth("a cached summary falls back to the standard one, and two misses end its use", async (rig, provider) => {
  const pi = await rig.settings({ piAutocompact: CACHED }).rpc();
  const { summarize } = provider;
  for (const [fault, expected, compactions = 2] of [
    [{ calls: [["write", { path: "never.txt", content: "" }]] }, ["cached", "summary", "cached", "summary"]],
    [{ status: 400, error: "prompt is too long" }, ["cached", "summary", "cached", "summary"]],
    [{ text: "" }, ["cached", "summary", "cached", "summary"]],
    [
      { text: mockSummary("Of nothing."), usage: { prompt: 300, cached: 0 } },
      ["cached", "summary", "cached", "summary"],
    ],
    [{ text: mockSummary("Fine."), usage: { cached: 0 } }, ["cached", "cached", "summary"], 3],
  ]) {
    await pi.send("new_session");
    provider.requests = [];
    provider.summarize = (request) => (request.kind === "cached" ? fault : summarize(request));
    rig.reads(compactions === 2 ? 19 : 26, 4000);
    await pi.prompt("Work");
    assert.deepEqual(
      provider.summaries.map(({ kind }) => kind),
      expected,
      JSON.stringify(fault),
    );
    assert.equal((await pi.compactions()).length, compactions);
  }
  assert.ok(pi.all("tool_execution_start").every((event) => event.toolName === "read"));
});

onBoth("a request that the server refused is not sent again as a cached summary", async (rig, provider) => {
  const pi = await rig.models({ small: { cost: FREE } }).rpc("--model", "loopback/small");
  rig.reads(9, 4000);
  // Text this dense is refused where an estimate lets it through.
  provider.count = (text) => countTokens(text) + 30_000 * occurrences(text, "DENSE");
  provider.script.push({ calls: [rig.read("DENSE")] });
  await pi.prompt("Work");
  await assertFinished(pi, provider);
  assert.deepEqual([provider.refusals.length, kinds(provider)], [1, ["summary small"]]);
});

onBoth("unset, auto takes the cached prefix where that is cheaper", async (rig, provider) => {
  const pi = await rig.rpc("--model", "loopback/small", "--autocompact", "auto");
  for (let n = 0; n < 12; n++) provider.script.push({ text: prose(4000), calls: [rig.read(10)] });
  await pi.prompt("Work");
  assert.equal(kinds(provider)[0], "cached small");
});

onBoth("summaryModel writes the summaries, and the session's model takes over if it fails", async (rig, provider) => {
  rig.settings({ piAutocompact: { defaultLimit: "50k", summaryModel: "loopback/org/mid", prepare: false } });
  const pi = await rig.rpc(...rig.resume(new SessionFile().work(10, 8000)));
  await pi.prompt("Hello");
  provider.summarize = ({ model }) => (model === "big" ? { text: mockSummary("Fallback.") } : { status: 500 });
  rig.reads(3, 8000);
  await pi.prompt("Work");
  assert.deepEqual(kinds(provider), ["summary org/mid", "summary org/mid", "summary big"]);
  assert.deepEqual([(await pi.compactions()).length, pi.warnings], [2, []]);
});
