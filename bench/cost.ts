// What each policy costs on the traces, by the replay that /autocompact advise uses.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Advisor, type PolicyCost } from "#native";
import { barChart } from "./chart.ts";
import { SUMMARY_TOKENS } from "./drive.ts";
import { report, sum } from "./report.ts";
import { readTraces } from "./traces.ts";

/** Each trace's cost under each policy. */
async function replay(window: number, cacheRead: number): Promise<PolicyCost[][]> {
  // An input token costs what it does on the traces' most used model. Only Pi's cache warming depends on the scale.
  const prices = [{ above: 0, input: 5, output: 25, cacheRead: 5 * cacheRead, cacheWrite: 6.25 }];
  const fallback = { key: "", window, keepRecent: 20_000, reserve: 16_384, prices, cacheLifetimeMs: 300_000 };
  return Promise.all(
    readTraces().map(async ({ rows }) => {
      const advisor = new Advisor({
        fallback,
        summaryTokens: SUMMARY_TOKENS,
        keepUserTokens: 4000,
        cacheWarming: true,
      });
      const models = [...new Set(rows.flatMap((row) => row.reply?.model ?? []))].map((key) => ({ ...fallback, key }));
      await advisor.add(
        JSON.stringify(rows),
        rows.map((_, index) => index - 1),
        models,
      );
      return advisor.costs();
    }),
  );
}

function total(traces: PolicyCost[][], policy: string, key: "cost" | "compactions"): number {
  return sum(traces.flat().map((cost) => (cost.policy === policy ? cost[key] : 0)));
}

const share = (traces: PolicyCost[][], policy = "auto"): number =>
  total(traces, policy, "cost") / total(traces, "stock Pi", "cost");
const worst = (traces: PolicyCost[][]): number => Math.max(...traces.map((trace) => share([trace])));

export default async function cost(): Promise<void> {
  const [small, large, cheap] = [
    await replay(200_000, 0.1),
    await replay(1_000_000, 0.1),
    await replay(200_000, 0.025),
  ];
  const each = (traces: PolicyCost[][]): string => traces.map((trace) => share([trace]).toFixed(2)).join(" ");
  report(
    "auto ÷ stock, 200k window",
    share(small),
    { atMost: 0.69 },
    `threshold 100k: ${share(small, "100k").toFixed(3)}`,
  );
  report(
    "auto ÷ stock, 1M window",
    share(large),
    { atMost: 0.4 },
    `threshold 100k: ${share(large, "100k").toFixed(3)}`,
  );
  report(
    "Compactions of auto, 200k window",
    total(small, "auto", "compactions"),
    { atMost: 48 },
    `stock: ${total(small, "stock Pi", "compactions")}`,
  );
  report("Worst session", worst(small), { atMost: 0.9 }, each(small));
  report("Worst session, cache reads at 0.025", worst(cheap), { atMost: 1 }, each(cheap));

  const groups = Object.entries({ "200k window": small, "1M window": large }).map(([title, traces]) => {
    return {
      title,
      bars: ["stock Pi", "60k", "100k", "150k", "auto"].map((label) => ({ label, value: share(traces, label) })),
    };
  });
  writeFileSync(
    join(import.meta.dirname, "../docs/cost.svg"),
    barChart("Estimated cost ÷ stock Pi, on seven real sessions", groups),
  );
}
