// Plays a scenario in one real Pi, with or without us, and reports what happened.
import { hash } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { Rig } from "../rig/rig.ts";
import { prose } from "../rig/sessions.ts";
import { NEIGHBOURS, SECRET, stage } from "./neighbours.ts";
import { FAULTS } from "./scenario.ts";

const PAUSE_MS = { none: 0, short: 60_000, long: 600_000, interrupted: 600_000 };
/** Real time: how long Pi must do nothing to count as done, and how long an interrupted idle summary takes. */
const [QUIET_MS, SLOW_SUMMARY_MS] = [250, 400];
/** A session that makes this many requests is in a loop. Refusing the rest ends it. */
const MAX_REQUESTS = 400;
const LINE_ON_OUR_TOOLS = /\n.*(request_compaction|recall_history).*/g;

export async function play(scenario, hasExtension) {
  const rig = await new Rig(scenario.version).start();
  try {
    if (!hasExtension) rig.extensions = [];
    return await new Play(rig, scenario).run();
  } finally {
    await rig.stop();
  }
}

class Play {
  /**
   * `finished` has a flag for each prompt, and `seen` names the messages that the agent's model was given whole.
   * `opening` has a hash of each request before the first compaction or fault.
   */
  outcome = { finished: [], seen: new Set(), showedSecret: false, faults: [], opening: [] };
  #isOpening = true;
  #unseen = new Map();
  #replies = [];
  #asked = { agent: 0, summary: 0 };
  #summaryDelay = 0;

  constructor(rig, scenario) {
    const { provider } = rig;
    const { window, api, neighbours } = scenario;
    Object.assign(this, { rig, scenario, provider });
    rig.models({ big: { contextWindow: window, maxTokens: Math.min(16_000, window / 4) } }, api);
    // Pi's retries stay on, as they are by default, but do not wait.
    rig.settings({ retry: { baseDelayMs: 1 } });
    for (const factory of [...neighbours.map((name) => NEIGHBOURS[name]), stage])
      rig.extension(factory, { isFirst: true });
    const { summarize } = provider;
    const detail = prose(Math.min(1500, window / 25), "- detail");
    provider.keepsText = false;
    provider.agent = (request) =>
      this.#answer("agent", request, this.#replies[0] ?? { text: "Nothing is left to do." });
    provider.summarize = (request) => {
      return this.#answer("summary", request, {
        text: `${summarize(request).text}\n${detail}`,
        delay: this.#summaryDelay,
      });
    };
  }

  #answer(kind, request, planned) {
    const { fault, neighbours } = this.scenario;
    if (this.provider.requests.length > MAX_REQUESTS) return { status: 403, error: "looping" };
    if (neighbours.includes("sets a gateway's token") && !request.headers["x-gateway-token"])
      return { status: 401, error: "no token" };
    const isFaulty = this.#asked[kind]++ === fault?.at && fault.on === kind;
    const reply = isFaulty ? FAULTS[fault.name](planned, request) : planned;
    this.#isOpening &&= !isFaulty && !request.text.includes("<summary>") && this.provider.refusals.length === 0;
    if (kind === "agent" && this.#isOpening)
      this.outcome.opening.push(
        hash("sha1", request.text.replaceAll(this.rig.home, "").replace(LINE_ON_OUR_TOOLS, "")),
      );
    if (kind === "agent" && !reply.status && !reply.drop) {
      this.#replies.shift();
      this.outcome.showedSecret ||= request.text.includes(SECRET);
      for (const [name, text] of this.#unseen) {
        if (request.text.includes(text)) this.#unseen.delete(name);
        if (!this.#unseen.has(name)) this.outcome.seen.add(name);
      }
    }
    return reply;
  }

  #message(name, tokens) {
    const text = prose(tokens, name).trim();
    this.#unseen.set(name, text);
    return text;
  }

  async run() {
    const { outcome, provider } = this;
    const pi = await this.rig.rpc();
    pi.keeps = ({ type }) =>
      ["agent_settled", "extension_error", "extension_ui_request", "compaction_end"].includes(type);
    try {
      for (const [n, prompt] of this.scenario.prompts.entries()) {
        await this.#pause(pi, prompt.pause);
        outcome.finished.push(await this.#prompt(pi, prompt, `p${n}`));
      }
    } catch (error) {
      outcome.faults.push(`Pi hung or crashed: ${error.message.split("\n")[0]}`);
    }
    if (provider.requests.length > MAX_REQUESTS) outcome.faults.push(`over ${MAX_REQUESTS} requests`);
    if (provider.refusals.includes("unpaired tool call")) outcome.faults.push("an unpaired tool call");
    outcome.faults.push(
      ...pi.all("extension_error").map(({ error }) => error),
      ...pi.notices.filter((notice) => notice.includes("internal error")),
    );
    const requests = provider.requests.map(
      ({ kind, tokens, refused, usage }) => `${kind} ${tokens}${refused ? " refused" : usage ? "" : " failed"}`,
    );
    return { ...outcome, summaries: provider.summaries.length, requests, notices: pi.notices };
  }

  async #pause(pi, kind) {
    if (kind === "none") return;
    this.#summaryDelay = kind === "interrupted" ? SLOW_SUMMARY_MS : 0;
    await pi.command(`/skip ${PAUSE_MS[kind]}`);
    if (kind === "long") await this.#quiet(pi);
    if (kind === "interrupted") await pause(SLOW_SUMMARY_MS / 2);
    this.#summaryDelay = 0;
  }

  /** Whether the run reached its last answer. */
  async #prompt(pi, { tokens, turns }, name) {
    const { reasoning } = this.scenario;
    const load = (label, size) => ["load", { path: this.rig.write(`${label}.txt`, this.#message(label, size)) }];
    this.#replies = turns.map(({ text, results }, turn) => {
      const calls = results.map((size, n) => load(`${name}.t${turn}.r${n}`, size));
      return { text: prose(text, `${name}.a${turn}`), calls, reasoning };
    });
    this.#replies.push({ text: `Finished ${name}.`, reasoning });
    const settled = pi.all("agent_settled").length;
    const { success } = await pi.attempt("prompt", {
      message: `The password is ${SECRET}.\n${this.#message(name, tokens)}`,
    });
    if (success) await pi.until(() => pi.all("agent_settled").length > settled);
    // A run that stopped short may yet be taken up again.
    if (this.#replies.length > 0) await this.#quiet(pi);
    return this.#replies.length === 0;
  }

  async #quiet(pi) {
    await pi.until(async () => {
      const { length } = this.provider.requests;
      await pause(QUIET_MS);
      const { isStreaming, isCompacting } = await pi.send("get_state");
      return !isStreaming && !isCompacting && this.provider.requests.length === length;
    });
  }
}
