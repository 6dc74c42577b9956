// With `summary: "instant"` no compaction sends a request.
import { bringAbout, BY_NO_MODEL, CAUSES, TASK, taskWith } from "./rig/causes.ts";
import { assert, assertAtMost, assertFinished, countTokens, occurrences, onBoth } from "./rig/index.ts";

const INSTANT = { summary: "instant" };
const manyNames = (round) =>
  Array.from({ length: 150 }, (_, n) => `export function handleCase${round}x${n}(src/mod_${round}/part_${n}.ts)`).join(
    "\n",
  );

for (const [name, cause] of Object.entries(CAUSES)) {
  onBoth(`${name}: an instant summary holds the latest steps, failures and words`, async (rig, provider) => {
    const session = taskWith(2)
      .user("Test it")
      .tools(["bash", { command: "make check" }, "error: no socket 4711"]);
    session.entries.at(-1).message.isError = true;
    session.assistant("Next I will mend the socket.").user("Wait");
    session.tools(...Array.from({ length: 12 }, (_, n) => ["read", { path: `a/${n}.txt` }, "word ".repeat(1100)]));
    session.tools(...Array.from({ length: 12 }, (_, n) => ["read", { path: `b/${n}.txt` }, "word ".repeat(1100)]));
    const pi = await bringAbout(rig, cause, session.assistant(""), INSTANT);
    await pi.prompt("Go on");
    assert.deepEqual([provider.summaries, pi.warnings, await pi.answer()], [[], [], "Done."]);
    const [{ summary }] = await pi.compactions();
    for (const part of [BY_NO_MODEL, /make check/, /no socket 4711/, /mend the socket/]) {
      assert.match(summary, part);
    }
    assert.ok(provider.turns[0].text.includes(summary.slice(0, 200)));
    assert.equal(occurrences(provider.turns[0].text, TASK), 1);
  });
}

for (const [model, window, most] of [
  ["small", "64k", 5000],
  ["tiny", "16k", 2500],
]) {
  onBoth(`on ${window}, instant summaries stay within ${most} tokens`, async (rig, provider) => {
    const pi = await bringAbout(rig, CAUSES["Pi's trigger"], taskWith(1, model), INSTANT);
    const perTurn = model === "small" ? 4 : 1;
    for (let n = 0; n < 14; n++) {
      const calls = Array.from({ length: perTurn }, (_, part) => rig.read(manyNames(n * perTurn + part)));
      provider.script.push({ text: `Step ${n} is done.`, calls });
    }
    await pi.prompt("Go on");
    await assertFinished(pi, provider);
    const sizes = (await pi.compactions()).map(({ summary }) => countTokens(summary));
    assert.ok(sizes.length >= 3 && provider.summaries.length === 0, String(sizes));
    assertAtMost(Math.max(...sizes), most, "tokens");
    assert.equal(occurrences(provider.turns.at(-1).text, "No model wrote"), 1);
  });
}
