// Everything that we ask Pi to store: compactions, their lines, and the cost of summaries that were never used.
import type { Commit, Note, Spending } from "#native";
import type { Driver } from "../driver.ts";
import { touchesBefore } from "../pi/files.ts";
import { appendCompaction, type Compaction } from "../pi/internals/append.ts";
import { setFileLists, type Preparation } from "../pi/internals/preparation.ts";
import { compactionEnding } from "../pi/internals/wording.ts";
import { keyOf } from "../pi/models.ts";
import { toUsage } from "../pi/spending.ts";
import { compactionDetails, DISCARD_TYPE, discardData, NOTE_TYPE, noteData } from "../pi/stored.ts";

export class Commits {
  readonly #driver: Driver;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  compactionOf(commit: Commit): Compaction {
    const { native, session } = this.#driver;
    const ledger = native.fileLedger(touchesBefore(session.branch, commit.firstKeptId));
    return {
      summary: commit.summary + ledger.text,
      firstKeptEntryId: commit.firstKeptId ?? null,
      details: compactionDetails(commit.trigger, ledger),
      usage: toUsage(commit.spending),
    };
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
        driver.send({ kind: "callReturned", ending: compactionEnding(message), error: message }),
    });
  }

  stopPi(): void {
    this.#driver.session.ctx.abort();
  }

  append(commit: Commit): void {
    const { engine, session } = this.#driver;
    appendCompaction(session.ctx, this.compactionOf(commit), Math.round(engine.size(keyOf(session.ctx.model))));
    queueMicrotask(() => this.#driver.send({ kind: "callReturned", ending: "done", error: "" }));
  }

  record(note: Note): void {
    const { session } = this.#driver;
    session.pi.appendEntry(NOTE_TYPE, noteData(note));
    if (note.trigger === "idle" && session.ctx.mode === "rpc") session.notify({ level: "info", text: note.text });
  }

  bill(key: string, spending: Spending): void {
    const { pi } = this.#driver.session;
    const [provider = "", ...id] = key.split("/");
    // Pi 0.87.1 has no way to add it to its own total.
    pi.appendUsage?.({ kind: "discarded_summary", provider, model: id.join("/"), usage: toUsage(spending) });
    if (spending.cost > 0) pi.appendEntry(DISCARD_TYPE, discardData(spending.cost));
  }
}
