// The agent's last request as it left Pi, after every filter, so that a summary can repeat it and add nothing else.
import {
  type Message,
  normalizeContext,
  type SimpleStreamOptions,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { withMessageAdded } from "./internals/payload.ts";
import { keyOf, type PiModel } from "./models.ts";
import { field } from "./stored.ts";

/** The APIs on which a summary on the cached prefix has been tested. */
const CACHING_APIS = [
  "openai-completions",
  "anthropic-messages",
  "openai-responses",
  "openai-codex-responses",
  "azure-openai-responses",
  "google-generative-ai",
  "google-vertex",
  "bedrock-converse-stream",
  "mistral-conversations",
];
const IMAGE_TYPES: unknown[] = ["image", "image_url", "input_image"];

const IMAGE_STAND_IN: Message = {
  role: "user",
  content: [{ type: "image", data: "", mimeType: "image/png" }],
  timestamp: 0,
};

export interface SideRequest {
  context: TranscriptContext;
  options: SimpleStreamOptions;
}

export class LastRequest {
  #isExpected = false;
  #sent: { model: string; payload: unknown; hasFailed?: boolean } | undefined;

  #payloadBefore: unknown;

  /** Only the next request is the agent's. Later ones are Pi's cache refreshes, capped at one token. */
  expect(isWanted: boolean): void {
    this.#isExpected = isWanted;
    this.#payloadBefore = isWanted ? this.#sent?.payload : undefined;
    this.#sent = undefined;
  }

  get isExpected(): boolean {
    return this.#isExpected;
  }

  /** The agent's last two requests on this branch, the older first. */
  get payloads(): [unknown, unknown] | undefined {
    return this.#payloadBefore && this.#sent ? [this.#payloadBefore, this.#sent.payload] : undefined;
  }

  notePayload(payload: unknown, ctx: ExtensionContext): void {
    if (this.#isExpected) this.#sent = { model: keyOf(ctx.model), payload };
    this.#isExpected = false;
  }

  /** With an instruction added it would fail as well. */
  noteFailure(): void {
    if (this.#sent) this.#sent.hasFailed = true;
  }

  knowsFormatOf(model: PiModel | undefined): boolean {
    return CACHING_APIS.includes(model?.api ?? "");
  }

  canRepeat(model: PiModel | undefined): boolean {
    return this.knowsFormatOf(model) && this.#sent?.model === keyOf(model) && !this.#sent.hasFailed;
  }

  /** Take it at once: the agent's next request replaces it, and is in no cache until it has been answered. */
  get payload(): unknown {
    return this.#sent?.payload;
  }
}

/** The agent's request `payload` with one more message, `text`. `needsAnswer`: that may not follow a tool's result at once. */
export function repeated(payload: unknown, text: string, needsAnswer: boolean, ctx: ExtensionContext): SideRequest {
  if (!payload) throw new Error("the agent's last request is no longer at hand");
  // Pi tells Copilot of an image by what the context holds, not the payload.
  const image = ctx.model?.provider === "github-copilot" && hasImage(Object.values(Object(payload)));
  const messages: Message[] = [{ role: "user", content: text, timestamp: 0 }, ...(image ? [IMAGE_STAND_IN] : [])];
  const options = {
    onPayload: (built: unknown) => withMessageAdded(payload, built, text, needsAnswer),
    sessionId: ctx.sessionManager.getSessionId(),
    // The agent's next request continues its last one on the server. Codex keeps that state per socket.
    disableContinuation: true,
    transport: "sse",
  } as const;
  return { context: normalizeContext({ messages }), options };
}

function hasImage(part: unknown): boolean {
  if (Array.isArray(part)) return part.some(hasImage);
  if (typeof part !== "object" || !part) return false;
  return IMAGE_TYPES.includes(field(part, "type")) || hasImage(field(part, "content") ?? field(part, "output"));
}
