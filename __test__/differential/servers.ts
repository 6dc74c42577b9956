// The model and the server of a generated session: how they keep reasoning, what they report, and how they fail.
import { countTokens } from "../rig/provider.ts";
import { FREE, PRICES } from "../rig/rig.ts";

export const [COMPLETIONS, RESPONSES, ANTHROPIC] = ["openai-completions", "openai-responses", "anthropic-messages"];
/** At these prices Pi finds a cache worth warming within a session's reach. */
const DEAR = { input: 15, output: 75, cacheRead: 1.5, cacheWrite: 18.75 };

const ollama = (path, id, window) => path === "/api/ps" && { models: [{ name: id, context_length: window }] };

export const SERVERS = {
  hosted: { model: { cost: PRICES } },
  "hosted with a cache to warm": { model: { cost: DEAR, promptCache: { short: 300 } } },
  "llama-server": {
    model: { cost: FREE },
    tells: (path, _, n_ctx) => path === "/props" && { default_generation_settings: { n_ctx } },
  },
  Ollama: { model: { cost: FREE }, tells: ollama, truncates: true },
  "Ollama declared as 128k": { model: { cost: FREE, contextWindow: 128_000 }, tells: ollama, truncates: true },
  "a local server that tells nothing": { model: { cost: FREE } },
};

/** Models that the user selects in a pause, and leaves again without a prompt. */
export const BYSTANDERS = { "a-local-one": { cost: FREE }, "a-hosted-one": { cost: PRICES } };

/** The provider picks its rule by the model's id, which `ids` gives for each API that has this way. */
export const REASONING = {
  none: { ids: { [COMPLETIONS]: "big", [RESPONSES]: "big", [ANTHROPIC]: "big" } },
  hidden: { ids: { [COMPLETIONS]: "big" } },
  kept: { ids: { [COMPLETIONS]: "glm", [RESPONSES]: "big", [ANTHROPIC]: "big" } },
  "kept and unreported": { ids: { [COMPLETIONS]: "glm" }, isUnreported: true },
  "dropped by the template": { ids: { [COMPLETIONS]: "glm" }, isUnreported: true, isDropped: true },
  "dropped after the turn": { ids: { [RESPONSES]: "gpt-5.5", [ANTHROPIC]: "claude-sonnet-4-5" } },
  "bound to its prefix": { ids: { [RESPONSES]: "gpt-6.2", [ANTHROPIC]: "claude-opus-5-5" } },
  "left in the text": { ids: { [COMPLETIONS]: "big" }, isInline: true },
};

const NO_USAGE = { prompt: 0, cached: 0, output: 0, reasoning: 0 };

/** Each gives the figures that replace the true ones in the `n`th answer. */
export const USAGE = {
  whole: () => ({}),
  missing: () => NO_USAGE,
  "missing at times": (n) => (n % 3 === 1 ? NO_USAGE : {}),
  "without cached tokens": () => ({ cached: 0 }),
  "without output": () => ({ output: 0, reasoning: 0 }),
};

const refusal = (status, error) => () => ({ status, error });
const POLICY = "The response was filtered due to the prompt triggering the content management policy.";

/**
 * Each gives what the provider sends instead of `reply`. One that `mayLast` comes up to several times, or until the next
 * prompt. No compaction cures one that `endsRun`, nor one that lasts.
 */
export const FAULTS = {
  "a 500": { send: refusal(500), mayLast: true },
  "a dropped connection": { send: () => ({ drop: true }) },
  "a 413 with no body": { send: refusal(413, null) },
  "a limit in bytes": { send: refusal(400, "decoded body exceeds 50331648 bytes") },
  "a daily quota": { send: refusal(429, "Too many tokens today"), endsRun: true },
  "doubled usage": { send: (reply, { tokens }) => ({ ...reply, usage: { prompt: 2 * tokens } }) },
  "no usage": { send: (reply) => ({ ...reply, usage: NO_USAGE }) },
  "a 529": { send: refusal(529, { type: "overloaded_error", message: "Overloaded" }), mayLast: true },
  "an odd 400": { send: refusal(400, "The request could not be routed (code 7)"), mayLast: true, endsRun: true },
  "a content filter": {
    send: (_, __, api) =>
      api === COMPLETIONS
        ? { text: "I was about to", hasHidden: true }
        : { status: 400, error: { code: "content_filter", message: POLICY } },
    mayLast: true,
    endsRun: true,
    // It objects to the conversation, so a summary request passes.
    sparesSummaries: true,
  },
  "an outage": { send: refusal(504, "Gateway timeout"), outlastsPrompt: true },
};

/** Sets up the scenario's model and server. Gives the model's id, and the size of a request as that server sees it. */
export function serve(rig, { api, window, server, reasoning, usage }) {
  const { provider } = rig;
  const { model, tells, truncates } = SERVERS[server];
  const { ids, isUnreported, isDropped } = REASONING[reasoning.way];
  const id = ids[api];
  const maxTokens = Math.min(16_000, window / 4);
  // As for the catalogue's model, Pi then lets the provider drop the thinking that a change has voided.
  const compat = id === "claude-opus-5-5" ? { supportsMidConvoEffort: true } : undefined;
  const own = { contextWindow: window, maxTokens, reasoning: reasoning.tokens > 0, compat, ...model };
  const others = Object.entries(BYSTANDERS).map(([name, prices]) => [
    name,
    { ...own, promptCache: undefined, ...prices },
  ]);
  rig.models({ [id]: own, ...Object.fromEntries(others) }, api);
  // As the last client loaded the model.
  let loaded = window;

  const sizeOf = ({ tokens, body }) => {
    if (!isDropped) return tokens;
    const lastUser = body.messages.findLastIndex(({ role }) => role === "user");
    const old = body.messages.slice(0, lastUser).map((message) => message.reasoning_content ?? "");
    return tokens - countTokens(old.join(""));
  };
  provider.tells = (path) => tells?.(path, id, loaded);
  // The provider's own check would count what the template drops.
  provider.windows[id] = Infinity;
  provider.rule = (request) => {
    loaded = window;
    const size = sizeOf(request);
    if (size > window && !truncates)
      return { status: 400, error: `prompt is too long: ${size} tokens > ${window} maximum` };
  };

  let answers = 0;
  const report = (request) => {
    const prompt = Math.min(sizeOf(request), window);
    const cached = truncates ? 0 : Math.max(0, request.cached - (request.tokens - prompt));
    return { prompt, cached, hidesReasoning: isUnreported, ...USAGE[usage](request.kind === "agent" ? answers++ : 0) };
  };
  return { id, sizeOf, report, loadFor: (otherWindow) => (loaded = otherWindow) };
}
