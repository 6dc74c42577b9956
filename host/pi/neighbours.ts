// The other extensions of this session: what they handle, and whether one is known to write the summaries.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Extension, getAgentDir } from "@earendil-works/pi-coding-agent";
import { orDefault } from "./or-default.ts";
import { field, summarizersData } from "./stored.ts";

const BEFORE_COMPACT = "session_before_compact";

export class Neighbours {
  readonly #others: Extension[];
  #summarizers: string[] | undefined;

  constructor(extensions: Extension[]) {
    this.#others = extensions.filter(({ commands }) => !commands.has("pi-autocompact"));
  }

  handle(...events: string[]): boolean {
    return this.#others.some(({ handlers }) => events.some((event) => handlers.get(event)?.length));
  }

  /** Pi does not say which listener wrote a summary, so any of those that listened then may be the one. */
  get writeSummaries(): boolean {
    return this.#listeners().some((path) => (this.#summarizers ??= storedSummarizers()).includes(path));
  }

  /** If the file cannot be written, the next session learns it again. */
  remember(writeSummaries: boolean): void {
    const listeners = this.#listeners();
    const others = storedSummarizers().filter((path) => !listeners.includes(path));
    const summarizers = writeSummaries ? [...others, ...listeners] : others;
    this.#summarizers = summarizers;
    orDefault(() => writeFileSync(memoryFile(), `${JSON.stringify(summarizersData(summarizers))}\n`), undefined);
  }

  #listeners(): string[] {
    return this.#others.flatMap(({ handlers, resolvedPath }) =>
      handlers.get(BEFORE_COMPACT)?.length ? resolvedPath : [],
    );
  }
}

function memoryFile(): string {
  return join(getAgentDir(), "pi-autocompact.json");
}

function storedSummarizers(): string[] {
  const paths = orDefault(() => field(JSON.parse(readFileSync(memoryFile(), "utf8")), "summarizers"), []);
  return Array.isArray(paths) ? paths.map(String) : [];
}
