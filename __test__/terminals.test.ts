// A terminal that is left open changes nothing of what `pi -c` opens or shows.
import { existsSync, readFileSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { assert, clock, controls, holdSummaries, SessionFile, onBoth, skip } from "./rig/index.ts";

const IDLE = { idleMinutes: 5, tokenThreshold: "50k" };
const gaveWay = ({ why }) => why.includes("AnotherTerminalIsAhead");

/** Terminal A, on a large session in Pi's own folder. `other` is a second terminal with no extensions. */
async function leftOpen(rig) {
  const folder = join(rig.agentDir, "sessions", `--${rig.cwd.slice(1).replaceAll("/", "-")}--`);
  const save = (session) => rig.write(join(folder, `${crypto.randomUUID()}.jsonl`), session.toText(rig.cwd));
  const path = save(new SessionFile().user("Work of A").assistant("Yes.").work(10, 8000));
  const pi = await rig.logs().extension(clock).settings({ idleCompaction: IDLE }).open(path);
  rig.extensions = [];
  return {
    pi,
    path,
    other: async (...args) => (await rig.print(...args), rig.provider.turns.at(-1).text),
    beginElsewhere: () => save(new SessionFile().user("Work of B").assistant("Yes.")),
    file: () => readFileSync(path, "utf8"),
  };
}

onBoth("what another terminal added to the session is still shown", async (rig, provider) => {
  const { pi, other, file } = await leftOpen(rig);
  await other("-c", "Work of B");
  const before = file();
  await skip(pi, provider, 301);
  await rig.decided(gaveWay);
  assert.match(await other("-c", "Where were we?"), /Work of B/);
  assert.ok(file().startsWith(before) && !file().includes("pi-autocompact"));
  assert.deepEqual(provider.summaries, []);

  await pi.prompt("Back at A");
  assert.ok(provider.turns.at(-1).tokens < 40_000);
});

onBoth("a session that began elsewhere during the idle summary stays the newest", async (rig, provider) => {
  const release = holdSummaries(provider);
  const { pi, other, beginElsewhere, file } = await leftOpen(rig);
  await skip(pi, provider, 301);
  await pi.until(() => provider.summaries.length);
  beginElsewhere();
  const before = file();
  release();
  await rig.decided(gaveWay);
  assert.match(await other("-c", "Where were we?"), /Work of B/);
  assert.equal(file(), before);

  rig.reads(5, 8000);
  await pi.prompt("Back at A");
  assert.ok(provider.turns.at(-6).tokens < 40_000);
  // A's session is the newest again, so the other one holds nothing back.
  const compactions = (await pi.compactions()).length;
  pi.events = [];
  await skip(pi, provider, 301);
  await pi.notice(/Idle compaction: compacted [\d,]+ tokens after 5 min idle/);
  assert.equal((await pi.compactions()).length, compactions + 1);
});

onBoth("a newer session, or a setting turned off since, stops the idle timer", async (rig, provider) => {
  const { pi, beginElsewhere, file } = await leftOpen(rig);
  rig.settings({ idleCompaction: false });
  await skip(pi, provider, 301);
  await rig.decided(({ event, wakeAt }) => event.kind === "Tick" && wakeAt === null);
  assert.equal(provider.summaries.length, 0, "it was turned off");

  rig.settings({ idleCompaction: IDLE });
  await pi.prompt("Hello");
  beginElsewhere();
  const before = file();
  await skip(pi, provider, 301);
  await rig.decided(gaveWay);
  assert.ok(file() === before, "the older session was written to");
  // The summary was written in the pause, so the prompt waits for none.
  holdSummaries(provider);
  await pi.prompt("Back at A");
  assert.ok(provider.turns.at(-1).tokens < 40_000);
});

onBoth("a session written in the same tick of the file clock counts as newer", async (rig, provider) => {
  const { pi, path, beginElsewhere, file } = await leftOpen(rig);
  await pi.prompt("Hello");
  const tick = Math.floor(Date.now() / 1000);
  for (const written of [path, beginElsewhere()]) utimesSync(written, tick, tick);
  const before = file();
  await skip(pi, provider, 301);
  await rig.decided(gaveWay);
  assert.ok(file() === before, "the older session was written to");
});

onBoth("a session that was deleted meanwhile stays deleted", async (rig, provider) => {
  const { pi, path } = await leftOpen(rig);
  rmSync(path);
  await skip(pi, provider, 301);
  await rig.decided(gaveWay);
  assert.deepEqual([existsSync(path), provider.summaries], [false, []]);
});

onBoth("moving through the tree of an idle session pays for one summary", async (rig, provider) => {
  const { pi } = await leftOpen(rig.extension(controls));
  const { id } = (await pi.entries("message")).at(-1);
  await skip(pi, provider, 301);
  await pi.notice(/Idle compaction: compacted/);
  await pi.command(`/do-tree ${id}`);
  await rig.decided(({ event, wakeAt }) => event.kind === "Navigated" && wakeAt === null);
  assert.equal(provider.summaries.length, 1);
});

onBoth(
  "a prompt that is tried again after a break uses that summary, and going back to the history does not",
  async (rig, provider) => {
    rig.extension(clock).extension(controls).settings({ idleCompaction: IDLE });
    for (const [back, isCompacted] of [
      [-2, true],
      [-1, false],
    ]) {
      const pi = await rig.open(new SessionFile().work(10, 8000).user("Try").assistant("No."));
      const { id } = (await pi.entries("message")).at(back);
      const summaries = provider.summaries.length;
      await skip(pi, provider, 301);
      await pi.notice(/Idle compaction: compacted/);
      await pi.command(`/do-tree ${id}`);
      await pi.prompt("Again");
      assert.deepEqual(
        [provider.turns.at(-1).tokens < 40_000, provider.summaries.length],
        [isCompacted, summaries + 1],
      );
    }
  },
);
