// What the lines and the status say is true.
import { assert, assertAtMost, onBoth, prose, SessionFile } from "./rig/index.ts";

const assertNear = (figure, real) =>
  assertAtMost(Math.abs(figure / real - 1), 0.1, `the error of ${figure} for ${real}`);

const OTHER_COUNTS = {
  "a large system prompt of its own": (usage) => (usage.input += 75_000),
  "thinking that it did not show": (usage, n) => Object.assign(usage, { input: usage.input + 9000 * n, output: 9000 }),
  "three times as many tokens": (usage) =>
    Object.assign(usage, { input: usage.input * 3, cacheRead: usage.cacheRead * 3 }),
};

for (const [name, change] of Object.entries(OTHER_COUNTS)) {
  onBoth(`sizes follow this model, not an earlier one that counted ${name}`, async (rig, provider) => {
    const session = new SessionFile("org/mid").work(14, 4000);
    session.entries.flatMap(({ message }) => message?.usage ?? []).forEach(change);
    const pi = await rig.open(session);
    await pi.setModel("big");
    await pi.prompt("Hello");
    await pi.compact();
    await pi.prompt("Again");
    const [{ before, after }] = await pi.notes();
    assertNear(before, provider.turns[0].tokens);
    assertNear(after, provider.turns[1].tokens);
    assert.ok(provider.turns[1].tokens > 20_000, "the tail is kept in this model's tokens");
  });
}

/** Works on 200k until Pi's trigger at 183,616 has compacted about `size` tokens, and undoes that. */
async function undoAtPisTrigger(rig, size, settings) {
  const pi = await rig.settings(settings).open(new SessionFile("org/mid").work(44, 4000));
  rig.provider.script.push({ text: prose(size - 179_400) });
  await pi.prompt("Go on");
  assert.equal((await pi.compactions()).length, 1);
  return { pi, said: await pi.command("/autocompact undo") };
}

for (const rescue of [true, false]) {
  onBoth(
    `an undo holds Pi's trigger back, until an answer could be cut short (rescue ${rescue})`,
    async (rig, provider) => {
      const { pi, said } = await undoAtPisTrigger(rig, 184_500, { piAutocompact: { rescue } });
      assert.match(said, /^info: Undo: .* → 18\d,\d{3} tokens. Nothing compacts by itself until \d,\d{3} more/);
      await pi.prompt("Hello");
      assert.deepEqual([(await pi.compactions()).length, provider.turns.at(-1).text.includes("old-0 1 ")], [2, true]);
      rig.reads(6, 1000);
      await pi.prompt("Work");
      assert.equal((await pi.compactions()).length, 3);
      assertAtMost(Math.max(...provider.turns.map(({ tokens }) => tokens)), 190_000, "the largest request");
    },
  );
}

onBoth("an undo that leaves little room says so, and one that leaves none says what to do", async (rig) => {
  assert.match((await undoAtPisTrigger(rig, 191_000)).said, /^info: Undo: .*the next prompt compacts again/);
  assert.match((await undoAtPisTrigger(rig, 197_000)).said, /^warning: Cannot undo: .*larger window.*redo.*recall/);
});

onBoth("under auto the bar shows the size, and a saved choice is no longer the session's", async (rig) => {
  const pi = await rig.open(new SessionFile().work(54, 2000));
  await pi.command("/autocompact auto");
  assert.match(await pi.command("/autocompact"), /auto \(set for this session\)[^]*Context +██░{18} 11\d,\d{3} of/);
  await pi.command("/autocompact save all");
  assert.match(await pi.command("/autocompact"), /auto \(from defaultLimit in settings\)/);
});
