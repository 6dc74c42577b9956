import { readFileSync } from "node:fs";
import { assert, countTokens, entriesOnDisk, onBoth, ownSummarizer, prose, SessionFile, until } from "./rig/index.ts";

const number = (text) => Number(text.replaceAll(",", ""));
const sharesOf = (answer) =>
  Object.fromEntries(
    Array.from(answer.matchAll(/^(.+?) +[█░]+ +([\d,]+) +\d+%$/gm), ([, name, n]) => [name, number(n)]),
  );
const totalOf = (shares) => Object.values(shares).reduce((sum, tokens) => sum + tokens);

function assertNear(actual, expected, tolerance, name = "") {
  assert.ok(Math.abs(actual / expected - 1) <= tolerance, `${name} ${actual} is not near ${expected}`);
}

function compacted(summary) {
  const session = new SessionFile().user("Use tabs.").assistant("Noted.").work(3, 8000).user("Go on").assistant("Yes.");
  return session.add({ type: "compaction", summary, firstKeptEntryId: session.entries.at(-2).id, tokensBefore: 1 });
}

onBoth("context shares the provider's count among the parts, and foresees a compaction", async (rig, provider) => {
  const sonnet = await rig.catalogue("anthropic", "claude-sonnet-4-6");
  const pi = await rig.rpc("--model", sonnet.key, ...rig.resume(new SessionFile()));
  const unsent = await pi.command("/autocompact context");
  assert.match(unsent, /estimated[^]*System prompt[^]*Tool definitions[^]*would free nothing/);
  await pi.prompt("Hello");
  const command = `cat ${rig.read(12_000)[1].path} # \x1b[2J`;
  provider.script.push({ calls: [["bash", { command }]], reasoning: 3000 });
  rig.reads(7, 6000).provider.script.push({ text: prose(2000, "answer") });
  await pi.prompt(prose(4000, "paste"));

  const file = readFileSync(rig.sessionPath, "utf8");
  const requests = provider.requests.length;
  const answer = await pi.command("/autocompact context");
  assert.deepEqual([readFileSync(rig.sessionPath, "utf8"), provider.requests.length], [file, requests]);
  const shares = sharesOf(answer);
  const { usage, body, messages } = provider.turns.at(-1);
  assertNear(totalOf(shares), usage.prompt + usage.output, 0.001);
  for (const [name, tokens] of Object.entries({
    "System prompt": countTokens(messages[0].text),
    "Tool definitions": countTokens(JSON.stringify(body.tools)),
    User: 4000,
    Assistant: 2000,
    Reasoning: 3000,
    "Tool read": 42_000,
    "Tool bash": 12_000,
  }))
    assertNear(shares[name], tokens, 0.1, name);
  assert.match(answer, /Largest items.*\n1\. +12,0\d\d  bash cat file-\d+.txt #\n2\. +6,0\d\d  read file-\d+.txt\n/);

  await pi.send("compact");
  const predicted = totalOf(sharesOf(await pi.command("/autocompact context")));
  await pi.prompt("Next");
  const after = sharesOf(await pi.command("/autocompact context"));
  const turn = provider.turns.at(-1);
  assertNear(predicted, turn.tokens, 0.05);
  assertNear(totalOf(after), turn.tokens, 0.01);
  assertNear(
    totalOf(Object.fromEntries(Object.entries(after).filter(([name]) => /^(Summary|Record: )/.test(name)))),
    countTokens(turn.messages[1].text),
    0.1,
  );
  assertNear(1000 * answer.match(/leave about (\d+)k/)[1], turn.tokens, 0.15);
});

onBoth(
  "context counts only the reasoning that is sent, and names what the session does not explain",
  async (rig, provider) => {
    const pi = await rig.rpc();
    rig.reads(4, 2000, { reasoning: 3000 });
    await pi.prompt("Work");
    await pi.prompt("Next");
    const shares = sharesOf(await pi.command("/autocompact context"));
    assertNear(totalOf(shares), provider.turns.at(-1).tokens, 0.01);
    assertNear(shares["Tool read"], 8000, 0.05);
    assertNear(
      1 + (shares.Reasoning ?? 0),
      1 + provider.turns.at(-1).messages.reduce((sum, m) => sum + m.reasoning, 0),
      0.05,
    );

    rig.extension((other) =>
      other.on("before_provider_request", ({ payload }) => void (payload.messages[0].content += " pad".repeat(15_000))),
    );
    const padded = await rig.rpc();
    for (const prompt of ["One", "Two"]) await padded.prompt(prompt);
    const after = sharesOf(await padded.command("/autocompact context"));
    assertNear(totalOf(after), provider.turns.at(-1).tokens, 0.01);
    assertNear(after["Not in the session"], 20_000, 0.1);
  },
);

onBoth("summary shows what the model gets, whoever wrote it, and all of it under pi -p", async (rig, provider) => {
  const args = rig.resume(compacted(prose(100_000, "long")));
  const printed = await rig.print(...args, "Hello", "/autocompact summary", "/autocompact context");
  assert.match(printed.stdout, /^Written by Pi with loopback\/big on .*2026[^]*Use tabs[^]*Largest items/);
  assert.ok(printed.stdout.includes(`The model gets this:\n\n${provider.turns[0].messages[1].text}\n`));

  const pi = await rig.extension(ownSummarizer).rpc(...rig.resume(new SessionFile().work(6, 8000)));
  assert.match(await pi.command("/autocompact summary"), /^info: There is no summary/);
  await pi.send("compact");
  const file = readFileSync(rig.sessionPath, "utf8");
  const [, heading, text] = (await pi.command("/autocompact summary")).match(/^(.*)\n\n([^]*)/);
  assert.equal(readFileSync(rig.sessionPath, "utf8"), file);
  await pi.prompt("Next");
  const [, summary, carry] = provider.turns.at(-1).messages;
  assert.match(heading, /^info: Written by another extension on/);
  assert.ok(text.startsWith(`${summary.text}\n\n${carry.text}\n\nNot shown:`));
});

/** The lines from the one that matches `start` to the next blank one. */
async function blockFrom(terminal, start, end) {
  await terminal.see(end);
  const lines = terminal.screen().split("\n");
  return lines.slice(
    lines.findLastIndex((line) => start.test(line)),
    lines.findLastIndex((line) => end.test(line)) + 1,
  );
}

onBoth("tables keep their shape at 130, 80 and 50 columns, and a long summary scrolls", async (rig) => {
  const session = compacted(`FIRST\n${prose(3000)}\nLAST`).tools([
    "read",
    { path: `${"深い/".repeat(30)}x.rs` },
    prose(900),
  ]);
  const terminal = await rig.tui("--autocompact", "auto", ...rig.resume(session.assistant("Read.")));
  for (const columns of [130, 80, 50]) {
    await terminal.resize(columns);
    await terminal.submit("/autocompact help");
    for (const line of await blockFrom(terminal, /Limit \/autocompact 150k/, /project's sessions/))
      assert.match(line, columns === 50 ? /^ (.{6}\/autocompact|  \S)/ : /^ .{6}\/autocompact.{24}\S/);

    await terminal.submit("/autocompact status");
    for (const line of await blockFrom(terminal, /^ Model /, /This session/)) assert.match(line, /^ .{15}  \S/);

    await terminal.submit("/autocompact context");
    terminal.press("End", "Enter");
    await terminal.see(/\d+ +read {2}深い.* #1\n/);
    terminal.press("q");
    await until(() => !terminal.screen().includes("pin prompt"));

    await terminal.submit("/autocompact summary");
    await terminal.see(/Written by Pi[^]*FIRST[^]* 1-59 of \d+/);
    terminal.press("Down", "PageDown");
    await terminal.see(/ 61-119 of/);
    terminal.press("End");
    await terminal.see(/LAST[^]*Use tabs[^]*-(\d+) of \1 /);
    terminal.press("Escape");
    await until(() => !terminal.screen().includes("Esc closes"));
  }

  for (const word of "auto on off default reset status context summary edit redo undo recall advise drop handoff undrop unpin help --help"
    .split(" ")
    .concat("save all")) {
    await terminal.type(`/autocompact ${word.slice(0, -1)}`);
    await terminal.see(new RegExp(`→ ${word === "on" ? "off" : word} `));
    if (word === "on") terminal.press("Down");
    terminal.press("Tab");
    await terminal.see(new RegExp(`^/autocompact ${word} *$`, "m"));
    terminal.press("C-u");
  }
});

onBoth("a large context with no limit gets one hint a session, and only in the TUI", async (rig, provider) => {
  const HINT = /would so far have cost about/;
  const hints = () =>
    entriesOnDisk(rig.sessionPath).filter((entry) => entry.customType === "pi-autocompact-hint").length;
  const ask = async (terminal, text) => {
    provider.script.push({ text: `Answer to ${text}` });
    await terminal.submit(text);
    await terminal.see(new RegExp(`Answer to ${text}`));
  };
  const args = rig.resume(new SessionFile().work(240, 375));
  const terminal = await rig.tui(...args);
  await ask(terminal, "below");
  assert.equal(hints(), 0);
  rig.reads(1, 8000);
  await ask(terminal, "above");
  await terminal.see(HINT);
  await terminal.submit("/reload");
  await terminal.see(/Reloaded/);
  await ask(terminal, "again");
  assert.equal(hints(), 1);
  assert.doesNotMatch(terminal.screen(), HINT);
  terminal.close();

  const large = new SessionFile().work(300, 400);
  await rig.print(...rig.resume(large), "Hello");
  assert.equal(hints(), 0);
  for (const piAutocompact of [{ status: false }, { modelLimits: { "loopback/small": "off" } }]) {
    await ask(await rig.settings({ piAutocompact }).tui(...rig.resume(large)), "quiet");
    assert.equal(hints(), 0);
  }
});
