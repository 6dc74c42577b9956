import { assert, onBoth, SessionFile } from "../rig/index.ts";

onBoth("a program that answers no dialog gets the smaller model that it chose", async (rig, provider) => {
  const pi = await rig.rpc(...rig.resume(new SessionFile().work(10, 8000)));
  await pi.setModel("small");
  assert.deepEqual([await pi.model(), pi.ui("confirm").length, provider.requests], ["small", 1, []]);
  await pi.prompt("Hello");
  assert.equal(await pi.answer(), "Done.");
});
