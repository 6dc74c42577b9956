// One test for each assumption in host/pi/internals. Our extension is not loaded, so a new Pi version fails here first.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { assert, holdSummaries, onBoth, ROOT, SessionFile, until } from "./rig/index.ts";

const FOLDER = join(ROOT, "host/pi/internals");
const large = () => new SessionFile().work(10, 8000);
const covered = new Set();

/** Runs `probe(pi, module)` as Pi's only extension. */
function assumes(file, assumption, probe, check) {
  covered.add(file);
  onBoth(`${file} assumes that ${assumption}`, (rig, provider) => {
    rig.extensions = [];
    rig.extension(`async (pi) => (${probe})(pi, await import(${JSON.stringify(join(FOLDER, file))}))`);
    return check(rig, provider);
  });
}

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
  (pi, { unsplit, setFileLists, asHookResult }) =>
    pi.on("session_before_compact", ({ preparation, customInstructions }) => {
      if (customInstructions)
        return { compaction: asHookResult({ summary: "ALL", firstKeptEntryId: null }, preparation) };
      unsplit(preparation);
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
  "Pi's errors tell an empty cut, a cancellation, an overflow and a failure apart",
  (pi, { compactionEnding }) =>
    pi.registerCommand("try", {
      handler: (typed, ctx) =>
        new Promise((resolve) => {
          ctx.compact({ onError: ({ message }) => resolve(ctx.ui.notify(compactionEnding(message), "info")) });
          if (typed) setTimeout(() => ctx.abort(), 200);
        }),
    }),
  async (rig, provider) => {
    const pi = await rig.rpc();
    assert.equal(await pi.command("/try"), "info: nothingToCut");
    await pi.send("switch_session", { sessionPath: rig.resume(large())[1] });
    for (const [reply, ending, typed = ""] of [
      [{ status: 400, error: "prompt is too long" }, "tooLarge"],
      [{ status: 413, error: null }, "tooLarge"],
      [{ status: 500 }, "failed"],
      [{ text: "Half", stall: true }, "cancelled", "abort"],
    ]) {
      provider.summarize = () => reply;
      assert.equal(await pi.command(`/try ${typed}`), `info: ${ending}`);
    }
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
    const [release, terminal] = [holdSummaries(provider), await rig.tui(...rig.resume(large()))];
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
    terminal.press("Escape");
    await terminal.type("x");
    terminal.press("C-q");
    await terminal.see(/Press 1 \(ctrl\+q to cancel\)/i);
    assert.doesNotMatch(terminal.screen(), /Press 2/);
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
  (pi, { contextFiles }) => pi.on("session_start", (_, ctx) => ctx.ui.notify(`files: ${contextFiles(ctx)}`, "info")),
  async (rig) => {
    rig.write("AGENTS.md", "# One\nTwo");
    assert.equal(await (await rig.rpc()).notice(/files/), "info: files: # One\nTwo");
  },
);

assumes(
  "resume.ts",
  "pi -c opens the file written last, from its last line",
  (pi, { isShadowed }) =>
    pi.registerCommand("shadowed", { handler: async (_, ctx) => ctx.ui.notify(`${isShadowed(ctx)}`, "info") }),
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
