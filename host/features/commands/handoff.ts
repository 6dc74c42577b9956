// /autocompact handoff. The arbiter has the brief written and stores it. In between, the user reads it here.

import type { Notice } from "#native";
import type { Driver } from "../../driver.ts";
import { plain } from "../../pi/views.ts";
import { outcomeOf } from "./revise.ts";

export class Handoff {
  readonly #driver: Driver;
  #goal = "";

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  run(goal: string): Promise<Notice | undefined> {
    const driver = this.#driver;
    if (!driver.step?.holds) this.#goal = goal;
    return outcomeOf(driver, async () => {
      const isTaken = driver.send({ kind: "handoffAsked", goal }).kind !== "cancel";
      await driver.whenQuiet((step) => isTaken && step.holds);
      return undefined;
    });
  }

  async review(brief: string): Promise<void> {
    const driver = this.#driver;
    const { ctx } = driver.session;
    const draft = plain(`The goal from here on: ${this.#goal}\n\n${brief}`);
    const title = "The brief. Enter replaces the whole context with it, except for your pins and the lists of files";
    const text = (await (ctx.hasUI ? ctx.ui.editor(title, draft).catch(() => undefined) : draft))?.trim() || undefined;
    const wasUsed = driver.send({ kind: "briefReviewed", text }).kind !== "cancel";
    if (text && !wasUsed) driver.session.notify(driver.native.unusedEdit(text, false));
  }
}
