// The lines that say what a lost cache or a large context costs.
import { readFileSync } from "node:fs";
import { assert, clock, controls, onBoth, onNewest, SessionFile, skip } from "./rig/index.ts";

const misses = (pi) => pi.notices.filter((text) => text.includes("missed the cache"));
const history = (model) => new SessionFile(model).work(5, 8000);

const stampsSystemPrompt = (pi) => {
  let count = 0;
  pi.on("before_agent_start", ({ systemPrompt }) => ({
    systemPrompt: systemPrompt.replace("\n", `\nPRIVATE time ${++count} \x1b[2J\n`),
  }));
};

const CAUSES = {
  "a line of the system prompt": [
    stampsSystemPrompt,
    /line 2 of the system prompt changed, and now reads "PRIVATE time 2/,
  ],
  "a tool": [
    (pi) => {
      let count = 0;
      pi.on("before_provider_request", ({ payload }) => {
        const tool = payload.tools[1];
        (tool.function ?? tool).description += ` PRIVATE ${++count}`;
      });
    },
    /the tool "bash" was added, removed or changed/,
  ],
  "an earlier message": [
    (pi) => {
      let count = 0;
      pi.on(
        "context",
        ({ messages }) => void (messages[2].content[0].text = `PRIVATE ${++count} ${messages[2].content[0].text}`),
      );
    },
    /message 3 of 1\d changed, and now starts "PRIVATE 2 old-0/,
  ],
};

for (const api of ["openai-completions", "anthropic-messages", "openai-responses"])
  for (const [name, [extension, expected]] of Object.entries(CAUSES))
    onNewest(`a miss names ${name} once, and stores none of its text (${api})`, async (rig) => {
      const pi = await rig.models({}, api).logs().extension(extension).open(history());
      for (const prompt of ["One", "Two", "Three"]) await pi.prompt(prompt);
      assert.equal(misses(pi).length, 1, pi.notices.join("\n"));
      assert.match(misses(pi)[0], expected);
      assert.match(misses(pi)[0], /Reading 4\dk tokens again cost about \$0.1\d more.$/);
      await rig.open(rig.sessionPath);
      for (const prompt of ["Four", "Five"]) await pi.prompt(prompt);
      assert.deepEqual(misses(pi), []);
      const ours = (await pi.entries("custom")).map(({ data }) => JSON.stringify(data));
      assert.doesNotMatch(ours + readFileSync(rig.env.PI_AUTOCOMPACT_LOG, "utf8"), /PRIVATE|bash/);
    });

onBoth("a provider that loses its cache is named as the cause", async (rig, provider) => {
  const pi = await rig.open(history());
  for (const prompt of ["One", "Two"]) await pi.prompt(prompt);
  provider.script.push({ text: "Done.", usage: { cached: 0 } });
  await pi.prompt("Three");
  assert.match(misses(pi).join(), /nothing in the request had changed/);
});

onBoth("a compaction, a drop, a switch, a move and an expired cache are no news", async (rig, provider) => {
  const session = history().work(5, 8000);
  const pi = await rig.extension(clock).extension(controls).open(session);
  for (const change of [
    () => {},
    () => pi.command("/autocompact context").then(() => pi.command("/autocompact drop 1")),
    () => pi.command("/autocompact undrop"),
    () => pi.setModel("org/mid"),
    () => pi.setModel("big"),
    () => skip(pi, provider, 400),
    () => pi.command(`/do-tree ${session.entries[12].id}`),
    () => pi.compact(),
    () => pi.command("/autocompact undo"),
  ]) {
    await change();
    await pi.prompt("Hello");
  }
  assert.deepEqual(misses(pi), []);
});

onBoth("resuming a large session on a cold cache says what the next message will read", async (rig, provider) => {
  const large = () => new SessionFile().work(15, 8000);
  const pi = await rig.open(large());
  assert.match(pi.notices[0], /next message will read all 12\dk tokens, for about \$0.4\d\. .*\/autocompact handoff/);
  await pi.prompt("Hello");
  assert.ok(Math.abs(provider.turns[0].tokens / 1000 - pi.notices[0].match(/(\d+)k/)[1]) < 2);
  assert.deepEqual((await rig.open(rig.sessionPath)).notices, [], "a warm cache");
  assert.deepEqual((await rig.open(history())).notices, [], "a small session");
  await (await rig.tui(...rig.resume(large()))).see(/All read.[^]*The cache is cold/);
});

onNewest("a router's warm cache is not called cold", async (rig) => {
  rig.extension((pi) => {
    const route = (_, ctx) => ({ model: ctx.modelRegistry.find("loopback", "big"), thinkingLevel: "off" });
    pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route });
  });
  const args = ["--model", "router/auto", ...rig.resume(new SessionFile().work(15, 8000))];
  const pi = await rig.rpc(...args);
  await pi.notice(/The cache is cold/);
  await pi.prompt("Hello");
  await pi.quit();
  assert.deepEqual((await rig.rpc(...args)).notices, []);
});

onBoth("status: false silences them", async (rig) => {
  rig.settings({ piAutocompact: { status: false } }).extension(stampsSystemPrompt);
  const pi = await rig.open(new SessionFile().work(15, 8000));
  for (const prompt of ["One", "Two"]) await pi.prompt(prompt);
  assert.deepEqual(pi.notices, []);
});

onBoth("the hint gives this session's own figure, as advise does, and only for a saving", async (rig) => {
  const terminal = await rig.tui(...rig.resume(new SessionFile().work(300, 400)), "Hello");
  const [, auto, stock] = await terminal.see(
    /would so far have cost about\s+(\$[\d.]+), which is \d\d% of stock Pi's\s+(\$[\d.]+)\./,
  );
  const { stdout } = await rig.print(`/autocompact advise ${rig.sessionPath}`);
  assert.ok(stdout.match(/stock Pi .*%/)[0].includes(stock) && stdout.match(/auto .*%/)[0].includes(auto), stdout);

  const short = await rig.tui(...rig.resume(new SessionFile().work(2, 60_000)), "Hello");
  await short.see(/Done\./);
  await short.submit("/autocompact pins");
  await short.see(/Nothing is pinned/);
  assert.doesNotMatch(short.screen("-S", "-"), /would so far/);
});

onNewest("on a subscription, the lines and the status speak of tokens and shares", async (rig) => {
  const model = await rig.catalogue("openai-codex", "gpt-6-sol");
  rig.settings({ transport: "sse", idleCompaction: false }).extension(stampsSystemPrompt);
  const pi = await rig.rpc("--model", model.key, ...rig.resume(new SessionFile(model).work(15, 8000)));
  for (const prompt of ["One", "Two"]) await pi.prompt(prompt);
  await pi.compact();
  for (const command of ["/autocompact auto", "/autocompact"]) await pi.command(command);
  assert.match(
    pi.notices.join("\n"),
    /read all 12\dk tokens\. [^]*was \d+% of the request[^]*\d+% of this session's usage used/,
  );
  assert.doesNotMatch(pi.notices.join("\n"), /\$/);
});
