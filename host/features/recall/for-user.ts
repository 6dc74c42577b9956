// /autocompact recall: the hits as the user reads them, each with its time and whether the model sees it now.

import type { Notice, Recalled, RecallHit } from "#native";
import type { Driver } from "../../driver.ts";
import { textOf } from "../../pi/messages.ts";
import { type Message, messagesOf } from "../../pi/rows.ts";
import { type Pin, pinsIn } from "../../pi/pins.ts";
import { field } from "../../pi/stored.ts";
import { type Records, textOfRecord } from "../record/record.ts";

const MASK = /\[(?:credential|value|hidden|leftout)\]/;
const SIDE_CHARS = 12;

export interface UserHit extends RecallHit {
  /** Its time and source. */
  heading: string;
  /** All of its message, where that is at hand. */
  whole: string;
  sight: string;
  isSeen: boolean;
}

export async function showRecalled(driver: Driver, records: Records, recalled: Recalled): Promise<Notice | undefined> {
  const record = textOfRecord(await records.current());
  const hits = driver.guard(() => {
    const { entries } = driver.session.branch;
    const pins = new Map(pinsIn(entries).map((pin) => [entries[pin.index]?.id, pin]));
    return recalled.hits.map((hit) => forUser(driver, hit, record, pins.get(hit.id)));
  });
  if (!hits) return undefined;
  const { ctx } = driver.session;
  if (ctx.mode === "tui") return (await import("./picker.ts")).pick(ctx, recalled, hits);
  const blocks = hits.map(
    ({ heading, id, sight, lines }) => `${heading} (id=${id})\n${sight}\n${lines.replace(/^/gm, "  ")}`,
  );
  return { level: "info", text: [...blocks, recalled.remarks].filter(Boolean).join("\n\n") };
}

function forUser(driver: Driver, hit: RecallHit, record: string, pin: Pin | undefined): UserHit {
  const entry = driver.session.ctx.sessionManager.getEntry(hit.id);
  const when =
    entry && new Date(entry.timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const whole = entry ? messagesOf(entry).map(textOf).join("\n") : hit.lines;
  const seen = sightOf(driver, hit, record);
  const why = hit.isAbandoned ? ": it is on a branch that you left" : entry ? " now" : ": it is in another session";
  const source = pin ? `pin ${pin.number}${pin.withdrawnAt < Infinity ? ", withdrawn" : ""}` : hit.source;
  const heading = [when, source].filter(Boolean).join(" · ");
  return {
    ...hit,
    lines: pin?.text ?? hit.lines,
    heading,
    whole,
    sight: seen ?? `The model does not see this${why}.`,
    isSeen: seen !== undefined,
  };
}

/** It goes by the text, so that what a filter or a clip has cut out of a message counts as unseen. */
function sightOf({ session: { branch, shown } }: Driver, hit: RecallHit, record: string): string | undefined {
  const textAt = (row: number): string => (shown.changeOf(row) ? shown : branch).messagesAt(row).map(textOf).join("\n");
  const row = branch.indexOf(hit.id, -1);
  const isSent = (message: Message): boolean => !["error", "aborted"].includes(String(field(message, "stopReason")));
  const isRecent = row >= branch.firstKept && branch.entries[row]?.type !== "compaction";
  const isInTail = isRecent && !branch.isDropped(hit.id) && branch.messagesAt(row).some(isSent);
  const places = {
    "among the recent messages": isInTail ? (shown.changeOf(row) ? textAt(row) : hit.lines) : "",
    "in the record": record,
    "in the summary": textAt(branch.indexOf(branch.compaction?.id, -1)),
  };
  // The record quotes a result on one line.
  const squeezed = (text: string): string => text.replace(/\\[nrt]|[\s\\]/g, "");
  for (const [place, text] of Object.entries(places)) {
    const visible = squeezed(text);
    const holds = (line: string): boolean => visible.includes(squeezed(line));
    if (hit.bestLine && holds(hit.bestLine))
      return `The model sees ${hit.lines.split("\n").every(holds) ? "this" : "part of this"} now, ${place}.`;
    if (hit.bestLine && holdsMasked(visible, squeezed(hit.bestLine)))
      return `The model sees part of this now, ${place}.`;
  }
  return undefined;
}

/** Whether `visible` has the words on one side of a mask in common with `line`. */
function holdsMasked(visible: string, line: string): boolean {
  const pieces = visible.split(MASK);
  const sides = pieces
    .slice(1)
    .flatMap((after, n) => [pieces[n]?.slice(-SIDE_CHARS) ?? "", after.slice(0, SIDE_CHARS)]);
  return sides.some((side) => side.length === SIDE_CHARS && line.includes(side));
}
