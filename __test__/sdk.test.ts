// The manual's table for programs that embed Pi.
import { pathToFileURL } from "node:url";
import { assert, holdSummaries, onBoth, ROOT, until } from "./rig/index.ts";
import { PI } from "./rig/rig.ts";

/** Runs in a process of its own, so it can use nothing from around it. Prints how many compactions there were. */
async function program(sdk, extension, { binds, inMemory, lingersMs = 0, isStored }) {
  const { createAgentSession, DefaultResourceLoader, getAgentDir, SessionManager, SettingsManager } = await import(sdk);
  const cwd = process.cwd();
  const agentDir = getAgentDir();
  const settingsManager = inMemory && SettingsManager.inMemory(inMemory);
  const resourceLoader = new DefaultResourceLoader({ cwd, agentDir, additionalExtensionPaths: [extension] });
  await resourceLoader.reload();
  const sessionManager = isStored ? SessionManager.create(cwd) : SessionManager.inMemory();
  const { session } = await createAgentSession({ resourceLoader, sessionManager, settingsManager });
  if (binds) await session.bindExtensions({});
  await session.prompt("Work");
  await new Promise((resolve) => setTimeout(resolve, lingersMs));
  console.log(sessionManager.getEntries().filter(({ type }) => type === "compaction").length);
  session.dispose();
}

onBoth("under the SDK it works once the extensions are bound, and obeys settings in memory", async (rig) => {
  const sdk = new URL("../index.js", pathToFileURL(PI[rig.version])).href;
  const inMemory = { defaultProvider: "loopback", defaultModel: "big", compaction: { enabled: false } };
  rig.settings({ piAutocompact: { defaultLimit: "50k" } });
  for (const [options, compactions] of [
    [{ binds: false }, 0],
    [{ binds: true }, 1],
    [{ binds: true, inMemory }, 0],
  ]) {
    const source = `await (${program})(...${JSON.stringify([sdk, ROOT, options])})`;
    const result = await rig.reads(7, 8000).run([process.execPath, "--input-type=module", "--eval", source]);
    assert.equal(rig.provider.requests.splice(0).filter(({ kind }) => kind === "summary").length, compactions);
    assert.deepEqual(result, { stdout: `${compactions}\n`, stderr: "", code: 0 }, JSON.stringify(options));
  }
});

onBoth("a background summary does not outlive dispose()", async (rig, provider) => {
  const sdk = new URL("../index.js", pathToFileURL(PI[rig.version])).href;
  holdSummaries(provider);
  rig.settings({ piAutocompact: { defaultLimit: "60k" } }).reads(6, 8000);
  provider.script.push(() => until(() => provider.summaries.length).then(() => ({ text: "Done." })));
  const source = `await (${program})(...${JSON.stringify([sdk, ROOT, { binds: true }])})`;
  assert.deepEqual(await rig.run([process.execPath, "--input-type=module", "--eval", source]), {
    stdout: "0\n",
    stderr: "",
    code: 0,
  });
  await until(() => provider.summaries[0].wasAborted);
});

onBoth("a session with neither a UI nor a file is not compacted for idleness", async (rig) => {
  const sdk = new URL("../index.js", pathToFileURL(PI[rig.version])).href;
  rig.settings({ idleCompaction: { idleMinutes: 0.001, tokenThreshold: "40k" } });
  for (const isStored of [false, true]) {
    const source = `await (${program})(...${JSON.stringify([sdk, ROOT, { binds: true, lingersMs: 2000, isStored }])})`;
    const { stdout } = await rig.reads(7, 8000).run([process.execPath, "--input-type=module", "--eval", source]);
    assert.equal(stdout, isStored ? "1\n" : "0\n");
  }
});

/** Two users' sessions on one resource loader.  */
async function server(sdk, extension) {
  const { createAgentSession, DefaultResourceLoader, getAgentDir, SessionManager } = await import(sdk);
  const options = { cwd: process.cwd(), agentDir: getAgentDir(), additionalExtensionPaths: [extension] };
  const resourceLoader = new DefaultResourceLoader(options);
  await resourceLoader.reload();
  const sessions = [];
  for (const name of ["FIRST", "SECOND"]) {
    const { session } = await createAgentSession({ resourceLoader, sessionManager: SessionManager.inMemory() });
    await session.bindExtensions({});
    sessions.push({ name, session });
  }
  for (const round of ["work", "recall"])
    for (const { name, session } of sessions) await session.prompt(`${name} ${round}`);
  for (const { session } of sessions)
    console.log(session.sessionManager.getEntries().filter(({ type }) => type === "compaction").length);
  sessions.forEach(({ session }) => session.dispose());
}

onBoth("sessions that share a resource loader each have a state of their own", async (rig, provider) => {
  const sdk = new URL("../index.js", pathToFileURL(PI[rig.version])).href;
  rig.settings({ piAutocompact: { defaultLimit: "50k" } });
  for (const name of ["FIRST", "SECOND"]) {
    rig.reads(7, 8000);
    provider.script.push(
      { calls: [["request_compaction", { continuationPrompt: `${name} goes on` }]] },
      { text: "Done." },
    );
  }
  for (let n = 0; n < 2; n++)
    provider.script.push({ calls: [["recall_history", { role: "user" }]] }, { text: "Done." });
  const source = `await (${server})(...${JSON.stringify([sdk, ROOT])})`;
  const { stdout, stderr } = await rig.run([process.execPath, "--input-type=module", "--eval", source]);
  assert.match(stdout + stderr, /^[12]\n[12]\n$/);
  assert.ok(provider.requests.every(({ text }) => !(text.includes("FIRST") && text.includes("SECOND"))));
  const recalls = provider.turns.map(({ messages }) => messages.at(-1)).filter(({ text }) => text.includes("id="));
  assert.deepEqual(
    recalls.map(({ text }) => text.match(/\w+ work/)?.[0]),
    ["FIRST work", "SECOND work"],
  );
});
