// npm start: real Pi with the extension and a scripted model, in a scratch home.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Rig, ROOT } from "../__test__/rig/rig.ts";
import { scriptModel } from "./model.ts";

const ARGS = ["--model", "loopback/scripted-demo-model", "--autocompact", "50k", "--no-context-files"];
const PROMPT = "Read this project's source. Never change a file.";
const CLOSING = "/autocompact context";

async function watch(rig: Rig): Promise<void> {
  const [node, ...args] = rig.command(...ARGS, PROMPT, CLOSING);
  const { TERM, COLORTERM, TERM_PROGRAM } = process.env;
  await once(
    spawn(node, args, { cwd: rig.cwd, env: { ...rig.env, TERM, COLORTERM, TERM_PROGRAM }, stdio: "inherit" }),
    "close",
  );
}

async function narrate(rig: Rig): Promise<void> {
  console.log("Real Pi with a scripted model (no real model is called), threshold 50k.");
  const pi = await rig.rpc(...ARGS);
  await pi.prompt(PROMPT, { patienceMs: 300_000 });
  const notes: { text: string }[] = await pi.notes();
  for (const { text } of notes) console.log(text);
  console.log(`${rig.provider.turns.length} turns, ${notes.length} compactions.`);
  console.log(`\n> ${CLOSING}\n${(await pi.command(CLOSING)).replace(/^info: /, "")}`);
  if (notes.length === 0) process.exitCode = 1;
}

const rig = await new Rig().start();
try {
  rig.cwd = ROOT;
  rig.models({ "scripted-demo-model": { contextWindow: 1_000_000 } });
  const isWatched = process.stdin.isTTY && process.stdout.isTTY;
  scriptModel(rig.provider, isWatched ? 350 : 60);
  await (isWatched ? watch(rig) : narrate(rig));
} finally {
  await rig.stop();
}
