// Providers word refusals in ways that we do not know.
import { taskWith } from "./rig/causes.ts";
import { assert, assertAtMost, assertFinished, largest, prose, SessionFile, sharingPi } from "./rig/index.ts";

const onBoth = sharingPi();
const UNKNOWN = { status: 400, error: "Die Anfrage konnte nicht verarbeitet werden (E1042)" };
const large = () => new SessionFile("org/mid").work(12, 8000);
const forAgent = (fault) => (request) => (request.kind === "agent" ? fault : undefined);

onBoth("a large context that is refused twice is compacted once, and the work goes on", async (rig, provider) => {
  provider.rule = ({ tokens }) => (tokens > 90_000 ? UNKNOWN : undefined);
  const pi = await rig.open(large());
  await pi.prompt("Work");
  if (provider.turns.length === 0) await pi.prompt("Again");
  await assertFinished(pi, provider);
  assert.deepEqual([provider.refusals.length, (await pi.compactions()).length], [2, 1]);
});

onBoth("one such refusal compacts nothing", async (rig, provider) => {
  provider.rule = () => (provider.refusals.length === 0 ? UNKNOWN : undefined);
  const pi = await rig.open(large());
  await pi.prompt("Work");
  await pi.prompt("Again");
  assert.deepEqual([provider.summaries.length, await pi.answer()], [0, "Done."]);
});

onBoth("if the compaction does not help we stop, say so, and learn nothing", async (rig, provider) => {
  provider.rule = forAgent(UNKNOWN);
  const pi = await rig.open(large());
  for (let n = 0; n < 4; n++) await pi.prompt("Work");
  assert.equal((await pi.compactions()).length, 1);
  assertAtMost(provider.refusals.length, 3 + 3, "refusals");
  assert.match(pi.warnings.join(), /not help|still refuse/i);

  provider.rule = () => undefined;
  rig.reads(10, 9000);
  await pi.prompt("Later");
  assert.ok(largest(provider.turns) > 105_000 && (await pi.compactions()).length === 1);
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
