// Rust gets only an outline of a long session's distant past. That must change no decision.
import { test } from "node:test";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { Engine } from "#native";
import { Branch } from "../host/pi/branch.ts";
import { toRow } from "../host/pi/rows.ts";
import { assert, mockSummary, onNewest, prose, SessionFile } from "./rig/index.ts";

const MODEL = "loopback/big";

/** Sixteen stretches of 500 entries, each but the last ending in a compaction that keeps its last answer. */
function longSession(fields = {}) {
  const session = new SessionFile();
  for (let stretch = 0; stretch < 16; stretch++) {
    session.work(249, 60);
    if (stretch < 15)
      session.compaction({ summary: mockSummary(stretch), firstKeptEntryId: session.lastId, ...fields }, 2600);
  }
  return session;
}

/** Syncs the branch, checks it against an engine that got every row in full, and says how many were outlines. */
function follower(manager) {
  const engine = new Engine();
  const sent = [];
  const branch = new Branch({
    sync: (keep, json) => (sent.splice(keep, Infinity, ...JSON.parse(json)), engine.sync(keep, json)),
    reach: () => engine.reach(),
  });
  return () => {
    branch.sync(manager);
    const whole = new Engine();
    const rows = manager.getBranch().map((entry) => toRow(entry, () => undefined));
    whole.sync(0, JSON.stringify(rows));
    assert.deepEqual([engine.reach(), engine.piCut(5000)], [whole.reach(), whole.piCut(5000)]);
    assert.ok(Math.abs(engine.size(MODEL) - whole.size(MODEL)) < 1);
    assert.equal(JSON.stringify(sent.slice(whole.reach())), JSON.stringify(rows.slice(whole.reach())));
    return sent.filter(({ kind }) => !kind).length;
  };
}

function opened(session) {
  const [header, ...entries] = session.toText("/project").trim().split("\n").map(JSON.parse);
  return SessionManager.inMemory("/project", undefined, [header, ...entries]);
}

test("the distant past is measured once a move in the tree leads back to it", () => {
  const session = longSession();
  const manager = opened(session);
  const outlines = follower(manager);
  assert.ok(outlines() > 2000);
  manager.branch(session.entries[6000].id);
  assert.ok(outlines() > 2000);
  manager.branch(session.entries[1200].id);
  assert.equal(outlines(), 0);
  manager.branch(session.lastId);
  assert.equal(outlines(), 0);
});

test("it is measured from the start where only placeholders stand for it", () => {
  assert.equal(follower(opened(longSession({ summary: "Compacted.", fromHook: true })))(), 0);
});

onNewest("a long session compacts, and its distant past can be recalled", async (rig, provider) => {
  const session = longSession();
  session.entries[1000].message.content = [{ type: "text", text: `${prose(50)}\nNEEDLE-1000` }];
  const pi = await rig.rpc("--autocompact", "50k", ...rig.resume(session));
  rig.reads(5, 8000);
  await pi.prompt("Work");
  assert.deepEqual([(await pi.notes()).map(({ trigger }) => trigger), pi.warnings], [["threshold"], []]);
  assert.match(provider.summaries[0].text, /<previous-summary>\n## Goal\n14\n[^]*/);
  assert.match(await pi.command("/autocompact recall NEEDLE-1000"), /NEEDLE-1000/);
});
