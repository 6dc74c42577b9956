import { readFileSync } from "node:fs";
import { completions } from "#native";
import { assert, assertAtMost, occurrences, inOwnPi, onNewest, prose, SessionFile, onBoth } from "./rig/index.ts";

const saved = (rig) => JSON.parse(readFileSync(rig.settingsPath, "utf8"));

onBoth(
  "a dropped result is gone after a resume, also in stock Pi, is recalled, and can be brought back",
  async (rig, provider) => {
    const session = new SessionFile()
      .user(prose(9000, "typed"))
      .tools(["read", { path: "big.log" }, `${prose(14_000, "log")} NEEDLE-77`])
      .assistant("Read.");
    const pi = await rig.open(
      session.message({ role: "bashExecution", command: "make", output: prose(6000, "made"), exitCode: 0 }),
    );
    assert.match(await pi.command("/autocompact drop 1"), /^warning: .*shown no item 1/);
    assert.match(
      await pi.command("/autocompact context"),
      /\n1\. +[\d,]+ +read big.log\n2\..*user:.*[^]*\n3\..*shell: make/,
    );
    rig.reads(1, 16_000);
    await pi.prompt("The session goes on");
    assert.match(await pi.command("/autocompact drop 1 2"), /^warning: Nothing was dropped: item 2 is no tool result/);
    assert.match(
      await pi.command("/autocompact drop 3, 1"),
      /frees about (18|19|20),\d+ tokens. The next request costs more once/,
    );
    provider.script.push({ calls: [["recall_history", { query: "NEEDLE-77" }]] });
    await pi.prompt("Look");
    assert.match(provider.turns.at(-1).messages.at(-1).text, /<past-record>[^]*NEEDLE-77/);
    const { extensions } = rig;
    await Object.assign(rig, { extensions: [] }).print(
      "--session",
      rig.write("copy.jsonl", readFileSync(rig.sessionPath)),
      "Stock",
    );
    assert.match(provider.turns.at(-1).text, /dropped this read result.*recall_history id=[^]*shell command "make"/);
    assert.doesNotMatch(provider.turns.at(-1).text, /log 5 |made 5 /);

    await Object.assign(rig, { extensions }).open(rig.sessionPath);
    for (const answer of [/Brought back/, /Brought back/, /Nothing was/])
      assert.match(await pi.command("/autocompact undrop"), answer);
    await pi.prompt("Again");
    assert.match(provider.turns.at(-1).text, /log 5 [^]*made 5 /);
    assert.doesNotMatch(provider.turns.at(-1).text, /The user dropped/);
  },
);

onBoth("the lowest cap is the threshold, the latest point of auto, and lifted by off", async (rig, provider) => {
  const piAutocompact = { providerLimits: { loopback: "6%" }, globalLimit: "2M" };
  const pi = await rig.settings({ piAutocompact }).open(new SessionFile().work(7, 8000));
  assert.match(
    await pi.command("/autocompact"),
    /60,000 tokens, 6% of the window \(the cap in providerLimits\). piAutocompact.globalLimit is ignored/,
  );
  assert.match(await pi.command("/autocompact 300k"), /own 300k is above that cap/);
  for (const [typed, compactions] of [
    ["off", 0],
    ["auto", 1],
  ]) {
    await pi.command(`/autocompact ${typed}`);
    rig.reads(1, 8000);
    await pi.prompt("Work");
    assert.deepEqual([(await pi.compactions()).length, pi.warnings], [compactions, []]);
  }
  assertAtMost(provider.turns.at(-1).tokens, 60_000, "the size under auto");
});

onBoth("a save flag sets and saves, or changes nothing", async (rig) => {
  const pi = await rig.open(new SessionFile());
  for (const typed of [
    "off --save",
    "default --save",
    "--save",
    "auto --save-global",
    "300k --save --save-global",
    "5 --save",
    "300k --safe",
  ])
    assert.match(await pi.command(`/autocompact ${typed}`), /^warning/, typed);
  assert.equal(saved(rig).piAutocompact, undefined);
  assert.match(await pi.command("/autocompact"), /Threshold +none/);
  assert.match(await pi.command("/pi-autocompact 300k --save"), /^info: Saved/);
  assert.equal(pi.all("agent_settled").length, 1, "pi-acp would hold the turn open");
  assert.match(await pi.command("/autocompact 50% --save-provider"), /300,000 tokens \(from modelLimits/);
  assert.match(await pi.command("/autocompact --save-global 200k"), /200,000 tokens \(the cap in globalLimit/);
  await pi.command("/autocompact auto --save-all");
  const expected = {
    modelLimits: { "loopback/big": "300k" },
    providerLimits: { loopback: "50%" },
    globalLimit: "200k",
    defaultLimit: "auto",
  };
  assert.deepEqual(saved(rig).piAutocompact, expected);
  assert.deepEqual(
    completions("300k --save-p").map(({ value }) => value),
    ["300k --save-provider"],
  );
});

onBoth("answers say true things, and no more", async (rig, provider) => {
  const pi = await rig
    .settings({ piAutocompact: { summaryModel: "loopback/org/mid" } })
    .open(new SessionFile().work(6, 8000));
  assert.match(await pi.command("/autocompact forget"), /no such command as "forget". Did you mean/);
  assert.match(await pi.command("/autocompact off"), /Idle compaction is a separate switch/);
  assert.doesNotMatch(await pi.command("/autocompact"), /Pending|This session|\$0.00/);
  provider.script.push({ reasoning: 9800, calls: [["bash", { command: "true" }]] });
  await pi.prompt("Think");
  assert.doesNotMatch(await pi.command("/autocompact context"), /call to bash/);
  const { tokensBefore } = await pi.compact();
  assert.equal((await pi.notes())[0].before, tokensBefore);
  assert.match(await pi.command("/autocompact context"), /Record: conversation[^]*would free nothing/);
  assert.match(
    await pi.command("/autocompact summary"),
    /^info: Written by pi-autocompact with loopback\/org\/mid[^]*Not shown: the full text of \d+/,
  );
});

inOwnPi("Ctrl+S in the picker saves the default only if the switch is made", async (rig) => {
  const terminal = await rig.tui(...rig.resume(new SessionFile().work(7, 8000)));
  for (const [keys, end, model] of [
    [["Escape"], /Staying on/, "big"],
    [["Enter"], /Switched to/, "small"],
  ]) {
    await terminal.submit("/model");
    await terminal.see(/org\/mid/);
    await terminal.type("smal");
    await terminal.see(/→.*small/);
    terminal.press("C-s");
    await terminal.see(/Yes/);
    terminal.press(...keys);
    await terminal.see(end);
    await terminal.see({ [Symbol.match]: () => saved(rig).defaultModel === model });
  }
});

onNewest("at 80x24 the help shows whole", async (rig) => {
  const terminal = await Object.assign(rig, { screenSize: [80, 24] }).tui();
  await terminal.submit("/autocompact help");
  await terminal.see(/Limit \/autocompact 150k[^]*recall --project/);
  assert.equal(occurrences(terminal.screen(), "Esc closes"), 0);
});

onBoth("now and compact point to /compact, and no guess suggests a command that changes the context", async (rig) => {
  const pi = await rig.open(new SessionFile());
  for (const word of ["now", "compact", "Compact the tests"])
    assert.match(await pi.command(`/autocompact ${word}`), /run Pi's own \/compact/);
  for (const word of ["do", "un", "und", "udno", "dorp", "drip", "stop", "prune", "undrp", "d", "go"])
    assert.doesNotMatch((await pi.command(`/autocompact ${word}`)).replace(/".*"/, ""), /undo|drop/, word);
});
