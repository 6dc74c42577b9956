// Everything that we ask Pi to store: compactions, their lines, and the cost of summaries that were never used.
import { hash } from "node:crypto";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Commit, Note, Shelved, Spending } from "#native";
import type { Driver } from "../driver.ts";
import { touchesBefore } from "../pi/files.ts";
import { appendCompaction, type Compaction } from "../pi/internals/append.ts";
import { wouldChangeResume, unnoticed } from "../pi/internals/resume.ts";
import { keyOf } from "../pi/models.ts";
import { orDefault } from "../pi/or-default.ts";
import { less, toUsage } from "../pi/spending.ts";
import {
  compactionDetails,
  DISCARD_TYPE,
  discardData,
  NOTE_TYPE,
  noteData,
  restoredDetails,
  type Shelf,
  SHELVED_TYPE,
  shelvedData,
  shelvedIn,
} from "../pi/stored.ts";
import { errorText } from "../pi/views.ts";
import type { LeftOut } from "./left-out.ts";
import type { Records } from "./record/record.ts";
import { allInstructions } from "./summarizer/briefing.ts";

export class Commits {
  readonly #driver: Driver;
  readonly #records: Records;
  readonly #leftOut: LeftOut;
  readonly #bills: { key: string; spending: Spending }[] = [];
  /** What Pi's total already holds of the summary that was shelved. */
  #billedBefore: Spending | undefined;

  constructor(driver: Driver, records: Records, leftOut: LeftOut) {
    this.#leftOut = leftOut;
    this.#records = records;
    this.#driver = driver;
    const { session } = driver;
    const writeLast = (): unknown => this.#bills.length > 0 && unnoticed(session.ctx, () => this.writeBills());
    session.closed.addEventListener("abort", () => orDefault(writeLast, undefined));
  }

  compactionOf(commit: Commit): Compaction {
    const { native, session } = this.#driver;
    const unbilled = this.#unbilled(commit.spending);
    const stored = { firstKeptEntryId: commit.firstKeptId ?? null, usage: toUsage(unbilled) };
    const original = session.branch.entries[commit.restoredRow ?? -1];
    if (original?.type === "compaction")
      return { ...stored, summary: original.summary, details: restoredDetails(commit, original) };
    const keepsAll = commit.revision === "undo";
    const lists = native.fileLists(keepsAll ? [] : touchesBefore(session.branch, commit.firstKeptId));
    const details = compactionDetails(commit, lists, commit.spending.cost - unbilled.cost || undefined);
    return { ...stored, summary: commit.summary + lists.text, details };
  }

  async append(commit: Commit): Promise<void> {
    const driver = this.#driver;
    const { ctx, seam } = driver.session;
    let compactionEntry: SessionEntry | undefined;
    try {
      const tokensBefore = Math.round(driver.engine.size(keyOf(ctx.model)));
      compactionEntry = ctx.sessionManager.getEntry(appendCompaction(ctx, this.compactionOf(commit), tokensBefore));
    } catch (error) {
      // The step that asked for this must be applied first.
      await Promise.resolve();
      return void driver.send({ kind: "piFinished", ending: "failed", error: errorText(error) });
    }
    const told = { type: "session_compact", fromExtension: true, reason: "manual", willRetry: false } as const;
    await (compactionEntry?.type === "compaction" && seam.announce({ ...told, compactionEntry }));
    const notice = driver.guard(() => this.#leftOut.store());
    await this.#records.current();
    driver.send({ kind: "piFinished", ending: "done", error: "" });
    if (notice) driver.session.notify(notice);
  }

  note(note: Note): void {
    const { session } = this.#driver;
    this.writeBills();
    this.#tryToStore(NOTE_TYPE, noteData(note));
    if (note.trigger === "idle" && session.ctx.mode === "rpc") session.notify({ level: "info", text: note.text });
  }

  /** In a terminal that was left behind, it waits for the user's return. */
  bill(key: string, spending: Spending): void {
    const { ctx } = this.#driver.session;
    this.#bills.push({ key, spending });
    if (!ctx.isIdle() || !wouldChangeResume(ctx)) this.writeBills();
  }

  shelve(shelved: Shelved): void {
    const { ctx, branch } = this.#driver.session;
    if (shelvedIn(branch.entries)?.shelved.text === shelved.text) return;
    unnoticed(ctx, () => {
      this.#addToPiTotal("prepared_summary", shelved.model, shelved.spending);
      this.#tryToStore(
        SHELVED_TYPE,
        shelvedData({ shelved, isBilled: true, instructionsHash: this.#instructionsHash() }),
      );
    });
  }

  /** Offers the arbiter the summary that was ready at the last quit, unless the standing instructions have changed. */
  takeUpShelved(): void {
    const shelf = shelvedIn(this.#driver.session.branch.entries);
    if (!shelf) return;
    this.#billedBefore = shelf.isBilled ? shelf.shelved.spending : undefined;
    this.offer(shelf);
  }

  offer({ row, shelved, instructionsHash }: Shelf): void {
    const isOutdated = instructionsHash !== undefined && instructionsHash !== this.#instructionsHash();
    this.#driver.send({ kind: "summaryFound", row, shelved, isOutdated });
  }

  #instructionsHash(): string {
    return hash("sha256", allInstructions(this.#driver) ?? "").slice(0, 16);
  }

  /** The shelved summary is used or written off once, with whatever has been added to it. */
  #unbilled(spending: Spending): Spending {
    const billed = this.#billedBefore;
    if (!billed || spending.output < billed.output || spending.cost < billed.cost) return spending;
    this.#billedBefore = undefined;
    return less(spending, billed);
  }

  #addToPiTotal(kind: string, key: string, spending: Spending): void {
    const unbilled = this.#unbilled(spending);
    if (unbilled !== spending && unbilled.output === 0) return;
    orDefault(() => this.#driver.session.storeUsage(kind, key, toUsage(unbilled)), undefined);
  }

  /** Book-keeping is not worth an error of its own. Pi reports a full disk with its next message. */
  #tryToStore(type: string, data: object): void {
    orDefault(() => this.#driver.session.store(type, data), undefined);
  }

  waited(ms: number): void {
    this.#tryToStore(DISCARD_TYPE, discardData(0, ms));
  }

  writeBills(): void {
    for (const { key, spending } of this.#bills.splice(0)) {
      this.#addToPiTotal("discarded_summary", key, spending);
      if (spending.cost > 0) this.#tryToStore(DISCARD_TYPE, discardData(spending.cost));
    }
  }
}
