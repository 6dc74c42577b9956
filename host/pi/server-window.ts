// The window that a local model's server really has.
//
// A server describes the model as its last client loaded it, and that may not have been us. So a window counts only
// when it is told right after the model has answered us, and only for as long as the server goes on telling the same.

import { setTimeout as pause } from "node:timers/promises";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Model } from "#native";
import { keyOf, type PiModel } from "./models.ts";
import { field } from "./stored.ts";

/** How long the agent waits for the server's word, and how long we do. */
const HOLD_MS = 500;
const TIMEOUT_MS = 5000;

interface Question {
  path: string;
  /** This kind of server refuses a prompt that is too large. Others may drop its front. */
  refusesExcess: boolean;
  windowIn(answer: unknown, modelId: string): unknown;
}

const listed = (value: unknown, key: string): unknown[] => [field(value, key) ?? []].flat();

const QUESTIONS: Question[] = [
  {
    // llama-server
    path: "props",
    refusesExcess: true,
    windowIn: (answer) => field(field(answer, "default_generation_settings"), "n_ctx"),
  },
  {
    // vLLM, SGLang, and llama-server in router mode
    path: "v1/models",
    refusesExcess: true,
    windowIn(answer, id) {
      const model = listed(answer, "data").find((one) => field(one, "id") === id);
      return field(model, "max_model_len") ?? field(field(model, "meta"), "n_ctx");
    },
  },
  {
    // Ollama
    path: "api/ps",
    refusesExcess: false,
    windowIn(answer, id) {
      const names = [id, `${id}:latest`].map((name) => name.toLowerCase());
      const model = listed(answer, "models").find((one) => names.includes(String(field(one, "name")).toLowerCase()));
      return field(model, "context_length");
    },
  },
  {
    // LM Studio, where a model is named by its key or by one of its instances
    path: "api/v1/models",
    refusesExcess: false,
    windowIn(answer, id) {
      const models = listed(answer, "models");
      const named = models.flatMap((one) => listed(one, "loaded_instances")).find((one) => field(one, "id") === id);
      const [first] = listed(
        models.find((one) => field(one, "key") === id),
        "loaded_instances",
      );
      return field(field(named ?? first, "config"), "context_length");
    },
  },
];

interface Told {
  question: Question;
  window: number;
}

/** What one model's server has told. */
export class Server {
  readonly #ctx: ExtensionContext;
  readonly #model: PiModel;
  readonly #closed: AbortSignal;
  #told: Told | undefined;
  #hasLostCache = false;
  /** It told nothing, and is not asked again in this run. */
  #isSilent = false;
  #isSlow = false;
  #asking = Promise.resolve();
  /** Kept, because Pi runs a key that is given as a `!command` at every use, and blocks meanwhile. */
  #headers: Promise<Record<string, string>> | undefined;

  constructor(ctx: ExtensionContext, model: PiModel, closed: AbortSignal) {
    this.#ctx = ctx;
    this.#model = model;
    this.#closed = closed;
  }

  get facts(): ServerFacts {
    return {
      servedWindow: this.#told?.window,
      refusesExcess: this.#told?.question.refusesExcess,
      hasLostCache: this.#hasLostCache,
    };
  }

  runStarted(): void {
    this.#isSilent = false;
  }

  answered(): void {
    this.#hasLostCache = false;
    if (this.#isSilent) return;
    this.#inTurn(async () => {
      this.#told = await this.#ask(this.#told ? [this.#told.question] : QUESTIONS);
      this.#isSilent = !this.#told;
    });
  }

  async confirm(): Promise<void> {
    this.#inTurn(async () => {
      const told = this.#told;
      if (!told || (await this.#ask([told.question]))?.window === told.window) return;
      this.#told = undefined;
      this.#hasLostCache = true;
    });
    if (!this.#isSlow) await Promise.race([this.#asking, pause(HOLD_MS, undefined, { ref: false })]);
  }

  #inTurn(work: () => Promise<void>): void {
    this.#asking = this.#asking.then(work);
  }

  async #ask(questions: Question[]): Promise<Told | undefined> {
    const slowness = setTimeout(() => (this.#isSlow = true), HOLD_MS).unref();
    const startedAt = performance.now();
    const told = await Promise.any(questions.map((question) => this.#askOne(question))).catch(() => undefined);
    clearTimeout(slowness);
    this.#isSlow = performance.now() - startedAt > HOLD_MS;
    return told;
  }

  async #askOne(question: Question): Promise<Told> {
    const { baseUrl, id } = this.#model;
    const response = await fetch(`${baseUrl.replace(/(\/v1)?\/*$/, "")}/${question.path}`, {
      headers: await (this.#headers ??= this.#resolveHeaders()),
      redirect: "error",
      signal: AbortSignal.any([this.#closed, AbortSignal.timeout(TIMEOUT_MS)]),
    });
    // A key that once worked has expired.
    if (response.status === 401 && this.#told) this.#headers = undefined;
    const window = question.windowIn(await response.json(), id);
    if (!response.ok || typeof window !== "number" || !(window > 0)) throw new Error("it tells no window");
    return { question, window };
  }

  async #resolveHeaders(): Promise<Record<string, string>> {
    const auth = await this.#ctx.modelRegistry.getApiKeyAndHeaders(this.#model);
    if (!auth.ok) return {};
    return { ...(auth.apiKey && { authorization: `Bearer ${auth.apiKey}` }), ...auth.headers } as Record<
      string,
      string
    >;
  }
}

type ServerFacts = Pick<Model, "servedWindow" | "refusesExcess" | "hasLostCache">;

export class Servers {
  readonly #byModel = new Map<string, Server>();
  readonly #closed: AbortSignal;

  constructor(closed: AbortSignal) {
    this.#closed = closed;
  }

  factsOf(model: PiModel | undefined): ServerFacts | undefined {
    return this.#byModel.get(keyOf(model))?.facts;
  }

  of(ctx: ExtensionContext, model: PiModel): Server {
    const server = this.#byModel.get(keyOf(model)) ?? new Server(ctx, model, this.#closed);
    this.#byModel.set(keyOf(model), server);
    return server;
  }
}
