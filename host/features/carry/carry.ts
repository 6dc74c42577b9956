// Puts the carry into each request. It is derived from the branch and never stored, so it follows any compaction.
import type { CompactionEntry, ContextEvent, ContextWithSystemEvent } from "@earendil-works/pi-coding-agent";
import type { Transcript } from "#native";
import type { Driver } from "../../driver.ts";
import { touchesBefore } from "../../pi/files.ts";
import type { Message } from "../../pi/rows.ts";
import { isOwnCompaction } from "../../pi/stored.ts";
import type { Recall } from "../recall/recall.ts";
import { FILTERED_TYPE, type Filters } from "./filters.ts";

export class Carry {
  readonly #driver: Driver;
  readonly #filters: Filters;
  readonly #recall: Recall;
  #cached = { key: "", text: Promise.resolve("") };

  constructor(driver: Driver, filters: Filters, recall: Recall) {
    this.#driver = driver;
    this.#filters = filters;
    this.#recall = recall;
  }

  /** Edits Pi's copy in place. Returning a new list would make Pi merge its system messages and miss the cache. */
  async addToSummary({ messages }: ContextEvent): Promise<undefined> {
    const { session } = this.#driver;
    this.#driver.guard(() => {
      session.branch.sync(session.ctx.sessionManager);
      const changes = this.#filters.compare(messages);
      if (changes) session.pi.appendEntry(FILTERED_TYPE, changes);
    });
    await this.#extendSummary(messages);
  }

  /** Does to `messages` what the two hooks do to a request. */
  async addTo(messages: Message[]): Promise<void> {
    await this.#extendSummary(messages);
    await this.addAfterForeignSummary({ messages });
  }

  async #extendSummary(messages: Message[]): Promise<void> {
    const summary = messages.find((message) => message.role === "compactionSummary");
    if (summary && !isForeign(this.#driver.session.branch.compaction)) summary.summary += await this.text();
  }

  /** Another extension may look for its summary by the exact text, and may have swapped it for something else. */
  async addAfterForeignSummary({ messages }: Pick<ContextWithSystemEvent, "messages">): Promise<undefined> {
    const { compaction } = this.#driver.session.branch;
    const text = isForeign(compaction) ? (await this.text()).trimStart() : "";
    if (!compaction || !text) return;
    const afterSummary = messages.findIndex(({ role }) => role === "compactionSummary") + 1;
    const position = afterSummary || Number(messages[0]?.role === "system");
    const timestamp = Date.parse(compaction.timestamp);
    messages.splice(position, 0, { role: "user", content: [{ type: "text", text }], timestamp });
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
    const order = { previous, fromRow, fileLists, maxTokens, canRecall: this.#recall.isOffered() };
    return (await this.#transcript(cutRow, branch.entries.length)).instantSummary(order);
  }

  #currentText(): Promise<string> | undefined {
    const { session, engine } = this.#driver;
    const budget = engine.carryBudget(this.#driver.facts().model);
    const { compaction, revision, firstKept } = session.branch;
    if (!compaction) return undefined;
    // The active tools are no part of the key: another extension may narrow them, and the cache must survive that.
    const key = JSON.stringify([compaction.id, revision, budget, this.#filters.secrets.length]);
    if (key !== this.#cached.key) {
      const order = {
        summary: String(compaction.summary ?? ""),
        budget,
        canRecall: this.#recall.isOffered(compaction),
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
    const source = { native, branch: session.branch, filters: this.#filters, cwd: session.ctx.cwd };
    return (await import("./transcript.ts")).transcriptOf(source, cut, end);
  }
}

function isForeign(compaction: CompactionEntry | undefined): boolean {
  return compaction?.fromHook === true && !isOwnCompaction(compaction);
}
