import { assert, countTokens, occurrences, onBoth, PIXEL, prose, SessionFile } from "./rig/index.ts";

async function recall(pi, provider, args) {
  provider.script.push({ calls: [["recall_history", args]] });
  await pi.prompt("Look it up");
  return provider.turns.at(-1).messages.at(-1).text;
}

function compacted(session) {
  session.user("Latest");
  return session.add({
    type: "compaction",
    summary: "An older zeppelin summary.",
    firstKeptEntryId: session.lastId,
    tokensBefore: 1,
  });
}

onBoth("a fact at the end of a long result is recalled after three compactions and a resume", async (rig, provider) => {
  const args = ["--autocompact", "50k", ...rig.resume(new SessionFile())];
  const first = await rig.rpc(...args);
  provider.script.push({ calls: [rig.read(`${prose(8000)}\nThe deploy key lives in vault slot QX-7731.`)] });
  rig.reads(16, 8000);
  await first.prompt("Work");
  assert.ok((await first.compactions()).length >= 3);
  assert.doesNotMatch(provider.turns.at(-1).text, /vault slot/);
  await first.quit();

  const pi = await rig.rpc(...args);
  const answer = await recall(pi, provider, { query: "Vault wrong KEY deploy" });
  assert.match(answer, /record of the past[^]*read result, file-\d+.txt[^]*slot QX-7731/);
  assert.equal(occurrences(provider.turns.at(-1).text, "recall_history tool can search"), 1);

  const id = answer.match(/id=(\w+)/)[1];
  const page = await recall(pi, provider, { id });
  assert.ok(countTokens(page) <= 2000);
  assert.match(page, /line 0 the[^]*continue with offset=\d+/);
  assert.match(await recall(pi, provider, { id, offset: 23_000 }), /QX-7731[^]*end of the entry/);
  assert.equal(new Set(provider.turns.map((turn) => JSON.stringify(turn.body.tools))).size, 1);
  const ours = provider.turns[0].body.tools.filter((tool) =>
    /recall_history|request_compaction/.test(tool.function.name),
  );
  assert.ok(ours.length === 2 && countTokens(JSON.stringify(ours)) <= 500);
});

onBoth("recall finds every kind of text, and nothing that the model was not meant to see", async (rig, provider) => {
  const session = new SessionFile().user("user zeppelin");
  const fork = session.lastId;
  session.assistant("SECRET branch zeppelin").user("again").entries.at(-1).parentId = fork;
  session.assistant("assistant zeppelin", [{ type: "thinking", thinking: "SECRET thinking zeppelin" }]);
  session.tools(
    ["bash", { command: "grep argument-zeppelin" }, "result zeppelin"],
    ["read", { path: "src/a.ts" }, "file zeppelin"],
  );
  session.tools(["recall_history", { query: "SECRET zeppelin" }, "SECRET recalled zeppelin"]);
  session.message({ role: "bashExecution", command: "ls", output: "shell zeppelin" });
  session.message({ role: "bashExecution", command: "env", output: "SECRET shell zeppelin", excludeFromContext: true });
  for (const replacement of [null, { content: "edited zeppelin" }]) {
    session.user("SECRET typed zeppelin").add({ type: "context_edit", targetId: session.lastId, replacement });
  }
  const pi = await rig.rpc(...rig.resume(compacted(compacted(session))));
  const answer = await recall(pi, provider, { query: "zeppelin" });
  for (const kind of ["user ", "assistant ", "argument-", "result ", "shell ", "edited ", "older "]) {
    assert.ok(answer.includes(`${kind}zeppelin`), kind);
  }
  for (const { id } of session.entries) await recall(pi, provider, { id });
  assert.doesNotMatch(provider.turns.at(-1).text, /SECRET/);

  for (const [filter, expected] of [
    [{ role: "shell" }, "shell"],
    [{ tool: "bash", role: "tool" }, "result"],
    [{ path: "a.ts" }, "file"],
  ]) {
    const answer = await recall(pi, provider, { query: "zeppelin", ...filter });
    assert.deepEqual(answer.match(/(?<=^  )\w+ zeppelin/gm), [`${expected} zeppelin`]);
  }
  assert.match(await recall(pi, provider, { query: "(a+)+$[" }), /record of the past|No match/);
  assert.match(await recall(pi, provider, { query: "hippopotamus" }), /No match.*Try/);
  assert.match(await recall(pi, provider, { query: "x".repeat(501) }), /limit of 500/);

  const requests = provider.requests.length;
  assert.match(await pi.command("/autocompact recall shell zeppelin"), /user's shell command[^]*shell zeppelin/);
  assert.equal(provider.requests.length, requests);
});

onBoth("recall works with no session file, and can be turned off", async (rig, provider) => {
  const pi = await rig.rpc("--no-session");
  provider.script.push({ calls: [rig.read("error E0502 in parse_user_id")] });
  rig.reads(5, 8000);
  await pi.prompt("Work");
  await pi.send("compact");
  assert.match(await recall(pi, provider, { query: "parseUserId" }), /E0502/);

  const off = await rig
    .settings({ piAutocompact: { recall: false } })
    .rpc(...rig.resume(compacted(new SessionFile().chat(1, 5))));
  await off.prompt("Hello");
  assert.doesNotMatch(JSON.stringify(provider.turns.at(-1).body), /recall_history/);
});

onBoth("recall shows surroundings, folds lookalikes, says what it knows, and opens an id", async (rig, provider) => {
  const config = "[database]\nhost = db.internal\nport = 5433\nuser = reader";
  const run = Array.from({ length: 400 }, (_, n) => `case ${n} passed`).join("\n");
  const session = new SessionFile().user("Look").tools(["read", { path: "app.toml" }, config], ["bash", {}, run]);
  const results = session.lastId;
  const picture = session.message({ role: "user", content: [PIXEL] }).lastId;
  const resumed = rig.resume(compacted(session.assistant("Seen.")).assistant("The port is in stillHere."));
  const pi = await rig.models({ small: { input: ["text"] } }).rpc(...resumed);
  assert.match(await recall(pi, provider, { query: "database" }), /\[database\]\n  host[^]*port = 5433/);
  assert.match(
    await recall(pi, provider, { query: "passed" }),
    /\n  case \d+ passed\n\[and 399 lines like it\]\nIt answers/,
  );
  assert.match(await recall(pi, provider, { query: "database_url" }), /Nothing matches exactly/);
  assert.match(await recall(pi, provider, { query: "stillHere" }), /still in the context, in: assistant/);
  assert.match(
    await pi.command(`/autocompact recall ${results}`),
    /sees part of this now, in the record.\n {2}case 0 passed\n {2}case 1 [^]*To read on, run \/autocompact recall \w+ 5\d{3}$/,
  );
  assert.match(await pi.command(`/autocompact recall id=${results} offset=6,000`), /case 399/);
  assert.match(await pi.command("/autocompact recall database"), /\[database\]\n {2}host[^]*port = 5433/);

  const imagesFrom = async (process) => {
    await recall(process, provider, { id: picture });
    const { content } = process.all("tool_execution_end").at(-1).result;
    return content.filter((block) => block.type === "image").length;
  };
  assert.equal(await imagesFrom(pi), 1);
  assert.match(JSON.stringify(provider.turns.at(-1).body), /data:image\/png/);
  await pi.setModel("small");
  assert.equal(await imagesFrom(pi), 0);
  await pi.quit();
  assert.equal(
    await imagesFrom(await rig.settings({ images: { blockImages: true } }).rpc(...resumed, "--model", "loopback/big")),
    0,
  );
});
