// A filter's change to one message is cut out of that message, and turns nothing off.
import { FILTERS } from "./rig/filters.ts";
import { assert, clock, onBoth, SessionFile, skip } from "./rig/index.ts";
import { compactedBeforeUs, recalled, recordOf, RULE } from "./rig/record.ts";

const IDLE = { idleCompaction: { tokenThreshold: "50k" } };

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

for (const defaultLimit of ["60k", "auto"]) {
  onBoth(
    `under ${defaultLimit}, a summary reads what a pruner took out after the model had seen it`,
    async (rig, provider) => {
      rig.extension((pi) =>
        pi.on("context", ({ messages }) => {
          const results = messages.filter(({ role }) => role === "toolResult");
          for (const { content } of results) content[0].text = content[0].text.replace("vault_77", "***");
          for (const { content } of results.slice(0, -12)) content[0].text = "[pruned]";
        }),
      );
      const pi = await rig.open(new SessionFile());
      rig.provider.script.push({ calls: [rig.read("The heron nests in vault_77, by the old mill")] });
      rig.reads(18, 8000);
      await pi.prompt("Work");
      await pi.command(`/autocompact ${defaultLimit}`);
      rig.reads(6, 8000);
      await pi.prompt("More");
      await pi.until(() => provider.summaries.length);
      assert.match(provider.summaries[0].text, /The heron nests in \[hidden\]/);
      assert.ok(provider.requests.every(({ text }) => !text.includes("vault_77")));
    },
  );
}

onBoth("a summary reads a run that a filter has folded into a digest", async (rig, provider) => {
  rig.extension((pi) =>
    pi.on("context", ({ messages }) => {
      const [first, second] = messages.flatMap(({ role }, n) => (role === "user" ? n : []));
      const digest = { role: "user", content: "Earlier: rules.", timestamp: 1 };
      return second && messages[first].content[0].text.includes("48213")
        ? { messages: messages.toSpliced(first, second - first, digest) }
        : undefined;
    }),
  );
  const pi = await rig.settings({ piAutocompact: { defaultLimit: "60k" } }).open(new SessionFile());
  rig.reads(1, 500);
  await pi.prompt(RULE);
  rig.reads(9, 8000);
  await pi.prompt("Work");
  assert.ok(!provider.turns[2].text.includes(RULE) && provider.summaries[0].text.includes(RULE));
});

onBoth("a handoff's request holds no shell output that a filter has yet to see", async (rig, provider) => {
  const pi = await rig.extension(FILTERS["redacts in context"]).open(new SessionFile().work(2, 3000));
  await pi.prompt("Plan it");
  await pi.send("bash", { command: "echo vault_$((70 + 7))" });
  await pi.edit((brief) => brief, "/autocompact handoff Build it");
  assert.equal((await pi.compactions()).length, 1);
  assert.ok(provider.requests.every(({ text }) => !text.includes("vault_77")));
});
