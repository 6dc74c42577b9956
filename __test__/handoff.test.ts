// /autocompact handoff replaces the whole context with a brief.
import { assert, assertWhole, holdSummaries, holdTurn, occurrences, onBoth, SessionFile } from "./rig/index.ts";
import { afterCompaction, recordOf } from "./rig/record.ts";

const HANDOFF = "/autocompact handoff Build the lexer";
const planned = () =>
  new SessionFile().work(8, 5000, "READ ONLY, do not edit").user("Plan it").assistant("THE PLAN: lexer first");
const asWritten = (brief) => brief;

onBoth("the next request holds only the edited brief, the lists of files and the pins", async (rig, provider) => {
  const session = planned();
  const pi = await rig.open(session);
  await pi.command("/autocompact pin Use tabs.");
  assert.match(await pi.edit((brief) => `${brief}\nMY LINE`, HANDOFF), /^info: Handoff: 4\d,\d{3} → 2,\d{3} tokens/);
  assert.match(provider.summaries[0].text, /READ ONLY[^]*THE PLAN[^]*The goal:\nBuild the lexer/);
  await pi.prompt("Go");
  assert.deepEqual(
    provider.turns[0].messages.map(({ role }) => role),
    ["system", "user", "user"],
  );
  assert.match(recordOf(provider), /Build the lexer[^]*SUMMARY-1[^]*MY LINE[^]*<read-files>\nold\/0.txt[^]*Use tabs\./);
  assert.doesNotMatch(provider.turns[0].text, /READ ONLY|THE PLAN|earlier-conversation/);
  assertWhole(rig, session);
});

onBoth("later records and summaries start from there, and recall reaches back", async (rig, provider) => {
  const pi = await rig.open(planned());
  await pi.edit(asWritten, HANDOFF);
  const record = await afterCompaction(rig, pi, "Second phase");
  assert.match(record, /SUMMARY-2[^]*\[User\] Second phase/);
  assert.match(provider.summaries[1].text, /SUMMARY-1/);
  assert.doesNotMatch(record + provider.summaries[1].text, /READ ONLY|THE PLAN/);
  provider.script.push({ calls: [["recall_history", { query: "THE PLAN" }]] });
  await pi.prompt("Look");
  assert.match(provider.turns.at(-1).messages.at(-1).text, /lexer first/);
});

onBoth("the brief is written with the record in view, and an undo brings that back", async (rig, provider) => {
  const pi = await rig.open(planned());
  const record = await afterCompaction(rig, pi);
  await pi.edit(asWritten, HANDOFF);
  assert.match(provider.summaries[1].text, /\[Agent\] THE PLAN/);
  await pi.prompt("Go");
  await pi.command("/autocompact undo");
  await pi.prompt("Back");
  assert.equal(recordOf(provider), record);
  assert.equal(occurrences(provider.turns.at(-1).text, "Build the lexer"), 0);
});

onBoth("redo, which would lose the goal, leaves a brief as it is", async (rig, provider) => {
  const pi = await rig.open(planned());
  await pi.edit(asWritten, HANDOFF);
  await pi.edit((brief) => `${brief}\nMY LINE`);
  assert.match(await pi.command("/autocompact redo"), /^warning: Cannot redo a handoff's brief.*edit.*undo/);
  await pi.prompt("Go");
  assert.match(recordOf(provider), /Build the lexer[^]*SUMMARY-1[^]*MY LINE/);
  assert.equal(provider.summaries.length, 1);
});

onBoth("Escape, an empty text and a failure change nothing", async (rig, provider) => {
  const pi = await rig.open(planned());
  for (const text of [undefined, " \n"])
    assert.match(await pi.edit(() => text, HANDOFF), /no handoff. The context is unchanged/);
  const release = holdSummaries(provider);
  const stopped = pi.command(HANDOFF);
  await pi.until(() => provider.summaries.length === 3);
  await pi.send("abort");
  assert.match(await stopped, /no handoff/);
  release();
  provider.summarize = () => ({ status: 500 });
  assert.match(await pi.command(HANDOFF), /^warning: Handoff failed: 500/);
  await pi.prompt("Go");
  assert.deepEqual([await pi.compactions(), provider.turns[0].text.includes("old-0 1 ")], [[], true]);
  assert.match(await pi.command("/autocompact"), /\$[\d.]+ discarded/);
});

onBoth("what arrives while the brief is open stays in the context", async (rig, provider) => {
  const pi = await rig.open(planned());
  await pi.edit(async (brief) => (await pi.send("bash", { command: "echo MEANWHILE" }), brief), HANDOFF);
  await pi.prompt("Go");
  assert.match(provider.turns[0].text, /SUMMARY-1[^]*MEANWHILE/);
});

onBoth("with no UI the brief is used as written, also for a short session", async (rig, provider) => {
  const args = rig.resume(new SessionFile().user("READ ONLY").assistant("Yes."));
  assert.match((await rig.print(...args, HANDOFF)).stdout, /^Handoff: /);
  await rig.print(...args, "Go");
  assert.deepEqual([/SUMMARY-1/.test(provider.turns[0].text), /READ ONLY/.test(provider.turns[0].text)], [true, false]);
});

onBoth("it says why it cannot, and sends nothing", async (rig, provider) => {
  const pi = await rig.open(new SessionFile());
  assert.match(await pi.command("/autocompact handoff"), /^warning: Say what the next phase is for/);
  assert.match(await pi.command(HANDOFF), /^warning: There is nothing to hand off/);
  const turn = holdTurn(provider, { text: "Done." });
  const run = pi.prompt("Work");
  await turn.reached;
  assert.match(await pi.command(HANDOFF), /^warning: Cannot hand off while Pi is running/);
  turn.release();
  await run;
  assert.deepEqual(provider.summaries, []);
});
