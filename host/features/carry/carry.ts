// Puts the carry into each request. It is derived from the branch and never stored, so it follows any compaction.
import type { CompactionEntry } from "@earendil-works/pi-coding-agent";
import type { Transcript } from "#native";
import type { Driver } from "../../driver.ts";
import { touchesBefore } from "../../pi/files.ts";
import type { Message } from "../../pi/rows.ts";
import { isOwnCompaction } from "../../pi/stored.ts";
import type { Recall } from "../recall/recall.ts";
import { Skills } from "./skills.ts";

export class Carry {
  readonly #driver: Driver;
  readonly #recall: Recall;
  readonly #skills: Skills;
  #cached = { key: "", text: Promise.resolve("") };

  constructor(driver: Driver, recall: Recall) {
    this.#driver = driver;
    this.#recall = recall;
    this.#skills = new Skills(driver.session);
  }

  /** Puts `text` at the end of our summary or Pi's, in the place of `old`. One that a filter has changed stays. */
  withinSummary(messages: Message[], old: string, text: string): Message[] {
    if (old === text || isForeign(this.#driver.session.branch.compaction)) return messages;
    return messages.map((message) => {
      const at = message.role === "compactionSummary" ? String(message.summary).lastIndexOf(old) : -1;
      if (message.role !== "compactionSummary" || at < 0) return message;
      return { ...message, summary: message.summary.slice(0, at) + text + message.summary.slice(at + old.length) };
    });
  }

  /** Another extension may look for its summary by the exact text, and may have swapped it for something else. */
  afterForeignSummary(messages: Message[], text: string): Message[] {
    const { compaction } = this.#driver.session.branch;
    if (!compaction || !isForeign(compaction) || !text) return messages;
    const afterSummary = messages.findIndex(({ role }) => role === "compactionSummary") + 1;
    const position = afterSummary || Number(messages[0]?.role === "system");
    const timestamp = Date.parse(compaction.timestamp);
    return messages.toSpliced(position, 0, {
      role: "user",
      content: [{ type: "text", text: text.trimStart() }],
      timestamp,
    });
  }

  /** Exactly what stands beside the current summary. The core counts it from then on. */
  async text(): Promise<string> {
    const driver = this.#driver;
    const text = (await driver.guard(() => this.#currentText())) ?? "";
    driver.guard(() => driver.engine.setCarried(Buffer.byteLength(text)));
    return text;
  }

  /** A summary of the rows before `cutRow` that needs no model. With the lists of files it keeps to `maxTokens`. */
  async instantSummary(
    fromRow: number,
    cutRow: number,
    previous: string | undefined,
    maxTokens: number,
  ): Promise<string> {
    const [{ native }, { branch }] = [this.#driver, this.#driver.session];
    const fileLists = native.fileLedger(touchesBefore(branch, branch.entries[cutRow]?.id)).text;
    const order = { previous, fromRow, fileLists, maxTokens };
    return (await this.#transcript(cutRow, branch.entries.length)).instantSummary(order);
  }

  #currentText(): Promise<string> | undefined {
    const { session, engine } = this.#driver;
    const budget = engine.carryBudget(this.#driver.facts().model);
    const { compaction, firstKept } = session.branch;
    if (!compaction) return undefined;
    // The active tools are no part of the key: another extension may narrow them, and the cache must survive that.
    const key = JSON.stringify([compaction.id, session.shown.revision, budget, this.#skills.revision()]);
    if (key !== this.#cached.key) {
      const order = {
        summary: String(compaction.summary ?? ""),
        budget,
        canRecall: this.#recall.isOffered(),
      };
      const text = this.#transcript(firstKept, session.branch.indexOf(compaction.id, 0))
        .then((transcript) => transcript.carry(order))
        .catch(
          (error: unknown) =>
            this.#driver.guard<string>(() => {
              throw error;
            }) ?? "",
        );
      this.#cached = { key, text };
    }
    return this.#cached.text;
  }

  /** Most sessions never need the module, so start-up does not load it. */
  async #transcript(cut: number, end: number): Promise<Transcript> {
    const { native, session } = this.#driver;
    const source = { native, branch: session.branch, shown: session.shown, skills: this.#skills };
    return (await import("./transcript.ts")).transcriptOf(source, cut, end);
  }
}

function isForeign(compaction: CompactionEntry | undefined): boolean {
  return compaction?.fromHook === true && !isOwnCompaction(compaction);
}
