// A real llama-server behind the loopback provider. The provider scripts each reply, and the server counts, caches,
// queues or refuses the request and spends the time to write as many tokens.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { delimiter, join } from "node:path";
import { until } from "./process.ts";
import { ROOT } from "./rig.ts";
import { toyModel } from "./toy-model.ts";

const env = { PATH: [process.env.PATH, join(ROOT, "target/tools/llama.cpp/bin")].join(delimiter) };

/** Why a test or benchmark that needs the server is skipped, or false. */
export const missingServer = () =>
  spawnSync("llama-server", ["--version"], { env }).status !== 0 &&
  "there is no llama-server on PATH or in target/tools, where .ci/run installs one";

/** About four characters a token, as English is under a real tokenizer and as Pi assumes. */
const LINE = "the quick brown fox jumps over a lazy dog\n";
const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export class LlamaServer {
  #log = "";

  /** Serves `rig`'s default model, declared as Pi declares a llama-server's. It stops with the rig. */
  async start(rig, window, ...flags) {
    const model = rig.write(join(rig.home, "toy.gguf"), toyModel());
    const args = ["--offline", "--metrics", "--host", "127.0.0.1", "--port", "0", "-t", "1", "-c", String(window)];
    const child = spawn("llama-server", [...args, "-m", model, ...flags], {
      env: { ...env, HOME: rig.home },
      stdio: ["ignore", "ignore", "pipe"],
    });
    const exited = once(child, "close");
    rig.onStop.push(() => (child.kill("SIGKILL"), exited));
    child.stderr.on("data", (chunk) => (this.#log = (this.#log + chunk).slice(-20_000)));
    [, this.url] = await until(
      () => this.#log.match(/server is listening on (http:\S+)\s/),
      () => this.#log,
    );
    [this.filler] = await this.#tokenize("dog");

    rig.models({ big: { contextWindow: window, maxTokens: window, cost: FREE, reasoning: false, input: ["text"] } });
    rig.provider.windows = {};
    rig.provider.tells = async (path) => (await fetch(this.url + path)).json();
    rig.provider.relay = (body, reply, signal) => this.#relay(body, reply, signal);
    return this;
  }

  /** Scripts a run of `count` reads, each `tokens` by the server's count. A request that fails gets the same reply again. */
  async scriptReads(rig, count, tokens) {
    const { length } = await this.#tokenize(LINE);
    const read = (_, n) => ({ calls: [rig.read(`${n}\n${LINE.repeat(Math.round(tokens / length))}`)] });
    const replies = Array.from({ length: count }, read);
    rig.provider.agent = () => replies[rig.provider.turns.filter(({ usage }) => usage).length] ?? { text: "All read." };
  }

  /** By the server's own count, since it started. */
  async evaluatedTokens() {
    const metrics = await (await fetch(`${this.url}/metrics`)).text();
    const count = (name) => Number(metrics.match(new RegExp(`^llamacpp:${name} (\\S+)`, "m"))[1]);
    return { read: count("prompt_tokens_total"), written: count("tokens_predicted_total") };
  }

  #post(path, body, signal) {
    return fetch(this.url + path, { method: "POST", body: JSON.stringify(body), signal });
  }

  async #tokenize(content) {
    return (await (await this.#post("/tokenize", { content })).json()).tokens;
  }

  async #relay(body, reply, signal) {
    const { length } = await this.#tokenize((reply.text ?? "") + JSON.stringify(reply.calls ?? ""));
    // Left to itself the model writes bytes that the server cannot parse.
    const forced = { max_tokens: length, max_completion_tokens: length, logit_bias: [[this.filler, 100]] };
    const response = await this.#post("/v1/chat/completions", { ...body, ...forced }, signal);
    if (!response.ok) return { status: response.status, error: (await response.json()).error };
    const events = Array.from((await response.text()).matchAll(/^data: (\{.*)$/gm), ([, json]) => JSON.parse(json));
    const { error, usage } = events.at(-1);
    if (error) return { midStream: true, error };
    const cached = usage.prompt_tokens_details.cached_tokens;
    return { ...reply, usage: { prompt: usage.prompt_tokens, cached, output: usage.completion_tokens } };
  }
}
