// What must not happen unasked: a request to a model that is only selected, and work for someone who will not come back.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import {
  assert,
  assertAtMost,
  clock,
  entriesOnDisk,
  FREE,
  holdSummaries,
  inOwnPi,
  onBoth,
  pause,
  SessionFile,
  skip,
  until,
} from "./rig/index.ts";

const large = (model = "org/mid") => new SessionFile(model).work(20, 8000);

/** Lets the idle delay pass, and gives a summary the time to be asked for. */
async function goAway(pi, provider) {
  await skip(pi, provider, 600);
  await pause(300);
}

onBoth("a model that is only selected gets nothing, in a pause or a break", async (rig, provider) => {
  rig.extension(clock).models({ free: { contextWindow: 180_000, cost: FREE }, other: { contextWindow: 400_000 } });
  const pi = await rig.settings({ idleCompaction: { enabled: true } }).open(large("big"));
  await pi.prompt("Hello");
  for (const model of ["free", "other"]) {
    await pi.setModel(model);
    await goAway(pi, provider);
  }
  assert.deepEqual(
    provider.requests.map(({ model }) => model),
    ["big"],
  );

  await pi.prompt("Now it is yours");
  await goAway(pi, provider);
  await pi.notice(/Idle compaction: compacted/);
  assert.deepEqual(
    provider.summaries.map(({ model }) => model),
    ["other"],
  );
});

onBoth("a summary in the background does not go on with a model that is only selected", async (rig, provider) => {
  const failure = Promise.withResolvers();
  provider.summarize = () => failure.promise;
  const settings = { piAutocompact: { defaultLimit: "170k", summaryModel: "loopback/small" } };
  const pi = await rig
    .models({ other: { contextWindow: 1e6 } })
    .settings(settings)
    .open(large("big"));
  await pi.prompt("Hello");
  await until(() => provider.summaries.length === 1);
  await pi.setModel("other");
  failure.resolve({ status: 500 });
  await pi.until(() => !/summarizing/.test(pi.status));
  assert.deepEqual(
    provider.summaries.map(({ model }) => model),
    ["small"],
  );
});

onBoth("pi -p with no threshold prepares nothing, and none waits at its exit", async (rig, provider) => {
  rig.reads(4, 5000);
  assert.equal((await rig.print(...rig.resume(large()), "Work")).code, 0);
  assert.deepEqual([provider.summaries, provider.turns.at(-1).tokens > 180_000], [[], true]);

  // The last answer crosses the threshold, so the compaction is for the next run to make.
  provider.script.push({ text: "word ".repeat(6000) });
  const args = ["--autocompact", "170k", ...rig.resume(large())];
  await rig.print(...args, "One");
  assert.deepEqual(provider.summaries, []);
  await rig.print(...args, "Two");
  assert.deepEqual(
    provider.requests.slice(-2).map(({ kind, tokens }) => [kind, tokens < 50_000]),
    [
      ["summary", true],
      ["agent", true],
    ],
  );
});

onBoth("SIGTERM ends pi -p while a summary is being written", async (rig, provider) => {
  holdSummaries(provider);
  const [node, ...args] = rig.command("-p", "--autocompact", "100k", ...rig.resume(large()), "Work");
  const child = spawn(node, args, { cwd: rig.cwd, env: rig.env, stdio: "ignore" });
  await until(() => provider.summaries.length === 1);
  child.kill("SIGTERM");
  await once(child, "close");
  assert.deepEqual([provider.summaries.length, provider.turns.length], [1, 0]);
});

onBoth("after Escape in Pi's compaction, its trigger fires again while the run goes on", async (rig, provider) => {
  const release = holdSummaries(provider);
  const args = rig.settings({ piAutocompact: { prepare: false } }).resume(new SessionFile("small").work(10, 4000));
  const screen = await rig.reads(8, 3000).tui(...args);
  await screen.submit("Work");
  await until(() => provider.summaries.length === 1);
  await screen.see(/ompacting/);
  screen.press("Escape");
  await until(() => provider.summaries[0].wasAborted);
  release();
  await screen.see(/Done\./);
  assertAtMost(Math.max(...provider.turns.map(({ tokens }) => tokens)), 53_000, "the largest request");
});

onBoth("idleness leaves alone a local model, a small gain and a used-up quota", async (rig, provider) => {
  rig.extension(clock).models({ free: { contextWindow: 1e6, cost: FREE } });
  for (const [settings, session, first] of [
    [{}, large("free")],
    [{ compaction: { keepRecentTokens: 130_000 } }, large("big")],
    [{}, large("big"), { status: 429, error: "You exceeded your current quota" }],
  ]) {
    provider.script.push(first ?? { text: "Hi." });
    const pi = await rig.settings(settings).open(session);
    await pi.prompt("Hello");
    await goAway(pi, provider);
    assert.deepEqual(provider.summaries, [], JSON.stringify([settings, session.model, first]));
  }
  const pi = await rig.settings({ idleCompaction: true }).open(large("free"));
  await goAway(pi, provider);
  await pi.notice(/Idle compaction: compacted/);
});

onBoth("idleness waits for a shell command of the user's", async (rig, provider) => {
  const pi = await rig.extension(clock).open(large("big"));
  const running = pi.send("bash", { command: "touch started; until [ -e stop ]; do sleep 0.05; done" });
  await until(() => statSync(join(rig.cwd, "started"), { throwIfNoEntry: false }));
  await goAway(pi, provider);
  assert.deepEqual(provider.summaries, []);
  rig.write("stop", "");
  await running;
  await goAway(pi, provider);
  await pi.notice(/Idle compaction: compacted/);
});

onBoth(
  "/compact with instructions straight after an idle compaction writes that summary again",
  async (rig, provider) => {
    const pi = await rig.extension(clock).open(large("big"));
    await goAway(pi, provider);
    await pi.notice(/Idle compaction: compacted/);
    assert.equal((await pi.attempt("compact")).success, false);
    const { summary, firstKeptEntryId } = await pi.compact("Focus on the ledger");
    assert.match(provider.summaries[1].text, /old-0 0 [^]*Focus on the ledger/);
    assert.deepEqual(
      [summary.includes("SUMMARY-2"), firstKeptEntryId],
      [true, (await pi.compactions())[0].firstKeptEntryId],
    );
    await pi.prompt("Go on");
    assert.doesNotMatch(provider.turns[0].text, /SUMMARY-1/);
    assert.match(await pi.command("/autocompact"), /1 compaction,/);
  },
);

/** Lets the session file grow by `/room <bytes>` and no more, as a full disk does. */
function fullDisk(pi) {
  const fs = process.getBuiltinModule("node:fs");
  const append = fs.appendFileSync;
  let room = Infinity;
  fs.appendFileSync = (path, text) => {
    append(path, text.slice(0, room));
    if (text.length > room) throw new Error("ENOSPC: no space left on device, write");
  };
  process.getBuiltinModule("node:module").syncBuiltinESMExports();
  pi.registerCommand("room", { handler: async (typed) => void (room = Number(typed)) });
}

inOwnPi("a write that fails on a full disk leaves the file whole", async (rig, provider) => {
  const pi = await rig.extension(clock).extension(fullDisk).open(large("big"));
  await pi.prompt("Hello");
  const before = readFileSync(rig.sessionPath, "utf8");
  await pi.command("/room 100");
  await goAway(pi, provider);
  await pi.notice(/failed.*ENOSPC/);
  assert.equal(readFileSync(rig.sessionPath, "utf8"), before);

  await pi.command("/room Infinity");
  await pi.prompt("Again");
  assert.ok(entriesOnDisk(rig.sessionPath).length > 0);
  await (await rig.open(rig.sessionPath)).prompt("Resumed");
  assert.match(provider.turns.at(-1).text, /old-0 0 [^]*Again/);
});

onBoth("PI_CACHE_RETENTION may come from a credential", async (rig) => {
  rig.write(join(rig.agentDir, "auth.json"), {
    loopback: { type: "api_key", key: "k", env: { PI_CACHE_RETENTION: "long" } },
  });
  const pi = await rig.models({ big: { promptCache: { short: 300, long: 3600 } } }).open(new SessionFile().chat(1, 10));
  assert.match(await pi.command("/autocompact"), /after 60 min/);
});

onBoth("on Copilot, what nobody typed is sent as the agent's", async (rig, provider) => {
  const model = await rig.catalogue("github-copilot", "gpt-6-sol");
  for (const summary of ["standard", "cached"]) {
    provider.requests = [];
    const pi = await rig.settings({ piAutocompact: { summary } }).open(new SessionFile(model).work(8, 8000));
    provider.script.push({ calls: [["request_compaction", { continuationPrompt: "Carry on with step 2" }]] });
    await pi.prompt("Work");
    await pi.until(() => provider.turns.length === 2);
    assert.deepEqual(
      provider.requests.map(({ headers }) => headers["x-initiator"]),
      ["user", "agent", "agent"],
    );
  }
});
