import { assert, assertFinished, onNewest } from "../rig/index.ts";
import { missingOllama, startOllama } from "../rig/ollama.ts";

const options = { timeout: 420_000, skip: missingOllama() };
const QWEN = ["RENDERER qwen3.5", "PARSER qwen3.5"];
const LINE = "the quick brown fox jumps over a lazy dog\n";

onNewest(
  "on a real Ollama, usage that falls as the template drops old reasoning sets no limit",
  async (rig, provider) => {
    await startOllama(rig, "PARAMETER num_ctx 131072", ...QWEN);
    const pi = await rig.rpc();
    for (let run = 0; run < 4; run++) {
      for (let turn = 0; turn < 3; turn++) provider.script.push({ reasoning: 600, calls: [rig.read(LINE.repeat(30))] });
      await pi.prompt("Go on", { patienceMs: 100_000 });
    }
    const sizes = provider.turns.map(({ usage }) => usage.prompt);
    assert.ok(sizes.filter((size, turn) => size < sizes[turn - 1]).length >= 3, `usage never fell: ${sizes}`);
    assert.deepEqual([provider.summaries.length, await pi.compactions(), pi.warnings], [0, [], []]);
  },
  options,
);

onNewest(
  "on a real Ollama with num_ctx 16384 and a declared 128k, no request is cut",
  async (rig, provider) => {
    const log = await startOllama(rig, "PARAMETER num_ctx 16384", ...QWEN);
    for (let turn = 0; turn < 12; turn++) provider.script.push({ calls: [rig.read(`${turn}\n${LINE.repeat(170)}`)] });
    const pi = await rig.rpc();
    await pi.prompt("Read the files.", { patienceMs: 400_000 });
    await assertFinished(pi, provider);
    assert.ok((await pi.compactions()).length > 0);
    // Ollama drops whole messages in silence, so a request that was cut counts for less than the one before it.
    const grew = provider.turns.slice(1).filter(({ tokens }, turn) => tokens > provider.turns[turn].tokens);
    for (const turn of grew)
      assert.ok(turn.usage.prompt > provider.turns[provider.turns.indexOf(turn) - 1].usage.prompt + 1000);
    assert.doesNotMatch(log(), /truncating input/);
    assert.equal(pi.notices.filter((notice) => /16,384/.test(notice)).length, 1);
  },
  options,
);

onNewest(
  "on a real Ollama, the window of a model that was unloaded no longer counts",
  async (rig, provider) => {
    await startOllama(rig, "PARAMETER num_ctx 16384", ...QWEN);
    const post = (path, body) => provider.tells(path, JSON.stringify({ model: "big", stream: false, ...body }));
    for (let turn = 0; turn < 2; turn++) provider.script.push({ calls: [rig.read(`${turn}\n${LINE.repeat(170)}`)] });
    const pi = await rig.rpc();
    await pi.prompt("Read the files.", { patienceMs: 200_000 });
    await post("/api/generate", { keep_alive: 0 });
    await pi.until(async () => (await provider.tells("/api/ps")).models.length === 0);
    assert.ok(await post("/api/create", { from: "big", parameters: { num_ctx: 131_072 } }));
    await pi.prompt(LINE.repeat(1200), { patienceMs: 200_000 });
    assert.deepEqual([provider.summaries.length, await pi.compactions()], [0, []]);
  },
  options,
);

onNewest(
  "on a real Ollama, a small window that another client left takes no history",
  async (rig, provider) => {
    await startOllama(rig, "PARAMETER num_ctx 65536", ...QWEN);
    for (let turn = 0; turn < 2; turn++) provider.script.push({ calls: [rig.read(`${turn}\n${LINE.repeat(170)}`)] });
    const pi = await rig.rpc();
    await pi.prompt("Read the files.", { patienceMs: 200_000 });
    await provider.tells("/api/generate", JSON.stringify({ model: "big", stream: false, options: { num_ctx: 8192 } }));
    assert.equal((await provider.tells("/api/ps")).models[0].context_length, 8192);
    await pi.prompt("Go on", { patienceMs: 200_000 });
    assert.deepEqual([provider.summaries.length, await pi.compactions()], [0, []]);
  },
  options,
);
