// A filter's change to one message is cut out of that message, and turns nothing off.
import { FILTERS } from "./rig/filters.ts";
import { assert, clock, onBoth, onNewest, PLAN_MODE, ROOT, SessionFile, skip, SUBAGENTS } from "./rig/index.ts";
import { recordOf } from "./rig/record.ts";

const RULE = "Keep the port at 48213.";
const IDLE = { idleCompaction: { tokenThreshold: "50k" } };

/** Compacted in stock Pi, before we were installed. */
function compactedBeforeUs(model) {
  const session = new SessionFile(model).work(1, 8000, RULE).user("Go on");
  const firstKeptEntryId = session.lastId;
  return session.assistant("Yes.").compaction({ summary: "Earlier.", firstKeptEntryId }, 2500);
}

async function recalled(pi, provider, query) {
  provider.script.push({ calls: [["recall_history", { query }]] });
  await pi.prompt("Look it up");
  return provider.turns.at(-1).messages.at(-1).text;
}

const heldBack = async (pi) => (await pi.command("/autocompact")).match(/Held back +(\d+)/)?.[1];

const tidies = (pi) =>
  pi.on("context", ({ messages }) => {
    const failed = new Set(messages.flatMap(({ isError, toolCallId }) => (isError ? toolCallId : [])));
    for (const block of messages.flatMap(({ role, content }) => (role === "assistant" ? content : []))) {
      if (block.type === "text") block.text = block.text.replace(/\S+@\S+/, "[email]");
      if (failed.has(block.id)) block.arguments = {};
    }
  });

const keepsOwnNote = (pi) => {
  pi.on("before_agent_start", () => ({ message: { customType: "own", content: "OWN NOTE", display: false } }));
  pi.on("context", ({ messages }) => ({ messages: messages.filter(({ customType }) => customType !== "own") }));
};

for (const isFirst of [true, false]) {
  const order = isFirst ? "before us" : "after us";

  onBoth(
    `what a filter ${order} masks in an answer or a call is cut out, and the rest is kept`,
    async (rig, provider) => {
      rig.settings(IDLE);
      const pi = await rig.extension(tidies, { isFirst }).extension(clock).open(new SessionFile());
      const failing = ["bash", { command: "exit 1 # BLANKED" }];
      provider.script.push({
        text: "Ask ops@example.org first. We take SQLite, since it needs no server.",
        calls: [failing],
      });
      rig.reads(11, 8000);
      await pi.prompt("Choose a database");
      await skip(pi, provider, 600);
      await pi.notice(/Idle compaction: compacted/);
      await pi.prompt("Hello");
      for (const text of [provider.summaries[0].text, recordOf(provider), await recalled(pi, provider, "SQLite")]) {
        assert.match(text, /Ask \[hidden\] first. We take SQLite, since it needs no server/);
        assert.doesNotMatch(text, /ops@|BLANKED/);
      }
      assert.equal(await heldBack(pi), undefined);
    },
  );

  onBoth(
    `an extension ${order} that keeps its own note from the model has hidden nothing else`,
    async (rig, provider) => {
      const pi = await rig.extension(keepsOwnNote, { isFirst }).open(compactedBeforeUs("org/mid").chat(18, 8000));
      await pi.prompt("Hello");
      rig.reads(12, 4000);
      await pi.prompt("Work");
      assert.deepEqual([provider.summaries.map(({ kind }) => kind), (await pi.notes()).length], [["cached"], 1]);
      assert.match(recordOf(provider), /SUMMARY-1[^]*Keep the port/);
      assert.match(await recalled(pi, provider, "port"), /48213/);
      assert.ok(provider.requests.every(({ text }) => !text.includes("OWN NOTE")));
    },
  );

  onBoth(
    `beside a filter ${order}, nothing is compacted unattended until a request was watched`,
    async (rig, provider) => {
      rig.extension(FILTERS["redacts in context"], { isFirst }).extension(clock).settings(IDLE);
      const pi = await rig.open(new SessionFile().user(`${RULE} Use vault_77`).assistant("Ok.").work(10, 8000));
      await skip(pi, provider, 600);
      await pi.prompt("Back");
      assert.deepEqual([provider.summaries, await pi.compactions()], [[], []]);
      await skip(pi, provider, 600);
      await pi.notice(/Idle compaction: compacted/);
      assert.match(await recalled(pi, provider, "port"), /48213. Use \[hidden\]/);
      assert.ok(provider.requests.every(({ text }) => !text.includes("vault_77")));
    },
  );

  onBoth(`the status counts the messages that are held back for a filter ${order}`, async (rig) => {
    const pi = await rig.extension(FILTERS["redacts in context"], { isFirst }).open(compactedBeforeUs());
    await pi.prompt("Hello");
    assert.equal(await heldBack(pi), undefined);
    await pi.prompt("Use vault_77");
    assert.equal(await heldBack(pi), "4");
  });
}

/** Plans, delegates, and then works through two compactions. Says how long it waited and what it still knows. */
async function longRun(rig, provider, hasNeighbours) {
  const { summarize } = provider;
  provider.summarize = (request) => ({ ...summarize(request), delay: 400 });
  const pi = await rig.open(compactedBeforeUs("org/mid"));
  if (hasNeighbours) await pi.command("/plan");
  provider.script.push({ text: "The lexer comes first, because the parser needs its spans." });
  await pi.prompt("Think it over");
  if (hasNeighbours) {
    await pi.command("/plan");
    const delegation = { agent: "delegate", task: "Count the files", async: false };
    provider.script.push({ calls: [["subagent", delegation]] }, { text: "There are 41 files." });
    await pi.prompt("Delegate");
    assert.match(provider.turns.at(-1).messages.at(-1).text, /There are 41 files/);
  }
  rig.reads(60, 6000, { delay: 200 });
  await pi.prompt("Build it", { patienceMs: 90_000 });
  provider.summarize = summarize;
  const record = recordOf(provider);
  return {
    waits: (await pi.notes()).map(({ waitedMs }) => waitedMs >= 400),
    knows: [RULE, "the parser needs its spans", "Build it"].map((text) => record.includes(text)),
    recalls: /48213/.test(await recalled(pi, provider, "port")),
    warnings: pi.warnings.filter((text) => !text.includes("Plan mode")),
  };
}

for (const [name, extensions] of [
  ["alone", [ROOT]],
  ["loaded before plan mode and pi-subagents", [ROOT, PLAN_MODE, SUBAGENTS]],
  ["loaded after plan mode and pi-subagents", [PLAN_MODE, SUBAGENTS, ROOT]],
]) {
  onNewest(`${name}, a long run waits for no summary and forgets nothing`, async (rig, provider) => {
    rig.extensions = [...extensions];
    assert.deepEqual(await longRun(rig, provider, extensions.length > 1), {
      waits: [false, false],
      knows: [true, true, true],
      recalls: true,
      warnings: [],
    });
  });
}
