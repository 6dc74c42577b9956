// Servers that take one request at a time, and local ones, whose price is time.
import {
  assert,
  assertAtMost,
  assertFinished,
  clock,
  FREE,
  holdSummaries,
  PRICES,
  SessionFile,
  onBoth,
  skip,
  until,
} from "./rig/index.ts";

/** An abort and the next request travel on two sockets, so the server may see them in either order. */
const gaveWay = (earlier, request) => earlier.wasAborted && earlier.closedAt - request.arrivedAt < 50;
const overlaps = ({ requests }) =>
  requests.filter((request) => request.beside.some((other) => !gaveWay(other, request)));

/** A 32k model with a threshold of 24k and 4k kept, on a session of about 2.4k and `reads` thousand tokens. */
function open(rig, cost, reads, piAutocompact = {}, settings = {}) {
  rig.extension(clock).models({ served: { contextWindow: 32_768, maxTokens: 4000, cost } });
  const compaction = { keepRecentTokens: 4000, reserveTokens: 4000 };
  rig.settings({ compaction, piAutocompact: { defaultLimit: "24k", ...piAutocompact }, ...settings });
  return rig.open(new SessionFile("served").work(reads, 1000));
}

/** A summary takes three of the agent's requests, or until the agent waits for it. */
function slowSummaries({ provider, processes }) {
  const { summarize } = provider;
  const isAwaited = () => processes.some((pi) => pi.ui("setWidget").at(-1)?.widgetLines);
  provider.summarize = async (request) => {
    const reply = summarize(request);
    const due = provider.turns.length + 3;
    const isOver = () => provider.turns.length >= due || provider.script.length === 0;
    await until(() => request.wasAborted || isOver() || isAwaited());
    return reply;
  };
}

/** Holds each request of the agent's until the summaries that were asked for have reached the server. */
function summariesFirst(rig) {
  const arrived = () => rig.write("arrived", String(rig.provider.summaries.length));
  arrived();
  rig.provider.onRequest = arrived;
  rig.logs().extension((pi) => {
    const read = (path) => process.getBuiltinModule("fs").readFileSync(path, "utf8");
    pi.on("before_provider_request", async () => {
      const asked = read(process.env.PI_AUTOCOMPACT_LOG).split('"Summarize"').length - 1;
      while (Number(read("arrived")) < asked) await new Promise(setImmediate);
    });
  });
}

onBoth("on a local server no summary runs beside the agent, and each uses the cached prefix", async (rig, provider) => {
  slowSummaries(rig);
  provider.rule = ({ tokens, beside }) =>
    beside.reduce((sum, other) => sum + other.tokens, tokens) > 32_768
      ? { status: 500, error: "Context size has been exceeded." }
      : undefined;
  const pi = await open(rig, FREE, 12);
  rig.reads(32, 1000);
  await pi.prompt("Work");
  await assertFinished(pi, provider);
  assert.deepEqual([overlaps(provider).length, provider.refusals, (await pi.compactions()).length], [0, [], 2]);
  for (const { kind, tokens, cached } of provider.summaries) {
    assert.equal(kind, "cached");
    assertAtMost(tokens - cached, 2000, "tokens evaluated for a summary");
  }
});

onBoth(
  "with no settings at all, a local model is compacted early enough for its cached prefix",
  async (rig, provider) => {
    const pi = await rig
      .extension(clock)
      .models({ served: { contextWindow: 32_768, maxTokens: 32_768, cost: FREE } })
      .open(new SessionFile("served").work(5, 2000));
    rig.reads(18, 2000);
    await pi.prompt("Work");
    await assertFinished(pi, provider);
    assert.deepEqual(
      [new Set(provider.summaries.map(({ kind }) => kind)), provider.refusals],
      [new Set(["cached"]), []],
    );
  },
);

for (const [name, cost, piAutocompact] of [
  ["with prepare set, a local model", FREE, { prepare: true }],
  ["a model with prices behind a local proxy", PRICES, {}],
]) {
  onBoth(`${name} is summarized beside the agent`, async (rig, provider) => {
    slowSummaries(rig);
    const pi = await open(rig, cost, 14, piAutocompact);
    rig.reads(10, 1000);
    await pi.prompt("Work");
    assert.ok(overlaps(provider).length > 0);
  });
}

onBoth("a local server summarizes while the user reads, and gives way to the next prompt", async (rig, provider) => {
  const release = holdSummaries(provider);
  const pi = await open(rig, FREE, 20);
  await pi.prompt("Hello");
  await skip(pi, provider, 20);
  await pi.until(() => provider.summaries.length);
  await pi.prompt("Next");
  assert.deepEqual([provider.summaries[0].wasAborted, overlaps(provider).length, pi.warnings], [true, 0, []]);

  release();
  await skip(pi, provider, 20);
  await pi.until(() => pi.status?.endsWith("summary ready"));
  const asked = provider.summaries.length;
  rig.reads(3, 1000);
  await pi.prompt("Work");
  assert.deepEqual([(await pi.compactions()).length, provider.summaries.length], [1, asked]);
});

onBoth("a local server summarizes while a tool runs, and gives way when it ends", async (rig, provider) => {
  holdSummaries(provider);
  provider.onRequest = ({ kind }) => kind !== "agent" && rig.write("asked", "");
  const pi = await open(rig, FREE, 20);
  const command = "for n in $(seq 100); do [ -e asked ] && echo OVERLAPPED && break; sleep 0.05; done; rm -f asked";
  provider.script.push({ calls: [["bash", { command }]] });
  await pi.prompt("Work");
  assert.equal(provider.turns[1].messages.at(-1).text.trim(), "OVERLAPPED");
  assert.deepEqual([provider.summaries[0].wasAborted, overlaps(provider).length, pi.warnings], [true, 0, []]);
});

onBoth(
  "the cache of a server that has told its window does not expire, and nothing says that it has",
  async (rig, provider) => {
    provider.cacheLifetimeMs = Infinity;
    provider.tells = (path) => path === "/props" && { default_generation_settings: { n_ctx: 32_768 } };
    const pi = await open(rig, FREE, 12, {}, { idleCompaction: { idleMinutes: 10, tokenThreshold: "10k" } });
    await pi.prompt("Hello");
    await skip(pi, provider, 601);
    assert.doesNotMatch(await pi.notice(/Idle compaction: compacted/), /expired/);
    assert.deepEqual(
      provider.summaries.map(({ kind }) => kind),
      ["cached"],
    );
  },
);

onBoth(
  "a hosted provider that refuses a second request at once stops no run, and gets none after the second refusal",
  async (rig, provider) => {
    slowSummaries(rig);
    provider.rule = ({ beside }) =>
      beside.length > 0 ? { status: 429, error: "Too many concurrent requests" } : undefined;
    summariesFirst(rig);
    const pi = await open(rig, PRICES, 14);
    rig.reads(30, 1000);
    await pi.prompt("Work");
    await assertFinished(pi, provider);
    const refused = provider.requests.filter((request) => request.refused);
    assert.ok(refused.some(({ kind }) => kind === "agent"));
    assert.equal(refused.filter(({ kind }) => kind === "agent").length, 2);
    assert.ok(refused.at(-1).beside[0].wasAborted);
    assert.equal((await pi.compactions()).length, 2);
  },
);

onBoth("a free model behind a proxy that tells no window has a cache that expires", async (rig, provider) => {
  const pi = await open(rig, FREE, 12);
  await pi.prompt("Hello");
  await skip(pi, provider, 601);
  await pi.compact();
  assert.deepEqual(
    provider.summaries.map(({ kind }) => kind),
    ["summary"],
  );
});

onBoth("a model that Ollama has unloaded has no cache", async (rig, provider) => {
  for (const [isLoaded, kind] of [
    [true, "cached"],
    [false, "summary"],
  ]) {
    const ps = (models) => (path) => path === "/api/ps" && { models };
    const loaded = [{ name: "served", context_length: 32_768 }];
    provider.tells = ps(loaded);
    const pi = await open(rig, FREE, 12);
    await pi.prompt("Hello");
    provider.tells = ps(isLoaded ? loaded : []);
    await pi.compact();
    assert.equal(provider.summaries.at(-1).kind, kind);
  }
});
