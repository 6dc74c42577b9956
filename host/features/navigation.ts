// A move in the tree, or a fork, and what of the old branch goes along.
import { type SessionEntry, SessionManager, type SessionTreeEvent } from "@earendil-works/pi-coding-agent";
import type { Event } from "#native";
import type { Driver } from "../driver.ts";
import type { Branch } from "../pi/branch.ts";
import { orDefault } from "../pi/or-default.ts";
import { toSpending } from "../pi/spending.ts";
import {
  field,
  fields,
  FRESH_START_TYPE,
  LEFT_OUT_TYPE,
  lineageOf,
  recordedTotals,
  shelvedIn,
  WATCHED_TYPE,
} from "../pi/stored.ts";
import { Pins } from "./commands/pins.ts";
import type { Commits } from "./commits.ts";

export function moved(driver: Driver, { oldLeafId, newLeafId, summaryEntry }: SessionTreeEvent): void {
  driver.guard(() => {
    const manager = driver.session.ctx.sessionManager;
    const oldBranch = oldLeafId ? manager.getBranch(oldLeafId) : [];
    const targetId = summaryEntry ? summaryEntry.parentId : newLeafId;
    if (targetId && manager.getEntry(targetId)?.type === "compaction") restoreMarks(driver, targetId);
    arrived(driver, oldBranch);
    // Another branch has pins of its own.
    if (!targetId || oldBranch.some(({ id }) => id === targetId)) new Pins(driver).takeAlong(oldBranch);
  });
}

export function forked(driver: Driver, commits: Commits, parentFile: string | undefined): void {
  const oldBranch = parentFile ? orDefault(() => SessionManager.open(parentFile).getBranch(), []) : [];
  arrived(driver, oldBranch);
  const { branch } = driver.session;
  const shelf = shelvedIn(oldBranch);
  if (!shelf || changesLeftBehind(branch, oldBranch).length > 0) return;
  // The parent has paid for it.
  const shelved = { ...shelf.shelved, spending: toSpending([]) };
  commits.offer({ ...shelf, shelved, row: branch.indexOf(shelved.lastReadId, 0) });
}

/** The compactions and edits that shaped the old branch's context, and do not hold on this one. */
function changesLeftBehind(branch: Branch, oldBranch: SessionEntry[]): SessionEntry[] {
  const isOnBranch = (id: string): boolean => branch.indexOf(id, -1) >= 0;
  const changesBranch = (entry: SessionEntry): boolean =>
    entry.type === "compaction" || (entry.type === "context_edit" && isOnBranch(entry.targetId));
  return oldBranch.filter((entry) => !isOnBranch(entry.id) && changesBranch(entry));
}

function arrived(driver: Driver, oldBranch: SessionEntry[]): void {
  driver.session.lastRequest.expect(false);
  driver.send({ kind: "navigated", totals: recordedTotals(driver.session.ctx.sessionManager.getBranch()) });
  const found = summaryLeftBehind(driver, oldBranch);
  if (found) driver.send(found);
}

/** What a compaction must go on hiding is stored just after it, so a move to its very row leaves that behind. */
function restoreMarks({ session }: Driver, compactionId: string): void {
  let lastId = compactionId;
  for (const entry of session.ctx.sessionManager.getEntries()) {
    if (entry.parentId !== lastId) continue;
    if (entry.type === "message" || entry.type === "compaction") return;
    lastId = entry.id;
    if (entry.type === "custom" && [LEFT_OUT_TYPE, FRESH_START_TYPE, WATCHED_TYPE].includes(entry.customType))
      session.store(entry.customType, fields(entry.data));
  }
}

/**
 * The summary of a compaction that the move has left behind serves again, if the new branch holds all that it read.
 * But someone who goes back only as far as the compaction wants the history, and one who asked for it may want another.
 */
function summaryLeftBehind({ native, session: { branch } }: Driver, oldBranch: SessionEntry[]): Event | undefined {
  const [compaction, ...later] = changesLeftBehind(branch, oldBranch);
  const hasLeftMessage = oldBranch.some(({ type, id }) => type === "message" && branch.indexOf(id, -1) < 0);
  if (compaction?.type !== "compaction" || !hasLeftMessage) return undefined;
  const { trigger, model, lastReadId } = fields(field(compaction.details, "piAutocompact"));
  const lastId = oldBranch.find(({ id }) => id === compaction.firstKeptEntryId)?.parentId;
  const wasRevised = later.some((entry) => entry.type === "compaction" && lineageOf(entry).revision);
  if (wasRevised || trigger === "manual" || typeof model !== "string" || typeof lastReadId !== "string" || !lastId)
    return undefined;
  const text = native.withoutFileLists(compaction.summary);
  const shelved = { text, model, lastId, lastReadId, spending: toSpending([]) };
  return { kind: "summaryFound", row: branch.indexOf(lastReadId, 0), shelved, isOutdated: false };
}
