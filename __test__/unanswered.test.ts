// What the model has not answered yet is the last thing to go.
import { assert, assertAtMost, assertFinished, prose, SessionFile, onBoth } from "./rig/index.ts";

const LIMITS = { "no settings": {}, "a threshold": { defaultLimit: "40k" } };

/** An agent that reads `files` until it has seen them all whole, five times at most. */
function readUntilSeen(rig, files) {
  const calls = files.map((file) => rig.read(file));
  const agent = { reads: 0, hasSeen: false };
  rig.provider.agent = ({ text }) => {
    agent.hasSeen = files.every((file) => text.includes(file));
    return agent.hasSeen || agent.reads === 5 ? { text: "Done." } : (agent.reads++, { calls });
  };
  return agent;
}

async function assertSeenAtOnce(rig, session, files) {
  const agent = readUntilSeen(rig, files);
  await (await rig.open(session)).prompt("Read it");
  assert.deepEqual([agent, rig.provider.refusals], [{ reads: 1, hasSeen: true }, []]);
  assert.equal(rig.provider.requests[1].kind, "agent");
}

onBoth("one file of 10k on a 16k model is seen at the first read", async (rig) => {
  // From an earlier read we know that this provider counts more tokens than Pi estimates.
  await assertSeenAtOnce(rig, new SessionFile("tiny").work(1, 700), [prose(10_000)]);
});

onBoth("four files of 12k on a 64k model are seen at the first read", async (rig, provider) => {
  provider.count = (text) => Math.ceil(text.length / 4);
  const files = [0, 1, 2, 3].map((n) => prose(16_000, `part-${n}`));
  await assertSeenAtOnce(rig, new SessionFile("small"), files);
});

for (const [limit, piAutocompact] of Object.entries(LIMITS)) {
  onBoth(`with ${limit}, a paste of 50k on a 64k model stays for its whole run`, async (rig, provider) => {
    const paste = prose(50_000, "paste");
    const pi = await rig.settings({ piAutocompact }).open(new SessionFile("small"));
    rig.reads(3, 100);
    await pi.prompt(paste);
    await assertFinished(pi, provider);
    assert.deepEqual(
      provider.requests.slice(0, 4).map(({ kind, text }) => [kind, text.includes(paste)]),
      Array.from({ length: 4 }, () => ["agent", true]),
    );
  });

  onBoth(`with ${limit}, the older 38k makes room for a paste of 30k`, async (rig, provider) => {
    const paste = prose(30_000, "paste");
    const pi = await rig.settings({ piAutocompact }).open(new SessionFile("small").chat(9, 4000));
    rig.reads(1, 100);
    await pi.prompt(paste);
    await assertFinished(pi, provider);
    assert.deepEqual(
      provider.turns.map(({ text }) => [text.includes(paste), text.includes("reply-0 100 ")]),
      [
        [true, false],
        [true, false],
      ],
    );
    assert.ok(provider.summaries[0].text.includes("reply-0 100 "));
    assertAtMost(provider.refusals.length, 1, "refusals");
  });
}

onBoth("results that fit only once the older history has gone are seen whole", async (rig, provider) => {
  const agent = readUntilSeen(rig, [prose(15_000, "one"), prose(15_000, "two"), prose(15_000, "three")]);
  const pi = await rig.open(new SessionFile("small").chat(9, 4000));
  await pi.prompt("Read them");
  assert.deepEqual(agent, { reads: 1, hasSeen: true });
  await assertFinished(pi, provider);
});

onBoth("a result that leaves no room for an answer goes once nothing older can, and the run goes on", async (rig) => {
  const { provider } = rig;
  const { summarize } = provider;
  // Each summary is a little shorter than the last, which must not pass for progress.
  provider.summarize = (request) => ({
    text: `${summarize(request).text}\n${prose(700 - 20 * provider.summaries.length, "- detail")}`,
  });
  const pi = await rig.open(new SessionFile("tiny").work(4, 1000));
  rig.reads(1, 11_500).reads(2, 500);
  await pi.prompt("Read the files.");
  await assertFinished(pi, provider);
  assertAtMost(provider.summaries.length, 3, "summaries");
});
