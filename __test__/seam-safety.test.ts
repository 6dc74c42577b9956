// The seam changes only its own session, puts everything back, and fails safely.
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { assert, assertFinished, controls, inOwnPi, ROOT } from "./rig/index.ts";
import { PI } from "./rig/rig.ts";

/** Runs in a process of its own. Prints what it finds of two sessions that share their settings, one of them with us. */
async function siblings(sdk, extension) {
  const { AgentSession, createAgentSession, DefaultResourceLoader, getAgentDir, SessionManager, SettingsManager } =
    await import(sdk);
  const cwd = process.cwd();
  const agentDir = getAgentDir();
  const settingsManager = SettingsManager.create(cwd, agentDir);
  const open = async (additionalExtensionPaths) => {
    const resourceLoader = new DefaultResourceLoader({ cwd, agentDir, additionalExtensionPaths });
    await resourceLoader.reload();
    return (await createAgentSession({ resourceLoader, settingsManager, sessionManager: SessionManager.inMemory() }))
      .session;
  };
  const ours = await open([extension]);
  const sibling = await open([]);
  const runner = ours.extensionRunner;
  const methods = (...owners) =>
    owners.flatMap((owner) =>
      Object.values(Object.getOwnPropertyDescriptors(owner)).flatMap(({ value }) =>
        typeof value === "function" ? [value] : [],
      ),
    );
  const shared = () =>
    methods(AgentSession.prototype, Object.getPrototypeOf(runner), SettingsManager.prototype, settingsManager, sibling);
  const shadowed = (owner) => Object.getOwnPropertyNames(owner).filter((key) => key in Object.getPrototypeOf(owner));
  const own = () => [ours.settingsManager, ...[ours, runner, ours.sessionManager].flatMap(shadowed)];
  const isSame = (a, b) => a.length === b.length && a.every((value, n) => value === b[n]);
  const sharedBefore = shared();
  const ownBefore = own();
  await ours.bindExtensions({});
  await ours.prompt("Work");
  const found = { attached: !isSame(own(), ownBefore), others: isSame(shared(), sharedBefore) };
  await runner.emit({ type: "session_shutdown", reason: "quit" });
  console.log(JSON.stringify({ ...found, restored: isSame(own(), ownBefore) }));
}

inOwnPi("the seam touches no prototype and no other session, and puts everything back", async (rig) => {
  const sdk = new URL("../index.js", pathToFileURL(PI[rig.version])).href;
  const source = `await (${siblings})(...${JSON.stringify([sdk, ROOT])})`;
  rig.settings({ piAutocompact: { defaultLimit: "50k" } }).reads(7, 8000);
  const { stdout, stderr } = await rig.run([process.execPath, "--input-type=module", "--eval", source]);
  assert.deepEqual([stderr, JSON.parse(stdout)], ["", { attached: true, others: true, restored: true }]);
});

inOwnPi("after /reload there is one compaction, and one line", async (rig) => {
  const pi = await rig
    .extension(controls)
    .settings({ piAutocompact: { defaultLimit: "50k" } })
    .rpc();
  await pi.command("/do-reload");
  await pi.command("/do-reload");
  rig.reads(7, 8000);
  await pi.prompt("Work");
  assert.deepEqual(
    [pi.all("compaction_start").length, (await pi.notes()).length, rig.provider.summaries.length],
    [1, 1, 1],
  );
});

inOwnPi("where Pi lacks what the seam needs, we are off, and say so once once", async (rig, provider) => {
  const copy = join(rig.home, "copy");
  cpSync(ROOT, copy, {
    recursive: true,
    filter: (path) => !/node_modules|target|\.git\b/.test(path.slice(ROOT.length)),
  });
  const seam = join(copy, "host/pi/internals/seam.ts");
  rig.write(seam, readFileSync(seam, "utf8").replace('"refreshContext",', '"goneFromPi",'));
  rig.extensions = [copy];
  const pi = await rig.settings({ piAutocompact: { defaultLimit: "30k" } }).rpc("--model", "loopback/small");
  rig.reads(7, 8000);
  await pi.prompt("Use port 48213");
  await assertFinished(pi, provider);
  assert.deepEqual(
    (await pi.compactions()).map(({ fromHook, tokensBefore }) => [fromHook, tokensBefore > 47_000]),
    [[false, true]],
  );
  assert.match(pi.warnings.join("\n"), /^warning: pi-autocompact is off: .*goneFromPi.*$/);
  assert.doesNotMatch(provider.turns.at(-1).raw, /port 48213|recall_history|request_compaction/);
  assert.match(await pi.command("/autocompact recall 48213"), /is off: .*goneFromPi/);
});
