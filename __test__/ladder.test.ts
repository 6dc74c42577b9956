// After a failed summary we try what could cure that failure, and last of all write one with no model.
import { bringAbout, BY_NO_MODEL, CAUSES, TASK, taskWith } from "./rig/causes.ts";
import {
  assert,
  assertAtMost,
  assertFinished,
  assertWhole,
  mockSummary,
  occurrences,
  PIXEL,
  PRICES,
  prose,
  SessionFile,
  onBoth,
} from "./rig/index.ts";

const DOWN = { status: 400, error: "The summarizer is out of order" };
const outputLimit = ({ body }) => body.max_tokens ?? body.max_completion_tokens;
const lines = async (pi) => (await pi.notes()).map(({ text }) => text).join("\n");

/** A run of `reads` more reads on a session that already has 22, which is just below Pi's trigger. */
async function run(rig, cause, reads, ...settings) {
  const pi = await bringAbout(rig, cause, taskWith(22), ...settings);
  rig.reads(reads, 2000);
  await pi.prompt("Go on");
  return pi;
}

function assertWrittenByModel({ turns }) {
  assert.match(turns.at(-1).text, /SUMMARY-\d/);
  assert.ok(turns.every(({ text }) => !BY_NO_MODEL.test(text)));
}

function screenshots(session, count) {
  for (let n = 0; n < count; n++) {
    session.tools(["read", { path: `shot-${n}.png` }, "Read image file [image/png]"]);
    session.entries.at(-1).message.content.push(PIXEL);
  }
  return session.assistant("Taken.");
}

/** Pastes a log of `tokens`, of which at most two windows may be billed. */
async function assertClipped(rig, cause, model, tokens) {
  const { provider } = rig;
  const half = prose(tokens / 2, "log");
  const log = `LOG-START\n${half}\nmiddlemost kumquat\n${half}\nLOG-END`;
  const session = new SessionFile(model).chat(2, 100);
  const pi = await bringAbout(rig, cause, cause.first ? session.user(log) : session);
  await pi.prompt(cause.first ? "Go on" : log, { patienceMs: 120_000 });
  await assertFinished(pi, provider);
  const billed = provider.requests.filter(({ refused }) => !refused);
  const total = billed.reduce((sum, request) => sum + request.tokens, 0);
  assertAtMost(total, 2 * provider.windows[model], "billed tokens");
  for (const end of ["LOG-START", "LOG-END"]) assert.ok(billed.some(({ text }) => text.includes(end)));
  assert.match(pi.notices.join(), /middle|clipped/);
  return pi;
}

for (const [name, cause] of Object.entries(CAUSES)) {
  onBoth(`${name}: with every summary refused, 45 reads finish with the task in view`, async (rig, provider) => {
    provider.summarize = () => DOWN;
    const session = taskWith(15);
    const pi = await bringAbout(rig, cause, session);
    assert.deepEqual(await pi.compactions(), []);
    rig.reads(30, 2000);
    await pi.prompt("Go on");
    await assertFinished(pi, provider);
    assertAtMost(provider.summaries.length, 12, "summary requests");
    assert.ok(provider.turns.every(({ text }) => text.includes(TASK)));
    const lastWhole = provider.turns.findLast(({ text }) => text.includes("old-0 100 "));
    assert.ok(lastWhole.tokens > 54_000, `the history went at ${lastWhole.tokens}, when it still fitted`);
    assert.match(provider.turns.at(-1).text, BY_NO_MODEL);
    assert.match(await lines(pi), /no model|without a model/i);
    assertWhole(rig, session);
  });

  onBoth(`${name}: a summaryModel writes what the session's model cannot`, async (rig, provider) => {
    const { summarize } = provider;
    provider.summarize = (request) => (request.model === "small" ? DOWN : summarize(request));
    const pi = await run(rig, cause, cause.first ? 0 : 12, { summaryModel: "loopback/org/mid" });
    await assertFinished(pi, provider);
    assertWrittenByModel(provider);
    if (provider.summaries[0].model === "small") assert.match(await lines(pi), /org\/mid/);
  });

  onBoth(`${name}: when thinking uses all of the output, a lower effort writes it`, async (rig, provider) => {
    const { summarize } = provider;
    provider.summarize = (request) =>
      request.body.reasoning_effort === "high"
        ? { reasoning: outputLimit(request), isCutOff: true }
        : summarize(request);
    rig.models({ small: { reasoning: true } });
    const pi = await bringAbout(rig, { limit: cause.limit }, taskWith(22));
    await pi.send("set_thinking_level", { level: "high" });
    await cause.first?.(pi);
    rig.reads(cause.first ? 0 : 12, 2000);
    await pi.prompt("Go on");
    await assertFinished(pi, provider);
    assertWrittenByModel(provider);
    assert.equal(provider.summaries[0].body.reasoning_effort, "high");
    assert.ok(provider.turns.every(({ body }) => body.reasoning_effort === "high"));
  });

  onBoth(`${name}: a summary that was cut off is asked for again with a length`, async (rig, provider) => {
    const { summarize } = provider;
    provider.summarize = (request) =>
      /\d (words|tokens)/.test(request.text.slice(-3000))
        ? summarize(request)
        : { text: `${mockSummary("CUT-OFF")}\n${prose(1000, "-")}`, isCutOff: true };
    const pi = await run(rig, cause, cause.first ? 0 : 12);
    await assertFinished(pi, provider);
    assertWrittenByModel(provider);
    assert.match(provider.summaries[1].text.slice(-3000), /\d (words|tokens)/);
    assert.ok(provider.turns.every(({ text }) => !text.includes("CUT-OFF")));
  });

  onBoth(`${name}: a raised reserveTokens allows as long a summary as in Pi`, async (rig, provider) => {
    rig.models({ small: { contextWindow: 100_000, maxTokens: 50_000 } });
    // Only the first request fails, so that the second is ours for every cause.
    const { summarize } = provider;
    provider.summarize = (request) => (provider.summaries.length === 1 ? { text: "" } : summarize(request));
    const session = taskWith(24);
    const pi = await bringAbout(rig, cause, session, {}, { compaction: { reserveTokens: 50_000 } });
    rig.reads(4, 500);
    await pi.prompt("Go on");
    assertWrittenByModel(provider);
    assert.ok(outputLimit(provider.summaries.at(-1)) >= 40_000, String(provider.summaries.map(outputLimit)));
  });

  onBoth(`${name}: with 50 images a request, 60 screenshots do not stop the run`, async (rig, provider) => {
    const error = "Exceeded maximum number of images (50) allowed in the request.";
    provider.rule = ({ text }) => (occurrences(text, "[image]") > 50 ? { status: 400, error } : undefined);
    const session = screenshots(new SessionFile("big").user(TASK), 48);
    const limit = cause.limit.defaultLimit ? { defaultLimit: "150k" } : {};
    const pi = await bringAbout(rig, { ...cause, limit }, session, {}, { images: { autoResize: false } });
    const path = rig.write("shot.png", Buffer.from(PIXEL.data, "base64"));
    const count = cause.first ? 36 : 12;
    for (let n = 0; n < count; n += 2) provider.script.push({ calls: Array(2).fill(["read", { path }]) });
    await pi.prompt("Go on");
    await assertFinished(pi, provider);
    assert.ok(provider.refusals.length > 0);
    assertAtMost(provider.refusals.length, 4, "refusals");
    assert.ok(provider.turns.every(({ text }) => text.includes(TASK)));
    assert.ok(provider.turns.slice(1).every(({ messages }) => occurrences(messages.at(-1).text, "[image]") === 2));
  });

  onBoth(`${name}: a paste of more than four windows is clipped, and recall has its middle`, async (rig) => {
    const pi = await assertClipped(rig, cause, "small", 400_000);
    assert.match(await pi.command("/autocompact recall kumquat"), /middlemost kumquat/);
  });

  onBoth(`${name}: once a model can write again, it reads what the last resort stood for`, async (rig, provider) => {
    const { summarize } = provider;
    // Before the agent's request has been refused, only an answer shows that the model is up.
    provider.summarize = () => (cause.first ? { text: " " } : DOWN);
    const pi = await bringAbout(rig, cause, taskWith(33));
    if (cause.first) assert.equal((await pi.compactions()).length, 1);
    await pi.prompt("Go on");
    assert.match(provider.turns[0].text, BY_NO_MODEL);

    Object.assign(provider, { summarize, requests: [] });
    rig.reads(cause.first ? 3 : 16, 2000);
    await pi.prompt("More");
    await cause.first?.(pi);
    await pi.prompt("Last");
    const read = provider.summaries.map(({ text }) => text).join();
    assert.ok(read.includes("old-0 5 ") && read.includes("old-20 5 "), "the originals were not read");
    assert.doesNotMatch(read + provider.turns.at(-1).text, BY_NO_MODEL);
    assert.match(provider.turns.at(-1).text, /SUMMARY-\d/);
  });
}

onBoth("of a 12 MB paste on a 200k model at most two windows are billed", async (rig) => {
  await assertClipped(rig, CAUSES["Pi's trigger"], "org/mid", 4_000_000);
});

onBoth("with rescue off there is no last resort", async (rig, provider) => {
  provider.summarize = () => DOWN;
  const pi = await bringAbout(rig, CAUSES["our threshold"], taskWith(33), { rescue: false });
  await pi.prompt("Go on");
  await pi.attempt("compact");
  assert.deepEqual([await pi.compactions(), provider.turns], [[], []]);
});

onBoth("our summary reads the originals behind another extension's placeholder", async (rig, provider) => {
  const session = taskWith(15, "big").user("Second task");
  const theirs = { summary: "[compacted:7f3a]", firstKeptEntryId: session.lastId, tokensBefore: 33_000 };
  session.assistant("Yes.").add({ type: "compaction", ...theirs, fromHook: true, details: { state: "opaque" } });
  const pi = await rig.settings({ piAutocompact: { defaultLimit: "50k" } }).open(session.work(5, 6000));
  rig.reads(5, 6000);
  await pi.prompt("Go on");
  assert.match(provider.turns.at(-1).text, /SUMMARY-\d/);
  assert.ok(provider.summaries.some(({ text }) => text.includes(TASK) && text.includes("old-12 5 ")));
});

for (const cache of ["warm", "cold"]) {
  onBoth(
    `under auto on a ${cache} cache, the user hears of failing summaries by the third, once`,
    async (rig, provider) => {
      rig.models({ big: { cost: { ...PRICES, cacheRead: 3 } } }).settings({ piAutocompact: { summary: "standard" } });
      provider.summarize = () => ({ text: "" });
      const pi = await rig.open(new SessionFile().work(11, 8000));
      if (cache === "warm") await pi.prompt("Hello");
      await pi.command("/autocompact auto");
      let failuresUnheard = 0;
      provider.agent = () => {
        if (pi.warnings.length === 0) failuresUnheard = provider.summaries.length;
        const isOver = provider.summaries.length >= 5 || provider.turns.length > 40;
        return isOver ? { text: "Done." } : { calls: [rig.read(100)], delay: 10 };
      };
      await pi.prompt("Work");
      assert.ok(provider.summaries.length >= 4, `only ${provider.summaries.length} summaries failed`);
      assertAtMost(failuresUnheard, 3, "failures with no notice");
      assert.match(pi.warnings.join("\n"), /^[^\n]*blank[^\n]*$/);
    },
  );
}
