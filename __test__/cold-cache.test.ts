// `auto` does not pay twice to read one history.
import { assert, assertAtMost, clock, PRICES, prose, SessionFile, onBoth, skip } from "./rig/index.ts";

const AUTO = { cacheWarming: "off", idleCompaction: false, piAutocompact: { defaultLimit: "auto" } };
const SIZE = 160_000;
const HISTORIES = {
  prose: (session) => session.chat(40, 3950),
  "tool output": (session) => session.work(40, 3950),
};

async function assertReadOnce(rig, pi) {
  const { provider } = rig;
  provider.requests = [];
  for (let n = 0; n < 4; n++) {
    provider.script.push({ calls: [rig.read(100)], delay: 20 });
    await pi.prompt("A small thing");
  }
  await pi.until(() => provider.summaries.every(({ answeredAt, wasAborted }) => answeredAt || wasAborted));
  const uncached = provider.requests.reduce((sum, { tokens, cached }) => sum + tokens - cached, 0);
  assertAtMost(uncached / SIZE, 1.3, "times the history was read uncached");
  assert.equal((await pi.compactions()).length, 1);
}

for (const [name, fill] of Object.entries(HISTORIES)) {
  onBoth(`yesterday's 160k of ${name} is read once`, async (rig) => {
    await assertReadOnce(
      rig,
      await rig
        .extension(clock)
        .settings(AUTO)
        .open(fill(new SessionFile("org/mid"))),
    );
  });
}

/** Brings the history into the cache with no threshold in force. */
async function warmed(rig, model) {
  const pi = await rig
    .extension(clock)
    .settings(AUTO)
    .open(HISTORIES.prose(new SessionFile(model)));
  await pi.command("/autocompact off");
  await pi.prompt("Hello");
  return pi;
}

onBoth("after a long pause it is read once", async (rig, provider) => {
  const pi = await warmed(rig, "org/mid");
  await skip(pi, provider, 3 * 3600);
  await pi.command("/autocompact auto");
  await assertReadOnce(rig, pi);
});

onBoth("after a model switch it is read once", async (rig) => {
  const pi = await warmed(rig.models({ other: { contextWindow: 200_000, cost: PRICES } }), "big");
  await pi.setModel("other");
  await pi.command("/autocompact auto");
  await assertReadOnce(rig, pi);
});

onBoth("no cached summary is chosen where its instruction would drop the reasoning", async (rig, provider) => {
  const model = await rig.catalogue("anthropic", "claude-haiku-4-5");
  const pi = await rig.extension(clock).settings(AUTO).open(new SessionFile(model));
  await pi.send("set_thinking_level", { level: "high" });
  provider.agent = () =>
    provider.summaries.length > 0 || provider.turns.length > 30
      ? { text: "Done." }
      : { reasoning: 1000, text: prose(8000), calls: [rig.read(10)] };
  await pi.prompt("Work");
  assert.equal(provider.summaries[0].kind, "summary");
});
