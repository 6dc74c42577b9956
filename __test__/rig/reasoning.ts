// What providers do with a model's earlier reasoning when it is sent back to them.
import { hash } from "node:crypto";

/**
 * - `bound`: stays in the prompt for as long as nothing before it changes.
 * - `turn`: leaves the prompt once a user's text follows.
 * - `hidden`: is billed, but never leaves the server.
 * - `kept`: stays in the prompt.
 */
export function reasoningRule(modelId, isChatCompletions) {
  if (isChatCompletions) return /deepseek|glm|kimi/i.test(modelId) ? "kept" : "hidden";
  if (/claude-\w+-5[.-]5|claude-fable-5[.-]1|gpt-6\.2/.test(modelId)) return "bound";
  return /(haiku|sonnet)-4[.-]5|gpt-5(\.[1-5])?(-|$)/.test(modelId) ? "turn" : "kept";
}

/** Like a real signature, it holds the reasoning itself (here only its size) and what came before it. */
export const sign = (tokens, prefix) => `${tokens}.${prefix}`;

/**
 * Gives each message the tokens of `reasoning` that count, and the digest of the `prefix` that ends with it.
 * Returns the signatures that no longer count, each with its message's index and the reason.
 */
export function admitReasoning(rule, seed, messages) {
  const lastUserText = messages.findLastIndex(({ role }) => role === "user");
  const removed = [];
  let prefix = seed;
  for (const [index, message] of messages.entries()) {
    message.reasoning = 0;
    for (const signature of message.signatures ?? []) {
      const [tokens, signedPrefix] = signature.split(".");
      if (rule === "turn" && index < lastUserText) removed.push({ index, reason: "turn_boundary" });
      else if (rule === "bound" && signedPrefix !== prefix) removed.push({ index, reason: "prefix_mismatch" });
      else message.reasoning += Number(tokens);
    }
    prefix = message.prefix = hash("sha1", prefix + message.role + message.reasoning + message.text);
  }
  return removed;
}
