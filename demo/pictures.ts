// npm run pictures: plays the manual's story in Pi's real TUI, and draws two of its screens into docs/.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Rig, ROOT } from "../__test__/rig/rig.ts";
import type { Terminal } from "../__test__/rig/terminal.ts";
import { setUpStory, STORY_ARGS } from "./story.ts";
import { screenAsSvg } from "./svg.ts";

const COLUMNS = 96;
const ROWS = 20;

function draw(terminal: Terminal, name: string): void {
  writeFileSync(join(ROOT, "docs", name), screenAsSvg(terminal.screen("-e", "-N"), COLUMNS, "dark"));
}

async function drawBrowser(terminal: Terminal): Promise<void> {
  await terminal.submit("/autocompact context");
  await terminal.see(/pin prompt/);
  terminal.press("Home", "Enter", "Down", "Down", "Space", "Down", "Space");
  await terminal.see(/2 results marked/);
  draw(terminal, "context.svg");
  terminal.press("q");
  await terminal.see(/scripted-model/);
}

const rig = await new Rig().start();
try {
  const runs = setUpStory(rig);
  Object.assign(rig, { screenSize: [COLUMNS, ROWS], env: { ...rig.env, COLORTERM: "truecolor" } });
  const terminal = await rig.settings({ theme: "dark" }).tui(...STORY_ARGS);
  for (const run of runs) {
    if (run === runs.at(-1)) await drawBrowser(terminal);
    await terminal.submit(run.prompt);
    await terminal.see(run.answer);
  }
  await terminal.see(/Threshold compaction/);
  draw(terminal, "compaction.svg");
} finally {
  await rig.stop();
}
