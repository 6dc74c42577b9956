import {
  assert,
  controls,
  FREE,
  holdSummaries,
  holdTurn,
  occurrences,
  onBoth,
  prose,
  SessionFile,
} from "./rig/index.ts";
import { afterCompaction } from "./rig/record.ts";

onBoth("a pin is in each request once, breaks no cache, and goes when it is withdrawn", async (rig, provider) => {
  const PIN = "Never push to `main` — ever.";
  const pi = await rig.settings({ piAutocompact: { keepUserTokens: 0 } }).open(new SessionFile());
  const turn = holdTurn(provider, { calls: [rig.read(10)] });
  const run = pi.prompt("Start");
  await turn.reached;
  assert.match(await pi.command(`/autocompact pin ${PIN}`), /Pinned as 1/);
  assert.match(await pi.command("/autocompact pin Use tabs."), /Pinned as 2/);
  turn.release();
  await run;
  assert.equal(provider.turns[1].cached, provider.turns[0].tokens);
  await afterCompaction(rig, pi);
  for (const step of [
    () => pi.command("/autocompact undo"),
    () => pi.compact(),
    () => pi.send("clone"),
    () => pi.setModel("org/mid"),
  ]) {
    await step();
    await pi.prompt("Hello");
  }
  assert.deepEqual(new Set(provider.turns.slice(1).map(({ text }) => occurrences(text, PIN))), new Set([1]));
  assert.equal(await pi.command("/autocompact pins"), `info: 1. ${PIN}\n2. Use tabs.`);

  await pi.command("/autocompact unpin 1");
  await pi.prompt("Hello");
  assert.match(provider.turns.at(-1).text, /withdrawn pin 1/);
  assert.equal(provider.turns.at(-1).cached, provider.turns.at(-2).tokens);
  const record = await afterCompaction(rig, pi);
  assert.match(provider.summaries.at(-1).text, /withdrawn these pins[^]*Never push/);
  assert.deepEqual([record.includes(PIN), record.includes("Use tabs.")], [false, true]);
  assert.match(await pi.command("/autocompact unpin 1"), /^warning: There is no pin 1/);
});

onBoth("a pin that cannot fit is refused, and one that a smaller window leaves out is named", async (rig) => {
  const pi = await rig.open(new SessionFile("org/mid"));
  assert.match(
    await pi.command(`/autocompact pin ${prose(41_000)}`),
    /^warning: Not pinned.* 41,0\d\d tokens.* 40,000/,
  );
  await pi.command(`/autocompact pin ${prose(13_000)}`);
  await afterCompaction(rig, pi);
  await pi.setModel("small");
  await pi.prompt("Hello");
  assert.match(pi.warnings.join(), /no room for pin 1/);
});

onBoth("a pin never makes two user turns in a row for a local model", async (rig, provider) => {
  const pi = await rig.models({ big: { cost: FREE } }).open(new SessionFile().chat(1, 10));
  await pi.command("/autocompact pin Use tabs.");
  await pi.prompt("Hello");
  assert.deepEqual(
    provider.turns[0].messages.slice(-3).map(({ role }) => role),
    ["user", "assistant", "user"],
  );
});

onBoth("going back with /tree takes the pins along, and another branch has its own", async (rig, provider) => {
  const pi = await rig.extension(controls).open(new SessionFile().chat(1, 10));
  await pi.command("/autocompact pin Use tabs.");
  await pi.prompt("Ship it");
  const [prompt, answer] = (await pi.entries("message")).slice(-2);
  await pi.command("/autocompact pin Never push to main.");
  await pi.command("/autocompact unpin 1");
  await pi.command(`/do-tree ${prompt.id}`);
  await pi.prompt("Ship it");
  assert.match(provider.turns.at(-1).text, /withdrawn pin 1[^]*Never push to main[^]*Ship it$/);
  assert.equal(await pi.command("/autocompact pins"), "info: 2. Never push to main.");
  await pi.command(`/do-tree ${answer.id}`);
  assert.equal(await pi.command("/autocompact pins"), "info: 1. Use tabs.");
});

onBoth("pins that are made while a prompt waits for a compaction all hold", async (rig, provider) => {
  const release = holdSummaries(provider);
  const pi = await rig.rpc("--autocompact", "50k", ...rig.resume(new SessionFile().work(10, 8000)));
  const run = pi.prompt("Work");
  await pi.until(() => provider.summaries.length);
  assert.match(await pi.command("/autocompact pin Use tabs."), /Pinned as 1/);
  assert.match(await pi.command("/autocompact pin Never push."), /Pinned as 2/);
  release();
  await run;
  assert.match(provider.turns[0].text, /Use tabs[^]*Never push/);
  assert.equal(await pi.command("/autocompact pins"), "info: 1. Use tabs.\n2. Never push.");
});
