// Stock Pi is the oracle: what counts as doing worse than it on the same session, or as wedging like it.
import { play } from "./play.ts";
import { describe, scenarioOf } from "./scenario.ts";

const SPARE_SUMMARIES = 2;

/** Each gives the evidence that it was broken, or nothing. */
const RULES = {
  "finishes what stock Pi finishes": (stock, ours) => {
    const prompt = stock.finished.findIndex((isFinished, n) => isFinished && !ours.finished[n]);
    return prompt >= 0 && `prompt ${prompt} was not finished`;
  },
  "goes on where stock Pi wedges": (_, ours, { fault }) => {
    const stopped = ours.finished.flatMap((isFinished, n) => (isFinished ? [] : `prompt ${n}`));
    // No compaction cures a quota, which ends one run.
    return stopped.length > (fault?.name === "a daily quota" ? 1 : 0) && stopped.join(", ");
  },
  "shows whole what stock Pi shows whole": (stock, ours) => [...stock.seen.difference(ours.seen)].join(", "),
  "changes nothing but the tools before a compaction": (stock, ours) => {
    const request = ours.opening.slice(0, stock.opening.length).findIndex((text, n) => text !== stock.opening[n]);
    return request >= 0 && `request ${request} differs`;
  },
  "makes few more summary requests": (stock, ours, { prompts }) => {
    const idlePeriods = prompts.filter(({ pause }) => pause === "long" || pause === "interrupted").length;
    const allowed = stock.summaries + idlePeriods + SPARE_SUMMARIES;
    // Where stock Pi gave up, its count is that of less work.
    return (
      stock.finished.every(Boolean) && ours.summaries > allowed && `${ours.summaries}, where ${allowed} are allowed`
    );
  },
  "keeps a filtered secret out": (stock, ours) =>
    ours.showedSecret && !stock.showedSecret && "the agent's model saw it",
  "does not crash, hang or loop": (stock, ours) =>
    ours.faults.filter((fault) => !stock.faults.includes(fault)).join("; "),
};

export async function compare(seed) {
  const scenario = scenarioOf(seed);
  const [stock, ours] = [await play(scenario, false), await play(scenario, true)];
  const broken = Object.entries(RULES)
    .map(([rule, check]) => ({ rule, evidence: check(stock, ours, scenario) }))
    .filter(({ evidence }) => evidence);
  const report = [describe(scenario), ...broken.map(({ rule, evidence }) => `  BROKEN ${rule}: ${evidence}`)].join(
    "\n",
  );
  return { stock, ours, broken, report };
}
