// How often real Pi reads a long history uncached when it resumes with a cold cache.
import { PRICES, Rig } from "../__test__/rig/rig.ts";
import { SessionFile } from "../__test__/rig/sessions.ts";
import { report, sum } from "./report.ts";

const HISTORY_TOKENS = 160_000;
/** Enough that `auto` finds a compaction due at once. */
const EXCHANGES = 160;
const TURNS = 4;
const HISTORIES = {
  prose: () => new SessionFile().chat(EXCHANGES, HISTORY_TOKENS / EXCHANGES),
  "tool output": () => new SessionFile().work(EXCHANGES, HISTORY_TOKENS / EXCHANGES),
};

/** The tokens that the provider read uncached, and its bill. */
async function resume(session: SessionFile, hasExtension: boolean): Promise<{ uncached: number; cost: number }> {
  const rig = await new Rig().start();
  try {
    if (!hasExtension) rig.extensions = [];
    const pi = await rig.settings({ piAutocompact: { defaultLimit: "auto" } }).rpc(...rig.resume(session));
    for (let turn = 0; turn < TURNS; turn++) await pi.prompt(`Question ${turn}`);
    const { requests } = rig.provider;
    const costs = requests.map(({ kind, tokens, cached, usage }) => {
      const price = kind === "summary" ? PRICES.input : PRICES.cacheWrite;
      return cached * PRICES.cacheRead + (tokens - cached) * price + (usage?.output ?? 0) * PRICES.output;
    });
    return { uncached: sum(requests.map(({ tokens, cached }) => tokens - cached)), cost: sum(costs) / 1e6 };
  } finally {
    await rig.stop();
  }
}

export default async function coldResume(): Promise<void> {
  for (const [name, history] of Object.entries(HISTORIES)) {
    const stock = await resume(history(), false);
    const ours = await resume(history(), true);
    const bills = `$${ours.cost.toFixed(2)} against $${stock.cost.toFixed(2)}`;
    // Stock Pi reads the history exactly once.
    report(`Tokens read uncached ÷ stock Pi, ${name}`, ours.uncached / stock.uncached, { atMost: 1.3 }, bills);
  }
}
