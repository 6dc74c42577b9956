// One odd reply sets no limit, and a real limit still lets the run finish. The models are from Pi's own catalogue.
import { assert, assertAtMost, assertFinished, largest, PIXEL, prose, SessionFile, onBoth } from "./rig/index.ts";

const OF_200K = ["anthropic", "claude-haiku-4-5"];
const OF_1M = ["anthropic", "claude-opus-5-5"];
const BARE_413 = { status: 413, error: null };

/** Refuses the first request that `applies` to. */
function refuseOnce(provider, fault, applies) {
  provider.rule = (request) => (provider.refusals.length === 0 && applies(request) ? fault : undefined);
}

/** Prompts once more if the first run stopped, as its user would. */
async function work(pi, provider, prompt = "Work", fields = {}) {
  await pi.prompt(prompt, fields);
  if (provider.script.length > 0) await pi.prompt("Go on");
  await assertFinished(pi, provider);
}

onBoth("one 413 with no body at 20k does not hold a 200k model down", async (rig, provider) => {
  const pi = await rig.open(new SessionFile(await rig.catalogue(...OF_200K)).work(11, 1500));
  refuseOnce(provider, BARE_413, ({ tokens }) => tokens > 20_000);
  rig.reads(20, 1500).reads(6, 15_000);
  await work(pi, provider);
  assertAtMost((await pi.compactions()).length, 2, "compactions");
  assert.ok(provider.refusals.length === 1 && provider.turns.at(-1).tokens > 130_000);
});

onBoth("one refusal of an image's bytes sets no limit in tokens", async (rig, provider) => {
  const pi = await rig.open(new SessionFile(await rig.catalogue(...OF_1M)).work(6, 8000));
  refuseOnce(provider, { status: 400, error: "decoded body exceeds 50331648 bytes" }, () => true);
  rig.reads(12, 8000);
  await work(pi, provider, "Look", { images: [PIXEL] });
  assertAtMost((await pi.compactions()).length, 1, "compactions");
  assert.ok(provider.turns.at(-1).tokens > 96_000);
});

onBoth("a 429 that says too many tokens compacts nothing", async (rig, provider) => {
  const pi = await rig.open(new SessionFile(await rig.catalogue(...OF_1M)).work(6, 8000));
  provider.rule = ({ kind }) => (kind === "agent" ? { status: 429, error: "Too many tokens today" } : undefined);
  await pi.prompt("Work");
  await pi.prompt("Again");
  provider.rule = () => undefined;
  await pi.prompt("Tomorrow");
  assert.deepEqual([provider.summaries.length, await pi.compactions(), await pi.answer()], [0, [], "Done."]);
  assert.ok(provider.turns[0].text.includes("old-0 100 "));
});

onBoth("one refused summary request sets no limit", async (rig, provider) => {
  const pi = await rig.open(new SessionFile(await rig.catalogue(...OF_200K)).chat(14, 4000));
  refuseOnce(provider, BARE_413, ({ kind }) => kind === "summary");
  await pi.attempt("compact");
  const compactions = (await pi.compactions()).length;
  rig.reads(8, 8000);
  await work(pi, provider);
  assert.deepEqual([provider.refusals.length, (await pi.compactions()).length], [1, compactions]);
  assert.ok(provider.turns.at(-1).tokens > 80_000);
});

const doubled = (reply) => (request) => ({ ...reply, usage: { prompt: 2 * request.tokens } });
const AT_150K = { piAutocompact: { defaultLimit: "150k" } };

onBoth("a doubled usage figure waits for a second one", async (rig, provider) => {
  const pi = await rig.settings(AT_150K).open(new SessionFile(await rig.catalogue(...OF_1M)).work(11, 8000));
  rig.reads(2, 500).provider.script.push(doubled({ calls: [rig.read(500)] }));
  rig.reads(3, 500);
  await work(pi, provider);
  assert.deepEqual([provider.summaries.length, await pi.compactions(), pi.warnings], [0, [], []]);

  for (let n = 0; n < 3; n++) provider.script.push(doubled({ calls: [rig.read(500)] }));
  await work(pi, provider);
  assert.equal((await pi.compactions()).length, 1);
});

onBoth("so does a session's first figure", async (rig, provider) => {
  const pi = await rig.settings(AT_150K).open(new SessionFile(await rig.catalogue(...OF_1M)));
  provider.script.push(doubled({ calls: [rig.read(8000), rig.read(8000), rig.read(8000)] }));
  rig.reads(3, 500);
  await work(pi, provider, prose(66_000, "paste"));
  assert.deepEqual([provider.summaries.length, await pi.compactions(), pi.warnings], [0, [], []]);
});

onBoth(
  "a doubled figure by which Pi leaves no room for any answer costs one compaction at most, not the session",
  async (rig) => {
    const { provider } = rig;
    // On a small window we raise the cap instead.
    for (const [session, cost] of [
      [new SessionFile("small").work(8, 4000), 1],
      [new SessionFile("tiny").work(4, 1000), 0],
    ]) {
      const pi = await rig.open(session);
      provider.requests.length = 0;
      provider.script.push(doubled({ calls: [rig.read(200)] }));
      rig.reads(2, 200);
      await pi.prompt("Read the files.");
      await assertFinished(pi, provider);
      const capped = provider.requests.filter(({ kind }) => kind === "capped");
      assertAtMost(capped.length, cost, "capped requests");
      assert.equal((await pi.compactions()).length, cost);
    }
  },
);

const perMinute = ({ tokens }) => {
  const error = `Request too large for model on tokens per minute (TPM): Limit 40000, Requested ${tokens}, please reduce your message size and try again.`;
  return tokens > 40_000 ? { status: 413, error } : undefined;
};

async function assertFewRefusals(rig, model) {
  const pi = await rig.open(new SessionFile(model).work(8, 4000));
  rig.reads(18, 3000);
  await pi.prompt("Work");
  await assertFinished(pi, rig.provider);
  assertAtMost(rig.provider.refusals.length, 3, "refusals");
  return pi;
}

onBoth("under a real window of 40k the run finishes with few refusals", async (rig, provider) => {
  const model = await rig.catalogue(...OF_200K);
  provider.windows[model.id] = 40_000;
  await assertFewRefusals(rig, model);
});

onBoth("so it does under a ceiling of 40k a minute, which is unlearned once it is lifted", async (rig, provider) => {
  provider.rule = perMinute;
  const pi = await assertFewRefusals(rig, await rig.catalogue("groq", "openai/gpt-oss-120b"));
  assert.ok(provider.refusals.length > 0);
  provider.rule = () => undefined;
  provider.agent = ({ tokens }) =>
    tokens > 50_000 || provider.turns.length > 100 ? { text: "Done." } : { calls: [rig.read(2000)] };
  await pi.prompt("More");
  assert.ok(largest(provider.turns) > 50_000);
});

onBoth("entries of old sessions that Pi can send are sized, compacted and recorded", async (rig, provider) => {
  // Pi can send an answer that is a plain string only to its summarizer, so that one lies before the cut.
  const session = new SessionFile(await rig.catalogue(...OF_1M))
    .message({ role: "user", content: "A plain prompt" })
    .assistant("x");
  session.entries.at(-1).message.content = "A plain answer";
  session.user("More").assistant("x");
  session.entries.at(-1).message.content = null;
  session.user("Again").tools(["read", { path: "a" }, "x"]);
  session.entries.at(-1).message.content = null;
  session.work(10, 8000).user("Last").assistant("x");
  session.entries.at(-1).message.content = null;
  const pi = await rig.settings({ piAutocompact: { defaultLimit: "50k" } }).open(session);
  await pi.prompt("Work");
  assert.deepEqual([pi.warnings, await pi.answer(), (await pi.notes()).length], [[], "Done.", 1]);
  assert.match(provider.turns[0].text, /\[User\] A plain prompt\n\[Agent\] A plain answer/);
});
