// The agent never works on a bad summary, whoever asked for it and whoever wrote it.
import { bringAbout, BY_NO_MODEL, CAUSES, TASK, taskWith } from "./rig/causes.ts";
import { assert, assertAtMost, assertFinished, assertWhole, SessionFile, onBoth } from "./rig/index.ts";

const instructionOf = ({ messages }) =>
  messages
    .at(-1)
    .text.split(/<\/conversation>|<\/previous-summary>|# Instructions/)
    .at(-1)
    .trim();
const BAD = {
  blank: () => "",
  "the instruction": instructionOf,
  "the template": (request) => instructionOf(request).replace(/^[^]*?(?=## )/, ""),
};
const DOUBTFUL = {
  "a refusal": () => "I'm sorry, but I can't help with that request.",
  "a request for the conversation": () => "Please provide the conversation that you would like me to summarize.",
  "another subject": () => "Paris is the capital of France, and it lies on the Seine.",
};
const isWhole = ({ text }) => text.includes("old-0 100 ");
const isSound = ({ text }) => /SUMMARY-\d/.test(text);
const isInstant = ({ text }) => BY_NO_MODEL.test(text);

/** Makes the first `count` summaries bad. Gives the texts that were returned. */
function lie(provider, write, count = Infinity) {
  const { summarize } = provider;
  const texts = [];
  provider.summarize = (request) =>
    texts.length < count ? (texts.push(write(request)), { text: texts.at(-1) }) : summarize(request);
  return texts;
}

function assertNeverSent({ turns }, texts, name) {
  assert.ok(texts.length > 0, `${name}: no summary was asked for`);
  for (const turn of turns) {
    assert.ok(isWhole(turn) || isSound(turn) || isInstant(turn), `${name} replaced the history`);
    assert.ok(!texts.some((text) => text && turn.text.includes(text.slice(0, 200))), `${name} was sent`);
  }
}

for (const [name, cause] of Object.entries(CAUSES)) {
  onBoth(`${name}: no bad summary stays, and the history comes back where it fits`, async (rig, provider) => {
    for (const [kind, write] of Object.entries(BAD)) {
      provider.requests = [];
      const texts = lie(provider, write);
      const session = taskWith(23);
      const pi = await bringAbout(rig, cause, session);
      rig.reads(1, 10);
      await pi.prompt("Go on");
      await assertFinished(pi, provider);
      assertNeverSent(provider, texts, kind);
      assert.ok(provider.turns.every(isWhole) && (name === "/compact" || pi.warnings.length > 0), kind);
      assertWhole(rig, session);
    }
  });

  onBoth(`${name}: a doubtful text never stands alone`, async (rig, provider) => {
    for (const [kind, write] of Object.entries(DOUBTFUL)) {
      provider.requests = [];
      const texts = lie(provider, write);
      await (await bringAbout(rig, cause, taskWith(23))).prompt("Go on");
      const [turn] = provider.turns;
      if (cause.limit.defaultLimit) assert.ok(isWhole(turn), kind);
      else assert.ok(texts.length === 1 && isInstant(turn) && turn.text.includes(texts[0].slice(0, 40)), kind);
    }
  });

  onBoth(`${name}: a sound summary replaces a blank one`, async (rig, provider) => {
    const texts = lie(provider, BAD.blank, 1);
    const pi = await bringAbout(rig, cause, taskWith(23));
    rig.reads(3, 10);
    await pi.prompt("Go on");
    assertNeverSent(provider, texts, "blank");
    // A blank summary of ours never lands, so the history stays until the next attempt.
    assert.ok(isSound(provider.turns.at(cause.limit.defaultLimit ? -1 : 0)));
  });

  onBoth(`${name}: where the history does not fit, the summary with no model replaces it`, async (rig, provider) => {
    const texts = lie(provider, BAD["the instruction"]);
    const pi = await bringAbout(rig, cause, taskWith(33));
    await pi.prompt("Go on");
    await assertFinished(pi, provider);
    assertNeverSent(provider, texts, "the instruction");
    assert.ok(isInstant(provider.turns[0]) && provider.turns[0].text.includes(TASK));
  });

  onBoth(`${name}: a real summary passes in any language or layout`, async (rig, provider) => {
    for (const text of [
      "## 目標\n台帳の中から針を探すこと。\n\n## 進捗\n- 古いファイルを順番に読み、どれにも狐と犬の文章しかないことを確かめた。\n- 針はまだ見つかっていない。\n\n## 次の手順\n1. 残りのファイルを読み、結果を利用者に報告する。",
      "The user wants the needle in ledger 7. I read old/0.txt to old/12.txt, which hold only numbered lines about a quick brown fox. No needle so far.",
    ]) {
      Object.assign(provider, { requests: [], summarize: () => ({ text }) });
      const pi = await bringAbout(rig, cause, taskWith(23));
      await pi.prompt("Go on");
      assert.deepEqual([provider.summaries.length, (await pi.compactions()).length, pi.warnings], [1, 1, []]);
      assert.ok(provider.turns[0].text.includes(text));
    }
  });
}

onBoth("a short summary of a short history passes", async (rig, provider) => {
  provider.summarize = () => ({ text: "The user said hello." });
  const session = new SessionFile().user("Hello").assistant("Hello to you too.").chat(1, 50);
  const pi = await rig.settings({ compaction: { keepRecentTokens: 40 } }).open(session);
  await pi.send("compact");
  await pi.prompt("Go on");
  assert.deepEqual([(await pi.compactions()).length, pi.warnings], [1, []]);
  assert.match(provider.turns[0].text, /The user said hello/);
});

for (const [name, settings, compact] of [
  [
    "idleness",
    { idleCompaction: { idleMinutes: 0.002, tokenThreshold: "50k" }, piAutocompact: { prepare: false } },
    (pi) => pi.until(() => pi.warnings.length),
  ],
  ["the tool", {}, (pi, { script }) => (script.push({ calls: [["request_compaction", {}]] }), pi.prompt("Compact"))],
  ["a switch", {}, (pi) => Promise.all([pi.setModel("small"), pi.question().then(({ answer }) => answer(true))])],
]) {
  onBoth(`a blank summary that came from ${name} does not stay`, async (rig, provider) => {
    const texts = lie(provider, BAD.blank);
    const pi = await rig.settings(settings).open(taskWith(33, "big"));
    await compact(pi, provider);
    await pi.until(async () => texts.length > 0 && !(await pi.send("get_state")).isCompacting);
    rig.settings();
    await pi.prompt("Go on");
    await assertFinished(pi, provider);
    assertNeverSent(provider, texts, "blank");
    assert.deepEqual(provider.refusals, []);
  });
}

onBoth("Pi's trigger does not buy the same bad summary after every turn", async (rig, provider) => {
  const texts = lie(provider, BAD.blank);
  const pi = await rig.open(taskWith(23));
  for (let n = 0; n < 8; n++) {
    rig.reads(2, 10);
    await pi.prompt("Go on");
  }
  assertNeverSent(provider, texts, "blank");
  assertAtMost(provider.summaries.length, 8, "summary requests in 24 turns");
  assertAtMost(pi.warnings.length, 3, "warnings");
});

onBoth("with rescue off, what Pi wrote stays", async (rig, provider) => {
  lie(provider, DOUBTFUL["a refusal"]);
  const pi = await bringAbout(rig, CAUSES["/compact"], taskWith(15), { rescue: false });
  await pi.prompt("Go on");
  assert.match(provider.turns[0].text, /I'm sorry/);
  assert.deepEqual([provider.summaries.length, (await pi.compactions()).length, pi.warnings.length], [1, 1, 1]);
});

onBoth("another extension's summary is replaced only if it is blank", async (rig, provider) => {
  rig.extension((pi) =>
    pi.on("session_before_compact", ({ customInstructions, preparation: { firstKeptEntryId, tokensBefore } }) => {
      return customInstructions && { compaction: { summary: customInstructions, firstKeptEntryId, tokensBefore } };
    }),
  );
  for (const summary of [DOUBTFUL["a refusal"](), " "]) {
    const pi = await rig.open(taskWith(15));
    await pi.send("compact", { customInstructions: summary });
    await pi.prompt("Go on");
  }
  const [kept, replaced] = provider.turns;
  assert.match(kept.text, /<summary>\nI'm sorry, but I can't help with that request.\n<\/summary>/);
  assert.ok(isSound(replaced) || isWhole(replaced));
});

onBoth("stock Pi runs and compacts a session with replaced and provisional summaries", async (rig, provider) => {
  const { summarize } = provider;
  lie(provider, BAD.blank);
  const paths = [];
  for (const reads of [15, 33]) {
    await (await bringAbout(rig, CAUSES["/compact"], taskWith(reads))).prompt("Go on");
    paths.push(rig.sessionPath);
  }
  Object.assign(provider, { summarize, requests: [] });
  rig.extensions = [];
  for (const [path, check] of [
    [paths[0], isWhole],
    [paths[1], isInstant],
  ]) {
    const pi = await rig.open(path);
    rig.reads(2, 4000);
    await pi.prompt("In stock Pi");
    assert.ok(check(provider.turns.at(-1)));
    await pi.send("compact");
    await pi.prompt("Last");
    assert.ok(isSound(provider.turns.at(-1)));
  }
  assert.deepEqual(provider.refusals, []);
});
