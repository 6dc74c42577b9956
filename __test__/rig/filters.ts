// Extensions that change requests. Each hides every `vault_…` word, in a way of its own.

export const FILTERS = {
  "redacts in context": (pi) =>
    pi.on("context", ({ messages }) => ({
      messages: JSON.parse(JSON.stringify(messages).replaceAll(/vault_\w+/g, "***")),
    })),
  "redacts with the system prompt": (pi) =>
    pi.on("context_with_system", ({ messages }) => ({
      messages: JSON.parse(JSON.stringify(messages).replaceAll(/vault_\w+/g, "***")),
    })),
  "redacts the payload": (pi) =>
    pi.on("before_provider_request", ({ payload }) =>
      JSON.parse(JSON.stringify(payload).replaceAll(/vault_\w+/g, "***")),
    ),
  "withholds whole messages, but no summary": (pi) =>
    pi.on("context", ({ messages }) => {
      for (const message of messages) {
        if (message.role === "compactionSummary" || !JSON.stringify(message).includes("vault_")) continue;
        if (message.role === "bashExecution") Object.assign(message, { command: "x", output: "withheld" });
        else if (message.role === "assistant")
          message.content = JSON.parse(JSON.stringify(message.content).replaceAll(/vault_\w+/g, ""));
        else message.content = [{ type: "text", text: "withheld" }];
      }
    }),
};
