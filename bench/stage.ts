// An extension for benchmarks: a tool whose result has a given size, and a clock that can run fast or jump.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";

export default function stage(pi: ExtensionAPI): void {
  const [RealDate, speed] = [Date, Number(process.env.CLOCK_SPEED ?? 1)];
  const start = RealDate.now();
  let skippedMs = 0;
  const now = (): number => Math.round(start + (RealDate.now() - start) * speed + skippedMs);
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, args) => Reflect.construct(target, args.length ? args : [now()]),
    get: (target, key) => (key === "now" ? now : Reflect.get(target, key)),
  });
  pi.registerCommand("skip", { handler: async (typed) => void (skippedMs += Number(typed)) });
  pi.registerTool({
    name: "emit",
    label: "Emit",
    description: "Returns text",
    parameters: Type.Object({ tokens: Type.Number() }),
    execute: async (id, { tokens }) => ({
      content: [{ type: "text", text: `${id} `.padEnd(tokens * 3, "ab ") }],
      details: {},
    }),
  });
}
