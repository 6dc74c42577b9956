// The agent's last request as it left Pi, after every filter, so that a summary can repeat it and add nothing else.
import type { Context, Message } from "@earendil-works/pi-ai";
import type { BeforeProviderRequestEvent, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { keyOf, type PiModel } from "./models.ts";
import { field } from "./stored.ts";

/** Where an API's payload lists the messages, and how it writes one from the user. */
interface Format {
  list: string;
  content: (text: string) => unknown;
}

const RESPONSES: Format = { list: "input", content: (text) => [{ type: "input_text", text }] };
const FORMATS: Record<string, Format | undefined> = {
  "openai-completions": { list: "messages", content: (text) => text },
  "anthropic-messages": { list: "messages", content: (text) => [{ type: "text", text }] },
  "openai-responses": RESPONSES,
  "openai-codex-responses": RESPONSES,
  "azure-openai-responses": RESPONSES,
};
const IMAGE_TYPES: unknown[] = ["image", "image_url", "input_image"];

export class LastRequest {
  #isExpected = false;
  #sent: { model: string; payload: unknown; answersUser: boolean } | undefined;

  /** Only the next request is the agent's. Later ones are Pi's cache refreshes, capped at one token. */
  expect(isWanted: boolean): void {
    this.#isExpected = isWanted;
    this.#sent = undefined;
  }

  notePayload({ payload }: BeforeProviderRequestEvent, ctx: ExtensionContext): undefined {
    if (this.#isExpected) this.#sent = { model: keyOf(ctx.model), payload, answersUser: answersUser(ctx) };
    this.#isExpected = false;
  }

  knowsFormatOf(model: PiModel | undefined): boolean {
    return !!FORMATS[model?.api ?? ""];
  }

  canRepeat(model: PiModel | undefined): boolean {
    const format = FORMATS[model?.api ?? ""];
    return !!format && this.#sent?.model === keyOf(model) && Array.isArray(field(this.#sent.payload, format.list));
  }

  /** The `payload` is to replace the body that Pi builds from the `context`, which only shapes the headers. */
  withInstruction(model: PiModel, text: string): { payload: object; context: Context } {
    const [format, sent] = [FORMATS[model.api], this.#sent];
    const messages = format && field(sent?.payload, format.list);
    if (!format || !sent || !Array.isArray(messages)) throw new Error("the agent's last request is no longer at hand");
    const at = model.api === "anthropic-messages" ? beforeSystemUpdates(messages) : messages.length;
    const list = messages.toSpliced(at, 0, { role: "user", content: format.content(text) });
    return {
      payload: Object.assign({}, sent.payload, { [format.list]: list }),
      context: { messages: [standIn(sent.answersUser, hasImage(messages))] },
    };
  }
}

/** Whether the newest message is a prompt, and not a tool's result. */
function answersUser({ sessionManager }: ExtensionContext): boolean {
  let entry = sessionManager.getLeafEntry();
  while (entry && entry.type !== "message" && entry.type !== "custom_message") {
    entry = sessionManager.getEntry(entry.parentId ?? "");
  }
  return entry?.type !== "message" || entry.message.role === "user";
}

function hasImage(part: unknown): boolean {
  if (Array.isArray(part)) return part.some(hasImage);
  if (typeof part !== "object" || !part) return false;
  return IMAGE_TYPES.includes(field(part, "type")) || hasImage(field(part, "content") ?? field(part, "output"));
}

/** Pi tells Copilot in headers whether its context holds an image, and whether the user has the last word. */
function standIn(isFromUser: boolean, withImage: boolean): Message {
  const content = [
    withImage ? ({ type: "image", data: "", mimeType: "image/png" } as const) : ({ type: "text", text: "." } as const),
  ];
  if (isFromUser) return { role: "user", content, timestamp: 0 };
  return { role: "toolResult", toolCallId: "none", toolName: "none", content, isError: false, timestamp: 0 };
}

/** Anthropic refuses a user's message after a system update. A change of effort alone may stand anywhere. */
function beforeSystemUpdates(messages: unknown[]): number {
  const end = messages.findLastIndex((message) => field(message, "role") !== "system") + 1;
  return messages.slice(end).every((message) => field(message, "output_config")) ? messages.length : end;
}
