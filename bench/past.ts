// A branch of given entries, and the store of its text as the extension would feed it.
import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { SessionManager, type SessionEntry } from "@earendil-works/pi-coding-agent";
import * as native from "#native";
import { PastReader } from "../host/features/past/reader.ts";
import { sightOf, Store } from "../host/features/past/store.ts";
import { Branch } from "../host/pi/branch.ts";
import { Shown } from "../host/pi/shown.ts";

export class BenchPast {
  readonly branch: Branch;
  readonly store: Store;

  constructor(branch: Branch) {
    this.branch = branch;
    this.store = new Store({ native, branch, view: new Shown(branch, () => false) });
  }

  recall(query: string): Promise<native.Recalled> {
    return this.store.use((past) => past.recall({ query }, sightOf(this.branch)));
  }
}

/** Opens `entries` as one branch that has been compacted up to `firstKept`. The entry at `n` gets the id `en`. */
export function branchOf(path: string, entries: SessionEntry[], firstKept = entries.length): Branch {
  const header = { type: "session", version: 3, id: "bench", timestamp: new Date().toISOString(), cwd: tmpdir() };
  const compaction = { type: "compaction", timestamp: header.timestamp, summary: "Earlier.", tokensBefore: 0 };
  const chained = [...entries, { ...compaction, firstKeptEntryId: `e${firstKept}` }].map((entry, n) => ({
    ...entry,
    id: `e${n}`,
    parentId: n ? `e${n - 1}` : null,
  }));
  writeFileSync(path, [header, ...chained].map((entry) => `${JSON.stringify(entry)}\n`).join(""));
  const branch = new Branch(new native.Engine());
  branch.sync(SessionManager.open(path));
  return branch;
}

export function textsOf(branch: Branch): string[] {
  const reader = new PastReader();
  return branch.entries.map((entry, index) => reader.read(index, entry, branch.messagesAt(index).at(-1))?.text ?? "");
}
