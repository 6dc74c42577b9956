// The /autocompact command. Each part is loaded when it is first used, to keep start-up short.
import type { Notice } from "#native";
import type { Driver } from "../../driver.ts";
import { onInterrupt } from "../../pi/internals/interrupt.ts";
import { recordedCost } from "../../pi/spending.ts";
import { errorText, noticeWidth, showProgress } from "../../pi/views.ts";
import type { LeftOut } from "../left-out.ts";
import type { Recall } from "../recall/recall.ts";
import type { Reach } from "../recall/search.ts";
import type { Records } from "../record/record.ts";
import { Drops } from "./drop.ts";
import type { Handoff } from "./handoff.ts";
import { Pins } from "./pins.ts";
import { revise } from "./revise.ts";

export interface Parts {
  driver: Driver;
  recall: Recall;
  records: Records;
  leftOut: LeftOut;
  handoff: Handoff;
}

/** pi-acp keeps `/autocompact` for itself, and holds an editor's turn open until a run settles, though a command starts none. */
export function endEditorsTurn({ session }: Driver): void {
  if (session.isOpen && session.ctx.mode === "rpc" && session.ctx.isIdle())
    session.seam.tellClient({ type: "agent_settled", aborted: false });
}

/** Returns the handler for one session. */
export function command({ driver, recall, records, leftOut, handoff }: Parts): (typed: string) => Promise<void> {
  const pins = new Pins(driver);
  const drops = new Drops(driver);
  let slowWork: AbortController | undefined;

  /** Escape cancels it. RPC clients have no such key, so a second command does too. */
  async function cancellable(
    work: (controller: AbortController) => Promise<Notice | undefined>,
  ): Promise<Notice | undefined> {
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

  async function search(query: string, reach: Reach, signal?: AbortSignal): Promise<Notice | undefined> {
    if (signal) showProgress(driver.session.ctx, "Searching this project's sessions… (Esc to cancel)");
    try {
      const recalled = await recall.lookUp({ query }, "user", reach, signal);
      if (signal) showProgress(driver.session.ctx, undefined);
      if (recalled.hits.length > 0)
        return (await import("../recall/for-user.ts")).showRecalled(driver, records, recalled);
      if (recalled.isError) return { level: "warning", text: recalled.body };
      const hint = reach === "session" ? "Add --project to search other sessions." : "";
      return {
        level: "info",
        text: [`Nothing matches. Try other words, or part of an identifier or path. ${hint}`, recalled.remarks]
          .join("\n\n")
          .trim(),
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
      const { ctx, branch, shown } = driver.session;
      const facts = driver.facts();
      const sessionCost = branch.entries.reduce((sum, entry) => sum + (recordedCost(entry) ?? 0), 0);
      return driver.engine.command(facts, typed, { width: noticeWidth(ctx), heldBack: shown.heldBack(), sessionCost });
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
        return driver.guard(() => drops.dropNumbers(parsed.numbers));
      case "undrop":
        return driver.guard(() => drops.bringBackNumbers(parsed.numbers));
      case "pins":
        return pins.list();
      case "unpin":
        return pins.withdraw(parsed.number);
      case "advise":
        return cancellable(async (controller) => (await import("./advise.ts")).advise(driver, parsed, controller));
      case "context":
        return (await import("./context.ts")).showContext({ driver, records, drops, pins });
      case "handoff":
        return handoff.run(parsed.goal);
      case "summary":
        return (await import("./summary.ts")).showSummary(driver, records);
      case "revise":
        return revise(driver, leftOut, parsed);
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
    const { page } = await import("../../screens/pager.ts");
    if (notice && driver.session.isOpen) await page(driver.session.ctx, notice);
  };
}
