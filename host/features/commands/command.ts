// The /autocompact command. Each part is loaded when it is first used, to keep start-up short.
import type { Notice } from "#native";
import type { Driver } from "../../driver.ts";
import { onInterrupt } from "../../pi/internals/interrupt.ts";
import { errorText, noticeWidth, showProgress } from "../../pi/views.ts";
import type { LeftOut } from "../left-out.ts";
import type { Recall } from "../recall/recall.ts";
import type { Reach } from "../recall/search.ts";
import type { Records } from "../record/record.ts";
import { Drops } from "./drop.ts";
import { page } from "./pager.ts";
import { Pins } from "./pins.ts";

export interface Parts {
  driver: Driver;
  recall: Recall;
  records: Records;
  leftOut: LeftOut;
}

/** pi-acp keeps `/autocompact` for itself, and holds an editor's turn open until a run settles, though a command starts none. */
export function endEditorsTurn({ session }: Driver): void {
  if (session.isOpen && session.ctx.mode === "rpc" && session.ctx.isIdle())
    session.seam.tellClient({ type: "agent_settled", aborted: false });
}

/** Returns the handler for one session. */
export function command({ driver, recall, records, leftOut }: Parts): (typed: string) => Promise<void> {
  const [pins, drops] = [new Pins(driver), new Drops(driver)];
  let slowWork: AbortController | undefined;

  /** Escape cancels it. RPC clients have no such key, so a second command does too. */
  async function cancellable(work: (controller: AbortController) => Promise<Notice>): Promise<Notice | undefined> {
    if (slowWork) return void slowWork.abort();
    const controller = (slowWork = new AbortController());
    const stopListening = onInterrupt(driver.session.ctx, () => controller.abort());
    try {
      return await work(controller);
    } finally {
      slowWork = undefined;
      stopListening();
      if (driver.session.isOpen) showProgress(driver.session.ctx, undefined);
    }
  }

  async function search(query: string, reach: Reach, signal?: AbortSignal): Promise<Notice> {
    if (signal) showProgress(driver.session.ctx, "Searching this project's sessions… (Esc to cancel)");
    try {
      const { headline, body, isError } = await recall.lookUp({ query }, "user", reach, signal);
      const hint = reach === "session" && !body.startsWith("id=") ? " Add --project to search other sessions." : "";
      return {
        level: isError ? "warning" : "info",
        text: body.startsWith(headline) ? body + hint : `${headline}:\n\n${body}`,
      };
    } catch (error) {
      return signal?.aborted
        ? { level: "info", text: "The search was cancelled." }
        : { level: "warning", text: `The search failed: ${errorText(error)}.` };
    }
  }

  async function run(typed: string): Promise<Notice | undefined> {
    driver.readIdleSettings();
    const parsed = driver.guard(() => {
      const { ctx, shown } = driver.session;
      return driver.engine.command(driver.facts(), typed, { width: noticeWidth(ctx), heldBack: shown.heldBack() });
    });
    driver.send({ kind: "tick" });
    switch (parsed?.kind) {
      case undefined:
        return undefined;
      case "done":
        return parsed.notice;
      case "pin":
        return pins.add(parsed.text);
      case "drop":
        return driver.guard(() => drops.drop(parsed.numbers));
      case "undrop":
        return driver.guard(() => drops.bringBack(parsed.numbers));
      case "pins":
        return pins.list();
      case "unpin":
        return pins.withdraw(parsed.number);
      case "advise":
        return cancellable(async (controller) => (await import("./advise.ts")).advise(driver, parsed, controller));
      case "context":
        return (await import("./context.ts")).showContext(driver, records, drops);
      case "summary":
        return (await import("./summary.ts")).showSummary(driver, records);
      case "revise":
        return (await import("./revise.ts")).revise(driver, leftOut, parsed);
      case "save":
        return (await import("./save.ts")).save(driver, parsed);
      case "recall":
        return parsed.isForProject
          ? cancellable(({ signal }) => search(parsed.query, "project", signal))
          : search(parsed.query, "session");
    }
  }

  return async (typed) => {
    const notice = await run(typed);
    if (notice && driver.session.isOpen) await page(driver.session.ctx, notice);
  };
}
