// What another extension hides reaches a model through us only as it was left, or not at all.
import { readFileSync } from "node:fs";
import { FILTERS } from "./rig/filters.ts";
import { assert, entriesOnDisk, onNewest, PIXEL, prose, ROOT, seeded, SessionFile, onBoth } from "./rig/index.ts";

const recall = (lookup) => ({ calls: [["recall_history", lookup]] });
const lastResult = ({ turns }) => turns.at(-1).messages.at(-1).text;
const ours = (path) =>
  JSON.stringify(entriesOnDisk(path).filter(({ type }) => type === "custom" || type === "compaction"));

async function workAndCompact(rig, pi) {
  rig.reads(4, 7000);
  await pi.prompt("Work");
  await pi.compact();
}

for (const isFirst of [true, false]) {
  const order = isFirst ? "before us" : "after us";

  onBoth(
    `a file that a filter ${order} withholds is in no carry, summary or recall, also once it is gone`,
    async (rig, provider) => {
      rig.write(".env", "STRIPE_ACCOUNT=acct_9f3kQ\n");
      const withhold = (pi) =>
        pi.on("context", ({ messages }) => {
          const calls = messages.flatMap(({ content }) => content).filter((block) => block?.arguments?.path === ".env");
          for (const one of messages)
            if (calls.some(({ id }) => id === one.toolCallId)) one.content = [{ type: "text", text: "No." }];
        });
      let pi = await rig
        .settings({ piAutocompact: { summary: "instant" } })
        .extension(withhold, { isFirst })
        .open(new SessionFile());
      provider.script.push({ calls: [["read", { path: ".env" }], rig.read("see keptName9")] });
      await workAndCompact(rig, pi);
      for (const extensions of [rig.extensions, [ROOT]]) {
        pi = await Object.assign(rig, { extensions }).open(rig.sessionPath);
        provider.script.push(recall({ query: "STRIPE_ACCOUNT" }));
        await pi.prompt("Look it up");
        assert.match(lastResult(provider), /held back/);
        assert.match(provider.turns.at(-1).text, /keptName9/);
      }
      assert.doesNotMatch(provider.requests.map(({ raw }) => raw).join() + ours(rig.sessionPath), /acct_9f3kQ/);
      assert.match(await pi.command("/autocompact recall STRIPE_ACCOUNT"), /acct_9f3kQ/);
    },
  );

  onBoth(`a cached summary and a prompt are as a payload filter ${order} left them`, async (rig, provider) => {
    rig.settings({ piAutocompact: { summary: "cached" } }).extension(FILTERS["redacts the payload"], { isFirst });
    const pi = await rig.open(new SessionFile());
    await pi.prompt("The door opens with vault_typed, so never push");
    await workAndCompact(rig, pi);
    await (await Object.assign(rig, { extensions: [ROOT] }).open(rig.sessionPath)).prompt("Hello");
    assert.equal(provider.summaries[0].kind, "cached");
    assert.doesNotMatch(provider.requests.map(({ raw }) => raw).join(), /vault_|_typed/);
    assert.match(provider.turns.at(-1).text, /The door opens with \[hidden\], so never push/);
  });

  onBoth(
    `with a filter ${order}, output that no request has held is not carried, recalled or read to its end`,
    async (rig, provider) => {
      rig.extension(FILTERS["withholds whole messages, but no summary"], { isFirst });
      const pi = await rig.settings({ compaction: { keepRecentTokens: 100 } }).open(new SessionFile());
      provider.script.push({ calls: [rig.read(`${prose(3000)} vault_atTheEnd`)] });
      await pi.prompt("Read");
      await pi.send("bash", { command: "printf 'vault%s' _unseen9" });
      await pi.send("bash", { command: "seq 1000" });
      await pi.compact();
      provider.script.push(recall({ role: "shell" }));
      await pi.prompt("Hello");
      assert.ok(provider.turns.every(({ raw }) => !raw.includes("vault_")));
      assert.doesNotMatch(provider.summaries[0].text, /vault_atTheEnd/);
    },
  );

  onBoth(`what a filter ${order} adds is not stored, and hides nothing`, async (rig, provider) => {
    const fill = (pi) =>
      pi.on("context", ({ messages }) => {
        for (const { role, content } of messages)
          if (role === "user" || role === "toolResult")
            content[0].text = `[${Date.now()}] ${content[0].text.replace("{{LOGIN}}", "hunter22")}`;
      });
    const pi = await rig.extension(fill, { isFirst }).open(new SessionFile());
    provider.script.push({ calls: [rig.read("the port is 48213")] });
    await pi.prompt("Use tabs.");
    await pi.prompt("Log in with {{LOGIN}} and never push");
    await workAndCompact(rig, pi);
    provider.script.push(recall({ query: "port" }));
    await pi.prompt("Hello");
    assert.match(provider.turns.at(-1).text, /Use tabs\.[^]*Log in with \[hidden\] and never push/);
    assert.match(lastResult(provider), /48213/);
    assert.doesNotMatch(readFileSync(rig.sessionPath, "utf8"), /hunter22/);
    assert.equal(
      entriesOnDisk(rig.sessionPath).filter(({ customType }) => customType === "pi-autocompact-filtered").length,
      1,
    );
  });

  onBoth(`an image that a filter ${order} removes is not recalled`, async (rig, provider) => {
    const strip = (pi) =>
      pi.on("context", ({ messages }) => {
        for (const one of messages)
          if (one.role === "user") one.content = one.content.filter(({ type }) => type !== "image");
      });
    const pi = await rig.extension(strip, { isFirst }).open(new SessionFile());
    await pi.prompt("Like this", { images: [PIXEL] });
    await workAndCompact(rig, pi);
    provider.script.push(
      recall({ id: (await pi.entries("message")).find(({ message }) => message.role === "user").id }),
    );
    await pi.prompt("Hello");
    assert.match(lastResult(provider), /Like this/);
    assert.ok(provider.requests.every(({ raw }) => !raw.includes(PIXEL.data)));
  });

  onBoth(`once a filter ${order} hides anything, what was compacted before us is held back`, async (rig, provider) => {
    const session = new SessionFile().user("Before: vault_old").assistant("Noted.").user("Hi").assistant("Hi.");
    session.compaction({ summary: "Earlier.", firstKeptEntryId: session.lastId }, 3000);
    const pi = await rig.extension(FILTERS["withholds whole messages, but no summary"], { isFirst }).open(session);
    await pi.prompt("Use vault_new");
    assert.doesNotMatch(provider.turns[0].text, /vault_/);
  });
}

for (let seed = 1; seed <= Number(process.env.FILTER_SEEDS ?? 2); seed++) {
  onNewest(`generated session ${seed} leaks no secret`, async (rig, provider) => {
    const random = seeded(seed * 7919);
    const filter = Object.values(FILTERS)[seed % 4];
    const summary = random.pick([undefined, "cached", "instant"]);
    rig.models({}, random.pick(["openai-completions", "anthropic-messages", "openai-responses"]));
    rig.settings({ piAutocompact: { summary, defaultLimit: "45k" } }).extension(filter, { isFirst: seed % 8 < 4 });
    rig.extension((pi) =>
      pi.registerCommand("note", {
        handler: (content) => pi.sendMessage({ customType: "note", content, display: true }),
      }),
    );
    const pi = await rig.open(new SessionFile());
    const turn = (reply) => (provider.script.push(reply), pi.prompt("Go on"));
    const work = (count) => (rig.reads(count, 7000), pi.prompt("Work"));
    const plants = [
      (secret) => pi.prompt(`Use ${secret} here`),
      (secret) => turn({ text: `I will use ${secret}` }),
      (secret) => turn({ calls: [["bash", { command: `true ${secret}` }]] }),
      (secret) => turn({ calls: [rig.read(`see ${secret}`)] }),
      (secret) => turn({ calls: [rig.read(`${prose(2000)} ${secret}`)] }),
      (secret) => pi.send("bash", { command: `echo ${secret}` }),
      (secret) => pi.command(`/note ${secret}`),
    ];
    const steps = [
      () => work(7),
      () => work(3).then(() => pi.attempt("compact")),
      () => work(3).then(() => turn({ calls: [["request_compaction", {}]] })),
      () => turn({ status: 400, error: "prompt is too long" }),
      () => pi.command("/autocompact undo"),
      () => pi.send("clone"),
      async () => rig.open((await pi.send("get_state")).sessionFile),
    ];
    for (let n = 0; n < 14; n++) {
      await plants[n % plants.length](`vault_s${n}${n % plants.length === 4 ? "End" : "x"}`);
      await random.pick(steps)();
      await turn(recall(random.pick([{ query: "vault" }, { role: "user" }, { role: "shell" }, { tool: "bash" }])));
    }
    assert.ok((await pi.compactions()).length > 0);
    // Stock Pi's summary request holds every message as stored, and the start of each result.
    for (const { kind, raw } of provider.requests)
      assert.doesNotMatch(raw, kind === "summary" ? /vault_s\d+End/ : /vault_s/, kind);
    const { sessionFile } = await pi.send("get_state");
    const recalled = entriesOnDisk(sessionFile).filter(({ message }) => message?.toolName === "recall_history");
    assert.doesNotMatch(ours(sessionFile) + JSON.stringify(recalled), /vault_s/);
  });
}

for (const [writer, details] of [
  ["we", { piAutocompact: { version: 1 } }],
  ["another extension", {}],
])
  onBoth(
    `a filter that comes after the compaction redacts the carry too, where ${writer} wrote the summary`,
    async (rig, provider) => {
      rig.extension((pi) => {
        const redacted = (content) => JSON.parse(JSON.stringify(content).replaceAll("Acme_Holdings", "[customer]"));
        pi.on("context", ({ messages }) => ({
          messages: messages.map((one) => (one.content ? { ...one, content: redacted(one.content) } : one)),
        }));
      });
      const session = new SessionFile().user("Never name Acme_Holdings in a commit").assistant("Ok.").work(2, 500);
      const firstKeptEntryId = session.user("Go on").lastId;
      session.assistant("Yes.").compaction({ summary: "Earlier.", firstKeptEntryId, fromHook: true, details }, 100);
      await (await rig.open(session)).prompt("Hello");
      assert.match(provider.turns[0].text, /Never name \[customer\] in a commit/);
      assert.doesNotMatch(provider.turns[0].text, /Acme/);
    },
  );

const redactsRequests = (pi) =>
  pi.on("context", ({ messages }) => ({
    messages: JSON.parse(JSON.stringify(messages).replaceAll("vault_77", "[x]")),
  }));
const redactsSummaries = (pi) =>
  pi.on("session_before_compact", ({ preparation }) => {
    for (const key of ["messagesToSummarize", "turnPrefixMessages"])
      preparation[key] = JSON.parse(JSON.stringify(preparation[key]).replaceAll("vault_77", "[x]"));
  });

for (const [name, extensions, piAutocompact] of [
  ["a threshold's summary and a redo hold nothing that a filter hid", [redactsRequests], { defaultLimit: "150k" }],
  ["no summary gets ahead of an extension that redacts summaries too", [redactsRequests, redactsSummaries], {}],
])
  onBoth(name, async (rig, provider) => {
    for (const extension of extensions) rig.extension(extension);
    const session = new SessionFile("org/mid")
      .user("The key is vault_77")
      .tools(["read", {}, "vault_77"])
      .work(17, 8000);
    const pi = await rig.settings({ piAutocompact }).reads(7, 8000).open(session.assistant("Ok."));
    await pi.prompt("Work");
    assert.match(await pi.command("/autocompact redo"), /Redo: /);
    assert.match(provider.summaries[0].text, /old-0 5 /);
    assert.deepEqual(
      provider.requests.filter(({ text }) => text.includes("vault_77")).map(({ kind }) => kind),
      [],
    );
  });
