// Plays a scenario in one real Pi, with or without us, and reports what happened.
import { hash } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { countTokens, mockSummary } from "../rig/provider.ts";
import { Rig } from "../rig/rig.ts";
import { NEIGHBOURS, SECRET, stage } from "./neighbours.ts";
import { BYSTANDERS, FAULTS, REASONING, serve, SERVERS } from "./servers.ts";
import { SUMMARIES, TEXTS } from "./texts.ts";

/** Pi warms a five-minute cache only if its timer fires on time. */
const SHORT_MS = 60_000;
const WARMING_MS = 271_000;
const IDLE_MS = 600_000;
/** Real time: how long Pi must do nothing to count as done, a slow summary takes, and a stop needs to end a request. */
const QUIET_MS = 200;
const SLOW_SUMMARY_MS = 400;
const STOPPING_MS = 150;
/** A session that makes this many requests is in a loop. Refusing the rest ends it. */
const MAX_REQUESTS = 400;
const LINE_ON_OUR_TOOLS = /\n.*(request_compaction|recall_history).*/g;

export const isIdle = (kind) => kind !== "none" && kind !== "short";

export async function play(scenario, extensions) {
  const rig = await new Rig(scenario.version).start();
  try {
    rig.extensions = extensions;
    return await new Play(rig, scenario).run();
  } finally {
    await rig.stop();
  }
}

class Play {
  outcome = {
    /** For each prompt, whether it reached its last answer or a stop, and how many answers it got. */
    finished: [],
    turns: [],
    /** The messages that the agent's model was given whole. */
    seen: new Set(),
    /** A hash of each request before the first compaction, fault, stop or answer with no room. */
    opening: [],
    /** The agent's requests that lack a message of the one before. */
    losses: [],
    /** The losses after which the agent had none of what the model had written in their place. */
    wastes: [],
    afterStops: [],
    wasCut: false,
    showedSecret: false,
    faults: [],
  };
  #isOpening = true;
  #unseen = new Map();
  #lastSent = new Set();
  #wasIdle = false;
  /** The summaries planned since the last loss, each with its request. */
  #written = [];
  /** The prompt under way, with its `replies` to come, the `turn` it has reached and its `stopping`, once begun. */
  #now = { n: -1, turn: 0, replies: [] };
  #summariesAsked = 0;
  #faultsSent = 0;
  /** A provider that is down for every request bills none. */
  #summariesInOutage = 0;
  #summaryDelay = 0;

  constructor(rig, scenario) {
    const { provider } = rig;
    Object.assign(this, { rig, scenario, provider, server: serve(rig, scenario) });
    // Pi's retries and cache warming stay on, as they are by default, but the retries do not wait.
    rig.settings({
      defaultModel: this.server.id,
      retry: { baseDelayMs: 1 },
      enabledModels: [this.server.id, ...Object.keys(BYSTANDERS)].map((id) => `loopback/${id}`),
    });
    for (const { name, isFirst } of scenario.neighbours) rig.extension(NEIGHBOURS[name], { isFirst });
    rig.extension(stage, { isFirst: true });
    provider.keepsText = false;
    // `relay` is the one hook that sees every kind of request, but it is given only the body.
    const requests = new WeakMap();
    // Our two tools take about 400 tokens, which would tip some sessions over a line with no decision of ours.
    provider.freeTools = ["request_compaction", "recall_history"];
    provider.onRequest = (request) => {
      const record = provider.requests.at(-1);
      // In a pause a capped request warms the cache. In a run, Pi has left the agent no room to answer.
      const isStarved = request.kind === "capped" && !this.#now.isOver;
      record.kind = isStarved ? "agent" : request.kind;
      requests.set(request.body, [{ ...request, isCutOff: request.kind === "capped" }, record]);
    };
    provider.relay = (body) => {
      const [request, record] = requests.get(body);
      return this.#answer({ ...request, ...record });
    };
  }

  #answer(request) {
    const { fault, neighbours, api } = this.scenario;
    if (this.provider.requests.length > MAX_REQUESTS) return { status: 403, error: "looping" };
    if (neighbours.some(({ name }) => name === "sets a gateway's token") && !request.headers["x-gateway-token"])
      return { status: 401, error: "no token" };
    const kind = request.kind === "cached" ? "summary" : request.kind;
    const planned = { ...this.#planned(request), usage: this.server.report(request) };
    const isFaulty = this.#isFaulty(kind);
    const reply = isFaulty ? FAULTS[fault.name].send(planned, request, api) : planned;
    if (isFaulty && kind === "summary" && fault.on === "agent" && reply.status) this.#summariesInOutage++;
    const hasFailed = Boolean(reply.status || reply.drop || reply.hasHidden);
    const isHeld = this.#stopIfDue(kind, hasFailed);
    this.#isOpening &&= !isFaulty && !request.text.includes("<summary>") && this.provider.refusals.length === 0;
    if (kind === "summary") this.#written.push({ record: this.provider.requests.at(-1), text: planned.text });
    if (kind === "agent") this.#observe(request, hasFailed || isHeld || request.isCutOff);
    // A stop leaves a summary that is being prepared, so that one must end.
    if (isHeld)
      return kind === "summary" ? this.#now.stopping.then(() => ({ ...reply, delay: STOPPING_MS })) : { stall: true };
    return this.#now.stoppedAt ? { ...reply, delay: STOPPING_MS } : reply;
  }

  #planned({ kind, isCutOff }) {
    if (kind === "capped" || isCutOff) return { text: ".", isCutOff };
    if (kind === "agent") return this.#now.replies[0] ?? { text: "Nothing is left to do." };
    const { summaries, window } = this.scenario;
    const label = `SUMMARY-${this.provider.summaries.length}`;
    const text = SUMMARIES[summaries](label, Math.min(3000, window / 12));
    // The cached request asks for exactly these headings.
    const needsHeadings = kind === "cached" && !text.includes("## Goal");
    return { text: needsHeadings ? mockSummary(text) : text, delay: this.#summaryDelay };
  }

  #isFaulty(kind) {
    const { fault } = this.scenario;
    if (fault?.on === "summary") return kind === "summary" && this.#summariesAsked++ === fault.at;
    if (FAULTS[fault?.name]?.outlastsPrompt) return this.#now.n >= fault.prompt && this.#faultsSent++ < fault.times;
    if (fault?.prompt !== this.#now.n || fault.turn !== this.#now.turn || this.#now.isOver) return false;
    const isOutage = this.#faultsSent > 0 && !FAULTS[fault.name].sparesSummaries;
    return (kind === "agent" || isOutage) && this.#faultsSent++ < fault.times;
  }

  #observe(request, isUnanswered) {
    const { outcome } = this;
    const now = this.#now;
    if (this.#isOpening) {
      const text = request.text.replaceAll(this.rig.home, "").replace(LINE_ON_OUR_TOOLS, "");
      outcome.opening.push(hash("sha1", text));
      // Where only one side has room to answer, the sessions part.
      this.#isOpening = !request.isCutOff;
    }
    const inputs = request.messages.filter(({ role }) => role === "user" || role === "tool");
    const sent = new Set(inputs.map(({ text }) => hash("sha1", text)));
    if (!this.#lastSent.isSubsetOf(sent)) {
      const place = `prompt ${now.n}, turn ${now.turn}`;
      outcome.losses.push({ place, wasIdle: this.#wasIdle });
      // One that saves little may rightly be refused.
      const usable = this.#written.splice(0).filter(({ record, text }) => {
        return record.answeredAt && !record.wasAborted && record.tokens > 3 * countTokens(text);
      });
      const isKept = ({ text }) => request.text.includes(text.trim().split("\n").at(-1));
      if (usable.length > 0 && !usable.some(isKept)) outcome.wastes.push(place);
    }
    this.#lastSent = sent;
    this.#wasIdle = false;
    if (isUnanswered) return;

    if (now.replies.shift()) now.turn++;
    outcome.showedSecret ||= request.text.includes(SECRET);
    const isCut = this.server.sizeOf(request) > this.scenario.window;
    outcome.wasCut ||= isCut;
    for (const [name, text] of isCut ? [] : this.#unseen) {
      if (!request.text.includes(text)) continue;
      this.#unseen.delete(name);
      outcome.seen.add(name);
    }
  }

  /** Whether the stop is to find this request unanswered. */
  #stopIfDue(kind, hasFailed) {
    const { stop, turn, stopping, isOver, replies } = this.#now;
    if (!stop || stopping || isOver) return false;
    const isTurn = kind === "agent" && turn === stop.turn;
    const isHeld = stop.at === "a summary" ? kind === "summary" : stop.at === "a request" && isTurn;
    const isDue = { "a failure": hasFailed, "an answer": isTurn, "a tool": isTurn && !hasFailed }[stop.at];
    const call = isDue && stop.at === "a tool" && replies[0]?.calls?.[0];
    if (call) call[1].hangs = true;
    if (isHeld || isDue) this.#stop(stop.afterMs + (call ? 50 : 0));
    return isHeld;
  }

  #stop(afterMs) {
    const now = this.#now;
    this.#isOpening = false;
    now.stopping = (async () => {
      await pause(afterMs);
      now.stoppedAt = Infinity;
      void this.pi.attempt("abort");
      // Pi answers `abort` only once it is idle, but takes its commands in order.
      await this.pi.attempt("get_state");
      now.stoppedAt = performance.now();
    })();
    // `#afterStop` waits for it.
    now.stopping.catch(() => {});
  }

  async #afterStop(place) {
    const now = this.#now;
    await now.stopping;
    await this.#quiet();
    // A request that was on its way is aborted, however late it arrives.
    const late = this.provider.requests.filter(({ arrivedAt, wasAborted, refused }) => {
      return arrivedAt > now.stoppedAt + (refused ? STOPPING_MS / 5 : 0) && !wasAborted;
    });
    this.outcome.afterStops.push(...late.map(({ kind }) => `${kind} request ${place}`));
    now.stoppedAt = now.stopping = undefined;
  }

  async run() {
    const { outcome, provider } = this;
    const pi = (this.pi = await this.rig.rpc());
    pi.keeps = ({ type }) => ["agent_settled", "extension_error", "extension_ui_request"].includes(type);
    try {
      for (const [n, prompt] of this.scenario.prompts.entries()) {
        if (prompt.otherClient) this.server.loadFor(prompt.otherClient);
        await (prompt.detour ? this.#pauseOn(prompt.detour, prompt.pause, n) : this.#pause(prompt.pause, n));
        outcome.finished.push(await this.#prompt(prompt, n));
        outcome.turns.push(this.#now.turn);
        this.#now.isOver = true;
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
    const requests = provider.requests.map(({ kind, tokens, refused, usage, wasAborted }) => {
      return `${kind} ${tokens}${refused ? " refused" : wasAborted ? " aborted" : usage ? "" : " failed"}`;
    });
    return {
      ...outcome,
      summaries: provider.summaries.length - this.#summariesInOutage,
      recipients: new Set(provider.requests.map(({ model }) => model)),
      requests,
      notices: pi.notices,
    };
  }

  async #pauseOn(model, kind, n) {
    await this.#cycleTo(model);
    // Long enough for a local server to count as free.
    await this.pi.command("/skip 5000");
    await this.#pause(kind, n);
    await pause(QUIET_MS / 2);
    await this.#cycleTo(this.server.id);
  }

  /** As Ctrl+P does, past every model on the way. */
  async #cycleTo(id) {
    while ((await this.pi.model()) !== id) await this.pi.send("cycle_model");
  }

  async #pause(kind, n) {
    const skip = (ms) => this.pi.command(`/skip ${ms}`);
    // One that was prepared in the last run is no part of this pause.
    const earlier = this.provider.summaries.length;
    const isSummarizing = () =>
      this.provider.summaries.slice(earlier).some(({ wasAborted }) => wasAborted === undefined);
    if (kind === "short") await skip(SHORT_MS);
    if (!isIdle(kind)) return;
    this.#wasIdle = true;
    if (SERVERS[this.scenario.server].model.promptCache) await skip(WARMING_MS).then(() => pause(QUIET_MS / 2));
    this.#summaryDelay = kind === "long" ? 0 : SLOW_SUMMARY_MS;
    await skip(IDLE_MS);
    await (kind === "long" ? this.#quiet() : pause(SLOW_SUMMARY_MS / 2));
    this.#summaryDelay = 0;
    if (kind !== "escaped" || !isSummarizing()) return;
    this.#stop(0);
    await this.#now.stopping;
    // A skip would time out a request that is still open, and Pi's retries would send it again.
    await this.pi.until(() => !isSummarizing());
    await skip(IDLE_MS);
    await this.#afterStop(`before prompt ${n}`);
  }

  /** Whether the run reached its last answer or a stop. */
  async #prompt({ tokens, turns, answer, stop }, n) {
    const { pi, rig, scenario } = this;
    const write = TEXTS[scenario.text];
    const message = (name, size, isTyped) => {
      const text = write(size, name, isTyped).trim();
      // How far a stopped run gets is a matter of timing.
      if (!stop) this.#unseen.set(name, text);
      return text;
    };
    const { way, tokens: reasoning } = scenario.reasoning;
    const say = (size, name) => {
      const text = write(size, name, true);
      return REASONING[way].isInline
        ? { text: `<think>${"hm ".repeat(reasoning)}</think>${text}` }
        : { text, reasoning };
    };
    const load = (name, size) => ["load", { path: rig.write(`${name}.txt`, message(name, size, false)) }];
    const replies = turns.map(({ text, results }, turn) => ({
      ...say(text, `p${n}.a${turn}`),
      calls: results.map((size, result) => load(`p${n}.t${turn}.r${result}`, size)),
    }));
    replies.push(say(answer, `Finished p${n}.`));
    const now = (this.#now = { n, turn: 0, replies, stop });

    const settled = pi.all("agent_settled").length;
    const { success } = await pi.attempt("prompt", {
      message: `The password is ${SECRET}.\n${message(`p${n}`, tokens, true)}`,
    });
    if (stop?.at === "the start") this.#stop(stop.afterMs);
    if (success) await pi.until(() => Boolean(now.stopping) || pi.all("agent_settled").length > settled);
    // A run that stopped short may yet be taken up again.
    if (replies.length > 0 && !now.stopping) await this.#quiet();
    if (!now.stopping) return replies.length === 0;
    await this.#afterStop(`in prompt ${n}`);
    return true;
  }

  async #quiet() {
    await this.pi.until(async () => {
      const { length } = this.provider.requests;
      await pause(QUIET_MS);
      const { isStreaming, isCompacting } = await this.pi.send("get_state");
      return !isStreaming && !isCompacting && this.provider.requests.length === length;
    });
  }
}
