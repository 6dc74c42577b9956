import { readFileSync } from "node:fs";
import { assert, controls, onBoth, SessionFile } from "./rig/index.ts";

const threshold = async (pi) => (await pi.command("/autocompact")).match(/Threshold +(.*)/)[1];

onBoth("amounts are read as typed, and a bad one changes nothing", async (rig) => {
  const pi = await rig.rpc();
  const settings = readFileSync(rig.settingsPath, "utf8");
  const entries = await pi.entries();
  for (const typed of ["300k", "300K", "0.3M", "300,000", "300_000", "300 k", "  300000  "]) {
    assert.match(await pi.command(`/autocompact ${typed}`), /^info: .*300,000 tokens/);
  }
  assert.match(await pi.command("/autocompact 0.29m"), /290,000/);
  const causes = { "1x": "not a number", "-5": "above zero", 0: "above zero", "1e999": "exponents", "0,3m": "comma" };
  for (const [typed, cause] of Object.entries({ ...causes, "20k": "keepRecentTokens", "1m": "below the window" })) {
    assert.match(await pi.command(`/autocompact ${typed}`), new RegExp(`^warning: .*${cause}.*/autocompact \\d+k`));
  }
  assert.equal(await threshold(pi), "290,000 tokens (set for this session)");
  assert.match(await pi.command("/autocompact"), /loopback\/big[^]*Context +░+[^]*compaction +enabled[^]*after 5 min/);
  assert.match(await pi.command("/autocompact 990k"), /^warning: .*never fire/);
  assert.match(await pi.command("/autocompact help"), /\/autocompact off \| default/);
  assert.equal(readFileSync(rig.settingsPath, "utf8"), settings);
  assert.deepEqual(await pi.entries(), entries);
  assert.equal((await pi.send("get_state")).model.contextWindow, 1_000_000);
});

onBoth("words and percentages are understood, a slip is named, and what is suggested works", async (rig, provider) => {
  rig.settings({ piAutocompact: { defaultLimit: "300k", modelLimits: { "loopback/big": "12.5%" } } });
  const pi = await rig.rpc("--model", "loopback/small", "--autocompact", "60%");
  assert.equal(await threshold(pi), "38,400 tokens, 60% of the window (set for this session)");
  await pi.setModel("big");
  assert.equal(await pi.command("/autocompact status"), await pi.command("/autocompact"));
  for (const [typed, answer] of [
    ["ON", /^info: .*: auto \(set/],
    ["50%", /^info: .*500,000 tokens/],
    ["reset", /^info: .*125,000 tokens, 12.5% of the window \(from modelLimits/],
    ["--help", /^info: [^]*--save-all/],
    ["atuo", /^warning: .*Did you mean \/autocompact auto\?/],
    ["contxt", /Did you mean \/autocompact context\?/],
    ["recal some words", /Did you mean \/autocompact recall\?/],
    ["context now", /^warning: .*takes nothing after it/],
    ["120%", /^warning: .*below 100/],
  ])
    assert.match(await pi.command(`/autocompact ${typed}`), answer);

  for (const model of ["org/mid", "small"]) {
    await pi.send("new_session");
    await pi.setModel(model);
    await pi.command("/autocompact reset");
    assert.match(await threshold(pi), /^none. piAutocompact.defaultLimit is ignored: 300,000 must be below the window/);
    const answers = [];
    for (const typed of ["", "help", "5m"]) answers.push(await pi.command(`/autocompact ${typed}`));
    const [suggested, ...others] = new Set(answers.map((answer) => answer.match(/\/autocompact \d+k/)[0]));
    assert.deepEqual(others, []);
    assert.match(await pi.command(suggested), /^info/);
  }
  rig.reads(12, 4000);
  await pi.prompt("Work");
  assert.deepEqual([(await pi.notes()).map((note) => note.trigger), provider.refusals], [["threshold"], []]);
});

onBoth("the status shows the values in force on a small window, and why summaries fail", async (rig, provider) => {
  const pi = await rig.rpc("--model", "loopback/tiny");
  await pi.prompt("Hello");
  const kept = async () =>
    Number((await pi.command("/autocompact")).match(/Recent messages +([\d,]+)/)[1].replace(",", ""));
  assert.match(await pi.command("/autocompact"), /above 10,880, to suit this window\n.*in place of Pi's 20,000/);
  const usual = await kept();
  assert.match(
    await pi.command("/autocompact 10k"),
    /^info: Threshold for loopback\/tiny: 10,000 tokens \(set for this session\).$/,
  );
  assert.ok((await kept()) < usual && usual < 3000);
  rig.settings({ compaction: { keepRecentTokens: 12_000, reserveTokens: 16_000 } });
  assert.match(await pi.command("/autocompact"), /after every turn.*\n.*12,000 tokens are kept, by keepRecentTokens/);
  assert.match(await pi.command("/autocompact 10k"), /^warning: .*above keepRecentTokens.*Lower/);

  rig.settings();
  await pi.setModel("big");
  await pi.command("/autocompact 50k");
  const summarize = provider.summarize;
  provider.summarize = () => ({ status: 401, error: "Invalid key" });
  rig.reads(11, 8000);
  await pi.prompt("Work");
  assert.match(pi.status, /^compact 9\dk\/50k · summary failed/);
  assert.match(await pi.command("/autocompact"), /Last failure +.*Invalid key.*next try comes in \d turn.*\/login/);
  provider.summarize = summarize;
  await pi.send("compact");
  assert.doesNotMatch(pi.status + (await pi.command("/autocompact")), /fail/);
});

onBoth("an override belongs to one model and one session", async (rig) => {
  rig.settings({ piAutocompact: { modelLimits: { "loopback/org/mid": "0.1M" }, defaultLimit: 300_000 } });
  const session = new SessionFile().chat(2, 10);
  const pi = await rig.extension(controls).rpc(...rig.resume(session));
  const usual = "300,000 tokens (from defaultLimit in settings)";
  assert.equal(await threshold(pi), usual);
  await pi.command("/autocompact 70k");
  await pi.setModel("org/mid");
  assert.match(await threshold(pi), /^100,000 .*modelLimits/);
  await pi.command("/autocompact off");
  await pi.setModel("small");
  assert.match(await threshold(pi), /^none/);
  await pi.setModel("org/mid");
  assert.match(await threshold(pi), /^off/);
  assert.match(await pi.command("/autocompact default"), /100,000/);
  await pi.setModel("big");
  assert.match(await threshold(pi), /^70,000/);

  for (const reset of [
    () => pi.command("/do-reload"),
    () => pi.send("fork", { entryId: session.entries[3].id }),
    () => pi.send("new_session"),
    () => pi.send("switch_session", { sessionPath: rig.sessionPath }),
  ]) {
    await pi.command("/autocompact 70k");
    await reset();
    assert.equal(await threshold(pi), usual);
  }
  assert.deepEqual(pi.warnings, []);
});

onBoth("each bad setting warns once, and a project cannot set ours", async (rig) => {
  rig.settings({
    piAutocompact: { modelLimits: { "loopback/big": 80_000, "loopback/small": "lots" }, defaultLimt: 1 },
  });
  rig.write(".pi/settings.json", { piAutocompact: { modelLimits: { "loopback/big": 40_000 } } });
  const pi = await rig.extension(controls).rpc("--approve");
  await pi.prompt("Hello");
  assert.deepEqual(pi.warnings.map((text) => text.match(/defaultLimt|loopback\/small|this project/)[0]).sort(), [
    "defaultLimt",
    "loopback/small",
    "this project",
  ]);
  assert.match(await threshold(pi), /^80,000/);
  rig.settings({ piAutocompact: { defaultLimit: "90k" } });
  assert.match(await threshold(pi), /^80,000/);
  await pi.command("/do-reload");
  assert.match(await threshold(pi), /^90,000/);
});

onBoth("Pi's own compaction settings are read afresh, from a project only if it is trusted", async (rig, provider) => {
  rig.write(".pi/settings.json", { compaction: { modelOverrides: { "loopback/big": { keepRecentTokens: 60_000 } } } });
  assert.match(await (await rig.rpc("--approve")).command("/autocompact 50k"), /^warning: .*60,000/);
  const pi = await rig.rpc("--no-approve");
  assert.match(await pi.command("/autocompact 50k"), /^info/);
  rig.settings({ compaction: { enabled: false } });
  assert.match(await pi.command("/autocompact 60k"), /^warning: .*\/settings first/);
  rig.reads(8, 8000);
  await pi.prompt("Work");
  assert.deepEqual([provider.summaries, await pi.compactions()], [[], []]);
});

onBoth("settings work as people save them, and an unreadable file is named", async (rig) => {
  const saved = { ...JSON.parse(readFileSync(rig.settingsPath)), piAutocompact: { defaultLimit: "120000" } };
  rig.write(rig.settingsPath, `\uFEFF\r\n${JSON.stringify(saved, null, 2).replaceAll("\n", "\r\n\r\n")}`);
  const pi = await rig.rpc();
  assert.match(await threshold(pi), /^120,000/);
  assert.deepEqual(pi.warnings, []);
  rig.write(rig.settingsPath, '{ "piAutocompact": { "defaultLimit": 120000, } }');
  assert.match((await rig.rpc("--model", "loopback/big")).warnings.join(), /settings.json cannot be read: .*JSON/);
});
