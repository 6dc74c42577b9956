// What each trace costs when real Pi plays it, and how near the replay behind /autocompact advise comes to that.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Engine, type PolicyCost } from "#native";
import { mockSummary } from "../__test__/rig/provider.ts";
import { prose } from "../__test__/rig/sessions.ts";
import { readSession } from "../host/features/commands/session-files.ts";
import { barChart } from "./chart.ts";
import { drive, PIS_OVERHEAD_TOKENS, stagedRig, SUMMARY_TOKENS } from "./drive.ts";
import { report, sum } from "./report.ts";
import { Timeline } from "./timeline.ts";
import { overheadOf, readTraces, type Trace, turnsOf } from "./traces.ts";

/** Those of the traces' most used model, in dollars per million tokens. */
const PRICES = { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 };
const CACHE_SECONDS = 300;
const WINDOWS = [
  { name: "200k", window: 200_000, mostForAuto: 0.82 },
  { name: "1M", window: 1_000_000, mostForAuto: 0.67 },
];
const POLICIES = ["stock Pi", "default", "100k", "auto"];

interface Run {
  cost: number;
  compactions: number;
  /** What the replay makes of the session file, by policy. */
  replayed: PolicyCost[];
}

interface Session {
  name: string;
  isHeldOut: boolean;
  runs: Record<string, Run>;
}

async function play(trace: Trace, window: number, policy: string): Promise<Run> {
  const hasExtension = policy !== "stock Pi";
  const rig = await stagedRig(
    hasExtension,
    ["100k", "auto"].includes(policy) ? { piAutocompact: { defaultLimit: policy } } : {},
  );
  rig.models({
    big: { contextWindow: window, cost: PRICES, promptCache: { short: CACHE_SECONDS }, maxTokens: 64_000 },
  });
  rig.write("AGENTS.md", prose(Math.max(0, overheadOf(trace) - PIS_OVERHEAD_TOKENS)));
  const pi = await rig.rpc();
  const timeline = new Timeline(rig, pi, hasExtension);
  let compactionsSummarized = -1;
  rig.provider.summarize = async (): Promise<object> => {
    // Stock Pi asks twice for a split turn. The two answers together count as one summary.
    const compactions = pi.all("compaction_start").length;
    if (!hasExtension && compactions === compactionsSummarized) return { text: mockSummary("Go on.") };
    compactionsSummarized = compactions;
    await timeline.summary();
    return { text: mockSummary(prose(SUMMARY_TOKENS - 60)) };
  };
  await drive(rig, pi, turnsOf(trace), timeline);
  await timeline.end();
  const costs = rig.provider.requests.map(({ kind, tokens, cached, usage }) => {
    const uncached = (tokens - cached) * (kind === "summary" ? PRICES.input : PRICES.cacheWrite);
    return cached * PRICES.cacheRead + uncached + (usage?.output ?? 0) * PRICES.output;
  });
  const replayed = hasExtension ? [] : await replay((await pi.send("get_state")).sessionFile, window);
  const compactions = pi.all("compaction_end").length;
  await rig.stop();
  return { cost: sum(costs) / 1e6, compactions, replayed };
}

async function replay(sessionFile: string, window: number): Promise<PolicyCost[]> {
  const { rows, parents } = await readSession(sessionFile, new AbortController().signal);
  const fallback = {
    key: "loopback/big",
    window,
    keepRecent: 20_000,
    reserve: 16_384,
    prices: [{ above: 0, ...PRICES }],
    cacheLifetimeMs: CACHE_SECONDS * 1000,
    isLocal: false,
  };
  const advisor = new Engine().advisor({ fallback, cacheWarming: false });
  await advisor.add(JSON.stringify(rows), parents, [fallback]);
  return advisor.costs();
}

async function playAll(window: number): Promise<Session[]> {
  const sessions: Session[] = [];
  for (const folder of ["validation", ""])
    for (const trace of readTraces(folder).filter(({ name }) => name.includes(process.env.BENCH_TRACE ?? ""))) {
      const runs = await Promise.all(POLICIES.map(async (policy) => [policy, await play(trace, window, policy)]));
      const session = { name: trace.name, isHeldOut: folder !== "", runs: Object.fromEntries(runs) };
      console.log(`   ${describe(session)}`);
      sessions.push(session);
    }
  return sessions;
}

function replayedAs({ runs }: Session, policy: string): PolicyCost {
  return runs["stock Pi"].replayed.find((cost) => cost.policy === policy)!;
}

/** The scripted agent reads nothing again after a compaction, so that allowance is left out. */
function replayError(session: Session, policy: string): number {
  const { cost, rereadCost } = replayedAs(session, policy);
  return (cost - rereadCost) / session.runs[policy].cost - 1;
}

function share(sessions: Session[], policy: string, withRereading = false): number {
  const total = (policy: string): number =>
    sum(sessions.map((one) => one.runs[policy].cost + (withRereading ? replayedAs(one, policy).rereadCost : 0)));
  return total(policy) / total("stock Pi");
}

function describe(session: Session): string {
  const columns = POLICIES.map((policy) => {
    const { cost, compactions } = session.runs[policy];
    const figure = policy === "stock Pi" ? `$${cost.toFixed(2)}` : share([session], policy).toFixed(3);
    return `${policy} ${figure} (${compactions}, ${(100 * replayError(session, policy)).toFixed(1)}%)`.padEnd(29);
  });
  return session.name.padEnd(27) + columns.join("");
}

function reportWindow(sessions: Session[], mostForAuto: number): void {
  const heldOut = sessions.filter(({ isHeldOut }) => isHeldOut);
  const tunedOn = sessions.filter(({ isHeldOut }) => !isHeldOut);
  const worst = (policy: string, among: Session[]): number => Math.max(...among.map((one) => share([one], policy)));
  const pooled = (name: string, among: Session[], policy: string, atMost?: number): void => {
    const detail = `worst ${worst(policy, among).toFixed(3)}, with reading again ${share(among, policy, true).toFixed(3)}`;
    report(name, share(among, policy), { atMost }, detail);
  };
  report("No settings ÷ stock, the worst session", worst("default", sessions), { atMost: 1.12 }, "");
  pooled("No settings ÷ stock, together", sessions, "default", 1.05);
  pooled("auto ÷ stock, the five held out", heldOut, "auto", mostForAuto);
  pooled("auto ÷ stock, the seven that it was tuned on", tunedOn, "auto");
  pooled("100k ÷ stock, the five held out", heldOut, "100k");
  const errors = sessions.flatMap((session) => POLICIES.map((policy) => Math.abs(replayError(session, policy))));
  report("Error of advise, the worst run", Math.max(...errors), { atMost: 0.05 }, `${errors.length} runs`);
}

export default async function cost(): Promise<void> {
  const groups = [];
  for (const { name, window, mostForAuto } of WINDOWS) {
    console.log(` ${name} window. In brackets: the compactions, and the error of advise`);
    const sessions = await playAll(window);
    reportWindow(sessions, mostForAuto);
    const heldOut = sessions.filter(({ isHeldOut }) => isHeldOut);
    groups.push({ title: `${name} window`, bars: POLICIES.map((label) => ({ label, value: share(heldOut, label) })) });
  }
  if (process.env.BENCH_TRACE || process.env.BENCH_EXTENSION) return;
  const title = "Cost ÷ stock Pi, on five real sessions that auto was not tuned on";
  writeFileSync(join(import.meta.dirname, "../docs/cost.svg"), barChart(title, groups));
}
