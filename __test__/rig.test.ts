// The check that ends every test must itself be able to fail.
import { test } from "node:test";
import { assert, assertNoHarm, SessionFile, until } from "./rig/index.ts";
import { Rig } from "./rig/rig.ts";

async function rigWith(t, extension) {
  const rig = await new Rig().start();
  t.after(() => rig.stop());
  return rig.extension(extension);
}

const dies = (pi) => pi.registerCommand("die", { handler: () => process.abort() });

test("a death by a signal is noticed over RPC, in the terminal and in print mode", async (t) => {
  const rig = await rigWith(t, dies);
  const pi = await rig.rpc();
  assertNoHarm(rig);
  await pi.command("/die").catch(() => {});
  await pi.exited;
  assert.throws(() => assertNoHarm(rig), /SIGABRT/);

  rig.processes.pop();
  const terminal = await rig.tui();
  assertNoHarm(rig);
  await terminal.submit("/die");
  await until(
    () => terminal.crash,
    () => terminal.screen(),
  );
  assert.throws(() => assertNoHarm(rig));

  await assert.rejects(rig.print("/die"), /SIGABRT/);
});

test("an error is still noticed after another session was opened", async (t) => {
  const rig = await rigWith(t, (pi) => pi.on("agent_end", () => JSON.parse("oops")));
  await (await rig.rpc()).prompt("Hello");
  await rig.open(new SessionFile().user("Hello").assistant("Hello."));
  assert.throws(() => assertNoHarm(rig), /oops/);
});
