// Whether the model still knows something, as the user and the model are told.
import { FILTERS } from "./rig/filters.ts";
import { assert, mockSummary, onBoth, prose, SessionFile } from "./rig/index.ts";
import { recalled } from "./rig/record.ts";

onBoth("each hit says when it was, and where the model sees it now", async (rig, provider) => {
  provider.summarize = () => ({ text: mockSummary("the badger digs") });
  const session = new SessionFile()
    .user("Mind the walrus")
    .tools(["read", { path: "a" }, "the badger digs\nthe heron waits"]);
  const pi = await rig.open(session.assistant("Ok.").work(4, 8000).user("Feed the otter").assistant("Ok."));
  await pi.compact();
  await pi.send("bash", { command: "echo the lynx hides", excludeFromContext: true });
  for (const [query, expected] of [
    [
      "walrus",
      /^info: Jan 1, 2026, .* · user \(id=\w+\)\nThe model sees this now, in the record.\n {2}Mind the walrus$/,
    ],
    ["heron", /read result, a .*\nThe model does not see this now/],
    ["badger", /^info: .*read result.*\nThe model sees part of this now, in the summary/],
    ["otter", /The model sees this now, among the recent messages/],
    ["lynx", /^info: Nothing matches/],
  ])
    assert.match(await pi.command(`/autocompact recall ${query}`), expected);
});

onBoth("what was dropped, stopped or hidden is not said to be in the context", async (rig, provider) => {
  const session = new SessionFile().user("Use vault_77").assistant("the marten runs");
  session.entries.at(-1).message.stopReason = "aborted";
  const stoppedId = session.lastId;
  session
    .user("Again")
    .tools(["read", { path: "a" }, `the stoat sleeps\n${prose(3000)}`])
    .assistant("Ok.");
  const pi = await rig.extension(FILTERS["redacts in context"]).open(session);
  await pi.prompt("Hello");
  await pi.command("/autocompact context");
  await pi.command("/autocompact drop 1");
  for (const query of ["vault_77", "marten", "stoat"])
    assert.match(await pi.command(`/autocompact recall ${query}`), /^info: .*\nThe model does not see this now/, query);
  for (const lookup of [{ query: "vault_77" }, { query: "marten" }, { query: "stoat" }, { id: stoppedId }])
    assert.doesNotMatch(await recalled(pi, provider, lookup), /still in the context/, JSON.stringify(lookup));
});

onBoth("recall reaches a branch that /tree summarized", async (rig, provider) => {
  rig.extension((pi) =>
    pi.registerCommand("leave", { handler: (id, ctx) => ctx.navigateTree(id, { summarize: true }) }),
  );
  const session = new SessionFile().user("Start").assistant("Ok.");
  const fork = session.lastId;
  const pi = await rig.open(
    session
      .user("Try it")
      .tools(["bash", { command: "make" }, "port 48213 is taken"])
      .assistant("No."),
  );
  await pi.command(`/leave ${fork}`);
  assert.match(await recalled(pi, provider, { query: "port taken" }), /48213/);
  assert.match(await pi.command("/autocompact recall port taken"), /it is on a branch that you left.\n.*48213/);
});

onBoth("a message comes before an old summary's copy of it", async (rig, provider) => {
  const RULE = "Never deploy the billing service on Fridays";
  provider.summarize = () => ({ text: mockSummary(RULE) });
  const pi = await rig.open(new SessionFile().user(RULE).assistant("Ok."));
  for (let round = 0; round < 2; round++) {
    rig.reads(4, 8000);
    await pi.prompt("Work");
    await pi.compact();
  }
  for (const query of [RULE, "deploy Fridays"])
    assert.equal((await recalled(pi, provider, { query })).match(/id=\w+ \((.*?)\)/)[1], "user", query);
});

onBoth("a line with a mask in it is seen in part, and a pin is shown as one", async (rig) => {
  const key = ["ghp", "abcdefghijklmnop0123456789"].join("_");
  const pi = await rig.open(new SessionFile().work(4, 8000, `The walrus logs in with ${key}`));
  await pi.compact();
  assert.match(await pi.command("/autocompact recall walrus"), /sees part of this now, in the record/);
  await pi.command("/autocompact pin Feed the otter");
  await pi.command("/autocompact unpin 1");
  assert.match(await pi.command("/autocompact recall otter"), /pin 1, withdrawn .*\n.*\n {2}Feed the otter$/);
});
