// Generated sequences of edits, redos, undos and handoffs in real Pi. SEED picks others.
import { test } from "node:test";
import { assert } from "../rig/index.ts";
import { PI } from "../rig/rig.ts";
import { Soak } from "../soak/soak.ts";

const ROUND = ["work", "compact", "edit", "edit", "redo", "redo", "undo", "undo", "handoff", "tree", "fork", "kill"];

for (const [n, version] of Object.keys(PI).entries()) {
  const seed = Number(process.env.SEED ?? 1) + n;
  test(`revisions hold between forks, tree navigation and resumes (seed ${seed}, Pi ${version})`, async (t) => {
    const soak = await new Soak().start(version, seed);
    t.after(() => soak.rig.stop());
    const isCovered = () => Object.keys(soak.revised).length === 3;
    for (let rounds = 0; !isCovered(); rounds++) {
      assert.ok(rounds < 8, `only these were made: ${JSON.stringify(soak.revised)}`);
      await soak.play("work");
      for (const left = [...ROUND]; left.length > 0;)
        await soak.play(left.splice(soak.random.below(left.length), 1)[0]);
    }
    soak.check();
  });
}
