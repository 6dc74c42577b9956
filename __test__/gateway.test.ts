// Another extension sets a gateway's token in `before_provider_headers`, over a dummy key in models.json.
import { assert, assertFinished, largest, SessionFile, onBoth } from "./rig/index.ts";

const UNAUTHORIZED = { status: 401, error: "invalid gateway token" };

async function behindGateway(rig, reads) {
  const model = await rig.catalogue("anthropic", "claude-opus-5-5");
  rig.provider.rule = ({ headers }) => (headers["x-api-key"] === "live" ? undefined : UNAUTHORIZED);
  rig.extension((pi) => pi.on("before_provider_headers", ({ headers }) => void (headers["x-api-key"] = "live")));
  return rig.open(new SessionFile(model).work(reads, 8000));
}

for (const summary of ["standard", "cached"]) {
  onBoth(`a ${summary} summary carries the token`, async (rig, provider) => {
    const pi = await behindGateway(rig.settings({ piAutocompact: { defaultLimit: "50k", summary } }), 4);
    rig.reads(5, 4000);
    await pi.prompt("Work");
    await assertFinished(pi, provider);
    assert.deepEqual([provider.refusals, pi.warnings, (await pi.compactions()).length], [[], [], 1]);
  });
}

onBoth("straight after a resume, a prompt's compaction finds the route that has the token", async (rig, provider) => {
  const pi = await behindGateway(rig.settings({ piAutocompact: { defaultLimit: "50k" } }), 10);
  await pi.prompt("Work");
  assert.deepEqual([pi.warnings, await pi.answer()], [[], "Done."]);
  assert.ok(largest(provider.turns) < 40_000);
  assert.match(provider.turns[0].text, /SUMMARY-\d/);
});

onBoth("and so does an idle compaction", async (rig) => {
  const pi = await behindGateway(rig.settings({ idleCompaction: { idleMinutes: 0.002, tokenThreshold: "50k" } }), 10);
  await pi.notice(/Idle compaction: compacted/);
  assert.deepEqual(pi.warnings, []);
  assert.match((await pi.compactions())[0].summary, /SUMMARY-\d/);
});

onBoth("the user is warned when no route works", async (rig, provider) => {
  const pi = await behindGateway(rig.settings({ piAutocompact: { defaultLimit: "50k" } }), 10);
  provider.summarize = () => UNAUTHORIZED;
  rig.reads(2, 10);
  await pi.prompt("Work");
  assert.deepEqual([await pi.compactions(), await pi.answer()], [[], "Done."]);
  assert.match(pi.warnings.join(), /401/);
});
