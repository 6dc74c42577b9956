// What stands beside the summary. It is derived from the branch and never stored, so it follows any compaction.
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Carried, CarryBudget, CarryOrder, Transcript } from "#native";
import type { Driver } from "../../driver.ts";
import { touchesBefore } from "../../pi/files.ts";
import { textOf } from "../../pi/messages.ts";
import { runEndOf } from "../../pi/past.ts";
import { pinsIn } from "../../pi/pins.ts";
import type { Recall } from "../recall/recall.ts";
import { Skills } from "./skills.ts";

const NOTHING: Carried = { text: "", parts: [], leftOut: [], clipped: [], pinsLeftOut: [] };

export class Carry {
  readonly #driver: Driver;
  readonly #recall: Recall;
  readonly #skills: Skills;
  #cached = { key: "", carried: Promise.resolve(NOTHING) };
  #pinsLeftOut = "";

  constructor(driver: Driver, recall: Recall) {
    this.#driver = driver;
    this.#recall = recall;
    this.#skills = new Skills(driver.session);
  }

  /** Exactly what stands beside the current summary. The core counts it from then on. */
  async current(): Promise<Carried> {
    const driver = this.#driver;
    const carried = (await driver.guard(() => this.#current())) ?? NOTHING;
    driver.guard(() => driver.engine.setCarried(Buffer.byteLength(carried.text), carried.leftOut.length));
    return carried;
  }

  async text(): Promise<string> {
    return (await this.current()).text;
  }

  /** The rows of the user's messages that stand whole now, and would not after a cut at `cutRow`. */
  async aboutToGo(cutRow: number): Promise<number[]> {
    const lost = ({ leftOut, clipped }: Carried): number[] => [...leftOut, ...clipped];
    const [{ branch }, gone] = [this.#driver.session, new Set(lost(await this.current()))];
    // Names cost the most to find, and get only what the words leave.
    const order = {
      summary: "",
      budget: { ...this.#budget(), names: 0 },
      canRecall: true,
      pins: this.#pins(cutRow, Infinity).map(({ content }) => content),
    };
    const next = await (await this.#transcript(cutRow, branch.entries.length)).carry(order);
    return lost(next)
      .filter((row) => !gone.has(row))
      .sort((a, b) => a - b);
  }

  /** A summary of the rows before `cutRow` that needs no model. With the lists of files it keeps to `maxTokens`. */
  async instantSummary(
    fromRow: number,
    cutRow: number,
    previous: string | undefined,
    maxTokens: number,
  ): Promise<string> {
    const [{ native }, { branch }] = [this.#driver, this.#driver.session];
    const fileLists = native.fileLists(touchesBefore(branch, branch.entries[cutRow]?.id)).text;
    const order = { previous, fromRow, fileLists, maxTokens };
    return (await this.#transcript(cutRow, branch.entries.length)).instantSummary(order);
  }

  #budget(): CarryBudget {
    const { engine, session } = this.#driver;
    return engine.carryBudget(this.#driver.facts().model, session.ctx.model?.api === "pi-virtual");
  }

  #current(): Promise<Carried> | undefined {
    const [{ branch, shown }, budget] = [this.#driver.session, this.#budget()];
    const { compaction } = branch;
    if (!compaction) return undefined;
    const end = branch.indexOf(compaction.id, 0);
    const hasMovedOn = startsRunAfter(branch.entries, end);
    const isOnlyPins = this.#driver.step?.withholdsRecord;
    const skills = this.#skills.revision(() => this.#driver.engine.isCacheDear(this.#driver.facts()));
    // The active tools are no part of the key: another extension may narrow them, and the cache must survive that.
    const key = JSON.stringify([compaction.id, shown.revision, budget, hasMovedOn, isOnlyPins, skills]);
    if (key === this.#cached.key) return this.#cached.carried;
    const order = {
      summary: String(compaction.summary ?? ""),
      budget,
      canRecall: this.#recall.isOffered(),
      hasMovedOn,
      isOnlyPins,
    };
    const rethrow = (error: unknown): never => {
      throw error;
    };
    this.#cached = {
      key,
      carried: this.#write(order, end).catch((error: unknown) => this.#driver.guard(() => rethrow(error)) ?? NOTHING),
    };
    return this.#cached.carried;
  }

  async #write(order: CarryOrder, end: number): Promise<Carried> {
    const { session } = this.#driver;
    const pins = this.#pins(session.branch.firstKept, end);
    const carried = await (
      await this.#transcript(session.branch.firstKept, end)
    ).carry({ ...order, pins: pins.map(({ content }) => content) });
    const numbers = carried.pinsLeftOut.map((position) => pins[position]?.number).join(", ");
    if (numbers && numbers !== this.#pinsLeftOut)
      session.notify({
        level: "warning",
        text: `There is no room for pin ${numbers} with this window or threshold, so the model does not get it. /autocompact pins lists them.`,
      });
    this.#pinsLeftOut = numbers;
    return carried;
  }

  /** Those before `cut` that were in force at `end`. One that is withdrawn later stays, so that the cache does. */
  #pins(cut: number, end: number): { number: number; content: string }[] {
    const { branch, shown } = this.#driver.session;
    return pinsIn(branch.entries).flatMap(({ number, index, withdrawnAt }) => {
      const [message] = (shown.changeOf(branch.entries[index]?.id ?? "") ? shown : branch).messagesAt(index);
      return message && textOf(message) && index < cut && withdrawnAt >= end
        ? { number, content: textOf(message) }
        : [];
    });
  }

  /** Most sessions never need the module, so start-up does not load it. */
  async #transcript(cut: number, end: number): Promise<Transcript> {
    const { native, session } = this.#driver;
    const source = { native, branch: session.branch, shown: session.shown, skills: this.#skills };
    return (await import("./transcript.ts")).transcriptOf(source, cut, end);
  }
}

/** Whether a prompt after `start` follows the end of a run. */
function startsRunAfter(entries: readonly SessionEntry[], start: number): boolean {
  const isAnswer = (entry: SessionEntry, index: number): boolean =>
    index < start && entry.type === "message" && entry.message?.role === "assistant";
  let hasEnded = false;
  for (let index = Math.max(0, entries.findLastIndex(isAnswer)); index < entries.length; index++) {
    const entry = entries[index];
    const message = entry?.type === "message" ? entry.message : undefined;
    if (message?.role === "assistant") hasEnded = runEndOf(message) !== undefined;
    else if (message?.role === "user" && index > start && hasEnded) return true;
    else if (message?.role === "user") hasEnded = false;
  }
  return false;
}
