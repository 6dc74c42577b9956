// Everything that we ask Pi to store: compactions, their lines, and the cost of summaries that were never used.
import type { Commit, Note, Spending } from "#native";
import type { Driver } from "../driver.ts";
import { touchesBefore } from "../pi/files.ts";
import { appendCompaction, type Compaction } from "../pi/internals/append.ts";
import { setFileLists, type Preparation } from "../pi/internals/preparation.ts";
import { isShadowed } from "../pi/internals/resume.ts";
import { causeIn, compactionEnding } from "../pi/internals/wording.ts";
import { keyOf } from "../pi/models.ts";
import { toUsage } from "../pi/spending.ts";
import { compactionDetails, DISCARD_TYPE, discardData, NOTE_TYPE, noteData, restoredDetails } from "../pi/stored.ts";

export class Commits {
  readonly #driver: Driver;
  readonly #bills: { key: string; spending: Spending }[] = [];

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  compactionOf(commit: Commit): Compaction {
    const { native, session } = this.#driver;
    const stored = { firstKeptEntryId: commit.firstKeptId ?? null, usage: toUsage(commit.spending) };
    const original = session.branch.entries[commit.restoredRow ?? -1];
    if (original?.type === "compaction")
      return { ...stored, summary: original.summary, details: restoredDetails(commit, original) };
    const keepsAll = commit.revision === "undo" || commit.revision === "restore";
    const ledger = native.fileLedger(keepsAll ? [] : touchesBefore(session.branch, commit.firstKeptId));
    return { ...stored, summary: commit.summary + ledger.text, details: compactionDetails(commit, ledger) };
  }

  /** Pi forgets the file lists of any compaction that it did not write, and never bounds its own. */
  carryFiles(preparation: Preparation): void {
    const { native, session } = this.#driver;
    setFileLists(preparation, native.fileLedger(touchesBefore(session.branch, preparation.firstKeptEntryId)));
    preparation.previousSummary &&= native.withoutFileLists(preparation.previousSummary);
  }

  call(customInstructions: string | undefined): void {
    const driver = this.#driver;
    driver.session.ctx.compact({
      customInstructions,
      onComplete: () => driver.send({ kind: "callReturned", ending: "done", error: "" }),
      onError: ({ message }) =>
        driver.send({ kind: "callReturned", ending: compactionEnding(message), error: causeIn(message) }),
    });
  }

  stopPi(): void {
    this.#driver.session.ctx.abort();
  }

  append(commit: Commit): void {
    const { engine, session } = this.#driver;
    appendCompaction(session.ctx, this.compactionOf(commit), Math.round(engine.size(keyOf(session.ctx.model))));
    queueMicrotask(() => this.#driver.send({ kind: "tick" }));
  }

  record(note: Note): void {
    const { session } = this.#driver;
    this.writeBills();
    session.pi.appendEntry(NOTE_TYPE, noteData(note));
    if (note.trigger === "idle" && session.ctx.mode === "rpc") session.notify({ level: "info", text: note.text });
  }

  /** In a terminal that was left behind, it waits for the user's return. */
  bill(key: string, spending: Spending): void {
    const { ctx } = this.#driver.session;
    this.#bills.push({ key, spending });
    if (!ctx.isIdle() || !isShadowed(ctx)) this.writeBills();
  }

  writeBills(): void {
    const { pi } = this.#driver.session;
    for (const { key, spending } of this.#bills.splice(0)) {
      const [provider = "", ...id] = key.split("/");
      // Pi 0.87.1 has no way to add it to its own total.
      pi.appendUsage?.({ kind: "discarded_summary", provider, model: id.join("/"), usage: toUsage(spending) });
      if (spending.cost > 0) pi.appendEntry(DISCARD_TYPE, discardData(spending.cost));
    }
  }
}
