// What is only likely never costs history, money or time.
import {
  assert,
  assertAtMost,
  assertFinished,
  clock,
  FREE,
  holdSummaries,
  mockSummary,
  pause,
  prose,
  SessionFile,
  onBoth,
  skip,
  until,
} from "./rig/index.ts";

const history = (model) => new SessionFile(model).work(10, 6000, "Rename the billing module.").chat(3, 500);
const chinese = (tokens) => "这个模块需要重新命名".repeat(tokens / 10);
const TEMPLATE =
  "## Goal\n[What is the user trying to accomplish?]\n\n## Progress\n- [x] [Completed tasks]\n- [x] [Completed tasks]\n- [ ] [Current work]\n- [ ] [Current work]";

onBoth("input that may fit goes to the provider whole, whatever text came before", async (rig, provider) => {
  provider.count = (text) => Math.ceil(text.replaceAll(/[^\0-~]/g, "....").length / 4);
  const pi = await rig.models({ small: { contextWindow: 32_768, cost: FREE } }).open(new SessionFile("small"));
  for (let n = 0; n < 4; n++) await pi.prompt(chinese(800));
  provider.script.push({ calls: [rig.read(prose(16_000, "whole"))] });
  await pi.prompt("Read it.");
  assert.match(provider.turns[5].text, /这个[^]*whole 0 [^]*whole 500 /);
});

onBoth("the size after a compaction counts what is carried", async (rig, provider) => {
  const pi = await rig.open(new SessionFile());
  await pi.prompt("Hello");
  rig.reads(8, 7000);
  await pi.prompt(prose(9000, "task"));
  await pi.compact();
  await pi.prompt("Hi");
  const { data } = (await pi.entries()).findLast(({ data }) => data?.after);
  assertAtMost(Math.abs(data.after / provider.turns.at(-1).tokens - 1), 0.03, `the error of ${data.after}`);
});

for (const [name, text] of Object.entries({
  "two sentences": "The billing module is being renamed. Ten files were read.",
  "a summary that ends in brackets": `${mockSummary("Real")}\n${prose(2500, "-")}\n[one note]\n[another note]\n[a third note]`,
  "a template": TEMPLATE,
})) {
  onBoth(`/compact keeps ${name}, and pays once`, async (rig, provider) => {
    provider.summarize = () => ({ text: `<think>PRIVATE</think>${text}` });
    const pi = await rig.open(history());
    const { summary } = await pi.compact("Be brief");
    assert.ok(summary.includes(text) && !summary.includes("PRIVATE"));
    assert.equal(provider.summaries.length, 1);
  });
}

onBoth(
  "a doubtful text has the no-model summary beside it, and its originals are read once more",
  async (rig, provider) => {
    const pi = await rig.open(history());
    for (const text of [TEMPLATE, mockSummary("Second"), mockSummary("Third")]) {
      provider.summarize = () => ({ text });
      const { summary } = await pi.compact();
      if (text === TEMPLATE) assert.match(summary, /Current work[^]*No model wrote this[^]*old\/2.txt/);
      rig.reads(4, 8000);
      await pi.prompt("More");
    }
    assert.deepEqual(
      provider.summaries.map(({ text }) => text.includes("old-0 0 ")),
      [true, true, false],
    );
  },
);

onBoth("under a threshold a doubtful text replaces nothing", async (rig, provider) => {
  provider.summarize = () => ({ text: TEMPLATE });
  const pi = await rig
    .settings({ piAutocompact: { defaultLimit: "50k" } })
    .reads(3, 500)
    .open(history());
  await pi.prompt("Work");
  await assertFinished(pi, provider);
  assert.deepEqual([provider.summaries.length > 0, await pi.compactions()], [true, []]);
});

onBoth(
  "an answer to the cached request that has no headings gives way to the standard request",
  async (rig, provider) => {
    provider.summarize = ({ kind }) => ({
      text:
        kind === "cached"
          ? "I have read f3.txt and f4.txt. Next I will read the others, one after another."
          : mockSummary("REAL"),
    });
    const pi = await rig.settings({ piAutocompact: { summary: "cached" } }).open(history());
    await pi.prompt("Work");
    assert.match((await pi.compact()).summary, /^## Goal\nREAL/);
    assert.deepEqual(
      provider.summaries.map(({ kind }) => kind),
      ["cached", "summary"],
    );
  },
);

onBoth("a server that never reports cached tokens keeps its cached summaries", async (rig, provider) => {
  provider.relay = (_, reply) => ({ ...reply, usage: { cached: 0 } });
  const pi = await rig.settings({ piAutocompact: { summary: "cached" } }).open(new SessionFile());
  for (let n = 0; n < 4; n++) {
    rig.reads(4, 9000);
    await pi.prompt("Work");
    await pi.compact();
  }
  assert.deepEqual(
    provider.summaries.map(({ kind }) => kind),
    Array(4).fill("cached"),
  );
});

onBoth("/compact after an undo pays once, and never reads our placeholder", async (rig, provider) => {
  const pi = await rig.open(history());
  await pi.compact();
  await pi.command("/autocompact undo");
  const placeholder = (await pi.compactions()).at(-1).summary;
  await pi.prompt("More");
  const { summary } = await pi.compact();
  assert.equal(provider.summaries.length, 2);
  assert.ok(!provider.summaries[1].text.includes(placeholder) && !summary.includes(placeholder));
});

onBoth("one 529 beside a background summary does not end background summaries", async (rig, provider) => {
  const pi = await rig.settings({ piAutocompact: { defaultLimit: "60k" } }).open(new SessionFile());
  provider.rule = ({ kind, beside }) =>
    kind === "agent" && beside.length > 0 && provider.refusals.length === 0 && { status: 529, error: "Overloaded" };
  const { summarize } = provider;
  provider.summarize = (request) => ({ ...summarize(request), delay: 150 });
  rig.reads(45, 3000, { delay: 15 });
  await pi.prompt("Work");
  if (provider.script.length > 0) await pi.prompt("Go on");
  const later = provider.requests.slice(provider.requests.findIndex(({ refused }) => refused) + 1);
  assert.equal(provider.refusals.length, 1);
  assert.ok(later.some(({ beside }) => beside.length > 0));
});

onBoth("a summary that streams for 25 minutes is used", async (rig, provider) => {
  const { promise, resolve } = Promise.withResolvers();
  provider.summarize = () => ({ text: mockSummary("SLOW"), keepAliveMs: 10, trickles: promise });
  const pi = await rig
    .settings({ piAutocompact: { defaultLimit: "50k" } })
    .extension(clock)
    .open(history());
  const run = pi.prompt("Work");
  await until(() => provider.summaries.length > 0);
  for (let n = 0; n < 15; n++) await pause(40).then(() => skip(pi, provider, 100));
  resolve();
  await run;
  assert.deepEqual([provider.summaries.length, /SLOW/.test(provider.turns.at(-1).text)], [1, true]);
});

onBoth("a summary that sends only keep-alives holds neither the run nor /compact", async (rig, provider) => {
  provider.summarize = () => (provider.summaries.length === 1 ? { keepAliveMs: 10 } : { text: mockSummary("SECOND") });
  const pi = await rig.settings({ httpIdleTimeoutMs: 1000, piAutocompact: { defaultLimit: "50k" } }).open(history());
  await pi.prompt("Work");
  await assertFinished(pi, provider);
  assert.match((await pi.compact()).summary, /SECOND/);
});

onBoth("a compaction that the user stopped does not start again ahead of the next prompt", async (rig, provider) => {
  const pi = await rig.extension(clock).open(history());
  await pi.prompt("Hello");
  holdSummaries(provider);
  const compacting = pi.compact().catch(() => {});
  await until(() => provider.summaries.length > 0);
  await pi.send("abort");
  await compacting;
  await skip(pi, provider, 4000);
  await pi.prompt("Next");
  assert.deepEqual([provider.summaries.length, await pi.compactions()], [1, []]);
});
