// Pi's defaults keep 20,000 tokens and reserve 16,384, which leaves no room on a small window.
import { readFileSync } from "node:fs";
import { assert, assertAtMost, assertFinished, FREE, prose, SessionFile, onBoth } from "./rig/index.ts";

async function open(rig, contextWindow, settings, fill = (session) => session) {
  rig.models({ local: { contextWindow, maxTokens: contextWindow, cost: FREE } }).settings(settings);
  return rig.open(fill(new SessionFile("local")));
}

/** Gives the number of compactions. */
async function work(rig, pi, reads, tokens) {
  const { provider } = rig.reads(reads, tokens);
  await pi.prompt("Read the files.");
  await assertFinished(pi, provider);
  assert.deepEqual(provider.refusals, []);
  const room = provider.requests.map(({ body }) => body.max_tokens ?? body.max_completion_tokens);
  assert.ok(Math.min(...room) >= 400, `a request had room for ${Math.min(...room)} tokens of answer`);
  return (await pi.compactions()).length;
}

/** The size of each request that came straight after a compaction. */
const restingSizes = ({ turns }) => turns.filter((turn, n) => turn.tokens < turns[n - 1]?.tokens).map((t) => t.tokens);

onBoth("40 reads of 2k on 32k cause at most 10 compactions, and no setting is written", async (rig, provider) => {
  // Counted as Pi estimates them, the 20,000 that it keeps still fit, and it compacts after every read.
  provider.count = (text) => Math.ceil(text.length / 4);
  const pi = await open(rig, 32_768);
  const settings = readFileSync(rig.settingsPath, "utf8");
  assertAtMost(await work(rig, pi, 40, "word ".repeat(1600)), 10, "compactions");
  assert.deepEqual([readFileSync(rig.settingsPath, "utf8"), pi.warnings], [settings, []]);
});

for (const [name, window, system, reads, tokens, most] of [
  ["8k", 8192, 0, 12, 200, 4],
  ["16k", 16_384, 0, 22, 1000, 6],
  ["32k with a system prompt of 15k", 32_768, 12_600, 20, 2000, 10],
]) {
  onBoth(`on ${name}, ${reads} reads of ${tokens} cause at most ${most} compactions`, async (rig, provider) => {
    if (system) rig.write("AGENTS.md", prose(system, "rule"));
    assertAtMost(await work(rig, await open(rig, window), reads, tokens), most, "compactions");
    assert.ok(provider.turns[0].tokens > system);
  });
}

onBoth("on 64k Pi's own values stand", async (rig, provider) => {
  const pi = await open(rig, 64_000, {}, (session) => session.work(18, 2000));
  assertAtMost(await work(rig, pi, 10, 2000), 1, "compactions");
  assert.ok(restingSizes(provider)[0] > 21_000, String(restingSizes(provider)));
});

onBoth("/compact keeps a tail that suits the window too", async (rig, provider) => {
  const pi = await open(rig, 32_768, {}, (session) => session.work(12, 1000));
  await pi.attempt("compact");
  await pi.prompt("Go on");
  assert.match(provider.turns[0].text, /SUMMARY-\d/);
  assertAtMost(provider.turns[0].tokens, 12_000, "tokens after it");
});

onBoth("a keepRecentTokens that the user set is obeyed", async (rig, provider) => {
  const pi = await open(rig, 32_768, { compaction: { keepRecentTokens: 12_000 } }, (session) => session.work(6, 2000));
  await work(rig, pi, 10, 2000);
  const sizes = restingSizes(provider);
  assert.ok(sizes.length > 0 && sizes.every((size) => size > 14_000), String(sizes));
});

onBoth("with rescue off, Pi's values are left alone", async (rig, provider) => {
  const pi = await open(rig, 40_000, { piAutocompact: { rescue: false } }, (session) => session.work(13, 2000));
  assert.ok((await work(rig, pi, 5, 2000)) >= 4);
  assert.ok(provider.turns.every(({ tokens }) => tokens > 22_000));
});

onBoth("/autocompact 10k just works on 16k", async (rig, provider) => {
  const pi = await open(rig, 16_384);
  await pi.command("/autocompact 10k");
  assert.deepEqual(pi.warnings, []);
  await work(rig, pi, 22, 1000);
  assertAtMost(provider.summaries.length, 8, "summaries");
  assert.ok(provider.turns.every(({ tokens }) => tokens < 11_000) && pi.warnings.length === 0);
});

onBoth("a lowered keepRecentTokens does not leave Pi's reserve to take the whole of 16k", async (rig, provider) => {
  const pi = await open(rig, 16_384, {
    compaction: { keepRecentTokens: 2000 },
    piAutocompact: { defaultLimit: "10k" },
  });
  await work(rig, pi, 22, 1000);
  assertAtMost(provider.summaries.length, 8, "summaries");
});

onBoth("values of the user's that compact nearly every turn earn one warning, whose JSON cures it", async (rig) => {
  const own = { compaction: { keepRecentTokens: 16_000, reserveTokens: 16_000 } };
  const pi = await open(rig, 32_768, own, (session) => session.work(9, 2000));
  assert.ok((await work(rig, pi, 10, 2000)) >= 6);
  const advice = pi.warnings.filter((warning) => /"keepRecentTokens"/.test(warning));
  assert.equal(advice.length, 1);
  const json = JSON.parse(advice[0].match(/\{[^]*\}/)[0]);
  const settings = json.compaction ? json : { compaction: json };
  assert.match(JSON.stringify(settings), /"reserveTokens":\d/);
  assertAtMost(
    await work(rig, await open(rig, 32_768, settings, (session) => session.work(9, 2000)), 10, 2000),
    3,
    "then",
  );
});

onBoth("neither our tools nor our compaction cuts short an answer that has room", async (rig, provider) => {
  const capOf = ({ body }) => body.max_tokens ?? body.max_completion_tokens;
  provider.count = (text) => Math.ceil(text.length / 4);
  for (const [window, agents] of [
    [16_384, 9800],
    [16_384, 12_000],
    [8192, 2000],
    [6144, 0],
  ]) {
    rig.models({ little: { contextWindow: window, maxTokens: window / 2 } }).write("AGENTS.md", prose(agents));
    // As vLLM does.
    provider.rule = (request) =>
      request.tokens + capOf(request) > window && { status: 400, error: "no room for that output" };
    provider.agent = (request) => ({ text: prose(330), isCutOff: capOf(request) < 250 });
    const pi = await rig.open(new SessionFile("little"));
    for (let count = 0; count < 6; count++) await pi.prompt(`Question ${count}`);
    assert.deepEqual(
      [provider.turns.map(capOf).filter((cap) => cap < 250), provider.refusals],
      [[], []],
      `${window}, ${agents}`,
    );
  }
});

onBoth("ahead of stock Pi, no compaction takes a pasted document or frees next to nothing", async (rig, provider) => {
  provider.count = (text) => Math.ceil(text.length / 4);
  provider.agent = () => ({ text: prose(600) });
  for (const [window, agents, paste] of [
    [32_768, 0, 30_000],
    [16_384, 0, 10_000],
    [32_768, 28_000, 10],
  ]) {
    rig.write("AGENTS.md", prose(agents));
    const pi = await open(rig, window);
    for (let count = 0; count < 6; count++) await pi.prompt(count ? "And then?" : prose(paste, "paste"));
    assert.deepEqual(await pi.compactions(), [], `${window}, ${agents}, ${paste}`);
    for (let count = 0; count < 10; count++) await pi.prompt("And then?");
    assertAtMost((await pi.compactions()).length, 2, "compactions");
    assert.ok(provider.turns.at(-1).tokens < window - 4096);
  }
});

for (const [window, system, reads, tokens, answerTokens] of [
  [8192, 0, 5, 300, 900],
  [32_768, 10_000, 3, 1500, 11_000],
]) {
  onBoth(
    `on ${window}, an answer that fills the window reaches the user before it is compacted`,
    async (rig, provider) => {
      const answer = prose(answerTokens, "answer");
      const script = () => rig.reads(reads, tokens).provider.script.push({ text: answer, reasoning: answerTokens / 5 });
      rig.write("AGENTS.md", prose(system, "rule"));
      const pi = await open(rig, window, { defaultModel: "local" });
      script();
      await pi.prompt("Review");
      assert.equal((await pi.answer())?.trim(), answer.trim());
      await pi.prompt("Fix the second point");
      assert.deepEqual([await pi.answer(), provider.refusals], ["Done.", []]);
      script();
      assert.equal((await rig.print("Review")).stdout.trim(), answer.trim());
    },
  );
}
