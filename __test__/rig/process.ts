// A real Pi process in RPC mode, and what it has said.
import { once } from "node:events";
import { setTimeout as pause } from "node:timers/promises";

const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 30_000);

/** Polls until `check` gives something. `describe` says what there was instead. */
export async function until(check, describe = () => "", patienceMs = PATIENCE_MS) {
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await pause(10)) {
    const result = await check();
    if (result) return result;
  }
  throw new Error(`Timed out waiting for ${check}\n${describe()}`);
}

export class RpcPi {
  events = [];
  stderr = "";
  /** Errors of extensions and our own internal ones. They outlast `forget`. */
  faults = [];
  /** Long runs drop the events that they do not look at. */
  keeps = () => true;
  /** Awaited before a prompt counts as done. */
  pace = async () => {};
  #lastId = 0;
  #pending = new Map();

  constructor(child) {
    this.child = child;
    this.exited = once(child, "close").then(([code]) => {
      for (const { reject } of this.#pending.values()) reject(new Error(`Pi exited with ${code}\n${this.stderr}`));
      return code;
    });
    child.stdin.on("error", () => {});
    child.stderr.on("data", (chunk) => (this.stderr += chunk));
    // Not readline: it also splits at U+2028.
    let unfinished = "";
    child.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = chunk.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop();
      for (const line of lines) this.#receive(JSON.parse(line));
    });
  }

  #receive(event) {
    if (event.type === "extension_error") this.faults.push(`${event.event}: ${event.error}`);
    if (event.method === "notify" && /internal error/.test(event.message)) this.faults.push(event.message);
    if (event.type === "response") {
      this.#pending.get(event.id)?.resolve(event);
      this.#pending.delete(event.id);
    } else if (this.keeps(event)) {
      this.events.push(Object.assign(event, { seenAt: performance.now() }));
    }
  }

  get isRunning() {
    return (
      this.child.exitCode === null && this.child.signalCode === null && !this.child.killed && this.child.stdin.writable
    );
  }

  /** How it ended, unless it is running, left in good order, or was ended by the test. An addon crashes by a signal. */
  get crash() {
    const { exitCode, signalCode, killed } = this.child;
    if (signalCode) return killed && signalCode === "SIGKILL" ? undefined : `signal ${signalCode}`;
    return exitCode ? `status ${exitCode}` : undefined;
  }

  forget() {
    return Object.assign(this, { events: [], stderr: "", keeps: () => true });
  }

  /** Whether it has nothing left to do with the test that used it. */
  async isAtRest() {
    const { isStreaming, isCompacting } = await this.send("get_state");
    return !isStreaming && !isCompacting && this.#pending.size === 0;
  }

  /** Resolves with Pi's response, successful or not. */
  attempt(type, fields = {}) {
    const id = String(++this.#lastId);
    const response = Promise.withResolvers();
    this.#pending.set(id, response);
    this.child.stdin.write(`${JSON.stringify({ id, type, ...fields })}\n`);
    // Nobody waits for a command that a test means to interrupt.
    response.promise.catch(() => {});
    return response.promise;
  }

  async send(type, fields) {
    const response = await this.attempt(type, fields);
    if (!response.success) throw new Error(`${type} failed: ${response.error}`);
    return response.data;
  }

  all(type) {
    return this.events.filter((event) => event.type === type);
  }

  ui(method) {
    return this.all("extension_ui_request").filter((request) => request.method === method);
  }

  get notices() {
    return this.ui("notify").map((notice) => `${notice.notifyType}: ${notice.message}`);
  }

  get warnings() {
    return this.notices.filter((notice) => !notice.startsWith("info"));
  }

  get status() {
    return this.ui("setStatus").at(-1)?.statusText;
  }

  until(check, patienceMs) {
    const last = () => this.events.slice(-12).map((event) => event.type);
    return until(check, () => [...this.notices, last().join(), this.stderr].join("\n"), patienceMs);
  }

  notice(pattern) {
    return this.until(() => this.notices.find((notice) => pattern.test(notice)));
  }

  /** Sends a prompt and waits until that many runs have settled. */
  async prompt(message, { runs = 1, patienceMs, ...fields } = {}) {
    const settled = this.all("agent_settled").length;
    await this.send("prompt", { message, ...fields });
    await this.until(() => this.all("agent_settled").length >= settled + runs, patienceMs);
    await this.pace();
  }

  /** Runs a slash command and returns its notices. */
  async command(message) {
    const said = this.notices.length;
    await this.send("prompt", { message });
    return this.notices.slice(said).join("\n");
  }

  compact(customInstructions) {
    return this.send("compact", { customInstructions });
  }

  setModel(modelId, provider = "loopback") {
    return this.attempt("set_model", { provider, modelId });
  }

  async model() {
    return (await this.send("get_state")).model.id;
  }

  /** Waits for the next unanswered dialog. */
  async question() {
    const request = await this.until(() => this.ui("confirm").find((request) => !request.isTaken));
    request.isTaken = true;
    const reply = (fields) => `${JSON.stringify({ type: "extension_ui_response", id: request.id, ...fields })}\n`;
    return { ...request, answer: (confirmed) => void this.child.stdin.write(reply({ confirmed })) };
  }

  /** Runs a command that opens the editor, and saves what `change` makes of the text, or cancels for undefined. Returns the notices. */
  async edit(change, command = "/autocompact edit") {
    const opened = this.ui("editor").length;
    let notices;
    const done = this.command(command).then((text) => (notices = text));
    await this.until(() => notices !== undefined || this.ui("editor")[opened]);
    const request = this.ui("editor")[opened];
    if (request) {
      const value = await change(request.prefill);
      const answer = value === undefined ? { cancelled: true } : { value };
      this.child.stdin.write(`${JSON.stringify({ type: "extension_ui_response", id: request.id, ...answer })}\n`);
    }
    return done;
  }

  async entries(type) {
    const { entries } = await this.send("get_entries");
    return entries.filter((entry) => !type || entry.type === type);
  }

  async compactions() {
    return this.entries("compaction");
  }

  /** The data of our lines in the session. */
  async notes() {
    return (await this.entries("custom"))
      .filter((entry) => entry.customType === "pi-autocompact")
      .map((entry) => entry.data);
  }

  answer() {
    return this.send("get_last_assistant_text").then((data) => data.text);
  }

  quit() {
    this.child.stdin.end();
    return this.exited;
  }
}
