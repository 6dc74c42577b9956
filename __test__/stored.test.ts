// Each format version keeps its entries here, exactly as it wrote them. Add to this file; never edit a version.
import { assert, assertWhole, onBoth, prose, SessionFile } from "./rig/index.ts";

const VERSION_1 = {
  details: { readFiles: ["a.txt"], modifiedFiles: ["b.txt"], piAutocompact: { version: 1, trigger: "threshold" } },
  note: {
    version: 1,
    trigger: "threshold",
    text: "Threshold compaction: 50,455 → 24,347 tokens, waited 1.5 s.",
    before: 50455,
    after: 24347,
    waitedMs: 1500,
    totals: { compactions: 1, freed: 26108, waitedMs: 1500, usedCost: 0.25, discardedCost: 0.5 },
  },
};

const shapeOf = (value) =>
  typeof value === "object" && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, key === "version" ? inner : shapeOf(inner)]))
    : typeof value;

onBoth("a session stored in format 1 opens whole, and format 1 is what we write", async (rig) => {
  const session = new SessionFile().chat(2, 10);
  const { details, note } = VERSION_1;
  session.add({
    type: "compaction",
    summary: "Earlier.",
    firstKeptEntryId: session.lastId,
    tokensBefore: 1,
    fromHook: true,
    details,
  });
  session.add({ type: "custom", customType: "pi-autocompact", data: note }).work(10, 8000);
  const pi = await rig.rpc("--autocompact", "50k", ...rig.resume(session));
  assert.match(
    await pi.command("/autocompact"),
    /1 compaction, 26,108 tokens freed, waited 1.5 s\n.*\$0.25 used, \$0.50 discarded/,
  );

  await pi.prompt("Hello");
  const written = { details: (await pi.compactions())[1].details, note: (await pi.notes())[1] };
  const withModel = {
    note,
    details: { ...details, piAutocompact: { ...details.piAutocompact, model: "", lastReadId: "" } },
  };
  assert.deepEqual(shapeOf(written), shapeOf(withModel));
  assert.deepEqual([written.details.modifiedFiles, written.note.totals.compactions], [["b.txt"], 2]);
  assertWhole(rig, session);
});

/** As 0.3.0 wrote them. `PROMPT`, `RESULT` and `CALL` stand for ids. */
const LATER_ENTRIES = [
  { type: "custom", customType: "pi-autocompact-watched", data: { version: 1 } },
  {
    type: "custom",
    customType: "pi-autocompact-filtered",
    data: { version: 1, changes: [{ id: "PROMPT", removed: [[11, 19]] }] },
  },
  { type: "custom", customType: "pi-autocompact-asked", data: { version: 1, toolCallId: "CALL" } },
  {
    type: "custom_message",
    customType: "pi-autocompact-pin",
    content: "Use tabs.",
    display: false,
    details: { version: 1, number: 1, text: "Use tabs." },
  },
  { type: "custom", customType: "pi-autocompact-discarded", data: { version: 1, cost: 0, waitedMs: 2500 } },
  { type: "custom", customType: "pi-autocompact-dropped", data: { version: 1, targetId: "RESULT" } },
  { type: "context_edit", targetId: "RESULT", replacement: { content: [{ type: "text", text: "[dropped]" }] } },
  {
    type: "custom",
    customType: "pi-autocompact-prepared",
    data: {
      version: 1,
      text: "## Goal\nPREPARED-BEFORE",
      model: "loopback/big",
      lastId: "RESULT",
      billed: true,
      brief: "e3b0c44298fc1c14",
      usage: {
        input: 9,
        output: 9,
        cacheRead: 0,
        cacheWrite: 0,
        totalTokens: 18,
        cost: { input: 0.1, output: 0.1, cacheRead: 0, cacheWrite: 0, total: 0.2 },
      },
    },
  },
];

onBoth("the kinds of entry that 0.3.0 added to format 1 keep their meaning", async (rig, provider) => {
  const session = new SessionFile().user("The key is vault_77, keep it");
  const PROMPT = session.lastId;
  const RESULT = session.work(8, 8000).tools(["read", {}, "WAS-DROPPED"]).lastId;
  const ids = { PROMPT, RESULT, CALL: session.entries.at(-1).message.toolCallId };
  const stored = JSON.stringify(LATER_ENTRIES).replace(/PROMPT|RESULT|CALL/g, (name) => ids[name]);
  for (const entry of JSON.parse(stored)) session.add(entry);
  const pi = await rig.open(session);
  assert.match(await pi.command("/autocompact"), /summary ready[^]*waited 2.5 s/);
  assert.equal(await pi.command("/autocompact pins"), "info: 1. Use tabs.");
  await pi.compact();
  assert.match(await pi.command("/autocompact undrop"), /Brought back/);
  await pi.prompt("Hello");
  assert.match(provider.turns[0].text, /PREPARED-BEFORE[^]*WAS-DROPPED[^]*Use tabs/);
  assert.doesNotMatch(provider.turns[0].text, /vault_77/);
  assert.deepEqual(provider.summaries, []);
  assertWhole(rig, session);
});

onBoth("so do those that follow a compaction or precede a prompt", async (rig, provider) => {
  const session = new SessionFile().user("Bill Acme Holdings").assistant("ok");
  const relayed = { version: 1, timestamp: 7 };
  session.add({ type: "custom", customType: "pi-autocompact-relayed", data: relayed });
  session.message({ role: "user", content: "From a subagent", timestamp: 7 }).assistant(prose(3000)).user("Kept");
  const details = { piAutocompact: { version: 1, trigger: "manual", billedBefore: 0.25 } };
  session.compaction({ summary: "S", firstKeptEntryId: session.lastId, details, fromHook: true }, 3000);
  session.add({
    type: "custom",
    customType: "pi-autocompact-left-out",
    data: { version: 1, pieces: ["Acme Holdings"] },
  });
  const pi = await rig.open(session.assistant("ok"));
  await pi.prompt("Hello");
  assert.match(provider.turns[0].text, /Bill \[left out\][^]*\[User, or an extension in their name\] From a subagent/);
  assert.match(await pi.command("/autocompact"), /\$0.25 used/);
  assertWhole(rig, session);
});

onBoth("and the one that starts the record afresh", async (rig, provider) => {
  const session = new SessionFile().user("Bill Acme Holdings").assistant(prose(3000)).user("Kept");
  session.compaction({ summary: "FOREIGN", firstKeptEntryId: session.lastId, fromHook: true }, 3000);
  session.add({ type: "custom", customType: "pi-autocompact-fresh-start", data: { version: 1 } });
  await (await rig.open(session.assistant("ok"))).prompt("Hello");
  assert.match(provider.turns[0].text, /FOREIGN[^]*Kept/);
  assert.doesNotMatch(provider.turns[0].text, /Acme/);
  assertWhole(rig, session);
});
