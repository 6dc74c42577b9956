import { existsSync, readdirSync, readFileSync, truncateSync } from "node:fs";
import { assert, LARGE_SESSION, onBoth, onNewest, SessionFile } from "./rig/index.ts";

const long = () => new SessionFile().work(150, 2000);
const table = (report) => report.match(/Estimated cost[^]*?\n\n/)[0];

onBoth("advise replays this project's sessions, calls no model and writes nothing", async (rig, provider) => {
  const pi = await rig.rpc();
  assert.match(await pi.command("/autocompact advise"), /^info: There are no session files in/);
  const folder = (await pi.send("get_state")).sessionFile.replace(/[^/]+$/, "");
  rig.write(`${folder}/a.jsonl`, long().toText(rig.cwd));
  const before = readdirSync(rig.home, { recursive: true });
  const report = await pi.command("/autocompact advise");
  assert.match(report, /1 session \(151 requests\)[^]*stock Pi █+ +\$[\d.]+ +100% +0 +15\dk[^]*auto +█+░+/);
  assert.match(report, /largest session[^]*░[^]*\/autocompact \w+ --save\n[^]*hold the agent's behaviour fixed/);
  assert.ok(pi.ui("setWidget").some(({ widgetLines }) => /session 1 of 1/.test(widgetLines)));
  assert.deepEqual([provider.requests, readdirSync(rig.home, { recursive: true })], [[], before]);
  assert.equal(table((await rig.print("--no-session", "/autocompact advise")).stdout), table(report));

  const [, recommended] = report.match(/Recommended: (\w+)/);
  for (const command of report.match(/\/autocompact .*/g)) await pi.command(command);
  const { modelLimits } = JSON.parse(readFileSync(rig.settingsPath, "utf8")).piAutocompact;
  assert.equal(String(modelLimits["loopback/big"]).replace(/000$/, "k"), recommended);
});

onBoth("files as people have them give the same advice, and unreadable ones are named", async (rig) => {
  const pi = await rig.rpc();
  const session = long();
  const clean = session.toText(rig.cwd);
  const advise = async (name, content) =>
    pi.command(`/autocompact advise "${rig.write(`séances/${name}.jsonl`, content)}"`);
  const expected = table(await advise("clean", clean));
  const firstVersion = clean.replace('"version":3,', "").replaceAll(/^\{"id":"\w+","parentId":[\w"]+,/gm, "{");
  for (const [name, content] of Object.entries({
    windows: `\uFEFF${clean.replaceAll("\n", "\r\n\r\n")}`,
    "half written": `${clean}{"type":"message","id":"ab`,
    quoted: clean.replaceAll(/"(input|output|cacheRead|cacheWrite)":(\d+)/g, '"$1":"$2"'),
    firstVersion,
  })) {
    assert.equal(table(await advise(name, content)), expected, name);
  }

  assert.doesNotMatch(pi.notices.join(), /Skipped/);
  const damaged = rig.write("damaged.jsonl", clean.replace('"stopReason":"stop"', "$&,"));
  assert.match(await pi.command(`/autocompact advise ${damaged}`), /150 requests[^]*not valid JSON: 1\./);

  const shared = session.entries.at(-2).id;
  session.user("Another way").entries.at(-1).parentId = shared;
  session.model = "small";
  rig.write("séances/fork.jsonl", session.assistant("A branch, on another model.").toText(rig.cwd));
  rig.write("séances/utf16.jsonl", Buffer.from(`\uFEFF${clean}`, "utf16le"));
  truncateSync(rig.write("séances/huge.jsonl", clean), 501e6);
  const report = await pi.command("/autocompact advise séances");
  assert.match(report, /2 sessions \(152 requests\)/);
  assert.match(report, /Skipped .*huge.jsonl: .*limit of 500 MB[^]*Skipped .*utf16.jsonl: .*UTF-8/);
  assert.equal(readFileSync(`${rig.cwd}/séances/firstVersion.jsonl`, "utf8"), firstVersion);
  assert.match(await pi.command("/autocompact advise nowhere"), /^warning: .*nowhere: it does not exist/);
});

onBoth("a replay can be cancelled", async (rig) => {
  const pi = await rig.rpc();
  const text = long().toText(rig.cwd);
  for (let n = 0; n < 60; n++) rig.write(`many/${n}.jsonl`, text);
  const advising = pi.command("/autocompact advise many");
  await pi.until(() => pi.ui("setWidget").length);
  await pi.command("/autocompact advise");
  assert.equal(await advising, "info: The replay was cancelled.");
});

const row = (report, policy) => Number(report.match(new RegExp(`${policy} +[█░]+ +\\$([\\d.]+)`))[1]);

onBoth(
  "the recorded row is what Pi booked, and the replay of a subscription's session comes close",
  async (rig, provider) => {
    const { key } = await rig.catalogue("openai-codex", "gpt-6-sol");
    const pi = await rig.settings({ transport: "sse" }).rpc("--model", key);
    for (let n = 0; n < 8; n++) rig.reads(4, 3000).reads(1, 3000, { usage: { cached: 0 } });
    await pi.prompt("Work");
    const { cost } = await pi.send("get_session_stats");
    const report = await pi.command("/autocompact advise");
    assert.equal(row(report, "recorded"), Number(cost.toFixed(2)));
    assert.ok(Math.abs(row(report, "stock Pi") / cost - 1) < 0.02, report);
    assert.match(
      report,
      /Recommended: \w+\. It would have cost \$[\d.]+ less than these sessions really did. .* with \d+ compactions? where stock Pi makes 0[^]*at list prices/,
    );
    assert.equal(provider.requests.length, 41);
  },
);

onBoth("pi -p takes a path as a terminal pastes it, and fails on one that does not exist", async (rig) => {
  rig.write("old (1)/my session.jsonl", long().toText(rig.cwd));
  const found = await rig.print(String.raw`/autocompact advise old\ \(1\)/my\ session.jsonl`);
  assert.match(found.stdout, /1 session \(151 requests\)/);
  assert.doesNotMatch(found.stdout, /list prices/);
  const missing = await rig.print("/autocompact advise nowhere");
  assert.deepEqual([found.code, missing.code, missing.stdout], [0, 1, ""]);
  assert.match(missing.stderr, /nowhere: it does not exist/);
});

onNewest("a local model's advice is in tokens, offers what fits, and stays a table at 50 columns", async (rig) => {
  rig.models({ big: { contextWindow: 32_000, cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } } });
  rig
    .settings({ compaction: { keepRecentTokens: 6000, reserveTokens: 6000 } })
    .write("a.jsonl", long().toText(rig.cwd));
  rig.screenSize = [50, 60];
  const terminal = await rig.tui();
  await terminal.submit("/autocompact advise a.jsonl");
  await terminal.see(/behaviour/);
  const screen = terminal.screen();
  const rows = screen.matchAll(/^ [ >] (\S+(?: Pi)?) +[\d.]+[kM] +\d+% +\d+ +[\d.]+k$/gm);
  assert.deepEqual(
    Array.from(rows, ([, policy]) => policy),
    ["recorded", "stock Pi", "10k", "16k", "24k", "auto"],
    screen,
  );
  assert.match(screen, /( +\S* │.*\n){8} +0 └─+\n *\n/);
  assert.doesNotMatch(screen, /\$\d/);
});

onNewest(
  "a real session's replay comes within 10% of its record, or says why not",
  async (rig) => {
    const advise = async () => (await rig.print(`/autocompact advise ${LARGE_SESSION}`)).stdout;
    rig.models({ big: { cost: { input: 10, output: 50, cacheRead: 1, cacheWrite: 12.5 } } });
    assert.match(await advise(), /differs from stock Pi's because the replay uses another model's prices/);
    // Its own model has left Pi's catalogue. The rig's has the same window and prices.
    rig.models().settings({ defaultModel: "org/mid" });
    const report = await advise();
    assert.equal(row(report, "recorded"), 30.33);
    assert.ok(Math.abs(row(report, "stock Pi") / 30.33 - 1) < 0.1, report);
  },
  { skip: !existsSync(LARGE_SESSION) && `${LARGE_SESSION} is absent` },
);

onBoth("advise does not recommend what is saved, and explains a cost with no compaction", async (rig) => {
  const [, path] = rig.resume(new SessionFile().work(22, 4000));
  const { stdout } = await rig
    .settings({ piAutocompact: { defaultLimit: "auto" } })
    .print(`/autocompact advise ${path}`);
  assert.match(stdout, /settings already choose[^]*100k costs more with no compaction/);
  assert.doesNotMatch(stdout, /--save/);
});
