// Other extensions and clients find Pi as they would without us.
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { assert, inOwnPi, lastPrompts, onBoth, ownSummarizer, ROOT, SessionFile } from "./rig/index.ts";

const large = () => new SessionFile().work(10, 8000);
const toolsOf = (turn) => turn.body.tools.map((tool) => tool.function.name);

/** Counts the calls of methods that we wrap too, on the prototype or on the session itself. */
const patcher = async (pi) => {
  const { AgentSession, SettingsManager } = await import("@earendil-works/pi-coding-agent");
  const called = new Set();
  const patch = (owner, method, label) => {
    const original = owner[method];
    owner[method] = function (...args) {
      called.add(label);
      if (label === "prompt") patch(this, "abortCompaction", "own abortCompaction");
      return original.apply(this, args);
    };
  };
  pi.registerCommand("patch", {
    handler: () => {
      for (const method of ["prompt", "compact", "setModel"]) patch(AgentSession.prototype, method, method);
      patch(SettingsManager.prototype, "getCompactionSettings", "getCompactionSettings");
    },
  });
  pi.registerCommand("called", { handler: (_, ctx) => ctx.ui.notify([...called].sort().join(), "info") });
};

for (const isFirst of [true, false]) {
  const order = isFirst ? "before us" : "after us";

  onBoth(`a preset ${order} keeps its list of tools`, async (rig, provider) => {
    rig.extension((pi) => pi.on("session_start", () => pi.setActiveTools(["read", "bash"])), { isFirst });
    for (const args of [[], ["--tools", "read,bash,write,recall_history"]]) {
      await rig.print(...args, "Hello");
      assert.deepEqual(toolsOf(provider.turns.at(-1)), ["read", "bash"]);
    }
  });

  onBoth(`a listener ${order} that skips other compactors' summaries runs for ours`, async (rig) => {
    const listener = (pi) =>
      pi.on("session_compact", ({ fromExtension }, ctx) => void (fromExtension || ctx.ui.notify("HEARD", "info")));
    const pi = await rig.extension(listener, { isFirst }).open(large());
    await pi.compact();
    assert.deepEqual(pi.notices, ["info: HEARD"]);
    await rig.extension(ownSummarizer).open(large());
    await rig.processes.at(-1).compact();
    assert.deepEqual(rig.processes.at(-1).notices, []);
  });

  inOwnPi(`a later patch by an extension ${order} is still called`, async (rig) => {
    const pi = await rig.extension(patcher, { isFirst }).open(large());
    await pi.command("/patch");
    await pi.prompt("Hello");
    await pi.compact();
    await pi.setModel("org/mid");
    assert.equal(
      await pi.command("/called"),
      "info: compact,getCompactionSettings,own abortCompaction,prompt,setModel",
    );
    assert.equal((await pi.notes()).length, 1);
  });

  onBoth(`no later session pays for a summary that an extension ${order} will replace`, async (rig, provider) => {
    rig.settings({ piAutocompact: { defaultLimit: "50k" } }).extension(ownSummarizer, { isFirst });
    const paidInNewSession = async () => {
      const pi = await rig.reads(8, 8000).rpc();
      await pi.prompt("Work");
      await pi.quit();
      return provider.requests.splice(0).filter(({ kind }) => kind !== "agent").length;
    };
    assert.deepEqual([await paidInNewSession(), await paidInNewSession()], [1, 0]);
    rig.extensions = [ROOT];
    assert.ok((await paidInNewSession()) > 0);
  });

  inOwnPi(`with a second copy ${order}, one steps aside`, async (rig) => {
    const copy = join(rig.home, "copy");
    for (const path of ["index.ts", "package.json", "host"])
      cpSync(join(ROOT, path), join(copy, path), { recursive: true });
    symlinkSync(join(ROOT, "binding.cjs"), join(copy, "binding.cjs"));
    rig.extensions[isFirst ? "unshift" : "push"](copy);
    const pi = await rig.rpc("--autocompact", "50k");
    rig.reads(7, 8000);
    await pi.prompt("Work");
    assert.match(pi.warnings.join(), /^warning: pi-autocompact is loaded twice, so the copy in [^,]* is off.$/);
    assert.equal((await pi.notes()).length, 1);
  });
}

onBoth("a run with a requested compaction and a continuation settles once, at its end", async (rig, provider) => {
  const pi = await rig.open(large());
  provider.script.push({ calls: [["request_compaction", { continuationPrompt: "Step two" }]] }, { text: "All done." });
  await pi.prompt("Work");
  assert.deepEqual([lastPrompts(provider), await pi.answer()], [["Work", "Step two"], "All done."]);
  assert.deepEqual([pi.all("agent_settled").length, (await pi.compactions()).length], [1, 1]);
});
