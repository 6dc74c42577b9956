// With no settings nobody waits, and what was paid for is used or counted.
import { statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import {
  assert,
  assertAtMost,
  assertFinished,
  clock,
  controls,
  entriesOnDisk,
  holdSummaries,
  inOwnPi,
  onNewest,
  PRICES,
  prose,
  SessionFile,
  onBoth,
  skip,
  until,
} from "./rig/index.ts";

const kinds = ({ summaries }) => summaries.map(({ kind }) => kind);
const totalsOf = async (pi) => (await pi.command("/autocompact")).match(/This session[^]*/)[0];

/** Leaves 170k of 200k, with a summary ready for Pi's trigger. */
async function nearTrigger(rig, ...args) {
  const pi = await rig.rpc(...rig.resume(new SessionFile("org/mid").chat(20, 8000)), ...args);
  rig.reads(2, 4000);
  await pi.prompt("Work");
  await pi.until(() => /summary ready/.test(pi.status));
  return pi;
}

inOwnPi("a summary is prepared on the cached prefix, and handed over at Pi's own trigger", async (rig, provider) => {
  const pi = await nearTrigger(rig.extension(controls));
  assert.deepEqual(await pi.compactions(), []);
  holdSummaries(provider);
  rig.reads(1, 100);
  await pi.prompt("An edit after the cut voids nothing");
  await pi.command(`/edit ${(await pi.entries("message")).at(-2).id} Shorter`);
  rig.reads(5, 4000);
  await pi.prompt("More");
  assert.deepEqual([kinds(provider), (await pi.compactions()).length], [["cached"], 1]);
  assertAtMost(183_616 - 4200, Math.max(...provider.turns.map(({ tokens }) => tokens)), "the size before it");
});

onBoth("nothing is prepared far ahead of slow growth, or with prepare: false", async (rig, provider) => {
  for (const [session, piAutocompact] of [
    [new SessionFile("org/mid").chat(750, 200), {}],
    [new SessionFile("org/mid").chat(21, 8000), { prepare: false }],
  ]) {
    const pi = await rig.settings({ piAutocompact }).reads(2, 100).open(session);
    await pi.prompt("Work");
    assert.deepEqual([provider.summaries, provider.turns.at(-1).tokens > 155_000], [[], true]);
  }
});

onBoth("after a failure nobody waits for the next try, and the status counts the wait", async (rig, provider) => {
  const { promise, resolve } = Promise.withResolvers();
  provider.summarize = () => (provider.summaries.length === 1 ? { status: 500, delay: 300 } : promise);
  const pi = await rig
    .settings({ piAutocompact: { defaultLimit: "50k" } })
    .reads(6, 100)
    .open(new SessionFile().work(10, 8000));
  await pi.prompt("Work");
  await assertFinished(pi, provider);
  assert.equal(provider.summaries.length, 2);
  assert.doesNotMatch(pi.status, /failed/);
  const waited = (await totalsOf(pi)).match(/waited [\d.]+ s/)[0];
  assert.doesNotMatch(waited, /0\.[012] s/);
  await pi.send("new_session");
  assert.match(await totalsOf(await rig.open(rig.sessionPath)), new RegExp(`${waited}[^]*\\$0.0[1-9]\\d discarded`));
  resolve({ status: 500 });
});

inOwnPi(
  "a summary that is ready at the quit is used after a resume, and pi -c opens what it would have",
  async (rig, provider) => {
    const first = await nearTrigger(rig);
    utimesSync(rig.sessionPath, 1000, 1000);
    await first.quit();
    assert.equal(statSync(rig.sessionPath).mtimeMs, 1e6);
    const pi = await rig.reads(5, 4000).rpc("--session", rig.sessionPath);
    await pi.prompt("More");
    assert.deepEqual([provider.summaries.length, (await pi.compactions()).length], [1, 1]);
    assert.match(provider.turns.at(-1).text, /SUMMARY-1/);
  },
);

onNewest("short runs of pi -p under auto compact once", async (rig, provider) => {
  const { summarize } = provider;
  provider.summarize = (request) => ({ ...summarize(request), delay: 200 });
  const args = rig.settings({ piAutocompact: { defaultLimit: "auto" } }).resume(new SessionFile().work(68, 4000));
  for (let run = 0; run < 4; run++) assert.equal((await rig.print(...args, "Hello")).stdout, "Done.\n");
  assert.deepEqual(
    [provider.summaries.length, entriesOnDisk(rig.sessionPath).filter(({ type }) => type === "compaction").length],
    [1, 1],
  );
});

onBoth("the totals are the same after a resume, and hold no guess at savings", async (rig) => {
  const pi = await rig.open(new SessionFile().work(20, 8000));
  await pi.compact();
  const totals = await totalsOf(pi);
  assert.match(totals, /^This session +1 compaction.*\nSummaries +\$[\d.]+ used$/);
  assert.equal(await totalsOf(await rig.open(rig.sessionPath)), totals);
});

onBoth("the idle delay is the cache's lifetime, and never under five minutes", async (rig) => {
  const models = {
    big: { promptCache: { short: 3600 } },
    small: { promptCache: { short: 60 } },
    "gpt-5.6-x": { contextWindow: 400_000 },
    "gpt-5.5": { contextWindow: 400_000 },
    "gpt-5.4": { contextWindow: 400_000 },
    "deepseek-flash": { contextWindow: 400_000 },
  };
  for (const [model, minutes] of Object.entries({
    big: 60,
    small: 5,
    "gpt-5.6-x": 30,
    "gpt-5.5": 30,
    "gpt-5.4": 5,
    "deepseek-flash": 120,
  })) {
    const pi = await rig.models(models).open(new SessionFile(model).chat(1, 10));
    assert.match(await pi.command("/autocompact"), new RegExp(`after ${minutes} min`), model);
  }
  rig.env.PI_CACHE_RETENTION = "long";
  assert.match(
    await (await rig.open(new SessionFile("gpt-5.5").chat(1, 10))).command("/autocompact"),
    /after 1440 min/,
  );
});

inOwnPi("another project's session in a shared folder does not stop idle compaction", async (rig, provider) => {
  const pi = await rig.extension(clock).rpc(...rig.resume(new SessionFile().work(20, 8000)));
  rig.write(join(rig.home, "sessions/other.jsonl"), new SessionFile().toText(rig.home));
  await skip(pi, provider, 301);
  await pi.notice(/Idle compaction: compacted/);
});

onNewest("typing in the editor is not idleness", async (rig, provider) => {
  // Each key takes a minute.
  rig.extension(clock).extension((pi) =>
    pi.on("session_start", (_, { ui }) => {
      let { now } = Date;
      ui.onTerminalInput(
        (key) =>
          void (
            key === "~" &&
            (Date.now = now =
              (
                (earlier) => () =>
                  earlier() + 60_000
              )(now))
          ),
      );
    }),
  );
  const terminal = await rig.tui(...rig.resume(new SessionFile().work(20, 8000)));
  for (let n = 1; n <= 7; n++) {
    terminal.press("-l", "~");
    await terminal.see(new RegExp(`~{${n}}`));
  }
  terminal.press("C-u");
  await terminal.submit("/autocompact status");
  await terminal.see(/due in (300|29\d) s/);
  assert.deepEqual(provider.summaries, []);
});

onNewest("a one-hour cache is written at twice the input price", async (rig) => {
  const costs = [];
  for (const retention of ["short", "long"]) {
    rig.models({}, "anthropic-messages").env.PI_CACHE_RETENTION = retention;
    const args = rig.resume(new SessionFile().user("x".repeat(300_000)).assistant(""));
    costs.push(Number((await rig.print(`/autocompact advise ${args[1]}`)).stdout.match(/stock Pi\D+\$([\d.]+)/)[1]));
  }
  assertAtMost(Math.abs(costs[1] / costs[0] - (2 * PRICES.input) / PRICES.cacheWrite), 0.05, "the error");
});

for (const [api, model = "big"] of [
  ["google-generative-ai"],
  ["google-vertex"],
  ["bedrock-converse-stream", "anthropic.claude-sonnet-4-5"],
  ["mistral-conversations", "mistral-large"],
]) {
  inOwnPi(`on ${api} a summary is read from the cache`, async (rig, provider) => {
    Object.assign(rig.env, {
      AWS_BEDROCK_SKIP_AUTH: "1",
      AWS_BEDROCK_FORCE_HTTP1: "1",
      AWS_EC2_METADATA_DISABLED: "true",
    });
    rig
      .models({ [model]: { contextWindow: 1_000_000 } }, api)
      .settings({ defaultModel: model, piAutocompact: { summary: "cached", defaultLimit: "60k" } });
    const pi = await rig.reads(16, 4000).rpc();
    await pi.prompt("Work");
    await assertFinished(pi, provider);
    await until(async () => (await pi.compactions()).length);
    assert.deepEqual([kinds(provider), provider.refusals], [["cached"], []]);
    assertAtMost(provider.summaries[0].tokens - provider.summaries[0].cached, 600, "uncached tokens");
  });
}

onBoth("trying a prompt again and again near Pi's trigger pays for one summary at most", async (rig, provider) => {
  const pi = await rig.extension(controls).open(new SessionFile("org/mid").chat(21, 8000));
  for (const way of ["tree", "tree", "fork", "fork", "tree"]) {
    await pi.prompt("Try this");
    const { id, parentId } = (await pi.entries("message")).findLast(({ message }) => message.role === "user");
    await (way === "fork" ? pi.send("fork", { entryId: id }) : pi.command(`/do-tree ${parentId}`));
  }
  assert.equal(provider.summaries.length, 1);
});

inOwnPi("beside an extension that prunes requests, the summary is still prepared", async (rig, provider) => {
  rig.extension((pi) =>
    pi.on("context", ({ messages }) => ({
      messages: messages.map((one, n) => (n === 3 ? { ...one, content: [{ type: "text", text: "[pruned]" }] } : one)),
    })),
  );
  const pi = await rig.rpc(...rig.resume(new SessionFile("org/mid").chat(20, 8000)));
  await pi.prompt("Hello");
  rig.reads(9, 4000);
  await pi.prompt("Work");
  assert.deepEqual([kinds(provider), (await pi.compactions()).length], [["cached"], 1]);
  assert.match(provider.summaries[0].text, /reply-0 5 [^]*\[pruned\][^]*reply-2 5 /);
});

onNewest("with every tool turned off, ours wait until another extension brings one", async (rig, provider) => {
  await rig.print("--no-builtin-tools", "Hello");
  assert.equal(provider.turns[0].body.tools, undefined);
  const tool = (pi) =>
    pi.on("session_start", () =>
      pi.registerTool({
        name: "late",
        label: "",
        description: "",
        parameters: { type: "object", properties: {} },
        execute() {},
      }),
    );
  await rig.extension(tool).print("--no-builtin-tools", "Hello");
  assert.match(JSON.stringify(provider.turns[1].body.tools), /"late".*request_compaction.*recall_history/);
});

onBoth("where reserveTokens sets the threshold, the carry is sized by that", async (rig, provider) => {
  const pi = await rig
    .settings({ compaction: { reserveTokens: 850_000 } })
    .reads(12, 8000)
    .open(new SessionFile());
  await pi.prompt(prose(120_000, "spec"));
  assert.equal((await pi.compactions()).length, 1);
  assertAtMost(provider.turns.at(-1).tokens, 120_000, "the last request");
});

onBoth("idleness sends nothing to a provider that Pi only fell back on", async (rig, provider) => {
  const text = new SessionFile().work(21, 8000).toText(rig.cwd).replaceAll('"loopback"', '"in-house"');
  const pi = await rig
    .logs()
    .extension(clock)
    .open(rig.write(join(rig.home, "sessions/other.jsonl"), text));
  await skip(pi, provider, 301);
  await rig.decided(({ event, wakeAt }) => event.kind === "Tick" && wakeAt === null);
  assert.deepEqual(provider.summaries, []);
  await pi.prompt("Hello");
  await skip(pi, provider, 301);
  await pi.notice(/Idle compaction: compacted/);
});

onBoth("an answer to a cached request that lost its history replaces nothing", async (rig, provider) => {
  const { summarize } = provider;
  provider.summarize = (request) => ({
    ...summarize(request),
    ...(request.kind === "cached" && { usage: { prompt: 302, cached: 0 } }),
  });
  const pi = await rig.reads(7, 4000).open(new SessionFile("org/mid").chat(20, 8000));
  await pi.prompt("Work");
  assert.deepEqual(kinds(provider), ["cached", "summary"]);
  assert.match((await pi.compactions())[0].summary, /SUMMARY-2/);
});

onBoth("nothing is prepared after a run that an outage has ended", async (rig, provider) => {
  const pi = await rig.logs().open(new SessionFile("org/mid").chat(22, 8000));
  provider.script.push({ status: 401 });
  await pi.prompt("Work");
  await rig.decided(({ event, job }) => event.kind === "Settled" && job[1] === "None");
  assert.deepEqual(provider.summaries, []);
});

onBoth("one burst of reads starts no summary far ahead of Pi's trigger", async (rig, provider) => {
  const burst = [1, 2, 3, 4].map((n) => ["read", { path: `burst-${n}` }, prose(9000)]);
  const pi = await rig.reads(2, 100).open(
    new SessionFile("org/mid")
      .work(50, 2000)
      .tools(...burst)
      .work(4, 2000),
  );
  await pi.prompt("Work");
  assert.deepEqual([provider.summaries, provider.turns.at(-1).tokens > 145_000], [[], true]);
});

onBoth("/compact after a change of model is written by the new model", async (rig, provider) => {
  const pi = await nearTrigger(rig);
  await pi.setModel("big");
  await pi.compact();
  assert.deepEqual(
    provider.summaries.map(({ model }) => model),
    ["org/mid", "big"],
  );
});

onBoth("a shelved summary is not used under other standing instructions", async (rig, provider) => {
  const pi = await nearTrigger(rig);
  await pi.send("new_session");
  rig.write("AGENTS.md", "## Compact Instructions\nKeep the test names.");
  await (await rig.open(rig.sessionPath)).compact();
  assert.match(provider.summaries[1].text, /Keep the test names/);
});

onNewest("Pi's total holds a shelved summary at once, and once", async (rig, provider) => {
  const pi = await nearTrigger(rig);
  const price = ({ prompt, cached, output }) =>
    (prompt - cached) * PRICES.input + cached * PRICES.cacheRead + output * PRICES.output;
  const charged = () => provider.requests.reduce((sum, { usage }) => sum + price(usage) / 1e6, 0).toFixed(4);
  const counted = async () => (await pi.send("get_session_stats")).cost.toFixed(4);
  await pi.send("new_session");
  await rig.open(rig.sessionPath);
  assert.equal(await counted(), charged());
  await pi.compact();
  assert.deepEqual([await counted(), provider.summaries.length], [charged(), 1]);
  assert.match(await totalsOf(pi), /\$0.0[1-9]\d used/);
});

onBoth("a million tokens of chat are summarized in one request, as by stock Pi", async (rig, provider) => {
  provider.keepsText = false;
  await (await rig.open(new SessionFile().chat(122, 8000))).compact();
  assert.deepEqual([kinds(provider), provider.refusals], [["summary"], []]);
});

onBoth("a back-off does not last until answers are cut short", async (rig, provider) => {
  const { summarize } = provider;
  let isDown = true;
  provider.summarize = (request) => (isDown ? { status: 500 } : summarize(request));
  const pi = await rig.settings({ piAutocompact: { prepare: false } }).open(new SessionFile("org/mid").chat(91, 2000));
  rig.reads(9, 100);
  provider.script.push(() => ((isDown = false), { calls: [rig.read(6000)] }));
  await pi.prompt("Work");
  assert.ok(provider.turns.at(-2).tokens > 183_616 && provider.turns.at(-1).tokens < 50_000);
});
