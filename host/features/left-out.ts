// What the user tells a summary to leave out must not come back beside it.
import type { Notice } from "#native";
import type { Driver } from "../driver.ts";
import { holds, patternOf } from "../pi/masking.ts";
import { FRESH_START_TYPE, isOwnCompaction, LEFT_OUT_TYPE, leftOutData, marker } from "../pi/stored.ts";

export class LeftOut {
  readonly #driver: Driver;
  /** The user's own for the compaction under way, and what the summarizer has listed for them. */
  #instructions: string | undefined;
  #listed: string[] = [];

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  instructed(instructions: string | undefined): void {
    this.#instructions = instructions?.trim() ? instructions : undefined;
    this.#listed = [];
  }

  question(instructions: string | undefined): string | undefined {
    return instructions && instructions === this.#instructions ? this.#driver.native.leaveOutQuestion() : undefined;
  }

  /** Returns the summary in `answer`. */
  takeFrom(answer: string): string {
    const { summary, pieces } = this.#driver.native.listing(answer);
    this.#listed.push(...pieces);
    return summary;
  }

  /** Call it once a compaction or a revision is stored. Returns what to tell the user. */
  store(): Notice | undefined {
    const pieces = [...new Set(this.#listed)];
    const wasInstructed = this.#instructions !== undefined;
    this.instructed(undefined);
    if (!wasInstructed) return undefined;
    const { ctx, branch } = this.#driver.session;
    branch.sync(ctx.sessionManager);
    if (branch.compaction && !isOwnCompaction(branch.compaction)) return this.#startAfresh();
    return pieces.length > 0 ? this.#hide(pieces) : undefined;
  }

  /** Only our own summarizer lists what is to go. Without its list, the summary stands alone, as in stock Pi. */
  #startAfresh(): Notice {
    this.#driver.session.store(FRESH_START_TYPE, marker());
    const text =
      "pi-autocompact did not write this summary, and cannot tell what your instructions leave out. So the record starts afresh here. Pins stay, and recall still reaches back.";
    return { level: "info", text };
  }

  #hide(pieces: string[]): Notice | undefined {
    const { session } = this.#driver;
    const { branch } = session;
    const messages = branch.entries.flatMap((_, index) => branch.messagesAt(index));
    // A summarizer may list what was never said.
    const wasSaid = (pattern: RegExp): boolean => messages.some((message) => holds(message, pattern));
    const found = pieces.filter((piece) => wasSaid(patternOf(piece)));
    if (found.length === 0) return undefined;
    session.store(LEFT_OUT_TYPE, leftOutData(found));
    const count = found.length === 1 ? "1 piece of text" : `${found.length} pieces of text`;
    const text = `${count} will be left out of the record, recall and later summaries. The recent messages stay whole until they are compacted. /autocompact undo takes that back.`;
    return { level: "info", text };
  }
}
