import { assert, onBoth, onNewest, ownSummarizer, prose, SessionFile } from "./rig/index.ts";

const large = () => new SessionFile().work(10, 8000);
const request = { calls: [["request_compaction", {}]] };

onBoth(
  "an extension that writes its own summaries keeps Pi's compactions, loaded before or after us",
  async (rig, provider) => {
    for (const isFirst of [true, false]) {
      rig.extensions = rig.extensions.filter((path) => !path.endsWith(".ts"));
      const pi = await rig.extension(ownSummarizer, { isFirst }).rpc(...rig.resume(large()));
      provider.script.push(request);
      await pi.prompt("Work");
      assert.deepEqual(
        (await pi.compactions()).map((entry) => entry.summary),
        ["FOREIGN summary"],
      );
      assert.deepEqual(
        [provider.requests.splice(0).filter(({ kind }) => kind === "summary").length, pi.warnings],
        [isFirst ? 1 : 0, []],
      );
    }
  },
);

onBoth("another extension's boundary entries survive ours, and its compaction is not doubled", async (rig) => {
  const drafter = (pi) => {
    let compacts = false;
    pi.registerCommand("theirs", { handler: () => void (compacts = true) });
    pi.on("turn_end", (event, ctx) => {
      const isLarge = compacts && ctx.getContextUsage().tokens > 45_000;
      const compaction = isLarge ? [{ type: "compaction", summary: "FOREIGN", firstKeptEntryId: null }] : [];
      return { entries: [...event.entries, { type: "custom", customType: "mark", data: {} }, ...compaction] };
    });
  };
  const pi = await rig.extension(drafter, { isFirst: true }).rpc("--autocompact", "50k");
  rig.reads(7, 8000);
  await pi.prompt("Work");
  assert.equal((await pi.entries("custom")).filter((entry) => entry.customType === "mark").length, 8);
  await pi.command("/theirs");
  rig.reads(3, 8000);
  await pi.prompt("More");
  assert.deepEqual(
    (await pi.compactions()).map((entry) => entry.summary.includes("FOREIGN")),
    [false, true],
  );
});

onBoth(
  "an extension that keeps editing the context gets no stale summary and runs up no bill",
  async (rig, provider) => {
    rig.extension((pi) => {
      pi.on("turn_end", (event) => {
        const results = event.context.contextEntries.filter(({ messages }) => messages[0]?.role === "toolResult");
        const oldest = results.slice(0, -3).find(({ messages }) => !messages[0].content[0].text.startsWith("STUB"));
        const text = oldest && `STUB ${"x ".repeat(4000)}`;
        const edits = oldest
          ? [{ type: "context_edit", targetId: oldest.sourceEntry.id, replacement: { content: text } }]
          : [];
        return { entries: [...event.entries, ...edits] };
      });
    });
    const pi = await rig.rpc("--autocompact", "50k");
    rig.reads(40, 4000);
    await pi.prompt("Work");
    const compactions = (await pi.compactions()).length;
    assert.ok(
      compactions >= 2 && provider.summaries.length <= 4 * (compactions + 1),
      `${provider.summaries.length} for ${compactions}`,
    );
    assert.ok(provider.turns.every((turn) => turn.tokens < 55_000));
    assert.deepEqual(pi.warnings, []);
  },
);

onNewest("a virtual model has its own threshold, and its summaries are routed", async (rig, provider) => {
  rig.extension((pi) => {
    const route = (_, ctx) => ({ model: ctx.modelRegistry.find("loopback", "org/mid"), thinkingLevel: "off" });
    pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route });
  });
  const pi = await rig.rpc("--model", "router/auto", "--autocompact", "50k");
  rig.reads(7, 8000);
  await pi.prompt("Work");
  assert.deepEqual([(await pi.notes()).length, pi.warnings], [1, []]);
  assert.ok(provider.requests.every((request) => request.model === "org/mid"));
  assert.match(await pi.command("/autocompact"), /router\/auto, window 200,000/);
});

onNewest("the carry stays the same while a router goes back and forth between windows", async (rig, provider) => {
  rig.extension((pi) => {
    let count = 0;
    const route = (_, ctx) => ({
      model: ctx.modelRegistry.find("loopback", count++ % 2 ? "big" : "small"),
      thinkingLevel: "off",
    });
    pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route });
  });
  const session = new SessionFile();
  for (let n = 0; n < 6; n++) session.user(prose(3000, `paste-${n}`)).assistant("Ok.");
  const firstKeptEntryId = session.user("Go on").lastId;
  session.assistant("Yes.").compaction({ summary: "Earlier.", firstKeptEntryId }, 100);
  await (await rig.rpc("--model", "router/auto", ...rig.resume(session))).prompt("Start");
  for (const text of "abcd") await rig.processes[0].prompt(text);
  assert.equal(new Set(provider.turns.slice(1).map(({ messages }) => messages[1].text)).size, 1);
  assert.equal(new Set(provider.turns.map(({ model }) => model)).size, 2);
});

onBoth("with the four predecessors installed Pi starts, and says what to remove", async (rig) => {
  const command = 'export default (pi) => pi.registerCommand("autocompact", { handler() {} })';
  const tool =
    'export default (pi) => pi.registerTool({ name: "request_compaction", label: "", description: "", parameters: { type: "object" }, execute() {} })';
  const sources = {
    "@indexyz/pi-autocompact": command,
    "pi-idle-compaction": "export default () => {}",
    "compact-and-continue": tool,
    "pi-compact-before-switch": "export default () => {}",
  };
  for (const [name, source] of Object.entries(sources)) {
    rig.write(`../agent/npm/node_modules/${name}/index.ts`, source);
    rig.write(`../agent/npm/node_modules/${name}/package.json`, {
      name,
      version: "1.0.0",
      pi: { extensions: ["index.ts"] },
    });
  }
  const pi = await rig.settings({ packages: Object.keys(sources).map((name) => `npm:${name}`) }).rpc();
  await pi.prompt("Hello");
  assert.deepEqual(
    pi.warnings.map((text) => text.match(/pi remove npm:(.*)/)?.[1]),
    Object.keys(sources),
  );
  assert.match(pi.warnings[2], /Our request_compaction is off/);
});
