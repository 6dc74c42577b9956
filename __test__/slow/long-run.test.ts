// Beside real extensions that tidy requests, a long run waits and remembers as it does alone.
import { assert, onNewest, PLAN_MODE, ROOT, SUBAGENTS } from "../rig/index.ts";
import { compactedBeforeUs, recalled, recordOf, RULE } from "../rig/record.ts";

/** Plans, delegates, and then works through two compactions. Says how long it waited and what it still knows. */
async function longRun(rig, provider, hasNeighbours) {
  const { summarize } = provider;
  provider.summarize = (request) => ({ ...summarize(request), delay: 400 });
  const pi = await rig.open(compactedBeforeUs("org/mid"));
  if (hasNeighbours) await pi.command("/plan");
  provider.script.push({ text: "The lexer comes first, because the parser needs its spans." });
  await pi.prompt("Think it over");
  if (hasNeighbours) {
    await pi.command("/plan");
    const delegation = { agent: "delegate", task: "Count the files", async: false };
    provider.script.push({ calls: [["subagent", delegation]] }, { text: "There are 41 files." });
    await pi.prompt("Delegate");
    assert.match(provider.turns.at(-1).messages.at(-1).text, /There are 41 files/);
  }
  rig.reads(60, 6000, { delay: 200 });
  await pi.prompt("Build it", { patienceMs: 90_000 });
  provider.summarize = summarize;
  const record = recordOf(provider);
  return {
    waits: (await pi.notes()).map(({ waitedMs }) => waitedMs >= 400),
    knows: [RULE, "the parser needs its spans", "Build it"].map((text) => record.includes(text)),
    recalls: /48213/.test(await recalled(pi, provider, "port")),
    warnings: pi.warnings.filter((text) => !text.includes("Plan mode")),
  };
}

for (const [name, extensions] of [
  ["alone", [ROOT]],
  ["loaded before plan mode and pi-subagents", [ROOT, PLAN_MODE, SUBAGENTS]],
  ["loaded after plan mode and pi-subagents", [PLAN_MODE, SUBAGENTS, ROOT]],
]) {
  onNewest(`${name}, a long run waits for no summary and forgets nothing`, async (rig, provider) => {
    rig.extensions = [...extensions];
    assert.deepEqual(await longRun(rig, provider, extensions.length > 1), {
      waits: [false, false],
      knows: [true, true, true],
      recalls: true,
      warnings: [],
    });
  });
}
