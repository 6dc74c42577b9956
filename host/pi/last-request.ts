// The agent's last request as it left Pi, after every filter, so that a summary can repeat it and add nothing else.
import type { ProviderHeaders } from "@earendil-works/pi-ai";
import type {
  BeforeProviderHeadersEvent,
  BeforeProviderRequestEvent,
  ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import { keyOf, type PiModel } from "./models.ts";
import { field } from "./stored.ts";

/** For each API: where its payload lists the messages, and how it writes one from the user. */
const FORMATS: Record<string, { list: string; content: (text: string) => unknown } | undefined> = {
  "openai-completions": { list: "messages", content: (text) => text },
  "anthropic-messages": { list: "messages", content: (text) => [{ type: "text", text }] },
  "openai-responses": { list: "input", content: (text) => [{ type: "input_text", text }] },
};

export class LastRequest {
  #isExpected = false;
  #sent: { model: string; payload: unknown } | undefined;
  #headers: { provider: string | undefined; values: ProviderHeaders } | undefined;

  /** Only the next request is the agent's. Later ones are Pi's cache refreshes, capped at one token. */
  expect(isWanted: boolean): void {
    this.#isExpected = isWanted;
    this.#sent = undefined;
  }

  notePayload({ payload }: BeforeProviderRequestEvent, ctx: ExtensionContext): undefined {
    if (this.#isExpected) this.#sent = { model: keyOf(ctx.model), payload };
    this.#isExpected = false;
  }

  noteHeaders({ headers }: BeforeProviderHeadersEvent, ctx: ExtensionContext): void {
    // Under a virtual model, the provider that these headers are meant for is unknown.
    this.#headers = ctx.model?.api === "pi-virtual" ? undefined : { provider: ctx.model?.provider, values: headers };
  }

  /** Our requests bypass the hook where other extensions add headers, such as a gateway's. */
  headersFor(model: PiModel): ProviderHeaders {
    return this.#headers?.provider === model.provider ? this.#headers.values : {};
  }

  canRepeat(model: PiModel | undefined): boolean {
    const format = FORMATS[model?.api ?? ""];
    return !!format && this.#sent?.model === keyOf(model) && Array.isArray(field(this.#sent.payload, format.list));
  }

  withInstruction(model: PiModel, text: string): object {
    const [format, payload] = [FORMATS[model.api], this.#sent?.payload];
    const messages = format && field(payload, format.list);
    if (!format || !Array.isArray(messages)) throw new Error("the agent's last request is no longer at hand");
    return Object.assign({}, payload, {
      [format.list]: [...messages, { role: "user", content: format.content(text) }],
    });
  }
}
