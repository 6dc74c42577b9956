// The screens of /autocompact context and recall, in the real TUI at 80x24.
import { join } from "node:path";
import { ROOT } from "./rig/rig.ts";
import { assert, entriesOnDisk, holdSummaries, holdTurn, onBoth, prose, SessionFile, until } from "./rig/index.ts";

function history() {
  const session = new SessionFile().work(2, 3000, "Never touch legacy/.").user("Port the parser");
  session.compaction({ summary: "## Goal\nEARLIER WORK", firstKeptEntryId: session.lastId }, 2500);
  session
    .tools(["read", { path: "small.ts" }, prose(1000, "small")])
    .tools(["bash", { command: "make \x1b[2J" }, prose(9000, "log")]);
  return session.assistant("Ported.").work(3, 8000, "Write the tests").user("Thanks").assistant("Welcome.");
}

/** On a taller screen Pi itself would draw the command that clears it. */
function open(rig, ...args) {
  rig.screenSize = [80, 24];
  return rig.tui(...rig.resume(history()), ...args);
}

async function browse(rig) {
  const terminal = await open(rig);
  await terminal.submit("/autocompact context");
  await terminal.see(/Record {2}1 prompt, 1 answer, 2 steps/);
  return terminal;
}

async function nextRequest(terminal, provider) {
  terminal.press("q");
  await until(() => !terminal.screen().includes("compact up to here"));
  await terminal.submit("Hello");
  return (await until(() => provider.turns[0])).text;
}

onBoth("it shows what fills the window, opens runs and texts, and changes nothing", async (rig, provider) => {
  const terminal = await browse(rig);
  assert.match(
    terminal.screen(),
    /^ Context {2}3\d,\d{3} tokens, 4% of the window of 1M\n █+░+\n system .* results 34k\n/,
  );
  assert.match(terminal.screen(), /Summary {2}EARLIER WORK[^]*10k ▸ Port the parser +2 steps\n.*24k ▸ Write the tests/);
  assert.match(terminal.screen("-e").split("\n")[1], /\d+m█/);
  const stored = entriesOnDisk(rig.sessionPath);
  terminal.press("Down", "Enter");
  await terminal.see(/\[User\] Never touch legacy/);
  terminal.press("q", "Down", "Enter");
  await terminal.see(
    /▾ Port the parser.*\n.*you {2}Port the parser\n.*1k +read {2}small.ts.*\n.*9k +bash {2}make +#1\n/,
  );
  terminal.press("Down", "Down", "Enter");
  await terminal.see(/read small.ts\n\n small 0 the quick/);
  terminal.press("q", "s");
  await terminal.see(/Write the tests.*\n.*Port the parser.*\n.*make.*\n.*small.ts[^]*Largest first/);
  terminal.press("/");
  await terminal.type("OLD-1 7");
  await terminal.see(/─\n.*Write the tests.*\n.*old\/1.txt.*\n\n/);
  assert.deepEqual([entriesOnDisk(rig.sessionPath), provider.requests], [stored, []]);
});

onBoth("marks show what they would free, and only then are dropped or brought back", async (rig, provider) => {
  const terminal = await browse(rig);
  terminal.press("Down", "Down", "Space", "Down", "Space");
  await terminal.see(/5 results marked. Dropping would free about 34k tokens/);
  assert.ok(entriesOnDisk(rig.sessionPath).every(({ type }) => type !== "context_edit"));
  terminal.press("d");
  await terminal.see(/2 steps, 2 dropped[^]*3 steps, 3 dropped[^]*Dropped 5 results/);
  terminal.press("Up", "Enter", "Down", "Down", "u");
  await terminal.see(/2 steps, 1 dropped[^]*Brought back/);
  const text = await nextRequest(terminal, provider);
  assert.deepEqual(
    ["small 3 ", "log 3 ", "old-2 3 "].map((part) => text.includes(part)),
    [true, false, false],
  );
});

onBoth("a prompt is pinned, and the context is compacted up to another", async (rig, provider) => {
  const terminal = await browse(rig);
  terminal.press("Down", "Down", "p");
  await terminal.see(/Port the parser +pin 1, 2 steps/);
  terminal.press("c");
  await terminal.see(/too little before this prompt/);
  terminal.press("Down", "c");
  await terminal.see(/Summarize all that came before this prompt\? That frees about [\d.]+k tokens/);
  assert.deepEqual(provider.requests, []);
  terminal.press("Enter");
  await terminal.see(/Manual compaction/);
  await terminal.submit("Hello");
  const { messages, text } = await until(() => provider.turns[0]);
  assert.equal(messages[2].text, "Write the tests");
  assert.match(text, /SUMMARY-1[^]*<pinned-by-user.*\nPort the parser/);
});

onBoth("drop takes the numbers that the browser shows", async (rig, provider) => {
  const terminal = await browse(rig);
  terminal.press("q");
  await until(() => !terminal.screen().includes("compact up to here"));
  await terminal.submit("/autocompact drop 1");
  await terminal.see(/Dropped 1 result, which frees about 8,9/);
  assert.deepEqual(provider.requests, []);
});

onBoth("during a run it follows the steps, and compacting is greyed out", async (rig, provider) => {
  const turn = holdTurn(provider, { calls: [rig.read(5000)] });
  const last = holdTurn(provider, { text: "Done." });
  const terminal = await open(rig, "Go on");
  await turn.reached;
  await terminal.submit("/autocompact context");
  terminal.press("End", "c", "Enter");
  await terminal.see(/▾ Go on[^]*Pi is working, so compacting must wait/);
  const busyKeys = terminal.screen("-e").split("\n")[23];
  assert.match(busyKeys, /mc compact up to here/);
  turn.release();
  await terminal.see(/Go on +1 step\n[^]*read {2}file-/);
  last.release();
  await until(() => !terminal.screen().includes("Pi is working"));
  assert.doesNotMatch(terminal.screen("-e").split("\n")[23], /mc compact up to here/);
  assert.deepEqual([provider.turns.length, provider.summaries], [2, []]);
});

onBoth("one key puts a hit of recall into the editor, and sends nothing", async (rig, provider) => {
  const terminal = await open(rig);
  await terminal.submit("/autocompact recall touch legacy");
  await terminal.see(/› Jan 1, 2026.* · user\n {2}The model sees this now, in the record.\n +Never touch legacy/);
  terminal.press("Enter");
  await terminal.see(/─\nNever touch legacy\/\. *\n─/);
  assert.deepEqual(provider.requests, []);
});

onBoth("a dialog that opens meanwhile is shown, and the browser comes back after it", async (rig, provider) => {
  rig.extension((pi) =>
    pi.on("tool_call", async (_, { ui }) => ({ block: !(await ui.confirm("Really run it?", "")), reason: "Refused" })),
  );
  const turn = holdTurn(provider, { calls: [["bash", { command: "touch ran" }]] });
  const terminal = await open(rig);
  await terminal.submit("Work");
  await turn.reached;
  await terminal.submit("/autocompact context");
  await terminal.see(/compact up to here/);
  turn.release();
  await terminal.see(/Really run it/);
  assert.doesNotMatch(terminal.screen(), /compact up to here/);
  terminal.press("Escape");
  await until(() => provider.turns.length === 2);
  assert.match(provider.turns[1].messages.at(-1).text, /Refused/);
  await terminal.see(/compact up to here/);
  terminal.press("q");
  await terminal.see(/Done\./);
});

onBoth("Escape that closes a picker leaves a waiting prompt and its summary alone", async (rig, provider) => {
  const release = holdSummaries(provider);
  const terminal = await rig.tui("--autocompact", "50k", ...rig.resume(new SessionFile().work(10, 8000)));
  await terminal.submit("Go on");
  await terminal.see(/Esc to cancel/);
  await terminal.submit("/settings");
  await terminal.see(/Auto-compact/);
  terminal.press("Escape");
  await until(() => !terminal.screen().includes("Auto-compact"));
  release();
  await terminal.see(/Threshold compaction[^]*Done\./);
  assert.deepEqual(
    provider.summaries.map(({ wasAborted }) => wasAborted),
    [false],
  );
});

for (const [use, draft, before, after] of [
  ["closes the completions", "/mod", /→ model/, /─\n\/mod *\n─[^→]*$/],
  ["leaves a modal editor's insert mode", "draft", /INSERT/, /NORMAL/],
]) {
  onBoth(`Escape that ${use} leaves a summary alone, and the next one stops it`, async (rig, provider) => {
    const examples = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/examples/extensions");
    if (draft === "draft") rig.extensions.push(join(examples, "modal-editor.ts"));
    holdSummaries(provider);
    const terminal = await rig.tui(...rig.resume(new SessionFile().work(10, 8000)));
    await terminal.submit("/autocompact handoff Build it");
    await until(() => provider.summaries.length);
    await terminal.type(draft);
    await terminal.see(before);
    terminal.press("Escape");
    await terminal.see(after);
    assert.match(terminal.screen(), /Esc to cancel/);
    assert.ok(!provider.summaries[0].wasAborted);
    terminal.press("Escape");
    await terminal.see(/There was no handoff/);
  });
}
