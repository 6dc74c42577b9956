// The core's arithmetic: how fast it plans a fold, and how well it predicts a size.
import { Engine, type Facts, type Row } from "#native";
import { median, ms, report } from "./report.ts";
import { predictionErrors, readTraces } from "./traces.ts";

const model = { key: "p/m", window: 64_000, keepRecent: 20_000, reserve: 16_384, prices: [], isLocal: false };
const facts: Facts = {
  now: 0,
  model,
  compactionEnabled: true,
  hasFile: true,
  isShellRunning: false,
  othersWrite: false,
  othersListen: false,
  wouldChangeResume: false,
  isOvertaken: false,
  hasTerminal: false,
  hasFilter: false,
  hasHidden: false,
  hasUnwatchedFilter: false,
  typedAt: 0,
  couldRepeatRequest: false,
  idle: false,
  hasQueuedMessages: false,
  hasUi: true,
  canRepeatRequest: false,
  summaryHeardAt: 0,
  silenceLimitMs: Infinity,
};

/** The step after a turn that sizes the context, cuts it and plans every chunk. */
function planningTime(entries: number): number {
  const rows = Array.from({ length: entries }, (_, n): Row => {
    const reply =
      n % 2 ? { model: model.key, startedAt: n, prompt: 2000 + n * 300, cached: 0, output: 300 } : undefined;
    return { id: String(n), kind: n % 2 ? "assistant" : "user", at: n, estimate: 220, digest: 880, reply };
  });
  const times = Array.from({ length: 101 }, () => {
    const engine = new Engine();
    engine.sync(0, JSON.stringify(rows));
    engine.setLimit(facts, "40k");
    const start = performance.now();
    const { progress } = engine.step(facts, { kind: "turnEnded", runGoesOn: true });
    const time = performance.now() - start;
    if (!progress?.includes("part 1 of")) throw new Error("No fold was planned");
    return time;
  });
  return median(times);
}

export default function planning(): void {
  const small = planningTime(1000);
  const large = planningTime(10_000);
  report("Planning 1,000 entries, ms", small, { atMost: 5 }, "");
  report("Planning 10,000 ÷ 1,000 entries", large / small, { atMost: 12 }, ms(large));
  const errors = readTraces().flatMap(predictionErrors);
  report(
    "Median error of the size after a compaction",
    median(errors),
    { atMost: 0.05 },
    `${errors.length} compactions, worst ${Math.max(...errors).toFixed(3)}`,
  );
}
