// Recall's first reply, and the project's other sessions.
import { readdirSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { FILTERS } from "./rig/filters.ts";
import { assert, occurrences, onBoth, onNewest, ROOT, SessionFile } from "./rig/index.ts";

const compacted = (session) =>
  session.user("Latest").compaction({ summary: "Earlier.", firstKeptEntryId: session.lastId }, 3000);

async function recall(pi, provider, lookup) {
  provider.script.push({ calls: [["recall_history", lookup]] });
  await pi.prompt("Look it up");
  return provider.turns.at(-1).messages.at(-1).text;
}

onBoth("a question finds its id, with the call, the result and the newest value", async (rig, provider) => {
  const session = new SessionFile();
  for (let n = 0; n < 80; n++)
    session.user(`What exact value did the probe return in run ${n} of 301, out of 65?`).assistant("Unknown.");
  session.tools(["query", { probe: "probe-301-64" }, "value 1"], ["query", { probe: "probe-301-65" }, "value 7731"]);
  session
    .user("Set db.pool.size to 5")
    .assistant("Ok")
    .user(`${"x ".repeat(2000)}db.pool.size=9 ${"y ".repeat(2000)}`);
  const pi = await rig.open(compacted(session));
  const ask = (lookup) => recall(pi, provider, lookup);
  assert.match(
    await ask({ query: "What exact value did probe-301-65 return?" }),
    /<past-record>\nid=\w+ \(assistant[^]*?Its result, id=\w+: value 7731/,
  );
  assert.match(await ask({ query: "7731" }), /It answers: Call to query.*probe-301-65/);
  const values = await ask({ query: "What is db.pool.size now?" });
  assert.match(values, /\[newest\].*\n.*x db.pool.size=9 y/);
  assert.match(values, /\[older\].*\n.*size to 5/);

  const [printed, id] = values.match(/id=(\w+) \(user\) \[older\] offset=0/);
  for (const lookup of [
    { query: id },
    { query: printed },
    { id: `id=${id}` },
    { id: printed, query: "", role: "", tool: "*", path: " " },
  ])
    assert.match(await ask(lookup), /size to 5[^]*end of the entry/);
  assert.match(await ask({ id: "probe-301-65" }), /value 7731/);
  assert.match(await ask({ query: "7731", tool: "bash" }), /value 7731[^]*Nothing matches with those filters/);
  assert.match(JSON.stringify(provider.turns[0].body.tools), /before asking the user again/);
});

/** Three sessions of this folder, one a fork of another, and one of another folder. */
function pastSessions(rig, folder) {
  const write = (name, session, cwd = rig.cwd) => rig.write(join(folder, name), session.toText(cwd));
  const old = new SessionFile()
    .add({ type: "session_info", name: "Billing" })
    .user("The zeppelin port is 48213")
    .assistant("Noted.");
  write("parent.jsonl", old);
  old.message({ role: "bashExecution", command: "env", output: "zeppelin PRIVATE", excludeFromContext: true });
  write(
    "fork.jsonl",
    old.user("zeppelin PRIVATE").add({ type: "context_edit", targetId: old.lastId, replacement: null }),
  );
  write("elsewhere.jsonl", new SessionFile().chat(9, 10).user("zeppelin PRIVATE"), rig.home);
  rig.write(join(folder, "damaged.jsonl"), "zeppelin\n");
  truncateSync(write("huge.jsonl", new SessionFile()), 251e6);
}

onBoth("the user searches the project's sessions, and the model only if it may", async (rig, provider) => {
  const folder = join(rig.home, "shared");
  pastSessions(rig, folder);
  const files = () => readdirSync(folder).map((name) => [name, statSync(join(folder, name)).mtimeMs]);
  const before = files();
  const pi = await rig.rpc("--session-dir", folder);
  const found = await pi.command("/autocompact recall --project zeppelin");
  assert.match(found, /session "Billing" [\w-]+ of 2026-01-01[^]*48213[^]*damaged.jsonl[^]*huge.jsonl: .*limit/);
  assert.deepEqual([occurrences(found, "48213"), found.includes("PRIVATE"), files()], [1, false, before]);
  const [, id] = found.match(/id=(\w+)/);
  assert.match(await pi.command(`/autocompact recall ${id}`), /in another session[^]*48213/);
  for (const lookup of [{ query: "zeppelin" }, { id }])
    assert.doesNotMatch(await recall(pi, provider, lookup), /48213/);

  const own = rig.write(
    join(folder, "own.jsonl"),
    compacted(new SessionFile().chat(3, 10).user("The zeppelin port is 50000")).toText(rig.cwd),
  );
  const allowed = await rig
    .settings({ piAutocompact: { recall: "project" } })
    .rpc("--session-dir", folder, "--session", own);
  const answer = await recall(allowed, provider, { query: "zeppelin port" });
  assert.match(answer, /50000[^]*48213/);
  assert.doesNotMatch(answer, /PRIVATE/);
  assert.match(await recall(allowed, provider, { id }), /48213/);
});

onBoth(
  "what a filter hid in another session stays hidden, and with a filter only watched sessions are searched",
  async (rig, provider) => {
    const folder = join(rig.home, "filtered");
    pastSessions(rig, folder);
    rig
      .settings({ piAutocompact: { recall: "project" } })
      .extension(FILTERS["withholds whole messages, but no summary"]);
    const pi = await rig.rpc("--session-dir", folder);
    for (const prompt of ["The zeppelin key is vault_77", "The zeppelin is green"]) await pi.prompt(prompt);
    await pi.send("new_session");
    const watched = await recall(pi, provider, { query: "zeppelin" });
    assert.deepEqual([/green[^]*held back/.test(watched), /48213|withheld/.test(watched)], [true, false]);
    const unfiltered = await Object.assign(rig, { extensions: [ROOT] }).rpc("--session-dir", folder);
    const all = await recall(unfiltered, provider, { query: "zeppelin" });
    assert.deepEqual([/48213/.test(all), /vault_/.test(all)], [true, false]);
  },
);

onNewest("a second command cancels a search of the project", async (rig) => {
  const text = new SessionFile().work(200, 3000).toText(rig.cwd);
  for (let n = 0; n < 40; n++) rig.write(join(rig.home, `many/${n}.jsonl`), text);
  const pi = await rig.rpc("--session-dir", join(rig.home, "many"));
  await Promise.all([1, 2].map(() => pi.command("/autocompact recall --project fox")));
  assert.deepEqual(pi.notices, ["info: The search was cancelled."]);
});
