// A session's stores: the history as the model was shown it, and as it is on disk, which only the user may read.

import type { PastEntry } from "#native";
import type { Driver } from "../../driver.ts";
import { Branch, type History } from "../../pi/branch.ts";
import { Shown } from "../../pi/shown.ts";
import { PastReader } from "./reader.ts";
import { Skills } from "./skills.ts";
import { Store } from "./store.ts";

export class Stores {
  readonly skills: Skills;
  readonly shown: Store;
  readonly #driver: Driver;
  #unfiltered: Store | undefined;

  constructor(driver: Driver) {
    const { native, session } = driver;
    const { branch, shown, ctx, seam } = session;
    this.#driver = driver;
    this.skills = new Skills(ctx.cwd, seam.live.resourceLoader.getSkills().skills);
    const asShown = (other: Branch): History => new Shown(other, () => shown.hasFilter);
    const abandonedAt = (row: number): Iterable<PastEntry> => this.#abandoned(branch, row, row, asShown);
    this.shown = new Store({ native, branch, view: shown, skills: this.skills, abandonedAt });
  }

  /** With nothing hidden, one store serves both. */
  get unfiltered(): Store {
    const { native, session } = this.#driver;
    const { branch, shown } = session;
    if (shown.isPlain) return this.shown;
    const abandonedAt = (row: number): Iterable<PastEntry> => this.#abandoned(branch, row, row, (other) => other);
    return (this.#unfiltered ??= new Store({ native, branch, view: branch, abandonedAt }));
  }

  /** What `/tree` left for the summary at `index` of `branch`. It all stands at `row` of the store. */
  *#abandoned(branch: Branch, index: number, row: number, viewOf: (other: Branch) => History): Iterable<PastEntry> {
    const summary = branch.entries[index];
    if (summary?.type !== "branch_summary") return;
    const other = Branch.detached();
    for (const entry of this.#driver.session.ctx.sessionManager.getBranch(summary.fromId)) other.add(entry);
    const view = viewOf(other);
    const reader = new PastReader();
    for (const [position, entry] of other.entries.entries()) {
      if (branch.indexOf(entry.id, -1) >= 0) continue;
      yield* this.#abandoned(other, position, row, viewOf);
      const past = reader.read(row, entry, view.undroppedAt(position).at(-1));
      if (past) yield { ...past, absence: "abandoned" };
    }
  }
}
