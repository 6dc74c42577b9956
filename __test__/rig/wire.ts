// The three provider protocols: a request as a list of plain messages, and a reply as server-sent events.

import { bedrock, google, mistralObjection } from "./wire-others.ts";

/** Providers that sign reasoning show only a summary of it. */
const REASONING_SUMMARY = "Weighing what to do next.";

const textOf = (content) =>
  typeof content === "string"
    ? content
    : (content ?? []).map((block) => block.text ?? (block.type.includes("image") ? "[image]" : "")).join("");

const completions = {
  isChatCompletions: true,
  read: (body) =>
    body.messages.map((message) => ({
      role: message.role === "developer" ? "system" : message.role,
      text: [
        message.reasoning_content,
        textOf(message.content),
        ...(message.tool_calls ?? []).map((call) => call.function.arguments),
      ].join(""),
      calls: (message.tool_calls ?? []).map((call) => call.id),
      results: message.tool_call_id ? [message.tool_call_id] : [],
    })),
  write({ text, calls, isCutOff, hasHidden, usage, signature }) {
    const tool_calls = calls.map(({ id, name, json }, index) => {
      return { index, id, type: "function", function: { name, arguments: json } };
    });
    const finish_reason = hasHidden ? "content_filter" : isCutOff ? "length" : calls.length ? "tool_calls" : "stop";
    return [
      ...(signature ? [{ choices: [{ index: 0, delta: { reasoning_content: "hm ".repeat(usage.reasoning) } }] }] : []),
      { choices: [{ index: 0, delta: { role: "assistant", content: text, ...(calls.length && { tool_calls }) } }] },
      {
        choices: [{ index: 0, delta: {}, finish_reason }],
        usage: {
          prompt_tokens: usage.prompt,
          completion_tokens: usage.output,
          prompt_tokens_details: { cached_tokens: usage.cached },
          ...(!usage.hidesReasoning && { completion_tokens_details: { reasoning_tokens: usage.reasoning } }),
        },
      },
    ];
  },
};

const responses = {
  read: (body) =>
    [...(body.instructions ? [{ role: "system", content: body.instructions }] : []), ...body.input]
      .filter((item) => item.type !== "configuration_update")
      .map((item) => ({
        role:
          { function_call: "assistant", reasoning: "assistant", function_call_output: "tool" }[item.type] ??
          item.role.replace("developer", "system"),
        signatures: item.encrypted_content ? [item.encrypted_content] : [],
        text: item.arguments ?? textOf(item.output ?? item.content),
        calls: item.type === "function_call" ? [item.call_id] : [],
        results: item.type === "function_call_output" ? [item.call_id] : [],
      })),
  write({ id, model, text, calls, isCutOff, usage, writesCache, signature, removed }) {
    // From GPT-5.6 on, writing the cache has a price of its own.
    const written = writesCache && /gpt-(5\.6|6)/.test(model) ? usage.prompt - usage.cached : 0;
    const summary = [{ type: "summary_text", text: REASONING_SUMMARY }];
    const content = [{ type: "output_text", text, annotations: [] }];
    const output = [
      ...(signature ? [{ type: "reasoning", id: `rs_${id}`, summary, encrypted_content: signature }] : []),
      ...(text ? [{ type: "message", id: `msg_${id}`, role: "assistant", status: "completed", content }] : []),
      ...calls.map((call) => {
        return { type: "function_call", id: `fc_${call.id}`, call_id: call.id, name: call.name, arguments: call.json };
      }),
    ];
    const response = {
      id: `resp_${id}`,
      status: isCutOff ? "incomplete" : "completed",
      incomplete_details: isCutOff ? { reason: "max_output_tokens" } : null,
      output,
      usage: {
        input_tokens: usage.prompt,
        output_tokens: usage.output,
        input_tokens_details: { cached_tokens: usage.cached, cache_write_tokens: written },
        output_tokens_details: { reasoning_tokens: usage.reasoning },
      },
      input_transformations: removed.map(({ reason }) => ({ type: "reasoning", action: "removed", reason })),
    };
    return [
      { type: "response.created", response: { id: response.id } },
      ...output.flatMap((item, output_index) => [
        { type: "response.output_item.added", output_index, item: { ...item, content: [] } },
        { type: "response.output_item.done", output_index, item },
      ]),
      { type: "response.completed", response },
    ];
  },
};

const anthropic = {
  read: (body) =>
    [{ role: "system", content: body.system }, ...body.messages.filter((message) => !message.output_config)].map(
      ({ role, content }) => {
        const blocks = (type) => (Array.isArray(content) ? content.filter((block) => block.type === type) : []);
        const calls = blocks("tool_use");
        const results = blocks("tool_result");
        const parts = [textOf(content), ...calls.map((call) => JSON.stringify(call.input))];
        return {
          role: results.length ? "tool" : role,
          text: [...parts, ...results.map((result) => textOf(result.content))].join(""),
          signatures: blocks("thinking").map((block) => block.signature),
          calls: calls.map((call) => call.id),
          results: results.map((result) => result.tool_use_id),
        };
      },
    ),
  objection(body, messages, removed) {
    const voided = removed.find(({ reason }) => reason === "prefix_mismatch");
    if (voided && body.thinking?.block_binding?.prefix_mismatch_behavior !== "drop_block") {
      return `messages.${voided.index - 1}.content.0: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`;
    }
    const update = messages.findIndex(({ role }, n) => n > 0 && role === "system" && messages[n + 1]?.role === "user");
    if (update > 0) return `messages.${update - 1}: a system message must be last, or come before an assistant message`;
  },
  write({ id, model, text, calls, isCutOff, usage, writesCache, signature, removed }) {
    const blocks = calls.map(({ id, name, json }) => [
      { type: "tool_use", id, name, input: {} },
      { type: "input_json_delta", partial_json: json },
    ]);
    if (text)
      blocks.unshift([
        { type: "text", text: "" },
        { type: "text_delta", text },
      ]);
    if (signature)
      blocks.unshift([
        { type: "thinking", thinking: REASONING_SUMMARY, signature: "" },
        { type: "signature_delta", signature },
      ]);
    const input_transformations = removed
      .filter(({ reason }) => reason === "prefix_mismatch")
      .map(({ index }) => ({
        type: "thinking_dropped",
        path: `messages.${index - 1}.content.0`,
        reason: "prefix_binding_mismatch",
      }));
    const fresh = usage.prompt - usage.cached;
    const counts = {
      input_tokens: writesCache ? 0 : fresh,
      cache_creation_input_tokens: writesCache ? fresh : 0,
      cache_read_input_tokens: usage.cached,
      output_tokens: usage.output,
      output_tokens_details: { thinking_tokens: usage.reasoning },
    };
    const stop_reason = isCutOff ? "max_tokens" : calls.length ? "tool_use" : "end_turn";
    return [
      {
        type: "message_start",
        message: { id: `msg_${id}`, role: "assistant", model, content: [], usage: counts, input_transformations },
      },
      ...blocks.flatMap(([content_block, delta], index) => [
        { type: "content_block_start", index, content_block },
        { type: "content_block_delta", index, delta },
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason }, usage: counts },
      { type: "message_stop" },
    ];
  },
};

export function protocolFor(url, { model = "" }) {
  if (url.includes("streamGenerateContent")) return google;
  if (url.includes("/converse-stream")) return bedrock;
  if (model.includes("mistral")) return { ...completions, objection: mistralObjection };
  return url.includes("/messages") ? anthropic : url.includes("/responses") ? responses : completions;
}

export function toEvent(data) {
  return `${data.type ? `event: ${data.type}\n` : ""}data: ${JSON.stringify(data)}\n\n`;
}
