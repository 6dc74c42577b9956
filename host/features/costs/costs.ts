// Says what a large context or a lost cache costs, at the moments when the user would wonder. The core writes the lines.

import { crc32 } from "node:zlib";
import type { Difference } from "#native";
import type { Driver } from "../../driver.ts";
import { afterHistoryIsDrawn } from "../../pi/internals/order.ts";
import { orDefault } from "../../pi/or-default.ts";
import { field, HINT_TYPE, hintData } from "../../pi/stored.ts";
import type { Records } from "../record/record.ts";

/** Where `auto` would have saved nothing so far, that is worked out again once the context has grown this much. */
const RECHECK_TOKENS = 25_000;
/** Something that shifts the system prompt's lines would be a new cause at each prompt. */
const MOST_TOPICS = 6;

export class Costs {
  readonly #driver: Driver;
  readonly #records: Records;
  #hintFrom = 0;
  #recordBefore = 0;
  #editsBefore = 0;

  constructor(driver: Driver, records: Records) {
    this.#driver = driver;
    this.#records = records;
  }

  async resumed(): Promise<void> {
    const driver = this.#driver;
    const { session } = driver;
    if (session.ctx.mode === "tui") await afterHistoryIsDrawn();
    const text = driver.guard(
      () => session.ctx.hasUI && session.ctx.isIdle() && driver.engine.coldStart(driver.facts()),
    );
    if (text) session.notify({ level: "info", text });
  }

  /** Tells a user who has chosen no limit what `auto` would have saved. */
  async runSettled(): Promise<void> {
    const driver = this.#driver;
    const size = driver.guard(() => driver.session.ctx.mode === "tui" && driver.engine.sizeForHint(driver.facts()));
    if (!size || size < this.#hintFrom) return;
    this.#hintFrom = this.#topicsTold().includes(undefined) ? Infinity : size + RECHECK_TOKENS;
    if (this.#hintFrom === Infinity) return;
    const { hintFor } = await import("../commands/advise.ts");
    const text = await driver.guard(() => hintFor(driver).catch(() => null));
    if (text) this.#tellOnce(undefined, text);
  }

  async turnEnded(): Promise<void> {
    const driver = this.#driver;
    const { ctx, lastRequest } = driver.session;
    if (!driver.guard(() => ctx.hasUI)) return;
    const hasMissed = driver.guard(() => driver.engine.hasMissedCache(driver.facts()));
    // What the user's drop or our own record has changed is no news.
    const isOurDoing = this.#hasOwnChange();
    const { payloads } = lastRequest;
    if (!hasMissed || isOurDoing || !payloads) return;
    const difference = (await import("./difference.ts")).firstDifference(...payloads);
    const text = difference && driver.guard(() => driver.engine.cacheMiss(driver.facts(), difference));
    if (difference && text) this.#tellOnce(topicOf(difference), text);
  }

  /** Since the last call. */
  #hasOwnChange(): boolean {
    const { branch } = this.#driver.session;
    const isDropped = (index: number): boolean => branch.wasEverDropped(branch.entries[index]?.id ?? "");
    const hasChanged =
      branch.invalidations.slice(this.#editsBefore).some(isDropped) || this.#records.version !== this.#recordBefore;
    this.#editsBefore = branch.invalidations.length;
    this.#recordBefore = this.#records.version;
    return hasChanged;
  }

  #topicsTold(): unknown[] {
    const entries = this.#driver.session.ctx.sessionManager.getEntries();
    return entries.flatMap((entry) =>
      entry.type === "custom" && entry.customType === HINT_TYPE ? [field(entry.data, "topic")] : [],
    );
  }

  /** The topic is stored, so that a resume or a reload does not say it again. */
  #tellOnce(topic: string | undefined, text: string): void {
    const { session } = this.#driver;
    this.#driver.guard(() => {
      const told = this.#topicsTold();
      if (told.includes(topic) || (topic && told.length >= MOST_TOPICS)) return;
      session.notify({ level: "info", text });
      orDefault(() => session.store(HINT_TYPE, hintData(topic)), undefined);
    });
  }
}

/** It holds nothing of the request's text. */
function topicOf(difference: Difference): string {
  if (difference.kind === "systemLine") return `systemLine ${difference.number}`;
  return difference.kind === "tool" ? `tool ${crc32(difference.name)}` : difference.kind;
}
