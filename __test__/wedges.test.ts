import {
  assert,
  assertAtMost,
  assertFinished,
  assertWhole,
  countTokens,
  holdSummaries,
  mockSummary,
  occurrences,
  onBoth,
  PIXEL,
  prose,
  SessionFile,
} from "./rig/index.ts";

const japanese = (characters, label) => `${label} ${"日本語の長い説明文です。".repeat(characters / 12)}`;

async function assertAnswered(rig, session, model, ...args) {
  const pi = await rig.rpc("--model", `loopback/${model}`, ...args, ...rig.resume(session));
  await pi.prompt("Go on");
  assert.deepEqual([await pi.answer(), rig.provider.refusals], ["Done.", []]);
  assertWhole(rig, session);
  return pi;
}

/** Up to the agent's last request. After it, the next summary may be prepared. */
const everythingSent = ({ requests, turns }) =>
  requests
    .slice(0, requests.indexOf(turns.at(-1)) + 1)
    .map((request) => request.text.replace(/<earlier-conversation>[^]*<\/earlier-conversation>/, ""))
    .join("\n");

onBoth("24 replies of 8k on a 64k model are folded in order, each read or kept once", async (rig, provider) => {
  const pi = await assertAnswered(rig, new SessionFile().chat(24, 8000), "small");
  const replies = Array.from(everythingSent(provider).matchAll(/reply-(\d+) 100 /g), ([, n]) => Number(n));
  assert.deepEqual(replies, [...Array(24).keys()]);
  assert.match(provider.summaries[2].text, /<previous-summary>\n## Goal\nSUMMARY-2/);
  assert.ok(pi.ui("setWidget").some(({ widgetLines }) => /part 2 of \d/.test(widgetLines)));
});

onBoth("one reply of 150k on a 64k model is split", async (rig, provider) => {
  const session = new SessionFile().user("Write").assistant("Ω".repeat(150_000));
  await assertAnswered(rig, session, "small");
  assert.equal(occurrences(everythingSent(provider), "Ω"), 150_000);
});

onBoth("60k of tool output on a 16k model keeps less, and says so", async (rig, provider) => {
  rig.settings({ compaction: { keepRecentTokens: 20_000 } });
  const pi = await assertAnswered(rig, new SessionFile().work(12, 5000), "tiny");
  assert.match(pi.warnings.join(), /did not fit the model, so .* were kept.*keepRecentTokens/);
  for (let n = 0; n < 6; n++) provider.script.push({ calls: [rig.read(`${prose(4000)} END-${n}`)] });
  await pi.prompt("Work");
  assert.deepEqual(
    provider.turns.slice(2).map(({ text }) => text.slice(-5)),
    ["END-0", "END-1", "END-2", "END-3", "END-4", "END-5"],
  );
  assert.deepEqual([pi.warnings.length, provider.refusals], [1, []]);
});

onBoth("a context that is too large though Pi sees nothing to cut is compacted before the prompt", async (rig) => {
  const session = new SessionFile();
  for (let n = 0; n < 12; n++) session.user(`質問 ${n}`).assistant(japanese(6000, n));
  await assertAnswered(rig, session, "small");
});

onBoth("each compaction of a Japanese session frees a third of the threshold", async (rig, provider) => {
  const pi = await rig.rpc("--autocompact", "60k");
  for (let n = 0; n < 36; n++) provider.script.push({ calls: [rig.read(japanese(4200, n))] });
  await pi.prompt("読んでください");
  const freed = provider.turns
    .map(({ tokens }, n) => provider.turns[n - 1]?.tokens - tokens)
    .filter((drop) => drop > 0);
  assert.ok(freed.length >= 2 && freed.every((drop) => drop >= 20_000), String(freed));
  assert.equal((await pi.compactions()).length, freed.length);
});

onBoth("a threshold just above the tail does not compact every turn, and says so once", async (rig, provider) => {
  rig.write("AGENTS.md", prose(3000));
  const pi = await rig.rpc("--autocompact", "21k");
  rig.reads(50, 1000);
  await pi.prompt("Work");
  assert.ok(
    (await pi.compactions()).length <= 3 && provider.summaries.length <= 4,
    `${provider.summaries.length} summaries`,
  );
  assert.equal(pi.warnings.length, 1);
  assert.match(pi.warnings[0], /would free little.*Raise it/);
});

onBoth("usage that does not fall stops further compactions, with one notice", async (rig, provider) => {
  const pi = await rig.rpc("--autocompact", "50k");
  rig.reads(6, 8000).reads(20, 100, { usage: { prompt: 70_000 } });
  provider.agent = () => ({ text: "Done.", usage: { prompt: 70_000 } });
  await pi.prompt("Work");
  assert.deepEqual([(await pi.compactions()).length, provider.summaries.length, pi.warnings.length], [1, 1, 1]);
  assert.match(pi.warnings[0], /usage did not fall/);
});

onBoth("file lists survive 30 compactions of ours and Pi's, once and within bounds", async (rig, provider) => {
  const session = new SessionFile().user("Start").tools(["edit", { path: "src/edited-first.ts" }, "ok"]);
  for (let round = 0; round < 28; round++) {
    session.tools(
      ...Array.from({ length: 200 }, (_, n) => ["read", { path: `src/round-${round}/file-${n}.ts` }, "ok"]),
    );
    session
      .assistant("Read.")
      .add({ type: "compaction", summary: "Earlier.", firstKeptEntryId: session.lastId, tokensBefore: 1 });
  }
  // With rescue off, Pi writes the summary for /compact itself.
  const pi = await rig
    .settings({ compaction: { keepRecentTokens: 10 }, piAutocompact: { rescue: false } })
    .rpc(...rig.resume(session));
  provider.summarize = ({ text }) => ({
    text: `${mockSummary("Work.")} ${text.match(/<read-files>[^]*<\/modified-files>/) ?? ""}`,
  });
  for (const [round, isOurs] of [true, false, true, false].entries()) {
    const calls = Array.from({ length: 200 }, (_, n) => ["read", { path: `new/round-${round}/file-${n}.ts` }]);
    provider.script.push(
      { calls },
      { text: prose(50), calls: isOurs ? [["request_compaction", {}], rig.read(5)] : [] },
    );
    await pi.prompt("More");
    if (!isOurs) await pi.send("compact");
    const { summary, fromHook } = (await pi.compactions()).at(-1);
    assert.deepEqual(
      [fromHook, occurrences(summary, "<read-files>"), occurrences(summary, "edited-first")],
      [isOurs, 1, 1],
    );
    assert.match(summary, new RegExp(`new/round-${round}/file-199.ts`));
    assert.match(summary, /\([\d,]+ more files not listed\)/);
    assert.ok(countTokens(summary) < 2000);
  }
  assertWhole(rig, session);
});

onBoth("emoji and lone surrogates at the edges, and deep arguments, pass", async (rig, provider) => {
  let nested = "core";
  for (let depth = 0; depth < 500; depth++) nested = { nested };
  const session = new SessionFile().user("Odd \ud83d").tools(["bash", nested, "\udc00 out"]);
  session
    .assistant("😀".repeat(40_000))
    .user("More")
    .assistant(`x${"😀\ud83d".repeat(30_000)}`);
  const pi = await assertAnswered(rig, session, "small");
  assert.equal(occurrences(everythingSent(provider), "😀"), 70_000);
  assert.match(await pi.command("/autocompact recall core"), /nested: core/);
});

for (const [limit, impose] of Object.entries({
  "a wrong declared window": (provider) => (provider.windows.big = 40_000),
  "a limit in bytes": (provider) => (provider.maxBytes = 130_000),
})) {
  onBoth(`${limit} is learnt, and the session goes on`, async (rig, provider) => {
    impose(provider);
    const session = new SessionFile().chat(20, 6000);
    const pi = await rig.rpc(...rig.resume(session));
    await pi.prompt("First");
    await pi.prompt("Second");
    assert.equal(await pi.answer(), "Done.");
    const refusals = provider.refusals.length;
    rig.reads(12, 5000);
    await pi.prompt("Work");
    await assertFinished(pi, provider);
    assertAtMost(provider.refusals.length, refusals + 2, "refusals, until two agree");
    assertWhole(rig, session);
  });
}

onBoth("/compact succeeds where Pi cannot, but not with rescue off", async (rig, provider) => {
  const compact = async (session) => {
    const pi = await rig.rpc("--model", "loopback/small", ...rig.resume(session));
    await pi.attempt("compact", { customInstructions: "FOCUS" });
    return (await pi.compactions()).map((entry) => entry.fromHook);
  };
  assert.deepEqual(await compact(new SessionFile().chat(24, 8000)), [true]);
  assert.ok(provider.summaries.every((summary) => summary.text.includes("FOCUS")));
  assert.deepEqual(await compact(new SessionFile().work(12, 8000)), [true]);
  rig.settings({ piAutocompact: { rescue: false } });
  assert.deepEqual(await compact(new SessionFile().work(12, 8000)), [false]);
  assert.deepEqual(await compact(new SessionFile().chat(24, 8000)), []);
});

onBoth("an oversized image, a rate limit or one small refusal teaches no lasting limit", async (rig, provider) => {
  const pi = await rig.rpc();
  for (const [fault, images] of [
    [{ status: 413 }, [PIXEL]],
    [{ status: 429, error: "Too many tokens" }],
    [{ status: 400, error: "prompt is too long" }],
  ]) {
    await pi.send("new_session");
    rig.reads(fault.status === 400 ? 2 : 6, 3000).provider.script.push(fault);
    await pi.prompt("Look", { images });
    const compactions = (await pi.compactions()).length;
    rig.reads(12, 3000);
    await pi.prompt("Work");
    assert.ok(
      (await pi.compactions()).length === compactions && provider.turns.at(-1).tokens > 36_000,
      String(fault.status),
    );
  }
});

onBoth("after the compaction of an extension that is gone, we write again", async (rig, provider) => {
  const session = new SessionFile().chat(1, 10);
  session
    .add({
      type: "compaction",
      summary: "Theirs.",
      firstKeptEntryId: session.lastId,
      tokensBefore: 1,
      fromHook: true,
    })
    .chat(24, 8000);
  const pi = await rig.rpc("--model", "loopback/small", ...rig.resume(session));
  assert.deepEqual([(await pi.attempt("compact")).success, (await pi.compactions()).length], [true, 2]);

  const switching = await rig.rpc(...rig.resume(session));
  await Promise.all([switching.setModel("tiny"), switching.question().then(({ answer }) => answer(true))]);
  await switching.prompt("Hello");
  assert.deepEqual([provider.turns.map(({ model }) => model), provider.refusals.length], [["tiny"], 0]);
});

onBoth(
  "a tool call with null arguments, and a provider that reports no usage, still compact",
  async (rig, provider) => {
    const pi = await rig.rpc("--autocompact", "50k");
    const usage = { prompt: 0, cached: 0, output: 0 };
    provider.script.push({ calls: [["read", null]], usage });
    rig.reads(16, 8000, { usage });
    await pi.prompt("Work");
    assert.ok((await pi.notes()).length >= 2);
  },
);

onBoth("cancelling a fold loses nothing", async (rig, provider) => {
  const session = new SessionFile().chat(24, 8000);
  const pi = await rig.rpc("--model", "loopback/small", ...rig.resume(session));
  provider.summarize = () => (holdSummaries(provider), { text: mockSummary("Part one.") });
  const compacting = pi.attempt("compact");
  await pi.until(() => provider.summaries.length === 2);
  await pi.send("abort");
  assert.equal((await compacting).success, false);
  assert.deepEqual([await pi.compactions(), provider.summaries.length], [[], 2]);
  assertWhole(rig, session);
});

onBoth("a history past the limit on parts is refused at once", async (rig, provider) => {
  const pi = await rig.rpc("--model", "loopback/tiny", ...rig.resume(new SessionFile().chat(60, 40_000)));
  assert.match((await pi.attempt("compact")).error, /more than 256 requests/);
  assert.deepEqual(provider.requests, []);
});
