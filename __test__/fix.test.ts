import {
  assert,
  assertWhole,
  controls,
  entriesOnDisk,
  holdSummaries,
  holdTurn,
  occurrences,
  onBoth,
  prose,
  SessionFile,
  until,
} from "./rig/index.ts";

const history = () =>
  new SessionFile()
    .user("Use tabs.")
    .tools(["read", { path: "a.env" }, "the NEEDLE is here"])
    .work(6, 8000);
const summariesIn = (text) => text.match(/SUMMARY-\d+|EDITED/g) ?? [];
const compactionsOf = async (pi) => Number((await pi.command("/autocompact")).match(/(\d+) compactions?,/)[1]);
const isRecalled = async (pi) => !/among the recent messages/.test(await pi.command("/autocompact recall NEEDLE"));

/** The request that a prompt now makes. */
async function next(pi, provider, prompt) {
  await pi.prompt(prompt);
  return provider.turns.at(-1).text;
}

onBoth("an edit and a redo replace the summary and keep every later turn", async (rig, provider) => {
  const session = history();
  const args = rig.resume(session);
  const pi = await rig.rpc(...args);
  for (const word of ["edit", "redo", "undo"])
    assert.match(await pi.command(`/autocompact ${word}`), /^warning: There is nothing/);
  await pi.send("compact");
  const [original] = await pi.compactions();
  await pi.prompt("LATER");

  for (const change of [() => undefined, () => " \n", (text) => `${text.replaceAll("\n", "\r\n")}\n`])
    assert.match(await pi.edit(change), /^info: The summary is unchanged/);
  assert.equal((await pi.compactions()).length, 1);
  assert.doesNotMatch(pi.ui("editor")[0].prefill, /read-files/);

  // No summary of a model's would pass like this.
  assert.match(await pi.edit(() => "EDITED"), /^info: Edit/);
  let text = await next(pi, provider, "One");
  assert.deepEqual(summariesIn(text), ["EDITED"]);
  for (const once of ["Use tabs.", "LATER", "<read-files>", "old-5 0 "]) assert.equal(occurrences(text, once), 1, once);
  assert.match(await pi.command("/autocompact summary"), /^info: Edited by you on[^]*EDITED/);
  assert.deepEqual([await compactionsOf(pi), await isRecalled(pi)], [1, true]);

  provider.requests = [];
  const summarize = provider.summarize;
  provider.summarize = () => ({ status: 400, error: "No luck" });
  assert.match(await pi.command("/autocompact redo"), /No luck/);
  assert.deepEqual(summariesIn(await next(pi, provider, "Two")), ["EDITED"]);
  provider.summarize = summarize;
  provider.requests = [];
  assert.match(await pi.command("/autocompact redo the FOCUS"), /^info: Redo/);
  assert.match(provider.summaries[0].text, /NEEDLE[^]*the FOCUS/);
  assert.doesNotMatch(provider.summaries[0].text, /EDITED|LATER/);
  text = await next(pi, provider, "Three");
  assert.deepEqual(summariesIn(text), ["SUMMARY-1"]);
  for (const once of ["Use tabs.", "LATER", "<read-files>"]) assert.equal(occurrences(text, once), 1, once);
  assert.match(
    await pi.command("/autocompact summary"),
    /^info: Written again by pi-autocompact with loopback\/big on/,
  );
  assert.deepEqual([await compactionsOf(pi), await isRecalled(pi)], [1, true]);
  assert.ok((await pi.compactions()).every((entry) => entry.firstKeptEntryId === original.firstKeptEntryId));

  await pi.edit(() => "EDITED again");
  await pi.quit();
  const resumed = await rig.rpc(...args);
  assert.equal(await compactionsOf(resumed), 1);
  await resumed.quit();
  rig.extensions = [];
  const stock = await rig.reads(4, 8000).rpc(...args);
  assert.match(await next(stock, provider, "Stock"), /EDITED again[^]*LATER[^]*Three/);
  await stock.send("compact");
  assert.match(provider.summaries.at(-1).text + provider.summaries.at(-2).text, /<previous-summary>\nEDITED again/);
  assertWhole(rig, session);
});

onBoth("undo goes back one compaction at a time, on its own branch only", async (rig, provider) => {
  const session = history();
  const args = rig.resume(session);
  const pi = await rig.extension(controls).rpc(...args, "--autocompact", "40k");
  const first = summariesIn(await next(pi, provider, "FIRST"));
  rig.reads(2, 8000, { text: "MIDDLE" });
  await pi.prompt("SECOND");
  await pi.edit(() => "EDITED");
  const edited = await next(pi, provider, "THIRD");
  const editedLeaf = (await pi.entries()).at(-1).id;
  const count = await compactionsOf(pi);
  assert.deepEqual([first.length, count], [1, 2]);

  assert.match(await pi.command("/autocompact undo"), /^info: Undo.*until/);
  let text = await next(pi, provider, "FOURTH");
  assert.deepEqual(summariesIn(text), first);
  for (const once of ["Use tabs.", "FIRST", "SECOND", "THIRD", "old-5 0 "])
    assert.equal(occurrences(text, once), 1, once);
  assert.match(await pi.command("/autocompact summary"), /^info: Written by .* brought back by an undo/);
  assert.equal(await isRecalled(pi), true);

  await pi.command("/autocompact undo");
  text = await next(pi, provider, "FIFTH");
  assert.deepEqual(summariesIn(text), []);
  for (const once of ["Use tabs.", "NEEDLE", "old-0 0 ", "THIRD", "FOURTH"])
    assert.equal(occurrences(text, once), 1, once);
  assert.doesNotMatch(text, /history-names|earlier-conversation|<read-files>|The recall_history tool/);
  assert.equal(await isRecalled(pi), false);
  assert.match(await pi.command("/autocompact summary"), /There is no summary/);
  assert.match(await pi.command("/autocompact undo"), /nothing to undo/);
  const undoneLeaf = (await pi.entries()).at(-1).id;
  const undoneCount = await compactionsOf(pi);
  assert.equal(undoneCount, count);

  await pi.command(`/do-tree ${editedLeaf}`);
  assert.ok((await next(pi, provider, "ASIDE")).startsWith(edited));
  assert.deepEqual([await compactionsOf(pi), await isRecalled(pi)], [count, true]);
  await pi.command(`/do-tree ${undoneLeaf}`);
  assert.deepEqual([await compactionsOf(pi), await isRecalled(pi)], [undoneCount, false]);
  await pi.prompt("SIXTH");
  await pi.send("fork", {
    entryId: (await pi.entries("message")).findLast(({ message }) => message.role === "user").id,
  });
  assert.ok((await next(pi, provider, "FORKED")).startsWith(text));
  await pi.quit();

  const [ours] = rig.extensions.splice(0);
  const stock = await rig.rpc(...args);
  assert.match(await next(stock, provider, "Stock"), /NEEDLE[^]*FIRST[^]*SIXTH/);
  await stock.quit();
  rig.extensions.push(ours);
  const resumed = await rig.rpc(...args, "--autocompact", "40k");
  assert.match(await next(resumed, provider, "Held back"), /NEEDLE/);
  rig.reads(2, 8000);
  assert.doesNotMatch(await next(resumed, provider, "Grown"), /old-0 0 /);
  assert.equal(await isRecalled(resumed), true);
  assertWhole(rig, session);
});

onBoth("another extension's summary comes back byte for byte, and can be edited", async (rig, provider) => {
  const session = history();
  const foreign = { summary: ` FOREIGN ${prose(900)}\n`, fromHook: true, details: { key: 1 } };
  session.add({ type: "compaction", ...foreign, firstKeptEntryId: session.lastId, tokensBefore: 1 });
  const pi = await rig.rpc(...rig.resume(session.work(5, 8000)));
  await pi.prompt("Before");
  await pi.send("compact");
  await pi.command("/autocompact undo");
  await pi.prompt("After");
  const [before, after] = provider.turns.map(({ messages }) => messages.map(({ text }) => text));
  assert.equal(after[1], before[1]);
  assert.match(after[2], /^The recall_history tool[^]*Use tabs/);
  assert.equal((await pi.compactions()).at(-1).details.key, 1);
  assert.match(await pi.command("/autocompact summary"), /Written by another extension .* brought back/);
  await pi.edit((text) => `${text} EDITED`);
  assert.match(await next(pi, provider, "Edited"), /FOREIGN[^]*EDITED[^]*Use tabs/);
  await pi.prompt(prose(20_000));
  await pi.send("compact");
  assert.ok(provider.summaries.some(({ text }) => /<previous-summary>\nFOREIGN[^]*EDITED/.test(text)));
});

onBoth("each says why it cannot, and an edit that is not used is handed back", async (rig, provider) => {
  const args = rig.resume(history());
  const pi = await rig.rpc(...args);
  const refused = async (reason) => {
    for (const word of ["edit", "redo", "undo"]) assert.match(await pi.command(`/autocompact ${word}`), reason, word);
  };
  const release = holdSummaries(provider);
  const compacting = pi.send("compact");
  await pi.until(() => provider.summaries.length);
  await refused(/^warning: Cannot .*compact/);
  release();
  await compacting;
  const turn = holdTurn(provider, { text: "Done." });
  const run = pi.prompt("Wait");
  await turn.reached;
  await refused(/^warning: Cannot .*running/);
  turn.release();
  await run;
  assert.deepEqual(pi.ui("editor"), []);

  await pi.setModel("small");
  assert.match(await pi.edit(() => prose(40_000, "mine")), /Cannot edit[^]*Your text[^]*mine 0 /);
  const outdated = await pi.edit(async () => (await pi.command("/autocompact redo"), "MINE"));
  assert.match(outdated, /summary changed while[^]*MINE$/);
  assert.equal((await pi.compactions()).length, 2);
  await pi.quit();

  const printed = await rig.print(...args, "--model", "loopback/big", "/autocompact undo");
  assert.deepEqual([printed.stdout.slice(0, 4), printed.code], ["Undo", 0]);
  assert.match((await rig.print(...args, "/autocompact edit")).stderr, /needs Pi's editor/);
  assert.equal((await rig.print(...args, "/autocompact undo")).code, 1);
});

onBoth("edit, redo and undo in the TUI, at 130, 80 and 50 columns", async (rig, provider) => {
  const session = history();
  for (const summary of ["Oldest", "Older", "Newest"])
    session.work(1, 3000).add({ type: "compaction", summary, firstKeptEntryId: session.lastId, tokensBefore: 1 });
  // On a fast machine, the Escapes of two rounds are close enough to open Pi's tree.
  rig.settings({ doubleEscapeAction: "none" });
  const terminal = await rig.tui(...rig.resume(session));
  const stored = () => entriesOnDisk(rig.sessionPath).findLast((entry) => entry.type === "compaction").summary;
  const summarize = provider.summarize;
  for (const [columns, start] of [
    [130, "Newest"],
    [80, "Older"],
    [50, "Oldest"],
  ]) {
    await terminal.resize(columns);
    await terminal.submit("/autocompact edit");
    await terminal.see(new RegExp(`without its lists of files[^]*${start}`));
    await terminal.submit(" and mine");
    await until(() => stored().startsWith(`${start} and mine`));
    await terminal.see(/Edit: your summary[^─:]*─/);

    provider.summarize = () => ({ stall: true });
    const asked = provider.summaries.length;
    await terminal.submit("/autocompact redo");
    await terminal.see(/Esc to\s+cancel/);
    await until(() => provider.summaries.length > asked);
    terminal.press("Escape");
    await until(() => provider.summaries.at(-1).wasAborted && !/Esc to\s+cancel/.test(terminal.screen()));
    assert.match(stored(), /and mine/);
    provider.summarize = summarize;
    await terminal.submit("/autocompact redo");
    await until(
      () => stored().includes("SUMMARY-"),
      () => terminal.screen(),
    );

    await terminal.submit("/autocompact undo");
    await until(() => !stored().includes("SUMMARY-"));
    await terminal.see(/Redo: [^:]*Undo: [^─:]*─/);
  }
});
