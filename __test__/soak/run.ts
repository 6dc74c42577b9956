// npm run soak [-- --seed 7 --turns 400 --pi 0.87.1]
import { parseArgs } from "node:util";
import { assert, NEWEST } from "../rig/index.ts";
import { Soak } from "./soak.ts";

const option = (usual) => ({ type: "string", default: usual });
const { values } = parseArgs({ options: { seed: option("1"), turns: option("2000"), pi: option(NEWEST) } });
const turns = Number(values.turns);
const soak = await new Soak().start(values.pi, Number(values.seed));

/** Plays the episodes in shuffled rounds, so that even a short soak has them all. */
async function playUntil(share, names, afterEach = async () => {}) {
  while (soak.rig.provider.turns.length < share * turns) {
    const round = [...names, "work", "work"];
    while (round.length) {
      await soak.play(round.splice(soak.random.below(round.length), 1)[0]);
      await afterEach();
    }
  }
}

/** The growth that the median stretch implies. A leak shows in every stretch, and a step of the runtime in one. */
function steadyGrowth(readings) {
  const stretches = 5;
  const at = (edge) => readings[Math.round((edge * (readings.length - 1)) / stretches)];
  const rises = Array.from({ length: stretches }, (_, stretch) => at(stretch + 1) - at(stretch));
  return stretches * rises.sort((a, b) => a - b)[Math.floor(stretches / 2)];
}

try {
  const names = Object.keys(soak.episodes);
  await playUntil(0.4, names);
  // One process and one instance of the extension from here on, or a leak would be wiped.
  // Recall's index grows with the history by design, and has its own benchmark. A revision's check uses it.
  const steady = names.filter(
    (name) => !["kill", "reload", "fork", "recall", "edit", "redo", "undo", "handoff"].includes(name),
  );
  await playUntil(0.55, steady);
  const samples = [await soak.memory()];
  await playUntil(soak.rig.provider.turns.length / turns + 0.45, steady, async () => samples.push(await soak.memory()));

  const compactions = soak.check();
  const [heap, file] = ["heap", "file"].map((key) => samples.at(-1)[key] - samples[0][key]);
  const native = steadyGrowth(samples.map((sample) => sample.native));
  console.log(
    `Seed ${values.seed}, Pi ${values.pi}: ${soak.rig.provider.turns.length} turns, ${soak.prompts.length} prompts`,
  );
  console.log("Episodes:", JSON.stringify(soak.done), "\nCompactions:", JSON.stringify(compactions));
  console.log("Revisions:", JSON.stringify(soak.revised));
  console.log(
    `While the session file grew ${file.toFixed(1)} MB, the heap grew ${heap.toFixed(1)} MB and native memory ${native.toFixed(1)} MB`,
  );
  assert.ok(compactions.all >= turns / 20, "too few compactions");
  const expected = turns >= 2000 ? ["threshold", "auto", "idle", "request", "switch", "handoff"] : ["threshold"];
  assert.deepEqual(
    expected.filter((trigger) => !compactions[trigger]),
    [],
    "these triggers never fired",
  );
  assert.ok(turns < 2000 || Object.keys(soak.revised).length === 3, "an edit, a redo or an undo was never made");
  // Pi holds each entry once. The rest is the runtime's own slack.
  assert.ok(heap <= 1.5 * file + 4 && native <= 4, "memory grew faster than the session");
} finally {
  await soak.rig.stop();
}
