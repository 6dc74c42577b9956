// Providers word refusals in ways that we do not know.
import { taskWith } from "./rig/causes.ts";
import { assert, assertAtMost, assertFinished, largest, prose, SessionFile, onBoth } from "./rig/index.ts";

const UNKNOWN = { status: 400, error: "Die Anfrage konnte nicht verarbeitet werden (E1042)" };
const large = () => new SessionFile("org/mid").work(12, 8000);
const forAgent = (fault) => (request) => (request.kind === "agent" ? fault : undefined);

const tests = (provider) => provider.requests.filter(({ kind }) => kind === "capped");
const RETRIES = { retry: { enabled: true, maxRetries: 2, baseDelayMs: 1, provider: { maxRetries: 0 } } };

for (const [fault, session = large(), most = 90_000] of [
  [UNKNOWN],
  [{ status: 500, error: "Internal server error" }],
  [{ status: 507, error: "Upstream request failed" }, new SessionFile("tiny").work(5, 2000), 11_000],
  [{ status: 429, error: "Request too large for gpt-5 on tokens per min (TPM): Limit 90000, Requested 98334." }],
]) {
  onBoth(`"${fault.error}" for long prompts only is cured, after one test at most`, async (rig, provider) => {
    provider.rule = ({ tokens }) => tokens > most && fault;
    const pi = await rig.settings(RETRIES).open(session);
    await pi.prompt("Work");
    await assertFinished(pi, provider);
    assert.equal((await pi.compactions()).length, 1);
    assertAtMost(tests(provider).length, 1, "tests");
    for (const { messages, body } of tests(provider)) {
      assert.deepEqual(
        [messages.length, messages[0].text, body.tools],
        [2, provider.turns[0].messages[0].text, provider.turns[0].body.tools],
      );
    }
  });
}

onBoth("if the test fails too, nothing more is done, and it is made once in a streak", async (rig, provider) => {
  provider.rule = () => ({ status: 500, error: "Internal server error" });
  const pi = await rig.settings(RETRIES).open(large());
  for (let n = 0; n < 2; n++) await pi.prompt("Work");
  assert.deepEqual([provider.requests.length, tests(provider).length, await pi.compactions()], [3 + 1 + 3, 1, []]);
});

onBoth("a content filter's stop is no sign of size", async (rig, provider) => {
  provider.agent = () => ({ text: "I", isFiltered: true });
  const pi = await rig.open(large());
  for (let n = 0; n < 3; n++) await pi.prompt("Work");
  assert.deepEqual([provider.requests.length, await pi.compactions()], [3, []]);
});

onBoth("one such refusal compacts nothing", async (rig, provider) => {
  provider.rule = () => (provider.refusals.length === 0 ? UNKNOWN : undefined);
  const pi = await rig.open(large());
  await pi.prompt("Work");
  await pi.prompt("Again");
  assert.deepEqual([provider.summaries.length, await pi.answer()], [0, "Done."]);
});

onBoth("if the compaction does not help, the history comes back and no other is tried", async (rig, provider) => {
  provider.rule = forAgent(UNKNOWN);
  const pi = await rig.open(large());
  for (let n = 0; n < 4; n++) await pi.prompt("Work");
  assert.deepEqual([provider.summaries.length, tests(provider).length], [1, 1]);
  assertAtMost(provider.refusals.length, 4 + 3, "refusals");
  assert.match(pi.warnings.join(), /not help|still refuse/i);

  provider.rule = () => undefined;
  rig.reads(2, 9000);
  await pi.prompt("Later");
  assert.match(provider.turns[0].text, /old-0 0 /);
  assert.ok(largest(provider.turns) > 105_000 && provider.summaries.length === 1);
});

onBoth("keys, quota, rate and a small context are no reason to compact", async (rig, provider) => {
  for (const [fault, session = large()] of [
    [{ status: 401, error: "Incorrect API key provided" }],
    [{ status: 402, error: "Insufficient credits" }],
    [{ status: 400, error: "Your credit balance is too low to access the API" }],
    [{ status: 429, error: "Slow down" }],
    [UNKNOWN, new SessionFile("org/mid").chat(3, 500)],
  ]) {
    provider.rule = forAgent(fault);
    const pi = await rig.open(session);
    for (let n = 0; n < 3; n++) await pi.prompt("Work");
    assert.deepEqual([provider.summaries.length, await pi.compactions()], [0, []], fault.error);
  }
});

onBoth("under pi -p, a run that could not be saved is no success", async (rig, provider) => {
  // Pi drops the refused answer, so the last message is a tool's result.
  provider.script.push({ text: "Reading.", calls: [rig.read(prose(100))] });
  provider.rule = ({ kind }) =>
    kind !== "agent" || provider.turns.length > 1 ? { status: 400, error: "prompt is too long" } : undefined;
  const { code, stderr } = await rig.print(...rig.resume(taskWith(15)), "Go on");
  assert.notEqual(code, 0);
  assert.match(stderr, /too long|fit/);
});

onBoth("overload, a bad image and a stream that drops are not tested for size", async (rig, provider) => {
  for (const fault of [
    { status: 529, error: "Overloaded" },
    { status: 400, error: "Could not process image" },
    { text: "Half", drop: true },
  ]) {
    Object.assign(provider, { requests: [], agent: () => fault });
    const pi = await rig.settings(RETRIES).open(large());
    for (let n = 0; n < 2; n++) await pi.prompt("Work");
    assert.deepEqual(new Set(provider.requests.map(({ kind }) => kind)), new Set(["agent"]), fault.error);
  }
});

onBoth("a stop in the countdown to a retry ends the run", async (rig, provider) => {
  provider.script.push({ status: 500 });
  const pi = await rig.settings({ retry: { ...RETRIES.retry, baseDelayMs: 60_000 } }).open(large());
  const run = pi.prompt("Work");
  await pi.until(() => pi.all("auto_retry_start").length);
  await Promise.all([run, pi.send("abort_retry")]);
  assert.equal(provider.requests.length, 1);
});

onBoth("under pi -p, the last of several prompts decides the exit code", async (rig, provider) => {
  provider.script.push({ status: 429, error: "Slow down" });
  assert.equal((await rig.print("One", "Two")).code, 0);
});

onBoth("a model that has run out of quota can be left", async (rig, provider) => {
  provider.rule = ({ model }) => model === "big" && { status: 429, error: "You exceeded your quota" };
  const pi = await rig.open(new SessionFile().work(8, 8000));
  await Promise.all([pi.setModel("small"), pi.question().then(({ answer }) => answer(true))]);
  assert.equal(await pi.model(), "big");
  await pi.setModel("small");
  await pi.prompt("Work");
  assert.deepEqual([await pi.model(), await pi.answer()], ["small", "Done."]);

  await (await rig.open(new SessionFile().work(8, 8000))).prompt("Work");
  await pi.setModel("small");
  assert.deepEqual([await pi.model(), pi.ui("confirm")], ["small", []]);
});
