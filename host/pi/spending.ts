// Converts between Pi's usage and Rust's spending.
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Usage } from "@earendil-works/pi-ai";
import type { Spending } from "#native";

export function toSpending(usages: Usage[]): Spending {
  const sum = (pick: (usage: Usage) => number): number =>
    usages.reduce((total, usage) => total + (pick(usage) || 0), 0);
  return {
    input: sum((usage) => usage.input),
    output: sum((usage) => usage.output),
    cacheRead: sum((usage) => usage.cacheRead),
    cacheWrite: sum((usage) => usage.cacheWrite),
    inputCost: sum((usage) => usage.cost.input),
    outputCost: sum((usage) => usage.cost.output),
    cacheReadCost: sum((usage) => usage.cost.cacheRead),
    cacheWriteCost: sum((usage) => usage.cost.cacheWrite),
    cost: sum((usage) => usage.cost.total),
  };
}

export function less(whole: Spending, part: Spending): Spending {
  const rest = { ...whole };
  for (const key of Object.keys(rest) as (keyof Spending)[]) rest[key] = Math.max(0, rest[key] - part[key]);
  return rest;
}

export function toUsage(spending: Spending): Usage {
  const { input, output, cacheRead, cacheWrite } = spending;
  const cost = {
    input: spending.inputCost,
    output: spending.outputCost,
    cacheRead: spending.cacheReadCost,
    cacheWrite: spending.cacheWriteCost,
    total: spending.cost,
  };
  return { input, output, cacheRead, cacheWrite, totalTokens: input + output + cacheRead + cacheWrite, cost };
}

/** What Pi booked for an answer, a failed request, a summary or a refresh of the cache. */
export function recordedCost(entry: SessionEntry): number | undefined {
  const { usage }: { usage?: Partial<Usage> } = Object(entry.type === "message" ? entry.message : entry);
  const total = Number(usage?.cost?.total);
  return total > 0 && total < Infinity ? total : undefined;
}
