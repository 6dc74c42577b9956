// Ordinary sessions in which a rule of ours could do worse than stock Pi.
import {
  assert,
  assertAtMost,
  assertFinished,
  FREE,
  holdSummaries,
  lastPrompts,
  prose,
  until,
  SessionFile,
  onBoth,
} from "./rig/index.ts";

onBoth("an overflow that comes as a 429 is one", async (rig, provider) => {
  provider.rule = ({ tokens }) =>
    tokens > 60_000 && { status: 429, error: "This model's maximum context length is 60000 tokens" };
  const pi = await rig.open(new SessionFile("org/mid").work(9, 8000));
  await pi.prompt("Work");
  await assertFinished(pi, provider);
});

onBoth("an answer above a stated limit refutes it", async (rig, provider) => {
  const stray = { status: 400, error: "This model's maximum context length is 32768 tokens" };
  const pi = await rig.open(new SessionFile("org/mid").work(9, 5000));
  for (let n = 0; n < 2; n++) {
    provider.script.push(stray);
    rig.reads(8, 4000);
    await pi.prompt("Work");
  }
  assertAtMost((await pi.compactions()).length, 2, "compactions");
});

onBoth("while the key is refused, no stand-in replaces the history", async (rig, provider) => {
  provider.rule = () => ({ status: 401, error: "Invalid key" });
  const pi = await rig.open(new SessionFile("small").work(29, 2000));
  await pi.prompt("Work");
  assert.deepEqual(await pi.compactions(), []);
});

onBoth("no stand-in replaces the history in an outage that begins as the window fills", async (rig, provider) => {
  // A provider that is down does not get as far as counting.
  provider.windows["org/mid"] = Infinity;
  for (const outage of [
    { status: 503, error: "Service unavailable" },
    { status: 429, error: "You have hit your usage limit" },
    { status: 401, error: "OAuth token has expired" },
  ]) {
    const pi = await rig.open(new SessionFile("org/mid").work(16, 10_000));
    provider.script.push(() => {
      provider.rule = () => outage;
      return { calls: Array.from({ length: 4 }, () => rig.read(12_000)) };
    });
    await pi.prompt("Work");
    await pi.prompt("Go on");
    assert.equal((await pi.compactions()).length, 0, outage.error);
    provider.rule = () => undefined;
    await pi.prompt("Back");
    assert.match(provider.turns.at(-1).text, /SUMMARY-/);
    assert.doesNotMatch(provider.turns.at(-1).text, /No model wrote/);
  }
});

onBoth("what a listener does to the summarizer's input holds", async (rig, provider) => {
  rig.extension((pi) =>
    pi.on("session_before_compact", ({ preparation }) => {
      preparation.messagesToSummarize = [{ role: "user", content: "ONLY THIS", timestamp: 0 }];
    }),
  );
  await (await rig.open(new SessionFile().chat(10, 5000))).compact();
  assert.match(provider.summaries[0].text, /ONLY THIS/);
  assert.doesNotMatch(provider.summaries[0].text, /reply-0/);
});

onBoth("a session with no tools gets none of ours", async (rig, provider) => {
  await (await rig.settings({ defaultTools: [] }).rpc()).prompt("Hello");
  assert.equal(provider.turns[0].body.tools, undefined);
});

onBoth("a long task beside the summary does not make compactions much more frequent", async (rig) => {
  rig.write("AGENTS.md", prose(5000));
  const pi = await rig.reads(60, 3000).open(new SessionFile("small"));
  await pi.prompt(prose(11_000, "task"));
  // Stock Pi makes nine.
  assertAtMost((await pi.compactions()).length, 13, "compactions");
});

onBoth("output that is never sent again is no part of the context", async (rig, provider) => {
  provider.tells = (path) => path === "/api/ps" && { models: [{ name: "org/mid", context_length: 32_768 }] };
  const pi = await rig
    .models({ "org/mid": { cost: FREE } })
    .reads(20, 100, { usage: { output: 2500 } })
    .open(new SessionFile("org/mid"));
  await pi.prompt("Work");
  assert.deepEqual(provider.summaries, []);
});

onBoth("the retries of /compact are announced", async (rig, provider) => {
  const { summarize } = provider;
  provider.summarize = (request) => (provider.summaries.length === 1 ? { status: 503 } : summarize(request));
  const pi = await rig.settings({ retry: { enabled: true, baseDelayMs: 1 } }).open(new SessionFile().chat(10, 5000));
  await pi.compact();
  assert.equal(pi.all("summarization_retry_scheduled").length, 1);
});

onBoth("a listener's changes to the lists of files hold", async (rig) => {
  rig.extension((pi) =>
    pi.on("session_before_compact", ({ preparation }) => void preparation.fileOps.edited.add("by-its-own-tool.ts")),
  );
  const pi = await rig.open(new SessionFile().work(6, 8000));
  assert.match((await pi.compact()).summary, /<modified-files>\nby-its-own-tool.ts/);
});

onBoth("what is typed during Pi's compaction in mid-run is in the very next request", async (rig, provider) => {
  const release = holdSummaries(provider);
  rig.settings({ piAutocompact: { prepare: false } }).reads(2, 8000);
  const terminal = await rig.tui(...rig.resume(new SessionFile("org/mid").work(17, 10_000)));
  await terminal.submit("Clean up");
  await until(() => provider.summaries.length);
  const sent = provider.turns.length;
  for (const text of ["Stop", "And explain"]) {
    await terminal.submit(text);
    await terminal.see(new RegExp(`Steering: ${text}`));
  }
  release();
  await until(() => provider.turns.length === sent + 2);
  assert.deepEqual(
    provider.turns.slice(sent).map(({ messages }) => messages.at(-1).text),
    ["Stop", "And explain"],
  );
});

for (const hook of ["turn_end", "agent_end", "agent_before_settle"]) {
  onBoth(`under pi -p, what another extension sends from ${hook} gets its answer`, async (rig, provider) => {
    rig.env.SENDS_FROM = hook;
    rig.extension((pi) => {
      const texts = ["Fix the tests", "Then lint"];
      pi.on(process.env.SENDS_FROM, () => {
        for (const text of texts.splice(0)) pi.sendUserMessage(text, { deliverAs: "followUp" });
      });
    });
    await rig.print("Work");
    assert.deepEqual(lastPrompts(provider), ["Work", "Fix the tests", "Then lint"]);
  });
}
