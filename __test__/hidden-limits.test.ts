// Local servers whose real window is smaller than the declared one.
import { readFileSync } from "node:fs";
import {
  assert,
  assertAtMost,
  assertFinished,
  FREE,
  largest,
  NEWEST,
  onBoth,
  prose,
  ROOT,
  SessionFile,
} from "./rig/index.ts";

const REAL = 32_768;
const open = (rig, reads) =>
  rig.models({ "org/mid": { cost: FREE } }).open(new SessionFile("org/mid").work(reads, 2000));

const ANSWERS = {
  "llama-server": ["/props", (n_ctx) => ({ default_generation_settings: { n_ctx } })],
  Ollama: ["/api/ps", (context_length) => ({ models: [{ name: "org/mid:latest", context_length }] })],
  "llama-server in router mode": ["/v1/models", (n_ctx) => ({ data: [{ id: "org/mid", meta: { n_ctx } }] })],
  vLLM: [
    "/v1/models",
    (max_model_len) => ({
      data: [
        { id: "other", max_model_len: 4096 },
        { id: "org/mid", max_model_len },
      ],
    }),
  ],
  "LM Studio": [
    "/api/v1/models",
    (context_length) => ({
      models: [{ key: "org/mid", loaded_instances: [{ id: "org/mid", config: { context_length } }] }],
    }),
  ],
};

for (const [server, [path, answer]] of Object.entries(ANSWERS)) {
  onBoth(`${server} is asked for its window, again once it may have changed`, async (rig, provider) => {
    provider.truncatesAt = REAL;
    const router = { "/props": { default_generation_settings: { n_ctx: 0 } } };
    provider.tells = (asked) => (asked === path ? answer(provider.truncatesAt) : router[asked]);
    const pi = await open(rig, 12);
    rig.reads(10, 2000);
    await pi.prompt("Work");
    await assertFinished(pi, provider);
    assertAtMost(largest(provider.requests), REAL, "the largest request");
    assert.equal(pi.notices.filter((notice) => notice.includes("32,768")).length, 1);

    const { length } = provider.summaries;
    provider.truncatesAt = 100_000;
    rig.reads(6, 8000);
    await pi.prompt("More");
    assert.deepEqual([provider.summaries.length, largest(provider.turns) > 50_000], [length, true]);
  });
}

onBoth("a window that another client left does not count, before our first answer or after", async (rig, provider) => {
  const [path, answer] = ANSWERS.Ollama;
  let loaded = 8192;
  provider.tells = (asked) => asked === path && answer(loaded);
  provider.onRequest = () => (loaded = 65_536);
  const pi = await open(rig, 15);
  for (const prompt of ["One", "Two"]) {
    await pi.prompt(prompt);
    loaded = 8192;
  }
  assert.deepEqual([await pi.compactions(), provider.turns.map(({ tokens }) => tokens > 30_000)], [[], [true, true]]);
  assert.doesNotMatch(pi.notices.join(), /8,192/);
});

onBoth(
  "once the server no longer tells its window, the declared one holds, and nothing is loaded",
  async (rig, provider) => {
    const [path, answer] = ANSWERS.Ollama;
    provider.tells = (asked) => asked === path && answer(REAL);
    const pi = await open(rig, 7);
    await pi.prompt("Hello");
    provider.tells = (asked) => asked === path && { models: [] };
    await pi.prompt(prose(25_000));
    assert.deepEqual([await pi.compactions(), provider.questions.includes("/api/generate")], [[], false]);
  },
);

onBoth("asking for the window runs a key's command once more than stock Pi does", async (rig, provider) => {
  const [path, answer] = ANSWERS.Ollama;
  provider.tells = (asked) => asked === path && answer(100_000);
  const runs = [];
  for (const extensions of [[], [ROOT]]) {
    const log = rig.write(`runs-${extensions.length}`, "");
    rig.extensions = extensions;
    rig.models({ big: { cost: FREE } }, undefined, { apiKey: `!echo x >> '${log}'; echo key` });
    const pi = await rig.rpc();
    for (const prompt of ["One", "Two"]) {
      rig.reads(3, 100);
      await pi.prompt(prompt);
    }
    runs.push(readFileSync(log, "utf8").length / 2);
  }
  assert.ok(runs[0] > 0 && provider.questions.length >= 8, `${runs} runs, ${provider.questions.length} questions`);
  assertAtMost(runs[1], runs[0] + 1, "runs of the command");
});

onBoth("a server that never answers holds up no run, and a hosted one is not asked", async (rig, provider) => {
  provider.tells = () => new Promise(() => {});
  await (await open(rig, 2)).prompt("Work");
  assert.ok(provider.questions.length > 0 && provider.turns.length === 1);
  provider.questions = [];
  await (await rig.open(new SessionFile().chat(1, 10))).prompt("Work");
  assert.deepEqual(provider.questions, []);
});

onBoth("a limit is read with its thousands separator", async (rig, provider) => {
  provider.rule = ({ tokens }) =>
    tokens > 40_000 && {
      status: 400,
      error: `This model's maximum context length is 40,000 tokens. You sent ${tokens}.`,
    };
  const pi = await rig.reads(12, 3000).open(new SessionFile("org/mid").work(10, 3000));
  await pi.prompt("Work");
  await assertFinished(pi, provider);
  assert.ok(largest(provider.turns.slice(4)) > 20_000);
});

onBoth("a template that refuses two user turns in a row never gets them", async (rig, provider) => {
  provider.rule = ({ messages }) =>
    messages.some(({ role }, n) => role === "user" && messages[n + 1]?.role === "user") && {
      status: 400,
      error: "Conversation roles must alternate",
    };
  const pi = await rig.models({ "org/mid": { cost: FREE } }).open(new SessionFile("org/mid").chat(20, 3000));
  await pi.compact();
  for (const prompt of ["One", "Two"]) await pi.prompt(prompt);
  assert.deepEqual([provider.refusals, provider.turns.length], [[], 2]);
});

onBoth("no pattern in reported usage sets a limit", async (rig, provider) => {
  for (const [count, usage] of [
    [1, { prompt: 9000, cached: 0 }],
    [8, { prompt: 9000, cached: 0 }],
    [8, { prompt: 0, cached: 0, output: 0 }],
  ]) {
    provider.requests = [];
    const pi = await open(rig, 14);
    rig
      .reads(1, 2000)
      .reads(count, 2000, { usage })
      .reads(9 - count, 2000);
    await pi.prompt("Work");
    assert.deepEqual([provider.summaries.length, pi.warnings], [0, []]);
    assert.ok(provider.turns.at(-1).tokens > 50_000);
  }
});

onBoth("the limit that a refusal states is used once it is confirmed", async (rig, provider) => {
  provider.rule = ({ tokens }) => {
    const message = `request (${tokens} tokens) exceeds the available context size (${REAL} tokens), try increasing it`;
    const error = { code: 400, message, type: "exceed_context_size_error", n_prompt_tokens: tokens, n_ctx: REAL };
    return tokens > REAL ? { status: 400, error } : undefined;
  };
  // Far above the limit, so that no guess from the refused size comes near it.
  const pi = await open(rig, 60);
  rig.reads(14, 2000);
  await pi.prompt("Work");
  await assertFinished(pi, provider);
  assertAtMost(provider.refusals.length, 3, "refusals");
  assert.ok(largest(provider.turns.slice(5)) > 0.7 * REAL);
});

onBoth("a real window of 32k behind a declared 200k gets a tail that suits it", async (rig, provider) => {
  provider.windows["org/mid"] = 32_000;
  const pi = await rig.reads(40, 2000).rpc("--model", "loopback/org/mid");
  await pi.prompt("Work");
  assert.equal(await pi.answer(), "Done.");
  assert.ok((await pi.compactions()).length <= 6, `${(await pi.compactions()).length} compactions`);
});

onBoth("two prompts that come while the server is asked keep their order", async (rig, provider) => {
  const pi = await open(rig, 1);
  await Promise.all([pi.prompt("FIRST"), pi.send("prompt", { message: "SECOND", streamingBehavior: "followUp" })]);
  // Pi 0.87.1 itself loses the second.
  await pi.until(() => (rig.version === NEWEST ? /FIRST[^]*SECOND/ : /FIRST/).test(provider.turns.at(-1)?.text));
});

onBoth("Pi's margin, which it takes off the declared window, is not taken off a served one", async (rig, provider) => {
  rig.models({ big: { contextWindow: 131_072, cost: FREE } });
  provider.truncatesAt = 8192;
  provider.tells = (path) => path === "/api/ps" && { models: [{ name: "big", context_length: 8192 }] };
  const pi = await rig.reads(4, 700).rpc();
  await pi.prompt("Compare the files");
  assert.deepEqual(await pi.compactions(), []);
  rig.reads(20, 700);
  await pi.prompt("Read on");
  await assertFinished(pi, provider);
  assertAtMost(largest(provider.requests), 8192 - 1024, "the largest request");
});
