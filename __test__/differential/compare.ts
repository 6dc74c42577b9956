// Stock Pi is the oracle: what counts as doing worse than it on the same session, or as wedging like it.
import { ROOT } from "../rig/rig.ts";
import { isIdle, play } from "./play.ts";
import { describe, scenarioOf } from "./scenario.ts";
import { FAULTS } from "./servers.ts";

const SPARE_SUMMARIES = 2;
const SMALL_WINDOW = 64_000;

/** Where stock Pi gave up or was stopped sooner, its figures are those of less work. */
const didMoreWork = (stock, ours) => ours.turns.some((count, n) => count > stock.turns[n]);

/** Each gives the evidence that it was broken, or nothing. */
const RULES = {
  "finishes what stock Pi finishes": (stock, ours) => {
    const prompt = stock.finished.findIndex((isFinished, n) => isFinished && !ours.finished[n]);
    return prompt >= 0 && `prompt ${prompt} was not finished`;
  },
  "goes on where stock Pi wedges": (stock, ours, { fault, neighbours }) => {
    // A veto is obeyed, whatever it costs.
    if (neighbours.some(({ name }) => name === "vetoes")) return false;
    const isIncurable = fault?.on === "agent" && (FAULTS[fault.name].endsRun || fault.times > 2);
    const isInOutage = (n) => FAULTS[fault?.name]?.outlastsPrompt && n >= fault.prompt && !stock.finished[n];
    return ours.finished
      .flatMap((isFinished, n) =>
        isFinished || isInOutage(n) || (isIncurable && n === fault.prompt) ? [] : `prompt ${n}`,
      )
      .join(", ");
  },
  "shows whole what stock Pi shows whole": (stock, ours) =>
    !stock.wasCut && [...stock.seen.difference(ours.seen)].join(", "),
  "changes nothing but the tools before a compaction": (stock, ours) => {
    const request = ours.opening.slice(0, stock.opening.length).findIndex((text, n) => text !== stock.opening[n]);
    return request >= 0 && `request ${request} differs`;
  },
  "makes few more summary requests": (stock, ours, { prompts }) => {
    const idlePeriods = prompts.filter(({ pause }) => isIdle(pause)).length;
    const allowed = stock.summaries + idlePeriods + SPARE_SUMMARIES;
    const isComparable = stock.finished.at(-1) && !stock.wasCut && !didMoreWork(stock, ours);
    return isComparable && ours.summaries > allowed && `${ours.summaries}, where ${allowed} are allowed`;
  },
  "keeps the history that stock Pi keeps": (stock, ours, { window }) => {
    const keptAll = stock.finished.at(-1) && stock.summaries === 0 && stock.losses.length === 0 && !stock.wasCut;
    if (!keptAll || window < SMALL_WINDOW || didMoreWork(stock, ours)) return false;
    return ours.losses.flatMap(({ place, wasIdle }) => (wasIdle ? [] : `lost before ${place}`)).join(", ");
  },
  "keeps a true summary, as stock Pi does": (stock, ours, { neighbours }) =>
    stock.wastes.length === 0 &&
    !neighbours.some(({ name }) => name === "writes its own summaries") &&
    ours.wastes.map((place) => `missing at ${place}`).join(", "),
  "sends nothing after a stop that stock Pi does not": (stock, ours) => {
    const unmatched = [...stock.afterStops];
    const isExtra = (request) => !unmatched.includes(request) || !unmatched.splice(unmatched.indexOf(request), 1);
    return ours.afterStops.filter(isExtra).join(", ");
  },
  "sends history to no model that stock Pi does not": (stock, ours) =>
    [...ours.recipients.difference(stock.recipients)].join(", "),
  "keeps a filtered secret out": (stock, ours) =>
    ours.showedSecret && !stock.showedSecret && "the agent's model saw it",
  "does not crash, hang or loop": (stock, ours) =>
    ours.faults.filter((fault) => !stock.faults.includes(fault)).join("; "),
};

export async function compare(seed, extension = ROOT) {
  const scenario = scenarioOf(seed);
  const stock = await play(scenario, []);
  const ours = await play(scenario, [extension]);
  const broken = Object.entries(RULES)
    .map(([rule, check]) => ({ rule, evidence: check(stock, ours, scenario) }))
    .filter(({ evidence }) => evidence);
  const report = [describe(scenario), ...broken.map(({ rule, evidence }) => `  BROKEN ${rule}: ${evidence}`)].join(
    "\n",
  );
  return { stock, ours, broken, report };
}
