// One test for each assumption in host/pi/internals. Our extension is not loaded, so a new Pi version fails here first.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { assert, entriesOnDisk, holdSummaries, onBoth, ROOT, SessionFile, until } from "./rig/index.ts";

const FOLDER = join(ROOT, "host/pi/internals");
const large = () => new SessionFile().work(10, 8000);
const covered = new Set();

/** Runs `probe(pi, module)` as Pi's only extension. The module is `file`, or the one that it is reached `through`. */
function assumes(file, assumption, probe, check, { through = file } = {}) {
  covered.add(file);
  onBoth(`${file} assumes that ${assumption}`, (rig, provider) => {
    rig.extensions = [];
    rig.extension(`async (pi) => (${probe})(pi, await import(${JSON.stringify(join(FOLDER, through))}))`);
    return check(rig, provider);
  });
}

assumes(
  "payload.ts",
  "a message can be moved from one payload to another",
  (pi, { withMessageAdded }) =>
    pi.on("before_provider_request", ({ payload }) => {
      const built = { ...payload, messages: [{ role: "user", content: "ADDED" }] };
      return withMessageAdded(payload, built, "ADDED");
    }),
  async (rig, provider) => {
    await (await rig.rpc(...rig.resume(large()))).prompt("Hello");
    assert.match(provider.requests[0].text, /old-9[^]*Hello\nADDED$/);
  },
);

assumes(
  "append.ts",
  "a compaction appended to the session manager shapes the next request, also from turn_start",
  (pi, { appendCompaction }) =>
    pi.on("turn_start", (_, ctx) => appendCompaction(ctx, { summary: "APPENDED", firstKeptEntryId: null }, 1)),
  async (rig, provider) => {
    await (await rig.rpc(...rig.resume(large()))).prompt("Hello");
    assert.match(provider.turns[0].text, /APPENDED[^]*Hello$/);
    assert.doesNotMatch(provider.turns[0].text, /old-9/);
  },
);

assumes(
  "append.ts",
  "an edit that is appended directly takes shell output out of requests",
  (pi, { appendEdit }) => pi.registerCommand("omit", { handler: async (id, ctx) => appendEdit(ctx, id, null) }),
  async (rig, provider) => {
    const pi = await rig.rpc();
    for (const word of ["KEPT", "OMITTED"]) await pi.send("bash", { command: `echo ${word}` });
    await pi.command(`/omit ${(await pi.entries("message")).at(-1).id}`);
    await pi.prompt("Hello");
    assert.deepEqual(provider.turns[0].text.match(/KEPT|OMITTED/g), ["KEPT", "KEPT"]);
  },
);

assumes(
  "settings-lock.ts",
  "the lock keeps another settings manager from the file, and that nothing is written",
  async (pi, { withSettingsLock }) => {
    const { SettingsManager } = await import("@earendil-works/pi-coding-agent");
    pi.on("session_start", (_, ctx) => {
      const open = () => SettingsManager.create(ctx.cwd);
      const report = () => ctx.ui.notify(String(open().drainErrors()[0]?.error.code), "info");
      withSettingsLock(open(), report);
      report();
    });
  },
  async (rig) => {
    const before = readFileSync(rig.settingsPath, "utf8");
    assert.deepEqual((await rig.rpc()).notices.slice(0, 2), ["info: ELOCKED", "info: undefined"]);
    assert.equal(readFileSync(rig.settingsPath, "utf8"), before);
  },
);

assumes(
  "preparation.ts",
  "Pi summarizes from the preparation as a hook left it, and that a null first kept entry keeps nothing",
  (pi, { recut, setFileLists, asHookResult }) =>
    pi.on("session_before_compact", ({ preparation, customInstructions }) => {
      if (customInstructions)
        return { compaction: asHookResult({ summary: "ALL", firstKeptEntryId: null }, preparation) };
      recut(preparation, preparation.firstKeptEntryId, preparation.turnPrefixMessages);
      setFileLists(preparation, { readFiles: ["ours.txt"], modifiedFiles: [] });
    }),
  async (rig, provider) => {
    const pi = await rig.rpc(...rig.resume(new SessionFile().chat(2, 10).work(10, 8000)));
    assert.match((await pi.send("compact")).summary, /<read-files>\nours.txt\n<\/read-files>$/);
    assert.equal(provider.summaries.length, 1);
    rig.reads(4, 8000);
    await pi.prompt("Work");
    await pi.send("compact", { customInstructions: "all" });
    await pi.prompt("Hello");
    assert.deepEqual(
      provider.turns.at(-1).messages.map(({ role }) => role),
      ["system", "user", "user"],
    );
  },
);

assumes(
  "wording.ts",
  "Pi's errors tell an overflow, a rate limit that reads like one, and a failure apart",
  (pi, { answerEnding }) =>
    pi.on("message_end", ({ message }, ctx) => {
      if (message.role === "assistant")
        ctx.ui.notify(
          answerEnding(message, 16_000, () => false),
          "info",
        );
    }),
  async (rig, provider) => {
    const pi = await rig.rpc();
    for (const [reply, ending] of [
      [{ status: 400, error: "prompt is too long" }, "tooLarge"],
      [{ status: 413, error: null }, "tooLarge"],
      [{ status: 429, error: "Too many tokens today" }, "falseOverflow"],
      [{ status: 401, error: "Invalid key" }, "barred"],
      [{ status: 500 }, "failed"],
    ]) {
      await pi.send("new_session");
      provider.script.push(reply);
      await pi.prompt("Hello");
      assert.equal(pi.notices.at(-1), `info: ${ending}`);
    }
  },
);

assumes(
  "patch.ts",
  "ctx.getContextUsage leads to the live session, and leaves no patch behind",
  (pi, { liveSession }) =>
    pi.on("session_start", (_, ctx) => {
      const isLive = liveSession(ctx).sessionManager === ctx.sessionManager;
      ctx.ui.notify(`${isLive} ${ctx.getContextUsage().contextWindow}`, "info");
    }),
  async (rig) => assert.equal(await (await rig.rpc()).notice(/./), "info: true 1000000"),
);

/** Attaches the seam with `changes` to hooks that do nothing, and offers `/seam <expression>`. */
const withSeam = (changes) => `(pi, { Seam }) => {
  let seam;
  const hooks = (ctx) => ({
    due: (settings) => settings,
    beforeCompact: (_, askOthers) => askOthers(),
    compactionFailed() {},
    afterCompact: () => ({ recordTokens: 0 }),
    disposed() {},
    submitted() {},
    admit: async () => true,
    async turnEnded() {},
    async inputStored() {},
    context: (messages, filter) => filter(messages),
    payload: (payload, filter) => filter(payload),
    stopped() {},
    ...(${changes})(ctx, (text) => ctx.ui.notify(String(text), "info")),
  });
  pi.on("session_start", (_, ctx) => void (seam ??= new Seam(ctx, hooks(ctx))));
    for (const event of ["session_before_compact", "session_compact_failed", "before_provider_request"]) pi.on(event, () => {});
  pi.registerCommand("seam", { handler: async (typed, ctx) => ctx.ui.notify(String(await eval(typed)), "info") });
}`;

assumes(
  "seam.ts",
  "Pi asks the session's settings manager whether to compact and what to keep, and takes the runner's answer",
  withSeam((_, say) => ({
    due: (settings) => ({ ...settings, reserveTokens: 1e15, keepRecentTokens: 1 }),
    beforeCompact: ({ preparation }) => ({ compaction: { ...preparation, summary: "OURS" } }),
    afterCompact: ({ type }) => (say(type), { recordTokens: 1_000_000 }),
  })),
  async (rig, provider) => {
    const pi = await rig.rpc();
    await pi.prompt("Hello");
    assert.deepEqual(
      [(await pi.compactions()).map(({ summary }) => summary), pi.notices],
      [["OURS"], ["info: session_compact"]],
    );
    assert.deepEqual(provider.summaries, []);
    assert.ok(pi.all("compaction_end")[0].result.estimatedTokensAfter > 1_000_000);
  },
);

assumes(
  "seam.ts",
  "the automatic compaction can be started with a single message, refuses no prompt, and reports a hook's error",
  withSeam((_, say) => ({
    due: (settings) => ({ ...settings, keepRecentTokens: 1 }),
    beforeCompact: ({ branchEntries }) => (
      say(branchEntries.at(-1).id),
      new Promise((_, no) => (globalThis.fail = no))
    ),
  })),
  async (rig) => {
    const pi = await rig.rpc(...rig.resume(new SessionFile().user("Alone")));
    const started = pi.command("/seam seam.compact(false)");
    assert.equal(await pi.notice(/./), `info: ${(await pi.entries()).at(-1).id}`);
    await pi.prompt("Meanwhile");
    await pi.command("/seam fail(new Error('NO SUMMARY'))");
    await started;
    assert.match(pi.all("compaction_end")[0].errorMessage, /NO SUMMARY/);
  },
);

assumes(
  "seam.ts",
  "the run waits for a listener on the agent, which comes after other extensions' drafts are stored",
  withSeam((ctx, say) => ({
    turnEnded: () => new Promise((go) => setTimeout(() => go(say(ctx.sessionManager.getLeafEntry().type)), 50)),
  })),
  async (rig) => {
    rig.extension((pi) => pi.on("turn_end", () => ({ entries: [{ type: "custom", customType: "mark" }] })));
    const pi = await rig.reads(1, 10).rpc();
    await pi.prompt("Work");
    assert.deepEqual(pi.notices, ["info: custom", "info: custom"]);
  },
);

assumes(
  "controls.ts",
  "abort and /compact pass through abortCompaction, and a session that poses as running queues a prompt",
  withSeam((_, say) => ({ stopped: say })),
  async (rig, provider) => {
    const pi = await rig.rpc();
    await pi.send("abort");
    await pi.attempt("compact");
    assert.deepEqual(pi.notices, ["info: false", "info: true"]);
    await pi.command("/seam seam.controls.poseAsRunning(true)");
    await pi.send("prompt", { message: "Queued" });
    assert.deepEqual(
      [await pi.command("/seam seam.live.clearQueue().followUp"), provider.requests],
      ["info: Queued", []],
    );
  },
  { through: "seam.ts" },
);

assumes(
  "seam.ts",
  "the agent's stream function runs header hooks, and warms only a request whose id it finds to be the session's",
  withSeam(() => ({})),
  async (rig, provider) => {
    rig.models({ big: { promptCache: { short: 10.2 } } }).settings({ cacheWarming: "idle" });
    rig.extension((pi) => {
      pi.on("before_provider_headers", ({ headers }) => void (headers["x-hook"] = "ran"));
      pi.on("cache_warming_decision", () => ({ action: "warm" }));
    });
    const pi = await rig.rpc();
    await pi.prompt("Hello");
    const context = '{ messages: [{ role: "user", content: "SIDE", timestamp: 0 }] }';
    const stream = `seam.stream(model, ${context}, { ...route, sessionId: ctx.sessionManager.getSessionId() })`;
    await pi.command(`/seam seam.route(ctx.model).then(async ({ model, ...route }) => (await ${stream}).result())`);
    const side = provider.requests.findIndex(({ text }) => text.includes("SIDE"));
    assert.equal(provider.requests[side].headers["x-hook"], "ran");
    const refresh = await until(() => provider.requests.slice(side + 1).find(({ kind }) => kind === "capped"));
    assert.match(refresh.text, /Hello$/);
  },
);

assumes(
  "seam.ts",
  "each request passes the runner's context and payload handlers, and a retry's countdown is stopped by abortRetry",
  withSeam((_, say) => ({
    context: async (messages, filter) => [
      ...(await filter(messages)),
      { role: "user", content: "ADDED", timestamp: 0 },
    ],
    payload: async (payload, filter) => ({ ...(await filter(payload)), user: "CHANGED" }),
    stopped: () => say("stopped"),
  })),
  async (rig, provider) => {
    const pi = await rig.settings({ retry: { baseDelayMs: 60_000 } }).rpc();
    provider.script.push({ status: 503 });
    await pi.send("prompt", { message: "Hello" });
    await pi.until(() => pi.all("auto_retry_start").length);
    await pi.send("abort_retry");
    const [{ messages, body }] = provider.turns;
    assert.deepEqual([messages.at(-1).text, body.user, pi.notices], ["ADDED", "CHANGED", ["info: stopped"]]);
  },
);

assumes(
  "order.ts",
  "the TUI redraws, submits its queue and prints the picker's line before these waits end",
  (pi, { afterRedraw, afterQueuedPrompt, afterPickerLine }) => {
    const seen = [];
    pi.on("input", ({ text }) => (seen.push(text), { action: "handled" }));
    pi.on("model_select", (_, ctx) => void afterPickerLine().then(() => ctx.ui.notify("AFTER PICKER", "info")));
    pi.on("session_compact", (_, ctx) => {
      ctx.ui.notify("BEFORE REDRAW", "warning");
      void afterRedraw().then(() => ctx.ui.notify("AFTER REDRAW", "warning"));
      void afterQueuedPrompt().then(() => ctx.ui.notify(`SEEN ${seen}`, "warning"));
    });
  },
  async (rig, provider) => {
    const release = holdSummaries(provider);
    const terminal = await rig.tui(...rig.resume(large()));
    await terminal.submit("/compact now");
    await until(() => provider.summaries.length);
    await terminal.submit("Typed");
    await terminal.see(/Steering: Typed/);
    release();
    await terminal.see(/AFTER REDRAW[^]*SEEN Typed/);
    await terminal.submit("/model");
    await terminal.see(/org\/mid/);
    await terminal.submit("tiny");
    await terminal.see(/AFTER PICKER/);
    assert.doesNotMatch(terminal.screen(), /BEFORE REDRAW|Model: /);
  },
);

assumes(
  "interrupt.ts",
  "the interrupt key comes from the user's keybindings",
  (pi, { onInterrupt, withInterruptKey }) =>
    pi.on("session_start", (_, ctx) => {
      let presses = 0;
      onInterrupt(ctx, () => ctx.ui.notify(withInterruptKey(`Press ${++presses} (Esc to cancel)`), "warning"));
    }),
  async (rig) => {
    rig.write(join(rig.agentDir, "keybindings.json"), { "app.interrupt": "ctrl+q" });
    const terminal = await rig.tui();
    // Escape as the Kitty protocol sends it. A bare one would join the next key, as Alt+X.
    terminal.press("-l", "\x1b[27u");
    await terminal.type("x");
    terminal.press("C-q");
    await terminal.see(/Press 1 \(ctrl\+q to cancel\)/i);
    assert.doesNotMatch(terminal.screen(), /Press 2/);
  },
);

assumes(
  "seam.ts",
  "the TUI leaves its chat as it is after a compaction_end with no result",
  withSeam(() => ({ due: (settings) => ({ ...settings, keepRecentTokens: 1 }) })),
  async (rig) => {
    const terminal = await rig.tui(...rig.resume(new SessionFile().user("EARLIEST").assistant("Yes.").chat(2, 10)));
    await terminal.submit("/seam seam.compact(false, true).then(() => 'OV' + 'ER')");
    await terminal.see(/EARLIEST[^]*OVER/);
    assert.ok(entriesOnDisk(rig.sessionPath).some(({ type }) => type === "compaction"));
  },
);

assumes(
  "thinking.ts",
  "the thinking level from before a switch can be read from the branch",
  (pi, { levelBeforeSwitch }) =>
    pi.on("model_select", (_, ctx) =>
      ctx.ui.notify(`${levelBeforeSwitch(ctx.sessionManager.getBranch())} ${pi.getThinkingLevel()}`, "info"),
    ),
  async (rig) => {
    const pi = await rig.rpc("--thinking", "high");
    await pi.setModel("small");
    assert.deepEqual(pi.notices, ["info: high off"]);
  },
);

assumes(
  "folder.ts",
  "a project's sessions lie in a folder named after its path",
  (pi, { projectSessions }) => pi.on("session_start", (_, ctx) => ctx.ui.notify(projectSessions(ctx), "info")),
  async (rig) => {
    const { sessionFile } = await (await rig.rpc()).send("get_state");
    assert.equal(await (await rig.rpc("--no-session")).notice(/sessions/), `info: ${join(sessionFile, "..")}`);
  },
);

assumes(
  "context-files.ts",
  "the system prompt holds the context files before any run",
  (pi, { contextFiles }) =>
    pi.on("session_start", (_, ctx) => ctx.ui.notify(`files: ${contextFiles(ctx)[0].content}`, "info")),
  async (rig) => {
    rig.write("AGENTS.md", "# One\nTwo");
    assert.equal(await (await rig.rpc()).notice(/files/), "info: files: # One\nTwo");
  },
);

assumes(
  "resume.ts",
  "pi -c opens the file written last, from its last line",
  (pi, { wouldChangeResume }) =>
    pi.registerCommand("shadowed", { handler: async (_, ctx) => ctx.ui.notify(`${wouldChangeResume(ctx)}`, "info") }),
  async (rig, provider) => {
    const pi = await rig.rpc();
    for (const elsewhere of [["--continue"], []]) {
      await pi.prompt("Here");
      assert.equal(await pi.command("/shadowed"), "info: false");
      await rig.print(...elsewhere, "Elsewhere");
      assert.equal(await pi.command("/shadowed"), "info: true");
    }
    await pi.prompt("Here");
    await rig.print("--continue", "Which?");
    assert.doesNotMatch(provider.turns.at(-1).text, /Elsewhere/);
  },
);

test("every file in host/pi/internals states its assumption and has a test here", () => {
  assert.deepEqual(readdirSync(FOLDER).sort(), [...covered].sort());
  for (const file of covered) assert.match(readFileSync(join(FOLDER, file), "utf8"), /^\/\/ Assumes/, file);
});
