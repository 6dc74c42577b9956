// The /autocompact command. Each part is loaded when it is first used, to keep start-up short.
import type { RegisteredCommand } from "@earendil-works/pi-coding-agent";
import type { Notice } from "#native";
import type { Recall } from "../recall/recall.ts";
import type { Driver } from "../../driver.ts";
import type { Carry } from "../carry/carry.ts";
import { Pins } from "./pins.ts";
import { noticeWidth, reply } from "../../pi/views.ts";

export function command(driver: Driver, recall: Recall, carry: Carry): Omit<RegisteredCommand, "name" | "sourceInfo"> {
  const pins = new Pins(driver);
  let advising: AbortController | undefined;

  async function toggleAdvice(path: string | undefined): Promise<Notice | undefined> {
    // RPC clients have no Escape key.
    if (advising) return void advising.abort();
    const controller = (advising = new AbortController());
    try {
      const { advise } = await import("./advise.ts");
      return await advise(driver, path, controller);
    } finally {
      advising = undefined;
    }
  }

  async function run(typed: string): Promise<Notice | undefined> {
    driver.readIdleSettings();
    const parsed = driver.guard(() => driver.engine.command(driver.facts(), typed, noticeWidth(driver.session.ctx)));
    driver.send({ kind: "tick" });
    switch (parsed?.kind) {
      case undefined:
        return undefined;
      case "done":
        return parsed.notice;
      case "pin":
        return pins.add(parsed.text);
      case "pins":
        return pins.list();
      case "unpin":
        return pins.withdraw(parsed.number);
      case "advise":
        return toggleAdvice(parsed.path);
      case "context":
        return (await import("./context.ts")).showContext(driver, carry);
      case "summary": {
        const [{ showSummary }, { page }] = [await import("./summary.ts"), await import("./pager.ts")];
        const notice = await showSummary(driver, carry);
        if (notice && driver.session.isOpen) await page(driver.session.ctx, notice);
        return undefined;
      }
      case "revise":
        return (await import("./revise.ts")).revise(driver, parsed.revision, parsed.focus);
      case "save":
        return (await import("./save.ts")).save(driver, parsed);
      case "recall": {
        const { headline, body, isError } = await recall.lookUp({ query: parsed.query }, "user");
        return {
          level: isError ? "warning" : "info",
          text: body.startsWith(headline) ? body : `${headline}:\n\n${body}`,
        };
      }
    }
  }

  return {
    description: "Set when the context is compacted, see what it holds, or fix its summary",
    getArgumentCompletions: (typed) => driver.native.completions(typed),
    handler: async (typed, ctx) => {
      if (!driver.session.isOpen)
        return reply(ctx, { level: "warning", text: "pi-autocompact has stopped. Run /reload to start it again." });
      const notice = await run(typed);
      if (notice && driver.session.isOpen) reply(ctx, notice);
    },
  };
}
