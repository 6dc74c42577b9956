// A strict provider on loopback. It counts tokens its own way, refuses oversized requests and unpaired tool calls,
// applies each model's rule for earlier reasoning, and keeps a prefix cache that expires.
import { hash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { zstdDecompressSync } from "node:zlib";
import { admitReasoning, reasoningRule, sign } from "./reasoning.ts";
import { protocolFor, toEvent } from "./wire.ts";

/** Makes requests arrive up to this late, which shows the tests that count on their order. */
const JITTER_MS = Number(process.env.JITTER_MS ?? 0);

/** Three ASCII characters a token and one of any other, where Pi assumes four of either. */
export function countTokens(text) {
  const wide = (Buffer.byteLength(text) - text.length) / 2;
  return Math.ceil((text.length - wide) / 3 + wide);
}

/** The least that has a summary's length and shape, so that it passes for any history. It holds no names. */
export function mockSummary(label) {
  return `## Goal
${label}

## Progress
- The work went as the person asked, one step after another, and nothing stands in its way so far.

## Next Steps
1. Take up what is left from where the newest messages leave off.`;
}

function kindOf(body, messages) {
  if (messages[0].text.includes("context summarization assistant")) return "summary";
  if (messages.findLast(({ role }) => role !== "system")?.text.startsWith("Pause the task.")) return "cached";
  return (body.max_tokens ?? body.max_completion_tokens ?? body.max_output_tokens) <= 16 ? "capped" : "agent";
}

const isSummary = ({ kind }) => kind === "summary" || kind === "cached";

const errorBody = (error) =>
  JSON.stringify({ error: typeof error === "string" ? { type: "error", message: error } : error });

function copilotObjection(headers, text) {
  const lacksVision =
    headers["copilot-integration-id"] && text.includes("[image]") && !headers["copilot-vision-request"];
  return lacksVision ? "missing required Copilot-Vision-Request header for vision requests" : undefined;
}

function hasUnpairedCall(messages) {
  const open = new Set();
  for (const { role, text, calls, results } of messages) {
    // Pi papers over a missing result with this text.
    if (results.some((id) => !open.delete(id)) || (role === "tool" && text === "No result provided")) return true;
    if (open.size > 0 && role === "user") return true;
    calls.forEach((id) => open.add(id));
  }
  return open.size > 0;
}

/**
 * A reply is `{ text, calls: [[name, args]], reasoning: tokens, isCutOff, usage }`, or a fault: `{ status, error }`,
 * `{ midStream, error }`, `{ hasHidden }`, `{ keepAliveMs }`, `{ drop }` or `{ stall }`. An `error` is a message, a whole error object, or null for no body.
 * A reply may have a `delay` in ms, and may be a promise or a function of the request.
 */
export class Provider {
  requests = [];
  /** The agent's next replies. After them it answers with `agent`. */
  script = [];
  agent = () => ({ text: "Done." });
  summarize = () => ({ text: mockSummary(`SUMMARY-${this.summaries.length}`) });
  /** What the server really accepts, by model. */
  windows = {};
  maxBytes = Infinity;
  cacheLifetimeMs = 300_000;
  now = () => Date.now();
  count = countTokens;
  /** Long runs keep only the numbers of each request. */
  keepsText = true;
  /** Puts the request to a real server, and gives the reply with that server's usage or fault. */
  relay = (_body, reply, _signal) => reply;
  /** A further rule of the server's, for every kind of request. It gives `{ status, error }` to refuse one. */
  rule = (_request) => undefined;
  /** Like Ollama, the server keeps only this much of a prompt, and reports what it kept. */
  truncatesAt = Infinity;
  /** Answers a GET, or a POST to Ollama's own API, as local servers do. It gives the body, or nothing for a 404. */
  tells = (_path, _posted) => undefined;
  /** Awaited before the agent gets a reply. */
  pace = async () => {};
  questions = [];
  /** The names of tools that are not counted. */
  freeTools = [];
  #open = new Set();
  #cache = new Map();
  server = createServer((incoming, response) => {
    this.#serve(incoming, response).catch((error) => {
      if (error.code !== "ECONNRESET" && error.name !== "AbortError") throw error;
    });
  });

  async start() {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${this.server.address().port}`;
    return this;
  }

  stop() {
    this.server.close();
    this.server.closeAllConnections();
  }

  /** The agent's requests that were not refused. */
  get turns() {
    return this.requests.filter((request) => request.kind === "agent" && !request.refused);
  }

  get summaries() {
    return this.requests.filter(isSummary);
  }

  get isSummarizing() {
    return [...this.#open].some(isSummary);
  }

  get refusals() {
    return this.requests.flatMap((request) => request.refused ?? []);
  }

  async #tell(path, response, posted) {
    this.questions.push(path);
    const body = await this.tells(path, posted);
    response.writeHead(body ? 200 : 404, { "content-type": "application/json" });
    response.end(JSON.stringify(body ?? {}));
  }

  async #serve(incoming, response) {
    if (incoming.method === "GET") return this.#tell(incoming.url, response);
    const arrivedAt = performance.now();
    const bytes = await buffer(incoming);
    if (incoming.url === "/api/generate") return this.#tell(incoming.url, response, bytes);
    const raw = String(incoming.headers["content-encoding"] === "zstd" ? zstdDecompressSync(bytes) : bytes);
    const body = { model: incoming.url.match(/\/models?\/([^/:]+)/)?.[1], ...JSON.parse(raw) };
    const protocol = protocolFor(incoming.url, body);
    const messages = protocol.read(body);
    const isLate = JITTER_MS > 0 && Math.random() < (kindOf(body, messages) === "agent" ? 0.1 : 0.7);
    if (isLate) await pause(Math.random() * JITTER_MS);
    const tools = JSON.stringify(
      body.tools?.filter((tool) => !this.freeTools.includes((tool.function ?? tool).name)) ?? "",
    );
    const rule = reasoningRule(body.model, protocol.isChatCompletions);
    const removed = admitReasoning(rule, hash("sha1", body.model + tools), messages);
    const sizes = [{ text: tools, reasoning: 0 }, ...messages].map(
      ({ text, reasoning }) => this.count(text) + reasoning + 3,
    );
    const tokens = sizes.reduce((sum, size) => sum + size);
    const request = { model: body.model, kind: kindOf(body, messages), tokens, arrivedAt };
    const text = messages.map((message) => message.text).join("\n");
    const contents = { raw, body, headers: incoming.headers, messages, text };
    if (this.keepsText) Object.assign(request, contents);
    // The requests that the server was still working on when this one came.
    Object.defineProperty(request, "beside", { value: [...this.#open] });
    this.#open.add(request);
    response.on("close", () => {
      this.#open.delete(request);
      Object.defineProperty(request, "closedAt", { value: performance.now() });
    });
    const id = this.requests.push(request);
    this.onRequest?.({ ...request, ...contents });
    const closed = new AbortController();
    response.on("close", () => ((request.wasAborted = !response.writableEnded), closed.abort()));

    const refuse = (status, message) => {
      response.writeHead(status, { "content-type": "application/json" });
      response.end(message === null ? "" : errorBody(message));
    };
    const window = this.windows[body.model];
    if (raw.length > this.maxBytes) return refuse(413, (request.refused = "Payload Too Large"));
    if (tokens > window) {
      return refuse(400, (request.refused = `prompt is too long: ${tokens} tokens > ${window} maximum`));
    }
    if (hasUnpairedCall(messages)) return refuse(400, (request.refused = "unpaired tool call"));
    const objection = protocol.objection?.(body, messages, removed) ?? copilotObjection(incoming.headers, text);
    if (objection) return refuse(400, (request.refused = objection));
    const broken = this.rule({ ...request, ...contents, beside: request.beside });
    if (broken) {
      request.refused = broken.error?.message ?? broken.error ?? `${broken.status} with no body`;
      return refuse(broken.status, broken.error);
    }

    const writesCache = request.kind !== "summary";
    const expiresAt = this.now() + this.cacheLifetimeMs;
    request.cached = writesCache ? this.#readCache(messages, sizes) : 0;
    const planned = { agent: () => this.script.shift() ?? this.agent, capped: () => ({ text: ".", isCutOff: true }) };
    let reply = planned[request.kind]?.() ?? this.summarize;
    if (request.kind === "agent") await this.pace();
    reply = await (typeof reply === "function" ? reply({ ...request, ...contents }) : reply);
    reply = await this.relay(body, reply, closed.signal);
    if (reply.error) request.error = reply.error.message ?? reply.error;
    if (reply.delay) await pause(reply.delay, undefined, { ref: false });
    // As Anthropic documents, what a request writes can be read only once its response has begun.
    if (writesCache) for (const { prefix } of messages) this.#extendCache(prefix, expiresAt);
    if (reply.status)
      return refuse(reply.status, reply.error === undefined ? `${reply.status} server error` : reply.error);

    const calls = (reply.calls ?? []).map(([name, args], n) => ({
      id: `call_${id}_${n}`,
      name,
      json: JSON.stringify(args),
    }));
    const { reasoning = 0 } = reply;
    const output = reasoning + this.count((reply.text ?? "") + calls.map((call) => call.json).join(""));
    const prompt = Math.min(tokens, this.truncatesAt);
    const usage = { prompt, cached: prompt < tokens ? 0 : request.cached, output, reasoning, ...reply.usage };
    const signature = reasoning > 0 && rule !== "hidden" && sign(reasoning, messages.at(-1).prefix);
    const events = protocol
      .write({ text: "", ...reply, id, model: body.model, calls, usage, writesCache, signature, removed })
      .map(protocol.frame ?? toEvent);
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (reply.midStream) return response.end(`event: error\ndata: ${errorBody(reply.error)}\n\n`);
    if (reply.keepAliveMs) {
      // Comments hold the connection open, and `trickles` sends real text as slowly.
      const beat = reply.trickles ? toEvent({ choices: [{ index: 0, delta: { content: " " } }] }) : ": keep-alive\n\n";
      const timer = setInterval(() => response.write(beat), reply.keepAliveMs).unref();
      response.on("close", () => clearInterval(timer));
      await (reply.trickles ?? new Promise(() => {}));
      clearInterval(timer);
    }
    if (reply.stall || reply.drop) return response.write(events[0], () => reply.drop && response.destroy());
    response.end(Buffer.concat(events.map((event) => Buffer.from(event))));
    Object.assign(request, { usage, answeredAt: performance.now() });
  }

  #extendCache(prefix, expiresAt) {
    this.#cache.set(prefix, Math.max(expiresAt, this.#cache.get(prefix) ?? 0));
  }

  #readCache(messages, sizes) {
    const now = this.now();
    let size = sizes[0];
    let cached = 0;
    for (const [index, { prefix }] of messages.entries()) {
      size += sizes[index + 1];
      if (this.#cache.get(prefix) >= now) cached = size;
    }
    return cached;
  }
}
