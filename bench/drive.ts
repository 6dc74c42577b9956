// Drives a real Pi through a list of turns.
import { join } from "node:path";
import type { RpcPi } from "../__test__/rig/process.ts";
import { Rig } from "../__test__/rig/rig.ts";
import { prose } from "../__test__/rig/sessions.ts";
import type { Turn } from "./traces.ts";

export const SUMMARY_TOKENS = 3000;

/** A rig with the extension or without. Idle compaction and cache warming are off, since their timers keep real time. */
export async function stagedRig(hasExtension: boolean, settings: object = {}): Promise<Rig> {
  const rig = await new Rig().start();
  rig.extensions = [join(import.meta.dirname, "stage.ts"), ...(hasExtension ? rig.extensions : [])];
  rig.provider.keepsText = false;
  return rig.settings({ idleCompaction: false, cacheWarming: "off", ...settings });
}

export async function drive(
  rig: Rig,
  pi: RpcPi,
  turns: Turn[],
  pace: { delayMs(turn: Turn): number; pause(pauseMs: number, turn: number): Promise<unknown> },
): Promise<void> {
  pi.keeps = (event: { type: string }): boolean => event.type === "agent_settled";
  for (const [n, turn] of turns.entries()) {
    const calls = turn.result ? [["emit", { tokens: turn.result }]] : [];
    rig.provider.script.push(() => ({
      text: prose(Math.max(turn.output, 1), `turn-${n}`),
      calls,
      delay: pace.delayMs(turn),
    }));
  }
  for (const [n, { prompt }] of turns.entries()) {
    if (!prompt) continue;
    await pace.pause(prompt.pauseMs, n);
    await pi.prompt(prose(prompt.tokens, `prompt-${n}`), { patienceMs: 900_000 });
  }
  if (rig.provider.turns.length !== turns.length)
    throw new Error(`Pi made ${rig.provider.turns.length} of ${turns.length} requests`);
}
