// Shows Rust's judge a summary beside the history that it replaces.
import type { CompactionEntry } from "@earendil-works/pi-coding-agent";
import type { SummaryFault } from "#native";
import type { Driver } from "../../driver.ts";
import type { Branch } from "../../pi/branch.ts";
import { digestOf } from "../../pi/rows.ts";
import { isOwnCompaction } from "../../pi/stored.ts";

export class Judge {
  readonly #driver: Driver;
  #last: { id: string; fault: SummaryFault | undefined } | undefined;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** What is wrong with the summary in force. Ours were judged before they landed. */
  faultInForce(hasJustLanded = false): SummaryFault | undefined {
    return this.#driver.guard(() => {
      const { branch, ctx } = this.#driver.session;
      branch.sync(ctx.sessionManager);
      const { compaction } = branch;
      if (!compaction || isOwnCompaction(compaction)) return undefined;
      if (this.#last?.id !== compaction.id)
        this.#last = { id: compaction.id, fault: this.#judge(compaction, hasJustLanded) };
      return this.#last.fault;
    });
  }

  #judge(compaction: CompactionEntry, hasJustLanded: boolean): SummaryFault | undefined {
    const { native, session } = this.#driver;
    const { branch } = session;
    const index = branch.indexOf(compaction.id, 0);
    // One from an earlier session is replaced only if it is no summary on its face.
    const history = hasJustLanded && !compaction.fromHook ? replacedBy(branch, index, branch.firstKept) : "";
    const fault = native.judgeSummary(String(compaction.summary ?? ""), history) ?? undefined;
    // Another extension may keep its state in the details, behind a summary that says nothing.
    return compaction.fromHook && (fault !== "blank" || compaction.summary?.trim()) ? undefined : fault;
  }
}

/** The summary that was in force before `index`, and the messages from there to `cut`. */
export function replacedBy(branch: Branch, index: number, cut: number): string {
  const previous = branch.entries.slice(0, index).findLast((entry) => entry.type === "compaction");
  const from = previous ? branch.indexOf(previous.firstKeptEntryId, branch.indexOf(previous.id, 0)) : 0;
  return `${previous?.summary ?? ""}\n${digestOf(branch.conversation(from, cut))}`;
}
