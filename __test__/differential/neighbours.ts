// The other extensions of a generated session. Rig.extension copies each one's source.
import { canceller, hookSpy, ownSummarizer } from "../rig/extensions.ts";

export const SECRET = "hunter2-secret";

/** Loaded in every session: a tool that returns a whole file, and `/skip <ms>`, which lets that time pass at once. */
export function stage(pi) {
  const { Date: RealDate, setTimeout: schedule, clearTimeout: cancel } = globalThis;
  const waiting = new Map();
  let skippedMs = 0;
  const now = () => RealDate.now() + skippedMs;
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, args) => Reflect.construct(target, args.length ? args : [now()]),
    get: (target, key) => (key === "now" ? now : Reflect.get(target, key)),
  });
  globalThis.clearTimeout = (timer) => (waiting.delete(timer), cancel(timer));
  globalThis.setTimeout = (callback, delayMs, ...args) => {
    const fire = () => (clearTimeout(timer), callback(...args));
    const timer = schedule(fire, delayMs);
    if (delayMs >= 1000) waiting.set(timer, { fire, dueAt: now() + delayMs });
    return timer;
  };
  pi.registerCommand("skip", {
    handler: async (typed) => {
      skippedMs += Number(typed);
      for (const [timer, { fire, dueAt }] of Array.from(waiting))
        if (dueAt <= now()) schedule(() => waiting.has(timer) && fire());
      // An idle connection's timer that fired after the next prompt would end that prompt's request.
      await new Promise((resolve) => schedule(resolve, 20));
    },
  });
  pi.registerTool({
    name: "load",
    label: "Load",
    description: "Returns a whole file",
    parameters: { type: "object", properties: { path: { type: "string" } }, required: ["path"] },
    execute: async (_, { path, hangs }, signal) => {
      if (hangs && !signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
      return { content: [{ type: "text", text: process.getBuiltinModule("node:fs").readFileSync(path, "utf8") }] };
    },
  });
}

export const NEIGHBOURS = {
  "hides a secret": (pi) => {
    pi.on("context", ({ messages }) => ({
      messages: JSON.parse(JSON.stringify(messages).replaceAll("hunter2-secret", "[hidden]")),
    }));
  },
  "sets a gateway's token": (pi) => {
    pi.on("before_provider_headers", ({ headers }) => void (headers["x-gateway-token"] = "valid"));
  },
  "extends the system prompt": (pi) => {
    pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: `${systemPrompt} Be terse.` }));
  },
  "changes the system prompt with each prompt": (pi) => {
    let prompts = 0;
    pi.on("before_agent_start", ({ systemPrompt }, { model }) => {
      const count = [1, 0, 0.3][prompts++ % 3] * Math.min(600, model.contextWindow / 400);
      return { systemPrompt: `${systemPrompt}\n${`Mind the house rules, edition ${prompts}.\n`.repeat(count)}` };
    });
  },
  "narrows the tools after a compaction": (pi) => {
    pi.on("session_compact", () => pi.setActiveTools(["load"]));
  },
  "writes its own summaries": ownSummarizer,
  listens: hookSpy,
  vetoes: canceller,
};
