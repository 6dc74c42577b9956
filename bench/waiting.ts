// How long the agent waits on compaction, beside stock Pi made to compact at the same size.
import { setTimeout as pause } from "node:timers/promises";
import { prose } from "../__test__/rig/sessions.ts";
import { drive, stagedRig, SUMMARY_MS, SUMMARY_TOKENS } from "./drive.ts";
import { median, report, sum } from "./report.ts";
import { readTraces, turnsOf, type Turn } from "./traces.ts";

const THRESHOLD = 100_000;
const WINDOW = 1_000_000;
/** Shortening the user's pauses only takes time away from a background summary. */
const LONGEST_GAP_MS = 60_000;

interface Outcome {
  waitedMs: number;
  compactions: number;
  summaries: number;
}

async function run(turns: Turn[], speed: number, hasExtension: boolean, isDefault: boolean): Promise<Outcome> {
  const stock = { compaction: { modelOverrides: { "loopback/big": { reserveTokens: WINDOW - THRESHOLD } } } };
  const rig = await stagedRig(hasExtension, {
    idleCompaction: false,
    ...(hasExtension && !isDefault ? { piAutocompact: { defaultLimit: THRESHOLD } } : stock),
  });
  rig.env.CLOCK_SPEED = String(speed);
  rig.provider.summarize = ({ text }: { text: string }) => {
    // Pi's second request for a split turn is given half as long.
    const share = text.includes("<conversation>") || text.includes("Pause the task.") ? 1 : 0.5;
    return { text: `## Goal\n## Progress\n${prose(SUMMARY_TOKENS * share)}`, delay: (SUMMARY_MS * share) / speed };
  };
  const pi = await rig.rpc();
  const pauses = new Map<number, number>();
  await drive(rig, pi, turns, {
    turn: ({ durationMs }) => pause(Math.min(durationMs, LONGEST_GAP_MS) / speed),
    async pause(pauseMs, turn) {
      const start = performance.now();
      await pause(Math.min(pauseMs, LONGEST_GAP_MS) / speed);
      pauses.set(turn, performance.now() - start);
    },
  });

  // Seen from the provider: the gap before each request that had shrunk, less an ordinary gap.
  const requests = rig.provider.turns;
  const gaps = requests.slice(1).map((request, n) => ({
    time: request.arrivedAt - requests[n].answeredAt - (pauses.get(n + 1) ?? 0),
    hasShrunk: request.tokens < requests[n].tokens,
  }));
  const ordinary = median(gaps.map(({ time }) => time));
  const waitedMs = sum(gaps.map(({ time, hasShrunk }) => (hasShrunk ? Math.max(0, time - ordinary) : 0)));
  const outcome = { waitedMs, compactions: (await pi.compactions()).length, summaries: rig.provider.summaries.length };
  await rig.stop();
  return outcome;
}

async function compare(
  name: string,
  sessions: Turn[][],
  speed: number,
  atMost: number,
  isDefault = false,
): Promise<Outcome> {
  const runs: Outcome[][] = [];
  for (const turns of sessions)
    runs.push(await Promise.all([run(turns, speed, true, isDefault), run(turns, speed, false, isDefault)]));
  const [ours, stock] = [0, 1].map((side): Outcome => {
    const total = (key: keyof Outcome): number => sum(runs.map((pair) => pair[side][key]));
    return { waitedMs: total("waitedMs"), compactions: total("compactions"), summaries: total("summaries") };
  });
  const describe = ({ waitedMs, compactions }: Outcome): string =>
    `${(waitedMs / 1000).toFixed(2)} s in ${compactions}`;
  report(
    `Waiting ÷ stock, ${name}`,
    ours.waitedMs / stock.waitedMs,
    { atMost },
    `${describe(ours)} compactions against ${describe(stock)}`,
  );
  return ours;
}

export default async function waiting(): Promise<void> {
  const steady: Turn[] = Array.from({ length: 130 }, () => ({
    durationMs: 10_000,
    output: 400,
    words: 100,
    results: [{ isOnFile: true, tokens: 1600 }],
  }));
  steady[0].prompt = { tokens: 100, pauseMs: 0 };
  await compare("steady run", [[...steady, { durationMs: 0, output: 10, words: 10, results: [] }]], 30, 0.02);
  const { summaries, compactions } = await compare("traces", readTraces().map(turnsOf), 100, 0.1);
  await compare("traces, with no threshold", readTraces().map(turnsOf), 100, 0.1, true);
  report(
    "Summaries not committed, traces",
    1 - compactions / summaries,
    { atMost: 0.1 },
    `${summaries - compactions} of ${summaries}`,
  );
}
