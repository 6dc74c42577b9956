// What the manual shows is what happens.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setUpStory, STORY_ARGS } from "../demo/story.ts";
import { assert, inOwnPi, lastPrompts, onBoth, ROOT, SessionFile } from "./rig/index.ts";

/** The first code block of `page` that holds `text`. */
function blockOf(page, text) {
  const blocks = readFileSync(join(ROOT, page), "utf8").matchAll(/^```\w+\n([^]*?)\n```$/gm);
  return Array.from(blocks, ([, block]) => block).find((block) => block.includes(text));
}

inOwnPi("the records in the README and the manual are real", async (rig, provider) => {
  const runs = setUpStory(rig);
  const pi = await rig.rpc(...STORY_ARGS);
  for (const { prompt } of runs) await pi.prompt(prompt);
  const { text } = provider.turns.at(-1);
  for (const page of ["README.md", "docs/memory.md"]) assert.ok(text.includes(blockOf(page, "[User]")), text);
});

onBoth("the manual's skill compacts and goes on", async (rig, provider) => {
  const skill = blockOf("docs/usage.md", "name: plan-then-build");
  rig.write(join(rig.agentDir, "skills/plan-then-build/SKILL.md"), skill);
  const input = Object.fromEntries(Array.from(skill.matchAll(/- (\w+): "(.+)"/g), ([, name, value]) => [name, value]));
  const pi = await rig.open(new SessionFile());
  rig.reads(5, 8000).provider.script.push({ calls: [["request_compaction", input]] });
  await pi.prompt("/skill:plan-then-build Add refunds");
  assert.match(provider.turns[0].text, /write the plan to PLAN.md[^]*Add refunds/);
  assert.ok(provider.summaries[0].text.includes(input.customInstructions));
  assert.match((await pi.notes())[0].text, /^Requested compaction/);
  assert.equal(lastPrompts(provider).at(-1), input.continuationPrompt);
});

onBoth("the manual's settings are valid", async (rig) => {
  rig.settings(JSON.parse(blockOf("docs/settings.md", "piAutocompact")));
  const pi = await rig.open(new SessionFile());
  assert.match(await pi.command("/autocompact"), /Threshold +auto \(from defaultLimit[^]*after 30 min/);
  assert.deepEqual(pi.warnings, []);
});
