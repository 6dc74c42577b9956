import { assert, onNewest, prose } from "../rig/index.ts";
import { LlamaServer, missingServer } from "../rig/llama.ts";

onNewest(
  "on a real llama-server whose slots share one cache, no summary makes the agent's request fail",
  async (rig, provider) => {
    const server = await new LlamaServer().start(rig, 32_768);
    rig.settings({
      compaction: { keepRecentTokens: 4000, reserveTokens: 4000 },
      piAutocompact: { defaultLimit: "24k" },
    });
    const { summarize } = provider;
    provider.summarize = (request) => ({ text: `${summarize(request).text}\n${prose(1000, "-")}` });
    // Small results, because a summary request holds only the start of a large one.
    await server.scriptReads(rig, 55, 480);
    const pi = await rig.rpc();
    await pi.prompt("Read the files.", { patienceMs: 400_000 });
    assert.deepEqual(
      provider.requests.flatMap(({ kind, error }) => (error ? `${kind}: ${error}` : [])),
      [],
    );
    assert.equal(await pi.answer(), "All read.");
    assert.ok((await pi.compactions()).length > 0);
  },
  { timeout: 420_000, skip: missingServer() },
);
