// An extension for benchmarks: tools whose results have a given size, and a clock that can run fast or jump.
import { openSync, readSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";

/** The driver keeps the milliseconds that it has skipped in `CLOCK_FILE`, so a jump needs no command. */
function replaceClock(): void {
  const RealDate = Date;
  const speed = Number(process.env.CLOCK_SPEED ?? 1);
  const file = openSync(String(process.env.CLOCK_FILE), "r");
  const start = RealDate.now();
  const skipped = new Float64Array(1);
  const now = (): number => {
    readSync(file, skipped, 0, skipped.byteLength, 0);
    return Math.round(start + (RealDate.now() - start) * speed + skipped[0]);
  };
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, args) => Reflect.construct(target, args.length ? args : [now()]),
    get: (target, key) => (key === "now" ? now : Reflect.get(target, key)),
  });
}

/** Like real output it holds identifiers, so that those take their room in the record. */
function output(callId: string, tokens: number): string {
  const names = Array.from({ length: 12 }, (_, n) => `someName${callId.replaceAll(/\D/g, "")}x${n}`);
  return `${names.join(" ")}\n`.padEnd(tokens * 3, `${"ab ".repeat(25)}\n`).slice(0, tokens * 3);
}

export default function stage(pi: ExtensionAPI): void {
  replaceClock();
  for (const name of ["read", "bash"])
    pi.registerTool({
      name,
      label: name,
      description: "Returns text",
      parameters: Type.Object({ tokens: Type.Number() }),
      execute: async (id, { tokens }) => ({ content: [{ type: "text", text: output(id, tokens) }], details: {} }),
    });
}
