import {
  assert,
  canceller,
  controls,
  holdSummaries,
  hookSpy,
  onBoth,
  ownSummarizer,
  SessionFile,
} from "./rig/index.ts";

/** Leaves Pi idle at about 87k, with the summary for its 100k threshold ready. */
async function prepared(rig, { settings, session = new SessionFile().chat(2, 10).work(21, 4000) } = {}) {
  rig.settings({ piAutocompact: { defaultLimit: "100k" }, ...settings });
  const pi = await rig.rpc(...rig.resume(session));
  await pi.prompt("Hello");
  await pi.until(() => pi.status?.endsWith("summary ready"));
  return { pi, session };
}

const summaryOf = async (pi) => (await pi.compactions()).map((entry) => entry.summary.match(/SUMMARY-\d+|FOREIGN/)[0]);

onBoth("a prepared summary is held until the threshold, and then costs no wait", async (rig, provider) => {
  const { pi } = await prepared(rig);
  assert.match(pi.status, /^compact 8\dk\/100k · summary ready$/);
  rig.reads(2, 4000);
  await pi.prompt("Below");
  assert.deepEqual(await pi.compactions(), []);
  holdSummaries(provider);
  rig.reads(2, 4000);
  await pi.prompt("Above");
  assert.deepEqual([await summaryOf(pi), provider.summaries.length], [["SUMMARY-1"], 1]);
  const summarized = provider.summaries[0].text;
  const kept = provider.turns.at(-1);
  for (let n = 0; n < 21; n++) assert.ok((summarized + kept.text).includes(`old-${n} 1 `));
  assert.ok(kept.tokens > 22_000);
  assert.match(
    await pi.command("/autocompact"),
    /1 compaction, [\d,]+ tokens freed, waited 0.\d s\nSummaries +\$0.0\d+ used$/,
  );
});

onBoth("the agent works while the summary is written, and waits visibly only for the rest", async (rig, provider) => {
  const release = holdSummaries(provider);
  const pi = await rig.rpc("--autocompact", "100k");
  rig.reads(26, 4000);
  const run = pi.prompt("Work");
  await pi.until(() => pi.ui("setWidget").some(({ widgetLines }) => /Compacting 10\dk tokens.*Esc/.test(widgetLines)));
  const started = provider.requests.findIndex((request) => request.kind === "summary");
  assert.ok(provider.requests[started - 1].tokens > 60_000 && provider.requests.length - started > 3);
  release();
  await run;
  assert.deepEqual([await summaryOf(pi), provider.summaries.length], [["SUMMARY-1"], 1]);
});

onBoth("a summary that has fallen far behind is brought up to date", async (rig, provider) => {
  const { pi } = await prepared(rig);
  await pi.command("/autocompact 400k");
  rig.reads(21, 15_000);
  await pi.prompt("Work");
  assert.match(provider.summaries[1].text, /<previous-summary>\n## Goal\nSUMMARY-1/);
  assert.doesNotMatch(provider.summaries[1].text, /old-0 1 /);
  assert.deepEqual(await summaryOf(pi), ["SUMMARY-2"]);
});

const STALE = {
  "another compaction": (pi) => pi.send("compact", { customInstructions: "FOCUS" }),
  "a context edit": (pi, session) => pi.command(`/edit ${session.entries[7].id} REDACTED`),
  "tree navigation": (pi, session) => pi.command(`/do-tree ${session.entries[31].id}`),
  "instructions that it did not see": (pi, _, provider) => {
    provider.script.push({ calls: [["request_compaction", { customInstructions: "FOCUS" }]] });
    return pi.prompt("Compact");
  },
};

for (const [change, make] of Object.entries(STALE)) {
  onBoth(`${change} voids a prepared summary`, async (rig, provider) => {
    const { pi, session } = await prepared(rig.extension(controls));
    await make(pi, session, provider);
    rig.reads(12, 8000);
    await pi.prompt("Work");
    const summaries = await summaryOf(pi);
    assert.ok(summaries.length > 0 && !summaries.includes("SUMMARY-1"), String(summaries));
    assert.doesNotMatch(provider.turns.at(-1).text, /old-0 1 /);
    assert.match(await pi.command("/autocompact"), /\$0.0\d\d discarded/);
    assert.equal((await pi.entries("usage")).length, 1);
  });
}

const STARTS = {
  "a prompt": async (pi) => (await pi.command("/autocompact 80k"), pi.prompt("Go")),
  "/compact": (pi) => pi.send("compact"),
  idleness: (pi, rig) => (
    rig.settings({ idleCompaction: { idleMinutes: 0.001, tokenThreshold: "50k" } }),
    pi.prompt("Go")
  ),
  "a switch": (pi) => Promise.all([pi.setModel("small"), pi.question().then(({ answer }) => answer(true))]),
};

for (const [start, begin] of Object.entries(STARTS)) {
  onBoth(`${start} uses the prepared summary, through Pi's hooks`, async (rig, provider) => {
    const { pi } = await prepared(rig.extension(hookSpy));
    await begin(pi, rig);
    await pi.notice(/hook: after/);
    assert.deepEqual([await summaryOf(pi), provider.summaries.length], [["SUMMARY-1"], 1]);
  });
}

onBoth("another extension can cancel a prepared compaction, or keep its own summaries", async (rig) => {
  const { pi: cancelled } = await prepared(rig.extension(canceller));
  await STARTS["a switch"](cancelled);
  assert.deepEqual([await cancelled.compactions(), await cancelled.model()], [[], "big"]);

  rig.extensions.pop();
  const session = new SessionFile().chat(2, 10);
  session.add({
    type: "compaction",
    summary: "FOREIGN",
    firstKeptEntryId: session.lastId,
    tokensBefore: 1,
    fromHook: true,
  });
  const pi = await rig.extension(ownSummarizer, { isFirst: true }).rpc(...rig.resume(session.work(21, 4000)));
  await pi.prompt("Hello");
  await STARTS["a switch"](pi);
  assert.deepEqual(await summaryOf(pi), ["FOREIGN", "FOREIGN"]);
  assert.equal(rig.provider.summaries.length, 1, "a summary was prepared beside an extension that writes its own");
});

onBoth("speculation is bounded, says once that it keeps failing, and can be turned off", async (rig, provider) => {
  const near = () => rig.resume(new SessionFile().work(21, 4000));
  const far = await rig.rpc("--autocompact", "200k", ...near());
  await far.prompt("Far");
  rig.settings({ piAutocompact: { prepare: false, status: false } });
  const off = await rig.rpc("--autocompact", "100k", ...near());
  await off.prompt("Off");
  assert.deepEqual([provider.summaries, off.ui("setStatus")], [[], []]);

  rig.settings().reads(3, 10);
  assert.deepEqual(await rig.print("--autocompact", "100k", ...near(), "Work"), {
    stdout: "Done.\n",
    stderr: "",
    code: 0,
  });
  assert.deepEqual(provider.summaries, [], "a short run of pi -p begins none");

  provider.summarize = () => ({ status: 500 });
  const failing = await rig.rpc("--autocompact", "100k", ...near());
  rig.reads(20, 10);
  await failing.prompt("Work");
  assert.ok(provider.summaries.length >= 1 && provider.summaries.length <= 6);
  assert.match(failing.warnings.join("\n"), /^warning: Threshold compaction failed: .*keeps failing.*$/);
});

onBoth(
  "a threshold below the size starts its summary at once, and a prompt sees one progress line",
  async (rig, provider) => {
    const release = holdSummaries(provider);
    const pi = await rig.rpc(...rig.resume(new SessionFile().work(10, 8000)));
    await pi.command("/autocompact 50k");
    await pi.until(() => provider.summaries.length === 1);
    const run = pi.prompt("Hello");
    await pi.until(() => pi.ui("setWidget").some(({ widgetLines }) => /Hello/.test(widgetLines)));
    release();
    await run;
    const shown = pi.ui("setWidget").flatMap(({ widgetLines }) => widgetLines ?? []);
    const lines = new Set(shown.filter((line) => line.startsWith("Compacting")));
    assert.deepEqual([provider.summaries.length, (await pi.compactions()).length, lines.size], [1, 1, 1]);

    rig.reads(3, 8000);
    await pi.command("/autocompact off");
    await pi.prompt("Work");
    await pi.send("compact");
    assert.match(await pi.command("/autocompact"), /This session +2 compactions/);
  },
);
