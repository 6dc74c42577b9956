// A move in the tree, or a fork.
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Event } from "#native";
import type { Driver } from "../driver.ts";
import { toSpending } from "../pi/spending.ts";
import { field, fields, lineageOf, recordedTotals } from "../pi/stored.ts";

export function navigated(driver: Driver, oldLeafId?: string | null): void {
  driver.session.lastRequest.expect(false);
  driver.guard(() => {
    driver.send({ kind: "navigated", totals: recordedTotals(driver.session.ctx.sessionManager.getBranch()) });
    const found = oldLeafId && summaryLeftBehind(driver, oldLeafId);
    if (found) driver.send(found);
  });
}

/**
 * The summary of a compaction that the move has left behind serves again, if the new branch holds all that it read.
 * But someone who goes back only as far as the compaction wants the history, and one who asked for it may want another.
 */
function summaryLeftBehind({ native, session: { ctx, branch } }: Driver, oldLeafId: string): Event | undefined {
  const isOnBranch = (id: string): boolean => branch.indexOf(id, -1) >= 0;
  const left = ctx.sessionManager.getBranch(oldLeafId).filter(({ id }) => !isOnBranch(id));
  const changesBranch = (entry: SessionEntry): boolean =>
    entry.type === "compaction" || (entry.type === "context_edit" && isOnBranch(entry.targetId));
  const [compaction, ...later] = left.filter(changesBranch);
  if (compaction?.type !== "compaction" || !left.some(({ type }) => type === "message")) return undefined;
  const { trigger, model, lastReadId } = fields(field(compaction.details, "piAutocompact"));
  const lastId = ctx.sessionManager.getEntry(compaction.firstKeptEntryId)?.parentId;
  const wasRevised = later.some((entry) => entry.type === "compaction" && lineageOf(entry).revision);
  if (wasRevised || trigger === "manual" || typeof model !== "string" || typeof lastReadId !== "string" || !lastId)
    return undefined;
  const text = native.withoutFileLists(compaction.summary);
  const shelved = { text, model, lastId, lastReadId, spending: toSpending([]) };
  return { kind: "summaryFound", row: branch.indexOf(lastReadId, 0), shelved, isOutdated: false };
}
