// One seed as a session: a model, prompts and the agent's turns, at most one fault, pauses and other extensions.
import { hash } from "node:crypto";
import { PI } from "../rig/rig.ts";
import { seeded } from "../rig/sessions.ts";
import { NEIGHBOURS } from "./neighbours.ts";

const WINDOWS = [16_000, 32_000, 64_000, 64_000, 128_000, 200_000, 200_000, 1_000_000];
const APIS = ["openai-completions", "openai-responses", "anthropic-messages"];

/** Each gives what the provider sends instead of `reply`, once. */
export const FAULTS = {
  "a 500": () => ({ status: 500 }),
  "a dropped connection": () => ({ drop: true }),
  "a 413 with no body": () => ({ status: 413, error: null }),
  "a limit in bytes": () => ({ status: 400, error: "decoded body exceeds 50331648 bytes" }),
  "a daily quota": () => ({ status: 429, error: "Too many tokens today" }),
  "doubled usage": (reply, { tokens }) => ({ ...reply, usage: { prompt: 2 * tokens } }),
  "no usage": (reply) => ({ ...reply, usage: { prompt: 0, cached: 0, output: 0 } }),
};

export function scenarioOf(seed) {
  // Neighbouring seeds of this generator start alike.
  const { next, below, pick } = seeded(hash("sha1", String(seed), "buffer").readUInt32BE());
  const window = pick(WINDOWS);
  const shareOfWindow = (least, most) => Math.round(window * (least + next() * (most - least)));
  const result = () => (next() < 0.12 ? shareOfWindow(0.15, 0.65) : shareOfWindow(0.005, 0.08));
  const turn = () => {
    const results = next() < 0.15 ? Array.from({ length: 2 + below(3) }, () => shareOfWindow(0.03, 0.19)) : [result()];
    return { text: next() < 0.25 ? Math.min(3000, shareOfWindow(0.01, 0.06)) : 10, results };
  };
  const prompts = Array.from({ length: 2 + below(4) }, (_, n) => ({
    // "long" outlasts the idle timer and what it starts. "interrupted" ends while an idle summary would be under way.
    pause: n === 0 ? "none" : pick(["none", "none", "short", "long", "interrupted"]),
    tokens: next() < 0.2 ? shareOfWindow(0.1, 0.8) : 20 + below(200),
    turns: Array.from({ length: below(window > 200_000 ? 5 : 9) }, turn),
  }));
  const requests = prompts.reduce((sum, { turns }) => sum + turns.length + 1, 0);
  const [on, at] = next() < 0.75 ? ["agent", below(requests)] : ["summary", below(2)];
  return {
    seed,
    version: pick(Object.keys(PI)),
    api: pick(APIS),
    window,
    reasoning: next() < 0.25 ? Math.min(3000, shareOfWindow(0.01, 0.05)) : 0,
    fault: next() < 0.5 ? { name: pick(Object.keys(FAULTS)), on, at } : undefined,
    neighbours: Object.keys(NEIGHBOURS).filter(() => next() < 0.15),
    prompts,
  };
}

export function describe({ seed, version, api, window, reasoning, fault, neighbours, prompts }) {
  return [
    `seed ${seed}: Pi ${version}, ${api}, a window of ${window}, ${reasoning} tokens of reasoning a turn`,
    `  fault: ${fault ? `${fault.name}, on ${fault.on} request ${fault.at}` : "none"}`,
    `  neighbours: ${neighbours.join(", ") || "none"}`,
    ...prompts.map(({ pause, tokens, turns }, n) => {
      const results = turns.map(({ results }) => results.join("+")).join(" ");
      return `  prompt ${n}: pause ${pause}, ${tokens} tokens, results ${results || "none"}`;
    }),
  ].join("\n");
}
