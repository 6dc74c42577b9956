// What stock Pi's compaction would get rid of does not come back beside the summary.
import { assert, controls, mockSummary, onBoth, ownSummarizer, prose, SessionFile } from "./rig/index.ts";

const KEY = "sk-live-4f9aXb77c1e2Zq81";
const RULE = "Never push to main.";
const history = (said, model) =>
  new SessionFile(model).user(RULE).assistant("ok").user(said).assistant("ok").work(5, 10_000, "go on");

async function nextRequest(pi, provider) {
  await pi.prompt("next");
  return provider.turns.at(-1).text;
}

/** A summarizer that lists `pieces`, if it is asked for a list and can see them. */
const lists = (provider, ...pieces) =>
  (provider.summarize = ({ text }) => {
    const block = `<leave-out>\n${pieces.filter((piece) => text.includes(piece)).join("\n")}\n</leave-out>`;
    return { text: mockSummary("S") + (text.includes("<leave-out>") ? `\n${block}` : "") };
  });

onBoth("what /compact is told to leave out stays out, until an undo", async (rig, provider) => {
  const session = history("The customer is Acme Holdings. Indent with tabs.");
  session.tools(["bash", { command: "deploy --to 'Acme Holdings'" }, "ok"]).work(3, 10_000);
  lists(provider, "Acme Holdings", "Indent with tabs.");
  const pi = await rig.open(session);
  await pi.compact("Forget the customer's name, and what I said about indenting");
  await pi.notice(/2 pieces of text/);
  assert.doesNotMatch(JSON.stringify(await pi.compactions()), /Acme|leave-out/);
  provider.script.push({ calls: [["recall_history", { query: "customer deploy" }]] });
  assert.match(await nextRequest(pi, provider), /Never push to main[^]*customer is \[left out\][^]*id=/);

  await pi.send("new_session");
  await rig.reads(4, 10_000).open(rig.sessionPath);
  await pi.prompt("Work");
  await pi.compact();
  await pi.command("/autocompact redo");
  await pi.prompt("next");
  for (const { text } of provider.requests.slice(1)) assert.doesNotMatch(text, /Acme|with tabs/);

  for (let count = 0; count < 2; count++) await pi.command("/autocompact undo");
  await pi.compact();
  assert.match(await nextRequest(pi, provider), /Acme Holdings. Indent with tabs/);
});

onBoth("it stays out after /tree to the compaction's own row", async (rig, provider) => {
  lists(provider, "Acme Holdings");
  const pi = await rig.extension(controls).open(history("The customer is Acme Holdings."));
  await pi.compact("Forget the name");
  await pi.notice(/1 piece of text/);
  const [{ id }] = await pi.compactions();
  for (let moves = 0; moves < 2; moves++) {
    await pi.prompt("Hello");
    await pi.command(`/do-tree ${id}`);
    assert.match(await nextRequest(pi, provider), /customer is \[left out\]/);
  }
});

onBoth("a message from before an earlier compaction stays out too, also after a redo", async (rig, provider) => {
  lists(provider, "Acme Holdings");
  for (const ask of [(pi) => pi.compact("Forget the name"), (pi) => pi.command("/autocompact redo Forget the name")]) {
    const pi = await rig.open(history("The customer is Acme Holdings."));
    await pi.compact();
    rig.reads(4, 10_000);
    assert.match(await nextRequest(pi, provider), /Acme/);
    await ask(pi);
    assert.doesNotMatch(await nextRequest(pi, provider), /Acme/);
  }
});

onBoth(
  "other spellings and a whole paste go too, but not longer words or what is said later",
  async (rig, provider) => {
    const session = history(`Use red hat, see RED-HAT.com, and a tired hatter. The spec:\n${prose(5000, "spec")}`);
    provider.summarize = () => ({
      text: `${mockSummary("S")}\n<leave-out>\n1. Red Hat\n* spec 0 the quick...\n</leave-out>`,
    });
    const pi = await rig.open(session);
    await pi.compact("Drop the vendor and the spec");
    rig.reads(4, 10_000);
    await pi.prompt("Use Red Hat after all");
    await pi.compact();
    assert.match(
      await nextRequest(pi, provider),
      /Use \[left out\], see \[left out\].com, and a tired hatter. The spec:\n\[left out\]\n[^]*Use Red Hat after all/,
    );
  },
);

onBoth("what is left out stays out when its copy in the tail is compacted later", async (rig, provider) => {
  lists(provider, "tulip-harbour-71");
  const pi = await rig.open(history("The key is tulip-harbour-71").user("Again: tulip-harbour-71").assistant("ok"));
  await pi.compact("Leave out the key");
  rig.reads(4, 10_000);
  await pi.prompt("Work");
  await pi.compact();
  assert.match(await nextRequest(pi, provider), /The key is \[left out\][^]*Again: \[left out\]/);
  assert.doesNotMatch(provider.turns.at(-1).text + provider.summaries.at(-1).text, /tulip/);
});

const OTHER_WRITERS = {
  "another extension": (rig) => rig.extension(ownSummarizer),
  "Pi, with rescue off": (rig) => rig.settings({ piAutocompact: { rescue: false } }),
  "Pi, after a listener's note": (rig) =>
    rig.extension((pi) =>
      pi.on("session_before_compact", ({ preparation }) => {
        preparation.messagesToSummarize.push({ role: "user", content: "A note", timestamp: 0 });
      }),
    ),
};

for (const [writer, setUp] of Object.entries(OTHER_WRITERS)) {
  onBoth(`instructions for a summary by ${writer} start the record afresh, until an undo`, async (rig, provider) => {
    const session = history("The customer is Acme Holdings.");
    const pi = await setUp(rig.extension(controls)).open(session);
    await pi.command("/autocompact pin Use tabs.");
    await pi.compact("Forget the customer's name");
    await pi.notice(/record starts afresh/);
    await pi.prompt("Hello");
    await pi.command(`/do-tree ${(await pi.compactions())[0].id}`);

    await pi.send("new_session");
    await rig.reads(4, 10_000).open(rig.sessionPath);
    await pi.prompt("Keep port 48213");
    await pi.compact();
    assert.match(await nextRequest(pi, provider), /Use tabs[^]*\[User\] Keep port 48213/);
    for (const { text } of provider.turns) assert.doesNotMatch(text, /Acme/);
    assert.doesNotMatch(provider.summaries.at(-1)?.text ?? "", /Acme/);

    for (let count = 0; count < 2; count++) await pi.command("/autocompact undo");
    await pi.compact();
    assert.match(await nextRequest(pi, provider), /\[User\] The customer is Acme Holdings/);
  });
}

onBoth("a missing list, or one that says that there is nothing, hides nothing", async (rig, provider) => {
  const said = "Return None for customer_id2, N/A for the rest, and nothing else.";
  for (const list of [
    "",
    ...["None", "- none.", "(None)", "N/A", ""].map((text) => `<leave-out>\n${text}\n</leave-out>`),
  ]) {
    provider.summarize = () => ({ text: `${mockSummary("S")}\n${list}` });
    const pi = await rig.open(history(said));
    await pi.compact("Leave out the key");
    assert.ok((await nextRequest(pi, provider)).includes(said), list);
  }
});

onBoth("every record masks credentials, which recall still has", async (rig, provider) => {
  const session = history(`Use ${KEY}, and PORT=8080. My password: stays-in-a-prompt`).user("Look");
  session.tools(
    ["bash", { command: "cat .env" }, "DB_HOST=internal.example\nexport SALT=pepper99"],
    ["bash", { command: "curl -H 'Authorization: Bearer abc123def456' --password hunter2x localhost" }, "ok"],
  );
  const pi = await rig.open(session.assistant(`I will use ${KEY}.`).work(3, 10_000));
  await pi.compact();
  const text = await nextRequest(pi, provider);
  assert.match(text, /PORT=8080. My password: stays-in-a-prompt[^]*DB_HOST=.*SALT=.*\n· bash "curl/);
  assert.doesNotMatch(text, /4f9aXb|internal.example|pepper99|abc123def|hunter2x/);
  provider.script.push({
    calls: [
      ["recall_history", { query: "SALT" }],
      ["recall_history", { query: "PORT" }],
    ],
  });
  assert.match(await nextRequest(pi, provider), new RegExp(`pepper99[^]*${KEY}`));
});

onBoth("what a listener takes out of the summarizer's input is not recorded or recalled", async (rig, provider) => {
  rig.extension((pi) =>
    pi.on("session_before_compact", ({ preparation }) => {
      for (const key of ["messagesToSummarize", "turnPrefixMessages"]) {
        preparation[key] = preparation[key].filter((message) => !JSON.stringify(message).includes("ASIDE"));
        for (const { content } of preparation[key])
          if (content[0].text) content[0].text = content[0].text.replace("Acme", "X");
      }
    }),
  );
  const pi = await rig.open(history("An ASIDE").user("Bill Acme monthly").assistant("ok").work(3, 10_000));
  await pi.compact();
  await pi.send("new_session");
  await rig.open(rig.sessionPath);
  provider.script.push({ calls: [["recall_history", { query: "an bill monthly" }]] });
  const text = await nextRequest(pi, provider);
  assert.match(text, /Never push to main[^]*Bill \[hidden\] monthly/);
  assert.doesNotMatch(text, /ASIDE|Acme/);
});

for (const [kind, refusal] of [
  ["a content filter", { status: 400, error: "The request was blocked by the content management policy" }],
  ["a firewall", { status: 403, error: "Forbidden" }],
]) {
  onBoth(`text that ${kind} refuses is gone after a compaction, as in stock Pi`, async (rig, provider) => {
    provider.rule = ({ model, text }) => model === "org/mid" && text.includes("/etc/shadow") && refusal;
    const pi = await rig.open(history("Who may read /etc/shadow?"));
    await pi.command("/autocompact pin Use tabs.");
    await pi.compact();
    await pi.setModel("org/mid");
    for (let count = 0; count < 4; count++) await pi.prompt("next");
    assert.deepEqual([provider.turns.length, provider.refusals.length, provider.summaries.length], [4, 4, 1]);
    assert.ok(provider.turns.every(({ text }) => text.includes("Use tabs.")));
    assert.match(pi.warnings.join(), /refuses some text that stands beside the summary/);
    await pi.setModel("big");
    assert.match(await nextRequest(pi, provider), /Never push to main/);
  });
}

onBoth("a refusal that has another cause leaves the record in place", async (rig, provider) => {
  const refusal = { status: 400, error: "blocked by the content management policy" };
  for (const count of [1, 2, 3]) {
    const pi = await rig.open(history("Hello"));
    await pi.compact();
    provider.script.push(...Array(count).fill(refusal));
    await pi.prompt("Something");
    if (count === 1) assert.match(provider.turns.at(-1).text, /Never push to main/);
    assert.match(await nextRequest(pi, provider), /Never push to main/);
    assert.deepEqual([provider.script, pi.warnings, (await pi.compactions()).length], [[], [], 1]);
  }
});

onBoth("what extensions send is marked, and gives way to what the user typed", async (rig, provider) => {
  rig.extension((pi) => pi.registerCommand("send", { handler: (text) => pi.sendUserMessage(text) }));
  const pi = await rig.settings({ piAutocompact: { keepUserTokens: 1500 } }).open(new SessionFile());
  for (const prompt of ["Start", RULE]) await pi.prompt(prompt);
  for (const word of "abcdefghijkl") await pi.prompt(`/send ${prose(150, `result-${word}`)}`);
  rig.reads(4, 10_000);
  await pi.prompt("Work");
  await pi.compact();
  assert.match(
    await nextRequest(pi, provider),
    /\[User\] Never push to main[^]*\[User, or an extension in their name\] result-l[^]*leaves out \d+ prompts/,
  );
});
