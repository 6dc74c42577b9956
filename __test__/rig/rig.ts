// A scratch home with a loopback provider, and the ways to start Pi in it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, statSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { text as readText } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { RpcPi, until } from "./process.ts";
import { Provider } from "./provider.ts";
import { prose } from "./sessions.ts";
import { Terminal } from "./terminal.ts";

export const ROOT = resolve(import.meta.dirname, "../..");
export const NEWEST = JSON.parse(
  readFileSync(join(ROOT, "node_modules/@earendil-works/pi-coding-agent/package.json")),
).version;
export const PI = {
  [NEWEST]: join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js"),
  "0.87.1": join(ROOT, "node_modules/pi-oldest/dist/bundle/cli.js"),
};
const CATALOGUES = {
  [NEWEST]: "node_modules/@earendil-works/pi-ai/dist/models.generated.js",
  "0.87.1": "node_modules/pi-oldest/node_modules/@earendil-works/pi-ai/dist/models.generated.js",
};

export const PRICES = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 };
/** On loopback, a model with these prices is a local one. */
export const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const MODELS = {
  big: { contextWindow: 1_000_000, reasoning: true },
  "org/mid": { contextWindow: 200_000 },
  small: { contextWindow: 64_000 },
  tiny: { contextWindow: 16_000, maxTokens: 4000 },
};

const MOST_SPARES = 4;
/** A summary that takes longer to reach the provider is one that waits to be retried, or goes elsewhere. */
const ON_ITS_WAY_MS = 2000;

export class Rig {
  provider = new Provider();
  home = realpathSync(mkdtempSync(join(tmpdir(), "pac-")));
  cwd = join(this.home, "projét one");
  agentDir = join(this.home, "agent");
  /** The extensions that Pi loads, in order. */
  extensions = [ROOT];
  env = {
    PATH: dirname(process.execPath) + delimiter + process.env.PATH,
    HOME: this.home,
    USERPROFILE: this.home,
    TMPDIR: tmpdir(),
    TMUX_TMPDIR: this.home,
    LANG: "C.UTF-8",
    PI_CODING_AGENT_DIR: this.agentDir,
    PI_OFFLINE: "1",
    PI_AUTOCOMPACT_LOG: process.env.PI_AUTOCOMPACT_LOG,
  };
  processes = [];
  /** Awaited before the home is removed. */
  onStop = [];
  terminals = [];
  /** Turns wait for a summary that is on its way to the provider or back. The soak and the benchmark let them race. */
  keepsPace = false;
  #files = 0;
  #decisionsSeen = 0;
  #providers = {};
  #spares = [];
  #usualEnv = { ...this.env };

  constructor(version = NEWEST) {
    this.version = version;
    mkdirSync(this.cwd);
  }

  async start() {
    await this.provider.start();
    this.provider.pace = () => this.#pace();
    return this.models().settings();
  }

  /** A scripted turn takes a few milliseconds, so on a busy machine several could pass a summary that no real one would. */
  async #pace() {
    const isBegun = (pi) => pi.isRunning && /summarizing/.test(pi.status);
    const hasArrived = () => this.provider.isSummarizing || !this.processes.some(isBegun);
    if (this.keepsPace) await until(hasArrived, undefined, ON_ITS_WAY_MS).catch(() => {});
  }

  /** `changes` are merged into the usual models, by id. */
  models(changes = {}, api = "openai-completions", fields = {}) {
    const models = Object.keys({ ...MODELS, ...changes }).map((id) => {
      return { id, maxTokens: 16_000, input: ["text", "image"], cost: PRICES, ...MODELS[id], ...changes[id] };
    });
    for (const { id, contextWindow } of models) this.provider.windows[id] = contextWindow;
    return this.#serve("loopback", { api, models, ...fields });
  }

  /** Points a provider of Pi's own catalogue at the loopback server. Gives the model, with the `key` that `--model` takes. */
  async catalogue(provider, modelId) {
    const { MODELS: catalogue } = await import(pathToFileURL(join(ROOT, CATALOGUES[this.version])).href);
    const model = catalogue[provider]?.[modelId];
    if (!model) throw new Error(`The catalogue of Pi ${this.version} has no ${provider}/${modelId}`);
    this.provider.windows[modelId] = model.contextWindow;
    if (provider === "openai-codex" && !this.#providers[provider]) {
      const { codexLogin, serveSockets } = await import("./codex.ts");
      this.write(join(this.agentDir, "auth.json"), { [provider]: codexLogin() });
      serveSockets(this.provider.server, this.provider.url);
    }
    this.#serve(provider);
    return { ...model, key: `${provider}/${modelId}` };
  }

  #serve(provider, fields) {
    this.#providers[provider] = { baseUrl: this.provider.url, apiKey: "none", ...fields };
    this.write(join(this.agentDir, "models.json"), { providers: this.#providers });
    return this;
  }

  settings(settings = {}) {
    const usual = { defaultProvider: "loopback", defaultModel: "big", retry: { enabled: false }, quietStartup: true };
    this.settingsPath = this.write(join(this.agentDir, "settings.json"), {
      ...usual,
      lastChangelogVersion: "99.0.0",
      ...settings,
    });
    return this;
  }

  /** Paths are relative to the project. */
  write(path, content) {
    const file = resolve(this.cwd, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
    return file;
  }

  /** Loads `factory` as another extension. It is copied as source, so it can use nothing from around it. */
  extension(factory, { name = `other-${this.#files++}`, isFirst = false } = {}) {
    // Pi loads a compiler for a file of TypeScript that it has not seen, which takes half as long as its whole start.
    const [file, source] = String(factory).includes("import(")
      ? [`${name}.ts`, `export default ${factory}`]
      : [`${name}.cjs`, `"use strict"; module.exports = ${factory}`];
    this.extensions[isFirst ? "unshift" : "push"](this.write(join(this.home, file), source));
    return this;
  }

  /** Logs the decisions of each Pi that starts from now on. */
  logs() {
    this.env.PI_AUTOCOMPACT_LOG = this.write(join(this.home, "decisions.jsonl"), "");
    this.#decisionsSeen = 0;
    return this;
  }

  /** Waits for a decision that passes `check` among those made since the last call. */
  async decided(check) {
    const all = () => readFileSync(this.env.PI_AUTOCOMPACT_LOG, "utf8").split("\n").slice(0, -1);
    await until(
      () =>
        all()
          .slice(this.#decisionsSeen)
          .map((line) => JSON.parse(line))
          .some(check),
      () => all().slice(-5).join("\n"),
    );
    this.#decisionsSeen = all().length;
  }

  /** The arguments that resume `session`. */
  resume(session) {
    this.sessionPath = this.write(join(this.home, `sessions/${this.#files++}.jsonl`), session.toText(this.cwd));
    return ["--session", this.sessionPath];
  }

  /** A call that reads a new file. */
  read(text) {
    const path = `file-${this.#files++}.txt`;
    this.write(path, typeof text === "number" ? prose(text, path) : text);
    return ["read", { path }];
  }

  /** Scripts `count` turns that each read `tokens`. */
  reads(count, tokens, more = {}) {
    for (let n = 0; n < count; n++) this.provider.script.push({ calls: [this.read(tokens)], ...more });
    return this;
  }

  command(...args) {
    return [process.execPath, PI[this.version], ...this.extensions.flatMap((path) => ["-e", path]), ...args];
  }

  /** A start takes five times as long as a change of session, so it takes a Pi from an earlier test if one will do. */
  async rpc(...args) {
    const at = args.indexOf("--session");
    const key = this.#keyOf(at < 0 ? args : args.toSpliced(at, 2));
    const spare = this.#spares.find((pi) => pi.key === key && pi.isRunning);
    if (spare) {
      this.#spares = this.#spares.filter((pi) => pi !== spare);
      spare.faults = [];
      this.processes.push(spare.forget());
      await (at < 0 ? spare.send("new_session") : spare.send("switch_session", { sessionPath: args[at + 1] }));
      return spare;
    }
    const [node, ...rest] = this.command("--mode", "rpc", ...args);
    const pi = Object.assign(new RpcPi(spawn(node, rest, { cwd: this.cwd, env: this.env })), {
      key,
      pace: () => this.#pace(),
    });
    this.processes.push(pi);
    await pi.send("get_state");
    return pi;
  }

  /** All that Pi reads only at its start. */
  #keyOf(args) {
    const extensions = this.extensions.map((path) => (statSync(path).isFile() ? readFileSync(path, "utf8") : path));
    return JSON.stringify([extensions, args, this.env]);
  }

  /** Like `rpc` on `session`, but also in a Pi of this test. Pi reads its files and extensions anew. */
  async open(session) {
    const pi = this.processes.findLast((pi) => pi.key === this.#keyOf([]) && pi.isRunning) ?? (await this.rpc());
    const sessionPath = typeof session === "string" ? session : this.resume(session)[1];
    await pi.forget().send("switch_session", { sessionPath });
    // Pi restores the model only of a session that has messages.
    const { provider, model } = session.author ?? {};
    if (session.entries?.length === 1) await pi.setModel(model, provider);
    return pi;
  }

  /** Starts over with a new provider and the usual files. Running processes become spares. */
  async renew() {
    this.terminals.splice(0).forEach((terminal) => terminal.close());
    await Promise.all(this.onStop.splice(0).map((stop) => stop()));
    for (const pi of this.processes.splice(0)) {
      const canBeUsed = pi.isRunning && (await pi.isAtRest());
      if (canBeUsed) this.#spares.push(pi);
      else pi.child.kill("SIGKILL");
    }
    for (const pi of this.#spares.splice(0, this.#spares.length - MOST_SPARES)) pi.child.kill("SIGKILL");
    this.provider.stop();
    // A spare may still write to the folder of its last session.
    const files = globSync(["projét one/{*,.*}", "agent/{*,.*}", "**/sessions/**/*.jsonl"], { cwd: this.home });
    for (const path of files.filter((path) => basename(path) !== "sessions"))
      rmSync(join(this.home, path), { recursive: true, force: true });
    Object.assign(this, {
      provider: new Provider(),
      extensions: [ROOT],
      env: { ...this.#usualEnv },
      screenSize: undefined,
    });
    this.#providers = {};
    return this.start();
  }

  print(...args) {
    return this.run(this.command("-p", ...args));
  }

  async run([program, ...args], options = {}) {
    const child = spawn(program, args, {
      cwd: this.cwd,
      env: this.env,
      stdio: ["ignore", "pipe", "pipe"],
      timeout: 90_000,
      ...options,
    });
    const [stdout, stderr, [code, signal]] = await Promise.all([
      readText(child.stdout),
      readText(child.stderr),
      once(child, "close"),
    ]);
    if (signal) throw new Error(`${basename(program)} was ended by ${signal}\n${stderr}`);
    return { stdout, stderr, code };
  }

  async tui(...args) {
    const terminal = new Terminal(
      join(this.home, `tmux-${this.#files++}`),
      this.command(...args),
      this,
      this.screenSize,
    );
    this.terminals.push(terminal);
    await terminal.started();
    return terminal;
  }

  async stop() {
    this.terminals.forEach((terminal) => terminal.close());
    this.processes.push(...this.#spares);
    this.processes.forEach((pi) => pi.child.kill("SIGKILL"));
    await Promise.all(this.processes.map((pi) => pi.exited));
    this.provider.stop();
    await Promise.all(this.onStop.map((stop) => stop()));
    rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }
}
