// Each format version keeps its entries here, exactly as it wrote them. Add to this file; never edit a version.
import { assert, assertWhole, onBoth, SessionFile } from "./rig/index.ts";

const VERSION_1 = {
  details: { readFiles: ["a.txt"], modifiedFiles: ["b.txt"], piAutocompact: { version: 1, trigger: "threshold" } },
  note: {
    version: 1,
    trigger: "threshold",
    text: "Threshold compaction: 50,455 → 24,347 tokens, waited 1.5 s.",
    before: 50455,
    after: 24347,
    waitedMs: 1500,
    totals: { compactions: 1, freed: 26108, waitedMs: 1500, usedCost: 0.25, discardedCost: 0.5 },
  },
};

const shapeOf = (value) =>
  typeof value === "object" && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, key === "version" ? inner : shapeOf(inner)]))
    : typeof value;

onBoth("a session stored in format 1 opens whole, and format 1 is what we write", async (rig) => {
  const session = new SessionFile().chat(2, 10);
  const { details, note } = VERSION_1;
  session.add({
    type: "compaction",
    summary: "Earlier.",
    firstKeptEntryId: session.lastId,
    tokensBefore: 1,
    fromHook: true,
    details,
  });
  session.add({ type: "custom", customType: "pi-autocompact", data: note }).work(10, 8000);
  const pi = await rig.rpc("--autocompact", "50k", ...rig.resume(session));
  assert.match(
    await pi.command("/autocompact"),
    /1 compaction, 26,108 tokens freed, waited 1.5 s\n.*\$0.25 used, \$0.50 discarded/,
  );

  await pi.prompt("Hello");
  const written = { details: (await pi.compactions())[1].details, note: (await pi.notes())[1] };
  const withModel = { note, details: { ...details, piAutocompact: { ...details.piAutocompact, model: "" } } };
  assert.deepEqual(shapeOf(written), shapeOf(withModel));
  assert.deepEqual([written.details.modifiedFiles, written.note.totals.compactions], [["b.txt"], 2]);
  assertWhole(rig, session);
});
