// What someone finds in the TUI when they come back from a break.
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { assert, onBoth, SessionFile, until } from "./rig/index.ts";

const idleAfter = (seconds) => ({ idleCompaction: { idleMinutes: seconds / 60, tokenThreshold: "50k" } });

function unreadRun() {
  const session = new SessionFile().user("Work");
  for (let step = 0; step < 4; step++) session.assistant(`Finding ${step}.`).work(3, 8000, "on");
  return session;
}

onBoth("the chat that was compacted in the pause is still on the screen", async (rig, provider) => {
  rig.screenSize = [80, 400];
  const terminal = await rig.settings(idleAfter(0.3)).tui(...rig.resume(unreadRun()));
  await terminal.see(/Idle compaction: compacted/);
  assert.match(terminal.screen("-S", "-"), /Finding 0[^]*Finding 3[^]*Idle compaction/);
  await terminal.submit("Hello");
  await terminal.see(/Done\./);
  assert.ok(provider.turns[0].tokens < 40_000);
});

onBoth("a listener's dialog waits for the next prompt, and does not swallow it", async (rig, provider) => {
  rig.extension((pi) =>
    pi.on("session_before_compact", async (_, ctx) => ({ cancel: !(await ctx.ui.confirm("Compact now?", "")) })),
  );
  const terminal = await rig
    .logs()
    .settings(idleAfter(0.3))
    .tui(...rig.resume(unreadRun()));
  await rig.decided(({ why }) => why.includes("ListenerMayAsk"));
  await terminal.submit("Fix the tests");
  await terminal.see(/Compact now\?/);
  terminal.press("Enter");
  await terminal.see(/Done\./);
  assert.match(provider.turns[0].text, /SUMMARY-1[^]*Fix the tests$/);
  assert.equal(provider.summaries.length, 1);
});

onBoth("writing in the external editor is not idleness", async (rig, provider) => {
  const done = join(rig.home, `done-${crypto.randomUUID()}`);
  rig.env.VISUAL = rig.write(`${done}.sh`, `#!/bin/sh\necho EDITING; until [ -e ${done} ]; do sleep 0.1; done\n`);
  chmodSync(rig.env.VISUAL, 0o755);
  const terminal = await rig
    .logs()
    .settings({ idleCompaction: false })
    .tui(...rig.resume(unreadRun()));
  rig.settings(idleAfter(1.5));
  await terminal.submit("/autocompact status");
  await terminal.see(/due in/);
  terminal.press("C-g");
  await terminal.see(/EDITING/);
  const since = Date.now();
  await rig.decided(({ at }) => at > since + 1600);
  assert.deepEqual(provider.summaries, []);
  rig.write(done, "");
  await until(() => provider.summaries.length);
});
