// The oracle is Pi itself: a manual compaction that an extension cancels once it has seen Pi's preparation.
import { existsSync, readFileSync } from "node:fs";
import { assert, LARGE_SESSION, onBoth, prose, ROOT, seeded, SessionFile } from "./rig/index.ts";

/** It loads our modules inside Pi, so that the rows carry the estimates of that version. */
async function oracle(pi) {
  const { Branch } = await import(`${process.env.PACKAGE_ROOT}/host/pi/branch.ts`);
  const { Engine } = process.getBuiltinModule("module").createRequire(`${process.env.PACKAGE_ROOT}/`)("#native");
  const engine = new Engine();
  const branch = new Branch(engine);
  let cut;
  pi.on("session_before_compact", ({ preparation }) => ((cut = preparation.firstKeptEntryId), { cancel: true }));
  pi.registerCommand("cuts", {
    handler: async (typed, ctx) => {
      const [keep, every] = typed.split(" ").map(Number);
      const cuts = [];
      for (const { id } of ctx.sessionManager.getEntries().filter((_, index) => index % every === every - 1)) {
        await ctx.navigateTree(id, { summarize: false });
        cut = null;
        await new Promise((resolve) => ctx.compact({ onComplete: resolve, onError: resolve }));
        branch.sync(ctx.sessionManager);
        cuts.push({ id, ours: engine.piCut(keep), pis: cut });
      }
      ctx.ui.notify(JSON.stringify(cuts), "info");
    },
  });
}

/** Returns the number of points at which there was something to cut. */
async function compare(rig, args, keepRecentTokens, every) {
  rig.extensions = [];
  rig.env.PACKAGE_ROOT = ROOT;
  const pi = await rig
    .settings({ compaction: { keepRecentTokens } })
    .extension(oracle)
    .rpc("--model", "loopback/big", ...args);
  const cuts = JSON.parse((await pi.command(`/cuts ${keepRecentTokens} ${every}`)).slice("info: ".length));
  assert.deepEqual(
    cuts.filter(({ ours, pis }) => ours !== pis),
    [],
  );
  return cuts.filter(({ pis }) => pis).length;
}

function generated(seed) {
  const { below, pick } = seeded(seed);
  const session = new SessionFile().user("Start");
  const text = () => prose(pick([0, 5, 100, 600, 2500]));
  const recent = (...roles) =>
    pick(session.entries.filter((entry) => roles.includes(entry.message?.role)).slice(-5))?.id;
  const edit = (replacement) =>
    session.add({ type: "context_edit", targetId: recent("user", "assistant", "toolResult"), replacement });
  const tools = () => session.tools(...Array.from({ length: 1 + below(3) }, () => ["read", { path: "a" }, text()]));
  const steps = [
    tools,
    tools,
    tools,
    () => session.user(text()),
    () => session.assistant(text(), [{ type: "thinking", thinking: text() }]),
    () => session.message({ role: "bashExecution", command: "ls", output: text(), excludeFromContext: below(2) === 0 }),
    () => session.add({ type: "custom_message", customType: "other", content: text(), display: true }),
    () => session.add({ type: "custom", customType: "other", data: {} }),
    () => session.add({ type: "branch_summary", fromId: session.lastId, summary: text() }),
    () => edit(null),
    () => edit({ content: [{ type: "text", text: text() }] }),
    () =>
      below(3) ||
      session.add({
        type: "compaction",
        summary: "Earlier.",
        firstKeptEntryId: recent("user", "assistant"),
        tokensBefore: 1,
      }),
  ];
  while (session.entries.length < 300) pick(steps)();
  return session;
}

onBoth("the cut is Pi's on generated sessions", async (rig) => {
  for (const [seed, keep] of [
    [1, 500],
    [2, 3000],
    [3, 8000],
  ]) {
    assert.ok((await compare(rig, rig.resume(generated(seed)), keep, 1)) > 100);
  }
});

onBoth(
  "the cut is Pi's at 100 or more points of a real session",
  async (rig) => {
    const [header, ...lines] = readFileSync(LARGE_SESSION, "utf8").split("\n");
    const path = rig.write(
      "../large.jsonl",
      [JSON.stringify({ ...JSON.parse(header), cwd: rig.cwd }), ...lines].join("\n"),
    );
    assert.ok((await compare(rig, ["--session", path], 20_000, 7)) >= 100);
  },
  { skip: !existsSync(LARGE_SESSION) && "the public session file is not beside this checkout" },
);
