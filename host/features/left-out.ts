// What the user tells a summary to leave out, or deletes from it, must not come back beside it.
import type { CompactionEntry } from "@earendil-works/pi-coding-agent";
import type { Notice } from "#native";
import type { Driver } from "../driver.ts";
import { holds, patternOf } from "../pi/masking.ts";
import { textOf } from "../pi/messages.ts";
import { LEFT_OUT_TYPE, leftOutData, lineageOf } from "../pi/stored.ts";

export class LeftOut {
  readonly #driver: Driver;
  /** The user's own for the compaction under way, and what the summarizer has listed for them. */
  #instructions: string | undefined;
  #listed: string[] | undefined;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  instructed(instructions: string | undefined): void {
    [this.#instructions, this.#listed] = [instructions?.trim() ? instructions : undefined, undefined];
  }

  /** `carried` is what a standard request does not show, of all that the user may mean. */
  question(instructions: string | undefined, carried: string, roomTokens: number): string | undefined {
    if (!instructions || instructions !== this.#instructions) return undefined;
    const { native, session } = this.#driver;
    const earlier = carried && !session.shown.isFiltering && native.quotedMessages([carried], roomTokens);
    return native.leaveOutQuestion() + (earlier ? ` This is kept from before the previous summary:\n${earlier}` : "");
  }

  /** Returns the summary in `answer`. */
  takeFrom(answer: string): string {
    const { summary, pieces } = this.#driver.native.listing(answer);
    if (pieces) this.#listed = [...(this.#listed ?? []), ...pieces];
    return summary;
  }

  /** Call it once a compaction or a revision is stored. Returns what to tell the user. */
  record(): Notice | undefined {
    const { native, session } = this.#driver;
    const { ctx, branch, shown } = session;
    branch.sync(ctx.sessionManager);
    const isEdit = branch.compaction && lineageOf(branch.compaction).revision === "edit";
    if (!isEdit && !this.#instructions) return undefined;
    const [before, after] = branch.entries
      .filter((entry): entry is CompactionEntry => entry.type === "compaction")
      .slice(-2);
    const messages = branch.entries.slice(0, branch.firstKept).flatMap((_, index) => shown.messagesAt(index));
    const pieces = native.piecesLeftOut({
      summary: String((after ?? before)?.summary),
      prompts: messages.filter(({ role }) => role === "user").map(textOf),
      listed: this.#listed,
      edited: isEdit ? String(before?.summary) : undefined,
    });
    this.instructed(undefined);
    // A summarizer may list what was never said.
    const wasSaid = (pattern: RegExp): boolean => messages.some((message) => holds(message, pattern));
    const found = pieces.filter((piece) => wasSaid(patternOf(piece)));
    if (found.length === 0) return undefined;
    session.store(LEFT_OUT_TYPE, leftOutData(found));
    const count = found.length === 1 ? "1 piece of text" : `${found.length} pieces of text`;
    const text = `${count} that the summary leaves out will not reach the model beside it or through recall either. /autocompact undo takes that back.`;
    return { level: "info", text };
  }
}
