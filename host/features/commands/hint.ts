// Tells a user who has chosen no limit what a large context costs, once a session.
import type { Driver } from "../../driver.ts";
import { HINT_TYPE, marker } from "../../pi/stored.ts";

export class Hint {
  readonly #driver: Driver;
  #isGiven = false;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  consider(): void {
    const driver = this.#driver;
    driver.guard(() => {
      const { ctx } = driver.session;
      const text = ctx.mode === "tui" && !this.#isGiven && driver.engine.hint(driver.facts());
      if (!text) return;
      this.#isGiven = true;
      const entries = ctx.sessionManager.getEntries();
      if (entries.some((entry) => entry.type === "custom" && entry.customType === HINT_TYPE)) return;
      // So that a resume or a reload does not say it again.
      driver.session.store(HINT_TYPE, marker());
      driver.session.notify({ level: "info", text });
    });
  }
}
