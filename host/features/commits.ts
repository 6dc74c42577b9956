// Everything that we ask Pi to store: compactions, their lines, and the cost of summaries that were never used.
import type { Commit, Note, Shelved, Spending } from "#native";
import type { Driver } from "../driver.ts";
import { touchesBefore } from "../pi/files.ts";
import { appendCompaction, type Compaction } from "../pi/internals/append.ts";
import { isShadowed, unnoticed } from "../pi/internals/resume.ts";
import { keyOf } from "../pi/models.ts";
import { orDefault } from "../pi/or-default.ts";
import { toUsage } from "../pi/spending.ts";
import {
  compactionDetails,
  DISCARD_TYPE,
  discardData,
  NOTE_TYPE,
  noteData,
  restoredDetails,
  SHELVED_TYPE,
  shelvedData,
  shelvedIn,
} from "../pi/stored.ts";
import type { Carry } from "./carry/carry.ts";

export class Commits {
  readonly #driver: Driver;
  readonly #carry: Carry;
  readonly #bills: { key: string; spending: Spending }[] = [];

  constructor(driver: Driver, carry: Carry) {
    this.#carry = carry;
    this.#driver = driver;
    const { session } = driver;
    const writeLast = (): unknown => this.#bills.length > 0 && unnoticed(session.ctx, () => this.writeBills());
    session.closed.addEventListener("abort", () => orDefault(writeLast, undefined));
  }

  compactionOf(commit: Commit): Compaction {
    const { native, session } = this.#driver;
    const stored = { firstKeptEntryId: commit.firstKeptId ?? null, usage: toUsage(commit.spending) };
    const original = session.branch.entries[commit.restoredRow ?? -1];
    if (original?.type === "compaction")
      return { ...stored, summary: original.summary, details: restoredDetails(commit, original) };
    const keepsAll = commit.revision === "undo" || commit.revision === "restore";
    const lists = native.fileLists(keepsAll ? [] : touchesBefore(session.branch, commit.firstKeptId));
    return { ...stored, summary: commit.summary + lists.text, details: compactionDetails(commit, lists) };
  }

  async append(commit: Commit): Promise<void> {
    const driver = this.#driver;
    const { ctx, seam } = driver.session;
    const compactionEntry = driver.guard(() => {
      const tokensBefore = Math.round(driver.engine.size(keyOf(ctx.model)));
      return ctx.sessionManager.getEntry(appendCompaction(ctx, this.compactionOf(commit), tokensBefore));
    });
    const told = { type: "session_compact", fromExtension: true, reason: "manual", willRetry: false } as const;
    await (compactionEntry?.type === "compaction" && seam?.announce({ ...told, compactionEntry }));
    await this.#carry.text();
    driver.send({ kind: "piFinished", ending: "done", error: "" });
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

  shelve(prepared: Shelved): void {
    const { pi, ctx, branch } = this.#driver.session;
    if (shelvedIn(branch.entries)?.prepared.text !== prepared.text)
      unnoticed(ctx, () => pi.appendEntry(SHELVED_TYPE, shelvedData(prepared)));
  }

  waited(ms: number): void {
    this.#driver.session.pi.appendEntry(DISCARD_TYPE, discardData(0, ms));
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
