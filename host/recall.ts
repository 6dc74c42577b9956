// The recall_history tool, and the feeding of Rust's index with what has left the context.
import { contentText } from "@earendil-works/pi-ai";
import { defineTool, type ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Lookup, PastEntry, Recalled, RecallIndex, Role } from "#native";
import { PastReader } from "./past.ts";
import type { Session } from "./session.ts";
import { field, RECALL_TOOL } from "./stored.ts";
import { renderToolCall, renderToolResult } from "./views.ts";

/** What crosses to Rust in one go. The event loop runs between batches. */
const BATCH_CHARS = 200_000;
const BATCH_ENTRIES = 500;

const ROLES: Record<string, Role | undefined> = {
  user: "user",
  assistant: "assistant",
  tool: "tool",
  toolresult: "tool",
  shell: "shell",
  summary: "summary",
};

interface Coverage {
  index: RecallIndex;
  reader: PastReader;
  revision: number;
  end: number;
  /** Replaced summaries that lie after `end`. */
  summaries: Set<number>;
}

export class Recall {
  readonly #session: Session;
  #coverage: Coverage | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(session: Session) {
    this.#session = session;
  }

  get isOffered(): boolean {
    return this.#session.configuration?.recall === true && this.#session.pi.getActiveTools().includes(RECALL_TOOL);
  }

  /** Lookups take turns, since tools run in parallel and the index grows in order. */
  lookUp(lookup: Lookup): Promise<Recalled> {
    const answer = this.#queue.then(async () => (await this.#currentIndex()).answer(lookup));
    this.#queue = answer.catch(() => undefined);
    return answer;
  }

  async #currentIndex(): Promise<RecallIndex> {
    const { branch, native } = this.#session;
    for (;;) {
      this.#session.facts();
      if (this.#coverage?.revision !== branch.revision || this.#coverage.end > branch.firstKept) {
        const [index, reader] = [new native.RecallIndex(), new PastReader(branch)];
        this.#coverage = { index, reader, revision: branch.revision, end: 0, summaries: new Set() };
      }
      const coverage = this.#coverage;
      const isCaughtUp = coverage.end === branch.firstKept;
      await coverage.index.add(isCaughtUp ? this.#replacedSummaries(coverage) : this.#nextBatch(coverage));
      if (isCaughtUp) return coverage.index;
    }
  }

  #nextBatch(coverage: Coverage): PastEntry[] {
    const batch: PastEntry[] = [];
    const end = Math.min(this.#session.branch.firstKept, coverage.end + BATCH_ENTRIES);
    for (let chars = 0; coverage.end < end && chars < BATCH_CHARS; coverage.end++) {
      const past = coverage.summaries.delete(coverage.end) ? undefined : coverage.reader.read(coverage.end);
      if (past) batch.push(past);
      chars += past?.text.length ?? 0;
    }
    return batch;
  }

  #replacedSummaries({ reader, end, summaries }: Coverage): PastEntry[] {
    const { branch } = this.#session;
    return branch.entries.slice(end, branch.indexOf(branch.compaction?.id, 0)).flatMap((entry, offset) => {
      if (entry.type !== "compaction" || summaries.has(end + offset)) return [];
      summaries.add(end + offset);
      return reader.read(end + offset) ?? [];
    });
  }

  tool(): ToolDefinition {
    const text = (description: string) => Type.Optional(Type.String({ description }));
    return defineTool({
      name: RECALL_TOOL,
      label: "Recall history",
      description: "Search or read earlier messages and full tool output that compaction removed from your context.",
      parameters: Type.Object({
        query: text('Words, identifiers, paths or a "quoted phrase"'),
        id: text("Read this entry in full"),
        offset: Type.Optional(Type.Number({ description: "Where to start reading" })),
        role: text("user, assistant, tool, shell or summary"),
        tool: text("Filter by tool name"),
        path: text("Filter by file path"),
      }),
      execute: async (_id, { role, ...lookup }) => {
        const known = ROLES[role?.trim().toLowerCase() ?? ""];
        if (role?.trim() && typeof known !== "string")
          throw new Error("The role must be user, assistant, tool, shell or summary.");
        const given = Object.fromEntries(Object.entries(lookup).filter(([, value]) => value !== null));
        const { text, headline, isError } = await this.lookUp({ ...given, role: known });
        if (isError) throw new Error(text);
        return { content: [{ type: "text", text }], details: { headline } };
      },
      renderCall: ({ query, id, role, tool, path }, theme) => {
        return renderToolCall(theme, RECALL_TOOL, [id || query, role, tool, path].filter(Boolean).join(" · "));
      },
      renderResult: ({ content, details }, { expanded }, theme) => {
        const headline = field(details, "headline");
        return renderToolResult(theme, expanded || typeof headline !== "string" ? contentText(content) : headline);
      },
    });
  }
}
