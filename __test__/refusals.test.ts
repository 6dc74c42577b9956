// Requests of the agent's that fail. Only the provider's own word on size is a reason to compact.
import { taskWith } from "./rig/causes.ts";
import { assert, assertFinished, onBoth, prose, SessionFile } from "./rig/index.ts";

const UNKNOWN = { status: 400, error: "Die Anfrage konnte nicht verarbeitet werden (E1042)" };
const large = () => new SessionFile("org/mid").work(12, 8000);
const forAgent = (fault) => (request) => (request.kind === "agent" ? fault : undefined);

const RETRIES = { retry: { enabled: true, maxRetries: 2, baseDelayMs: 1, provider: { maxRetries: 0 } } };

for (const [server, fault] of Object.entries({
  Ollama: { status: 400, error: "the prompt is longer than the context length currently available to the model" },
  "LM Studio": {
    status: 400,
    error:
      "Trying to keep the first 98334 tokens when context overflows. However, the model is loaded with context length of only 90000 tokens, which is not enough.",
  },
  OpenAI: { status: 429, error: "Rate limit reached for gpt-5 on tokens per min (TPM): Limit 90000, Requested 98334." },
})) {
  onBoth(`${server}'s refusal for size is known by its words`, async (rig, provider) => {
    provider.rule = ({ tokens }) => tokens > 90_000 && fault;
    const pi = await rig.settings(RETRIES).open(large());
    await pi.prompt("Work");
    await assertFinished(pi, provider);
    assert.deepEqual([(await pi.compactions()).length, provider.refusals.length], [1, 2]);
  });
}

onBoth("a failure that names no size gets what stock Pi does, and one word of advice", async (rig, provider) => {
  for (const [fault, tries] of [
    [{ status: 504, error: "Gateway timeout" }, 3],
    [UNKNOWN, 1],
  ]) {
    Object.assign(provider, { requests: [], rule: ({ tokens }) => tokens > 50_000 && fault });
    const pi = await rig.settings(RETRIES).open(large());
    const advised = [];
    for (let n = 0; n < 4; n++) {
      await pi.prompt("Work");
      advised.push(pi.warnings.filter((text) => /\/compact may help/.test(text)).length);
    }
    assert.deepEqual([advised, await pi.compactions()], [[0, 1, 1, 1], []]);
    assert.deepEqual(
      provider.requests.map(({ kind }) => kind),
      Array(4 * tries).fill("agent"),
    );
  }
  provider.rule = () => UNKNOWN;
  const small = await rig.open(new SessionFile("org/mid").chat(3, 500));
  for (let n = 0; n < 2; n++) await small.prompt("Work");
  assert.deepEqual(small.warnings, []);
});

onBoth("two refusals at very different sizes teach no limit", async (rig, provider) => {
  const odd = { status: 400, error: "prompt is too long" };
  provider.script.push(odd, odd);
  const pi = await rig.open(large());
  await pi.prompt("Work");
  rig.reads(8, 8000);
  await pi.prompt("More");
  await assertFinished(pi, provider);
  assert.deepEqual(
    [(await pi.compactions()).length, pi.warnings, provider.turns.at(-1).tokens > 80_000],
    [1, [], true],
  );
});

onBoth("no summary without a model stands in for a model that cannot be reached", async (rig, provider) => {
  provider.rule = ({ model }) => model === "small" && { status: 404, error: "model not found" };
  provider.windows.small = Infinity;
  const pi = await rig.rpc("--model", "loopback/small", ...rig.resume(large()));
  await pi.prompt("Work");
  await pi.setModel("org/mid");
  await pi.prompt("Back");
  assert.deepEqual([await pi.compactions(), provider.turns.at(-1).tokens > 95_000], [[], true]);
});

onBoth("it does for one that has refused a request for its size", async (rig, provider) => {
  provider.summarize = () => ({ status: 500 });
  const pi = await rig.rpc("--model", "loopback/small", ...rig.resume(large()));
  await pi.prompt("Work");
  await assertFinished(pi, provider);
  assert.match((await pi.notes())[0].text, /no model wrote/);
});

onBoth("what is learnt about summaryModel expires", async (rig, provider) => {
  const asksForLength = ({ text }) => /Keep the summary under \d+ words/.test(text);
  const { summarize } = provider;
  provider.summarize = (request) => (asksForLength(request) ? summarize() : { text: "## Goal", isCutOff: true });
  const pi = await rig.settings({ piAutocompact: { summaryModel: "loopback/org/mid" } }).open(new SessionFile());
  const firstRequests = [];
  for (const turns of [4, 4, 4, 45]) {
    rig.reads(turns, 32_000 / turns);
    await pi.prompt("Work");
    const { length } = provider.summaries;
    await pi.compact();
    firstRequests.push(asksForLength(provider.summaries[length]));
  }
  assert.deepEqual(firstRequests, [false, false, true, false]);
});

onBoth("a content filter's stop is no sign of size", async (rig, provider) => {
  provider.agent = () => ({ text: "I", hasHidden: true });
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

onBoth("overload, a bad image and a stream that drops cause no request of ours", async (rig, provider) => {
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

onBoth(
  "under pi -p, the last of several prompts decides the exit code, unless someone else has set one",
  async (rig, provider) => {
    provider.rule = ({ messages }) => messages.at(-1).text === "One" && { status: 400, error: "prompt is too long" };
    assert.deepEqual([(await rig.print("One", "Two")).code, (await rig.print("Two", "One")).code], [0, 1]);
    rig.extension((pi) =>
      pi.on("agent_end", ({ messages }) => void (messages.at(-1).errorMessage && (process.exitCode = 7))),
    );
    assert.equal((await rig.print("One", "Two")).code, 7);
  },
);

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
