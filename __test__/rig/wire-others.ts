// Google's, Bedrock's and Mistral's protocols, with the rules that their docs state.
import { crc32 } from "node:zlib";

const pick = (blocks, key) => blocks.flatMap((block) => block[key] ?? []);
const joined = (blocks) => pick(blocks, "text").join("");

export const google = {
  read: (body) => [
    { role: "system", text: joined(body.systemInstruction?.parts ?? []), calls: [], results: [] },
    ...body.contents.map(({ role, parts }) => {
      const calls = pick(parts, "functionCall");
      const results = pick(parts, "functionResponse");
      return {
        role: results.length ? "tool" : role.replace("model", "assistant"),
        text:
          joined(parts) +
          calls.map(({ args }) => JSON.stringify(args)).join("") +
          results.map(({ response }) => response.output).join(""),
        calls: calls.map(({ name }) => name),
        results: results.map(({ name }) => name),
      };
    }),
  ],
  objection: ({ contents }) =>
    contents.some(({ role, parts }) => !["user", "model"].includes(role) || parts.length === 0) ||
    contents.at(-1).role !== "user"
      ? "Please ensure that multiturn requests end with a user role or a function response."
      : undefined,
  write({ text, calls, usage }) {
    const parts = [
      ...(text ? [{ text }] : []),
      ...calls.map(({ name, json }) => ({ functionCall: { name, args: JSON.parse(json) } })),
    ];
    const usageMetadata = {
      promptTokenCount: usage.prompt,
      cachedContentTokenCount: usage.cached,
      candidatesTokenCount: usage.output,
      totalTokenCount: usage.prompt + usage.output,
    };
    return [{ candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }], usageMetadata }];
  },
};

export const bedrock = {
  read: (body) =>
    [{ role: "system", content: body.system }, ...body.messages].map(({ role, content }) => {
      const calls = pick(content, "toolUse");
      const results = pick(content, "toolResult");
      return {
        role: results.length ? "tool" : role,
        text:
          joined(content) + calls.map(({ input }) => JSON.stringify(input)).join("") + joined(pick(results, "content")),
        calls: pick(calls, "toolUseId"),
        results: pick(results, "toolUseId"),
      };
    }),
  objection(body, messages) {
    if (JSON.stringify(body).split('"cachePoint"').length > 5)
      return "A maximum of 4 blocks with cache_control may be provided.";
    if (messages.some(({ calls }) => calls.length) && !body.toolConfig)
      return "The toolConfig field must be defined when using toolUse blocks.";
  },
  write: ({ text, calls, usage }) => [
    ["messageStart", { role: "assistant" }],
    ...(text
      ? [
          ["contentBlockDelta", { contentBlockIndex: 0, delta: { text } }],
          ["contentBlockStop", { contentBlockIndex: 0 }],
        ]
      : []),
    ...calls.flatMap(({ id, name, json }, n) => [
      ["contentBlockStart", { contentBlockIndex: n + 1, start: { toolUse: { toolUseId: id, name } } }],
      ["contentBlockDelta", { contentBlockIndex: n + 1, delta: { toolUse: { input: json } } }],
      ["contentBlockStop", { contentBlockIndex: n + 1 }],
    ]),
    ["messageStop", { stopReason: calls.length ? "tool_use" : "end_turn" }],
    [
      "metadata",
      {
        usage: {
          inputTokens: usage.prompt - usage.cached,
          cacheReadInputTokens: usage.cached,
          outputTokens: usage.output,
          totalTokens: usage.prompt + usage.output,
        },
      },
    ],
  ],
  /** One message of AWS's event stream. */
  frame([type, data]) {
    const word = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
    const header = ([name, value]) => [name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)];
    const headers = Buffer.from(Object.entries({ ":event-type": type, ":message-type": "event" }).flatMap(header));
    const body = Buffer.from(JSON.stringify(data));
    const prelude = Buffer.concat([word(16 + headers.length + body.length), word(headers.length)]);
    const message = Buffer.concat([prelude, word(crc32(prelude)), headers, body]);
    return Buffer.concat([message, word(crc32(message))]);
  },
};

export const mistralObjection = ({ messages }) =>
  messages.some(({ role }, n) => role === "user" && messages[n - 1]?.role === "tool")
    ? "Unexpected role 'user' after role 'tool'"
    : undefined;
