import { readdirSync, readFileSync, truncateSync } from "node:fs";
import { assert, onBoth, SessionFile } from "./rig/index.ts";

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
  assert.match(
    report,
    /largest session[^]*░[^]*"piAutocompact": \{ "defaultLimit": "\w+" \}[^]*hold the agent's behaviour fixed/,
  );
  assert.ok(pi.ui("setWidget").some(({ widgetLines }) => /session 1 of 1/.test(widgetLines)));
  assert.deepEqual([provider.requests, readdirSync(rig.home, { recursive: true })], [[], before]);
  assert.equal(table((await rig.print("--no-session", "/autocompact advise")).stdout), table(report));
});

onBoth("files as people have them give the same advice, and unreadable ones are named", async (rig) => {
  const [pi, session] = [await rig.rpc(), long()];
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
  const [pi, text] = [await rig.rpc(), long().toText(rig.cwd)];
  for (let n = 0; n < 60; n++) rig.write(`many/${n}.jsonl`, text);
  const advising = pi.command("/autocompact advise many");
  await pi.until(() => pi.ui("setWidget").length);
  await pi.command("/autocompact advise");
  assert.equal(await advising, "info: The replay was cancelled.");
});
