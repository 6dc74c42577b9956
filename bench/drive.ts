// Drives a real Pi through a list of turns.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { RpcPi } from "../__test__/rig/process.ts";
import { Rig } from "../__test__/rig/rig.ts";
import { prose } from "../__test__/rig/sessions.ts";
import type { Turn } from "./traces.ts";

export const SUMMARY_TOKENS = 3000;
/** Real summaries take 20 seconds to 3 minutes. */
export const SUMMARY_MS = 60_000;
/** About what a call takes with nothing in it, and what Pi's own system prompt and tools take. */
const CALL_TOKENS = 15;
export const PIS_OVERHEAD_TOKENS = 1400;

export interface Pace {
  /** Resolves when the model is to answer. */
  turn(turn: Turn): Promise<unknown>;
  /** Resolves when the user is to send the prompt of that turn. */
  pause(pauseMs: number, turn: number): Promise<unknown>;
}

/** A rig with the extension or without. Pi's cache warming is off, since its timers keep real time. */
export async function stagedRig(hasExtension: boolean, settings: object = {}): Promise<Rig> {
  const rig = await new Rig().start();
  const ours = process.env.BENCH_EXTENSION ?? rig.extensions[0];
  rig.extensions = [join(import.meta.dirname, "stage.ts"), ...(hasExtension ? [ours] : [])];
  rig.provider.keepsText = false;
  rig.env.CLOCK_FILE = rig.write(join(rig.home, "clock"), Buffer.alloc(Float64Array.BYTES_PER_ELEMENT));
  return rig.settings({ cacheWarming: "off", ...settings });
}

export function setSkippedTime(rig: Rig, skippedMs: number): void {
  writeFileSync(rig.env.CLOCK_FILE, Float64Array.of(skippedMs), { flag: "r+" });
  rig.provider.now = (): number => Date.now() + skippedMs;
}

/** What is no words of the agent's, thinking included, goes into the arguments of its calls. */
function replyTo({ output, words, results }: Turn, n: number): object {
  const given = Math.max(0, Math.round((output - words) / results.length) - CALL_TOKENS);
  const calls = results.map(({ isOnFile, tokens }, position) =>
    isOnFile
      ? ["read", { path: `src/file-${(n + position) % 40}.ts`, tokens, text: prose(given, `call-${n}`) }]
      : ["bash", { command: prose(given, `call-${n}`), tokens }],
  );
  return { text: prose(calls.length > 0 ? words : Math.max(output, 1), `turn-${n}`), calls };
}

export async function drive(rig: Rig, pi: RpcPi, turns: Turn[], pace: Pace): Promise<void> {
  const kept = ["agent_settled", "compaction_start", "compaction_end", "extension_ui_request"];
  pi.keeps = (event: { type: string }): boolean => kept.includes(event.type);
  for (const [n, turn] of turns.entries()) rig.provider.script.push(() => pace.turn(turn).then(() => replyTo(turn, n)));
  for (const [n, { prompt }] of turns.entries()) {
    if (!prompt) continue;
    await pace.pause(prompt.pauseMs, n);
    await pi.prompt(prose(prompt.tokens, `prompt-${n}`), { patienceMs: 900_000 });
  }
  if (rig.provider.turns.length !== turns.length)
    throw new Error(`Pi made ${rig.provider.turns.length} of ${turns.length} requests`);
}
