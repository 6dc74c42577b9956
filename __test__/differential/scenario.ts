// One seed as a session: a model and its server, prompts and the agent's turns, at most one fault, pauses, stops and
// other extensions.
import { hash } from "node:crypto";
import { PI } from "../rig/rig.ts";
import { seeded } from "../rig/sessions.ts";
import { NEIGHBOURS } from "./neighbours.ts";
import { ANTHROPIC, BYSTANDERS, COMPLETIONS, FAULTS, REASONING, RESPONSES, SERVERS, USAGE } from "./servers.ts";
import { SUMMARIES, TEXTS } from "./texts.ts";

const WINDOWS = [16_000, 32_000, 64_000, 64_000, 128_000, 128_000, 200_000, 200_000, 1_000_000];
/** "long" outlasts the idle timer and what it starts. The last two end while an idle summary would be under way. */
const PAUSES = [...Array(8).fill("none"), "short", "short", "long", "long", "interrupted", "escaped"];
const HOSTED = Object.keys(SERVERS).filter((name) => SERVERS[name].model.cost.input > 0);
const UNRELATED_TO_SIZE = ["a 529", "an odd 400", "a content filter"];
const STOPS = ["the start", "a request", "a tool", "an answer", "a summary", "a summary"];

/** Makes the prompts and the results add up to `total` tokens. */
function scale(prompts, total) {
  const sizes = prompts.flatMap(({ tokens, turns }) => [tokens, ...turns.flatMap(({ results }) => results)]);
  const factor = total / sizes.reduce((sum, size) => sum + size);
  for (const prompt of prompts) {
    prompt.tokens = Math.ceil(prompt.tokens * factor);
    for (const turn of prompt.turns) turn.results = turn.results.map((size) => Math.ceil(size * factor));
  }
}

/**
 * Some inputs matter only together, and chance alone would seldom bring them together. Each of these narrows the choice
 * of `windows` and `servers`, and then `shape`s the session that was drawn.
 */
const THEMES = {
  "a refusal on a large context": {
    windows: [128_000, 200_000],
    shape(scenario, { pick, below }) {
      const { prompts, window } = scenario;
      scale(prompts, window * pick([0.55, 0.65]));
      const prompt = prompts.length - 1;
      const turn = prompts.at(-1).turns.length;
      scenario.fault = { name: pick(UNRELATED_TO_SIZE), on: "agent", prompt, turn, times: pick([2, 5, Infinity]) };
      prompts[prompt].stop = below(4) === 0 ? { at: "a failure", afterMs: below(15) } : undefined;
    },
  },
  "a system prompt that shrinks": {
    windows: [64_000, 128_000],
    servers: ["llama-server", "Ollama", "a local server that tells nothing"],
    shape(scenario, { below }) {
      scale(scenario.prompts, scenario.window / 4);
      const name = "changes the system prompt with each prompt";
      scenario.neighbours = [{ name, isFirst: below(2) === 0 }];
    },
  },
  "dense talk, then a large file": {
    windows: [32_000, 64_000],
    shape(scenario, { next }) {
      const { window } = scenario;
      const talk = () => ({ pause: "none", tokens: Math.round(window * 0.03), turns: [], answer: 200 });
      const turns = [{ text: 10, results: [Math.round(window * (0.3 + next() * 0.2))] }];
      scenario.prompts = [talk(), talk(), talk(), talk(), { ...talk(), tokens: 20, turns }];
      Object.assign(scenario, { text: "Chinese talk of English files", fault: undefined });
    },
  },
  "many compactions": {
    windows: [64_000],
    shape(scenario, { below }) {
      const turn = () => ({ text: 10, results: [6000 + below(4000)] });
      for (const prompt of scenario.prompts) prompt.turns = Array.from({ length: 20 / scenario.prompts.length }, turn);
      scenario.fault = undefined;
    },
  },
};

export function scenarioOf(seed) {
  // Neighbouring seeds of this generator start alike.
  const random = seeded(hash("sha1", String(seed), "buffer").readUInt32BE());
  const theme = random.next() < 0.3 ? THEMES[random.pick(Object.keys(THEMES))] : {};
  const scenario = { seed, ...draw(random, theme) };
  theme.shape?.(scenario, random);
  addDisturbances(scenario, random);
  // The last request shows what became of the history, and whether the session can go on.
  scenario.prompts.push({ pause: "none", tokens: 20, turns: [], answer: 10 });
  return scenario;
}

/** What happens around a session without being part of it. */
function addDisturbances(scenario, { next, below, pick }) {
  const { prompts, server, window } = scenario;
  for (const prompt of prompts.slice(1)) {
    if (next() < 0.15) prompt.detour = pick(Object.keys(BYSTANDERS));
    if (server.startsWith("Ollama") && next() < 0.4) prompt.otherClient = 8192;
  }
  if (scenario.fault || next() >= 0.3) return;
  // Below Pi's trigger both sides send the same requests, so the outage ends for both at the same one.
  scale(prompts, window * pick([0.3, 0.45]));
  const prompt = below(prompts.length);
  scenario.fault = { name: "an outage", on: "agent", prompt, turn: 0, times: pick([4, 5, 9, 10]) };
  for (const later of prompts.slice(prompt)) later.stop = undefined;
  prompts.push(...Array.from({ length: 2 }, () => ({ pause: "none", tokens: 20, turns: [], answer: 10 })));
}

function draw({ next, below, pick }, theme) {
  const usually = (table) => (next() < 0.45 ? Object.keys(table)[0] : pick(Object.keys(table)));

  // One server has a window of its own, which no theme can choose.
  const servers = Object.keys(SERVERS).filter((name) => !(theme.windows && SERVERS[name].model.contextWindow));
  const server = pick(theme.servers ?? (next() < 0.3 ? HOSTED : servers));
  const isLocal = !HOSTED.includes(server);
  const api = isLocal ? COMPLETIONS : pick([COMPLETIONS, RESPONSES, ANTHROPIC]);
  const windows = theme.windows ?? (isLocal ? WINDOWS.slice(0, -1) : WINDOWS);
  const window = pick(SERVERS[server].model.contextWindow ? WINDOWS.slice(0, 2) : windows);
  const ways = Object.keys(REASONING).filter((way) => REASONING[way].ids[api]);
  const way = next() < 0.25 ? (isLocal ? "dropped by the template" : "none") : pick(ways);

  const shareOfWindow = (least, most) => Math.round(window * (least + next() * (most - least)));
  const isChat = next() < 0.2;
  const result = () => (next() < 0.12 ? shareOfWindow(0.15, 0.65) : shareOfWindow(0.005, 0.08));
  const turn = () => {
    const results = next() < 0.15 ? Array.from({ length: 2 + below(3) }, () => shareOfWindow(0.03, 0.19)) : [result()];
    return { text: next() < 0.25 ? Math.min(3000, shareOfWindow(0.01, 0.06)) : 10, results };
  };
  const prompts = Array.from({ length: isChat ? 4 + below(6) : 2 + below(4) }, (_, n) => {
    const turns = Array.from({ length: isChat ? 0 : below(window > 200_000 ? 5 : 9) }, turn);
    return {
      pause: n === 0 ? "none" : pick(PAUSES),
      tokens: next() < (isChat ? 0.5 : 0.2) ? shareOfWindow(0.1, isChat ? 0.4 : 0.8) : 20 + below(200),
      turns,
      answer: isChat ? Math.min(4000, shareOfWindow(0.01, 0.1)) : 10,
      stop: next() < 0.12 ? { at: pick(STOPS), turn: below(turns.length + 1), afterMs: below(15) } : undefined,
    };
  });
  // Below Pi's trigger, any compaction is ours to answer for.
  if (next() < 0.5) scale(prompts, shareOfWindow(0.35, 0.75));

  let fault;
  if (next() < 0.6) {
    const name =
      next() < 0.45 ? pick(UNRELATED_TO_SIZE) : pick(Object.keys(FAULTS).filter((one) => !FAULTS[one].outlastsPrompt));
    const times = FAULTS[name].mayLast ? pick([1, 2, 5, Infinity, Infinity]) : 1;
    // A late fault finds a context that is large enough to be blamed.
    const prompt = next() < 0.5 ? prompts.length - 1 : below(prompts.length);
    const turn = below(prompts[prompt].turns.length + 1);
    fault = next() < 0.8 ? { name, on: "agent", prompt, turn, times } : { name, on: "summary", at: below(2), times: 1 };
    if (fault.on === "agent" && next() < 0.2) prompts[prompt].stop = { at: "a failure", afterMs: below(15) };
  }

  return {
    version: pick(Object.keys(PI)),
    api,
    window,
    server,
    reasoning: { way, tokens: way === "none" ? 0 : Math.min(3000, shareOfWindow(0.01, 0.05)) },
    usage: usually(USAGE),
    text: usually(TEXTS),
    summaries: pick(Object.keys(SUMMARIES)),
    fault,
    neighbours: Object.keys(NEIGHBOURS)
      .filter(() => next() < 0.12)
      .map((name) => ({ name, isFirst: next() < 0.5 })),
    prompts,
  };
}

export function describe(scenario) {
  const { seed, version, api, window, server, reasoning, usage, text, summaries, fault, neighbours } = scenario;
  const place = fault?.on === "agent" ? `prompt ${fault.prompt}, turn ${fault.turn}` : `summary request ${fault?.at}`;
  const times = fault?.times === Infinity ? "until the next prompt" : `${fault?.times}x`;
  const others = neighbours.map(({ name, isFirst }) => `${name} (${isFirst ? "before" : "after"} us)`);
  return [
    `seed ${seed}: Pi ${version}, ${api}, ${server}, a window of ${window}`,
    `  reasoning: ${reasoning.way}, ${reasoning.tokens} a turn; usage: ${usage}; text: ${text}; summaries ${summaries}`,
    `  fault: ${fault ? `${fault.name}, at ${place}, ${times}` : "none"}`,
    `  neighbours: ${others.join(", ") || "none"}`,
    ...scenario.prompts.map(({ pause, detour, otherClient, tokens, turns, stop }, n) => {
      const results = turns.map(({ results }) => results.join("+")).join(" ");
      const stopped = stop ? `, stopped at ${stop.at}${stop.turn ? ` from turn ${stop.turn}` : ""}` : "";
      const meanwhile = (detour ? ` on ${detour}` : "") + (otherClient ? " with another client" : "");
      return `  prompt ${n}: pause ${pause}${meanwhile}, ${tokens} tokens, results ${results || "none"}${stopped}`;
    }),
  ].join("\n");
}
