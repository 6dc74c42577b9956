// Every compaction leaves by one exit, and nothing outlives what it belongs to.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  assert,
  clock,
  holdSummaries,
  lastPrompts,
  mockSummary,
  onBoth,
  onNewest,
  SessionFile,
  until,
} from "./rig/index.ts";

const large = () => new SessionFile().work(10, 8000);
const request = (continuationPrompt) => ["request_compaction", { continuationPrompt }];

function waker(pi) {
  pi.registerCommand("wake", {
    handler: () => pi.sendMessage({ customType: "wake", content: "Wake up", display: true }, { triggerTurn: true }),
  });
}

onBoth("any sound compaction ends the back-off", async (rig, provider) => {
  rig.settings({ piAutocompact: { prepare: false } });
  const pi = await rig.rpc("--autocompact", "40k", ...rig.resume(large()));
  const { summarize } = provider;
  provider.summarize = () => ({ status: 500 });
  rig.reads(16, 10);
  await pi.prompt("Work");
  assert.match(pi.status, /retry in \d+ turns/);
  provider.summarize = summarize;
  await pi.send("compact");
  provider.requests = [];
  rig.reads(8, 8000);
  await pi.prompt("More");
  assert.ok(Math.max(...provider.turns.map((turn) => turn.tokens)) < 50_000);
});

onBoth("what a pause prepared ends with the pause", async (rig, provider) => {
  rig
    .models({ big: { promptCache: { short: 300 } } })
    .extension(waker)
    .extension(clock);
  rig.settings({ cacheWarming: "off", piAutocompact: { defaultLimit: "auto" } });
  const session = new SessionFile()
    .user("Read")
    .tools(...Array(8).fill(["read", {}, "word ".repeat(5000)]))
    .work(3, 7000);
  // A cache miss would make `auto` due in its own right.
  await rig.print(...rig.resume(session), "Hello");
  const interludes = [
    (pi) => pi.command("/autocompact 900k"),
    (pi) => pi.prompt("Just in time"),
    async (pi) => (await pi.command("/wake"), pi.until(() => pi.all("agent_settled").length === 2)),
  ];
  const compactions = interludes.map(async (interlude) => {
    const pi = await rig.rpc(...rig.resume(session));
    await pi.prompt("Hello");
    await pi.command("/skip 260");
    await pi.command("/autocompact");
    await pi.until(() => pi.status.endsWith("summary ready"));
    await interlude(pi);
    await pi.command("/skip 60");
    await pi.prompt("Later");
    return (await pi.compactions()).length;
  });
  assert.deepEqual([await Promise.all(compactions), provider.summaries.length], [[0, 0, 0], 3]);
});

onBoth("a switch that is called off compacts nothing", async (rig, provider) => {
  const release = holdSummaries(provider);
  const pi = await rig.rpc(...rig.resume(new SessionFile().work(8, 7500)));
  pi.setModel("tiny");
  (await pi.question()).answer(true);
  await pi.until(() => provider.summaries.length);
  await pi.setModel("org/mid");
  await pi.until(() => provider.summaries[0].wasAborted);
  release();
  await pi.prompt("Hello");
  assert.deepEqual([await pi.compactions(), await pi.model(), pi.warnings], [[], "org/mid", []]);
  assert.ok(provider.turns[0].tokens > 60_000);
});

onBoth(
  "a request from a run that began during an idle compaction is served as soon as it can be",
  async (rig, provider) => {
    rig.settings({ idleCompaction: { idleMinutes: 0.001, tokenThreshold: "50k" }, piAutocompact: { prepare: false } });
    const release = holdSummaries(provider);
    const pi = await rig.extension(waker).rpc(...rig.resume(large()));
    await pi.until(() => provider.summaries.length);
    provider.script.push({ calls: [request("Next")] });
    await pi.command("/wake");
    await pi.until(() => pi.all("agent_start").length);
    release();
    await pi.until(() => lastPrompts(provider).includes("Next"));
    assert.ok(provider.turns.at(-1).tokens < 45_000);
  },
);

onBoth("what the user types meanwhile is sent in place of the continuation", async (rig, provider) => {
  const release = holdSummaries(provider);
  const terminal = await rig.tui(...rig.resume(large()));
  provider.script.push({ calls: [request("Build it")] }, { text: "I will wait." });
  await terminal.submit("Work");
  await until(() => provider.summaries.length);
  await terminal.submit("Do not build it yet");
  await terminal.see(/Steering: Do not/);
  release();
  await terminal.see(/in place of the continuation: Build it[^]*I will wait/);
  await terminal.submit("Thanks");
  await terminal.see(/Done\./);
  assert.deepEqual(lastPrompts(provider), ["Work", "Do not build it yet", "Thanks"]);
});

onBoth("an extension that discards every draft does not stop a compaction", async (rig, provider) => {
  const pi = await rig.extension((pi) => pi.on("turn_end", () => ({ entries: [] }))).rpc(...rig.resume(large()));
  provider.script.push({ calls: [request("Next"), rig.read(10)] });
  await pi.prompt("Work");
  assert.deepEqual([lastPrompts(provider), provider.summaries.length, pi.warnings], [["Work", "Next"], 1, []]);
  assert.ok(provider.turns[1].tokens < 45_000);
  assert.deepEqual(
    (await pi.notes()).map((note) => note.trigger),
    ["request"],
  );
});

onBoth("a failed rescue is called a rescue", async (rig, provider) => {
  provider.summarize = () => ({ status: 500 });
  const pi = await rig.settings({ compaction: { keepRecentTokens: 60_000 } }).rpc("--model", "loopback/small");
  rig.reads(6, 8000);
  await pi.prompt("Work");
  assert.match(pi.warnings[0], /^warning: Rescue compaction failed: .*500/);
});

onBoth("the cost of a discarded summary is kept across a resume", async (rig) => {
  const args = ["--autocompact", "100k", ...rig.resume(new SessionFile().work(21, 4000))];
  const pi = await rig.rpc(...args);
  await pi.prompt("Hello");
  await pi.until(() => pi.status?.endsWith("summary ready"));
  await pi.send("compact", { customInstructions: "FOCUS" });
  const [discarded] = (await pi.command("/autocompact")).match(/\$0.0\d\d discarded/);
  await pi.quit();
  assert.ok((await (await rig.rpc(...args)).command("/autocompact")).includes(discarded));
});

onNewest(
  "the log has a line for each step and none of the user's text, and a bad path warns once",
  async (rig, provider) => {
    rig.env.PI_AUTOCOMPACT_LOG = join(rig.home, "decisions.log");
    const pi = await rig.rpc("--autocompact", "50k");
    provider.summarize = () =>
      provider.summaries.length === 1 ? { status: 401, error: "bad key PRIVATE" } : { text: mockSummary("PRIVATE") };
    const calls = [
      ["request_compaction", { customInstructions: "PRIVATE", continuationPrompt: "PRIVATE" }],
      rig.read(10),
    ];
    rig.reads(12, 8000).provider.script.push({ calls });
    await pi.prompt("PRIVATE");
    const text = readFileSync(rig.env.PI_AUTOCOMPACT_LOG, "utf8");
    assert.doesNotMatch(text, /PRIVATE|file-|quick brown|\//);
    const lines = text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    assert.equal(lines.filter(({ event }) => event.kind === "TurnStarted").length, provider.turns.length);
    const commit = lines.find(({ handover }) => handover === "Ours");
    assert.ok(commit.facts.size > 50_000 && commit.phase[1] === "Handed");
    assert.match(lines.flatMap(({ why }) => why).join(), /NearThreshold.*Began\(Threshold\).*Compacted/);

    rig.env.PI_AUTOCOMPACT_LOG = join(rig.home, "no/such/folder");
    const unlogged = await rig.rpc();
    await unlogged.prompt("Hello");
    assert.match(unlogged.warnings.join("\n"), /^warning: PI_AUTOCOMPACT_LOG cannot be written.*ENOENT.*$/);
  },
);
