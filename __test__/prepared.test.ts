// A prepared summary is never far behind, and is void only if something that it read has changed.
import { assert, assertAtMost, clock, controls, mockSummary, onBoth, SessionFile, skip } from "./rig/index.ts";

const kinds = ({ summaries }) => summaries.map(({ kind }) => kind);
const isReady = (pi) => pi.until(() => pi.status?.endsWith("summary ready"));

/** Leaves Pi idle at about 87k, with the summary for its 100k threshold ready. */
async function prepared(rig, settings) {
  rig.settings({ piAutocompact: { defaultLimit: "100k", ...settings } }).extension(controls);
  const pi = await rig.open(new SessionFile().user("Mind vault_77").assistant("Ok.").work(21, 4000));
  await pi.prompt("Hello");
  await isReady(pi);
  return pi;
}

async function goBackBefore(pi, text) {
  const prompt = (await pi.entries("message")).findLast(({ message }) => message.content?.[0]?.text === text);
  await pi.command(`/do-tree ${prompt.id}`);
}

const forkAt = (position) => async (pi) =>
  pi.send("fork", { entryId: (await pi.send("get_fork_messages")).messages.at(position).entryId });

for (const [way, go, summary] of [
  ["a clone uses", (pi) => pi.send("clone"), "SUMMARY-1"],
  ["a fork at the last prompt uses", forkAt(-1), "SUMMARY-1"],
  ["a fork at an early prompt does not use", forkAt(1), "SUMMARY-2"],
]) {
  onBoth(`${way} the summary that its parent had prepared`, async (rig, provider) => {
    const pi = await prepared(rig);
    await go(pi);
    await pi.prompt("Again");
    rig.reads(summary === "SUMMARY-1" ? 4 : 26, 4000);
    await pi.prompt("Work");
    assert.ok(provider.turns.at(-1).text.includes(summary));
    assert.equal((await pi.compactions()).length, 1);
    assert.doesNotMatch(await pi.command("/autocompact"), /discarded/);
  });
}

onBoth("/compact brings a summary that has fallen behind up to date", async (rig, provider) => {
  const pi = await prepared(rig);
  await pi.command("/autocompact 400k");
  rig.reads(10, 6000);
  await pi.prompt("Work");
  await pi.compact();
  await pi.prompt("Hello");
  assertAtMost(provider.turns.at(-1).tokens, 30_000, "the request after it");
  assert.doesNotMatch(provider.summaries[1].text, /old-0 1 /);
});

onBoth(
  "near a threshold that has moved away, it is brought up to date while the agent works",
  async (rig, provider) => {
    const pi = await prepared(rig);
    await pi.command("/autocompact 160k");
    rig.reads(16, 4000);
    await pi.prompt("Work");
    await pi.until(() => provider.summaries.length === 2);
    await isReady(pi);
    assert.deepEqual(await pi.compactions(), []);
    rig.reads(4, 4000);
    await pi.prompt("More");
    assert.deepEqual([(await pi.compactions()).length, provider.summaries.length], [1, 2]);
  },
);

onBoth("however fast the context grows, Pi's trigger leaves at most 10,000 more tokens", async (rig, provider) => {
  for (const step of [3000, 9000, 16_000]) {
    const pi = await rig.open(new SessionFile("org/mid").work(25, 4000));
    const before = provider.turns.length;
    rig.reads(Math.ceil(95_000 / step), step);
    await pi.prompt("Work");
    const after = provider.turns.slice(before).find(({ text }) => text.includes("SUMMARY-"));
    const tail = after.messages.slice(2).reduce((sum, { text }) => sum + provider.count(text), 0);
    assertAtMost(tail, Math.ceil(20_000 / step) * step + 10_500, `the tail with steps of ${step}`);
  }
});

for (const summary of [undefined, "cached"]) {
  onBoth(`five retries of the last prompt pay for one ${summary ?? "standard"} summary`, async (rig, provider) => {
    const pi = await prepared(rig, { summary });
    for (let retry = 0; retry < 5; retry++) {
      await goBackBefore(pi, "Hello");
      await pi.prompt("Hello");
    }
    assert.equal(provider.summaries.length, 1);
  });
}

onBoth("under auto they pay for two at most", async (rig, provider) => {
  const pi = await rig
    .settings({ piAutocompact: { defaultLimit: "auto" } })
    .extension(controls)
    .open(new SessionFile().chat(80, 1500));
  await pi.prompt("Warm up");
  for (let retry = 0; retry < 5; retry++) {
    await pi.prompt("Hello");
    await goBackBefore(pi, "Hello");
  }
  assertAtMost(provider.summaries.length, 2, "summaries");
  assert.ok(provider.summaries.length > 0);
});

onBoth("retries of a run that passes the threshold use its summary again", async (rig, provider) => {
  const pi = await prepared(rig);
  for (let retry = 0; retry < 5; retry++) {
    rig.reads(4, 4000);
    await pi.prompt("Work");
    assert.match(provider.turns.at(-1).text, /SUMMARY-1/);
    await goBackBefore(pi, "Work");
  }
  assert.equal(provider.summaries.length, 1);
});

onBoth("a cached summary brings no abandoned prompt into the new branch", async (rig, provider) => {
  provider.summarize = ({ text }) => ({ text: mockSummary(text.includes("ABANDONED") ? "ABANDONED" : "Clean") });
  const settings = { piAutocompact: { summary: "cached" }, idleCompaction: { tokenThreshold: "50k", idleMinutes: 1 } };
  const pi = await rig.settings(settings).extension(controls).extension(clock).open(new SessionFile().work(21, 4000));
  await pi.prompt("ABANDONED");
  await skip(pi, provider, 70);
  await pi.notice(/Idle compaction: compacted/);
  assert.deepEqual(kinds(provider), ["cached"]);
  await goBackBefore(pi, "ABANDONED");
  await pi.prompt("Instead");
  await pi.compact();
  await pi.prompt("Hello");
  assert.ok(provider.turns.slice(1).every(({ text }) => !text.includes("ABANDONED")));
});

onBoth("a summary is void once a filter hides something that it read", async (rig, provider) => {
  provider.summarize = ({ text }) => ({ text: mockSummary(text.match(/vault_\d+/)?.[0] ?? "Clean") });
  rig.extension((pi) => {
    let isOn = false;
    pi.registerCommand("hide", { handler: () => void (isOn = true) });
    pi.on("context", ({ messages }) => {
      for (const { role, content } of isOn ? messages : [])
        if (role === "user" && !content[0].text.includes("## Goal"))
          content[0].text = content[0].text.replace(/vault_\d+/, "");
    });
  });
  const pi = await prepared(rig);
  await pi.command("/hide");
  rig.reads(5, 4000);
  await pi.prompt("Work");
  assert.match((await pi.compactions())[0].summary, /Clean/);
});

onBoth("a filter that prunes results as they age voids none", async (rig, provider) => {
  rig.extension((pi) =>
    pi.on("context", ({ messages }) => {
      for (const { content } of messages.filter(({ role }) => role === "toolResult").slice(0, -8))
        content[0].text = content[0].text.slice(300);
    }),
  );
  const pi = await rig.settings({ piAutocompact: { defaultLimit: "100k" } }).open(new SessionFile());
  rig.reads(27, 4000);
  await pi.prompt("Work");
  assert.deepEqual([(await pi.compactions()).length, provider.summaries.length], [1, 1]);
});

onBoth("/compact uses the cached prefix when that is cheaper, unless summary says otherwise", async (rig, provider) => {
  const chat = () => new SessionFile().chat(20, 4000);
  for (const [session, piAutocompact, kind] of [
    [chat(), {}, "cached"],
    [chat(), { defaultLimit: "400k" }, "cached"],
    [chat(), { summary: "standard" }, "summary"],
    [new SessionFile().work(4, 20_000), {}, "summary"],
  ]) {
    const pi = await rig.settings({ piAutocompact }).open(session);
    await pi.prompt("Hello");
    await pi.compact();
    assert.equal(kinds(provider).at(-1), kind, JSON.stringify(piAutocompact));
  }
});

onBoth("behind a gateway that times out on uncached prompts, a threshold holds", async (rig, provider) => {
  const { summarize } = provider;
  provider.summarize = (request) => (request.kind === "cached" ? summarize(request) : { status: 504 });
  const pi = await rig.settings({ piAutocompact: { defaultLimit: "100k" } }).open(new SessionFile());
  rig.reads(60, 3000);
  await pi.prompt("Work");
  // The agent goes on for a turn or two while the cached summary is written.
  assertAtMost(Math.max(...provider.turns.map(({ tokens }) => tokens)), 115_000, "the largest request");
});

onBoth("while the footer says that a summary is ready, /autocompact summary shows it", async (rig) => {
  const pi = await prepared(rig);
  assert.match(await pi.command("/autocompact summary"), /^info: This summary is ready[^]*SUMMARY-1/);
});

for (const [way, goBack] of Object.entries({
  "/tree": (pi, id) => pi.command(`/do-tree ${id}`),
  "/fork": (pi, entryId) => pi.send("fork", { entryId }),
})) {
  onBoth(`a retry by ${way} after each break pays for one idle summary in all`, async (rig, provider) => {
    const pi = await rig.extension(clock).extension(controls).open(new SessionFile().chat(40, 5000));
    for (let breaks = 1; breaks <= 3; breaks++) {
      await pi.prompt("Try this");
      const { id } = (await pi.entries("message")).findLast(({ message }) => message.role === "user");
      await skip(pi, provider, 400);
      await pi.until(async () => (await pi.compactions()).length > 0 && !(await pi.send("get_state")).isCompacting);
      await goBack(pi, id);
    }
    assert.equal(provider.summaries.length, 1);
  });
}
