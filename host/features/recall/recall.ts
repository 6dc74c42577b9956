// The recall_history tool.
import { contentText, type ImageContent, type TextContent } from "@earendil-works/pi-ai";
import { defineTool, type CompactionEntry, type ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Lookup, PastEntry, Recalled, Role } from "#native";
import type { Driver } from "../../driver.ts";
import { imagesIn, PastReader } from "../../pi/past.ts";
import { field, RECALL_TOOL } from "../../pi/stored.ts";
import { renderToolCall, renderToolResult } from "../../pi/views.ts";
import type { Filters } from "../carry/filters.ts";
import { PastIndex } from "./past-index.ts";

const MOST_IMAGES = 10;
const ROLES: Record<string, Role | undefined> = {
  user: "user",
  assistant: "assistant",
  tool: "tool",
  toolresult: "tool",
  shell: "shell",
  summary: "summary",
};

export class Recall {
  readonly #driver: Driver;
  #isRegistered = false;
  readonly #filters: Filters;
  readonly #index: PastIndex;

  constructor(driver: Driver, filters: Filters) {
    this.#driver = driver;
    this.#filters = filters;
    this.#index = new PastIndex(driver.session.branch, driver.native);
  }

  /** The setting is on, and no other extension has taken the tool's name. */
  registered(): void {
    this.#isRegistered = true;
  }

  /** Whether the model has the tool now, or had it when `compaction` was made. */
  isOffered(compaction?: CompactionEntry): boolean {
    const declared = compaction?.systemMessage?.toolsAdded?.map((tool) => tool.name) ?? [];
    return this.#isRegistered && [...declared, ...this.#driver.session.pi.getActiveTools()].includes(RECALL_TOOL);
  }

  lookUp(lookup: Lookup): Promise<Recalled> {
    this.#driver.session.branch.sync(this.#driver.session.ctx.sessionManager);
    return this.#index.lookUp(lookup, this.#context());
  }

  /** What the model can still see, as it was written. */
  #context(): PastEntry[] {
    const { branch } = this.#driver.session;
    const [reader, start] = [new PastReader(branch), branch.firstKept];
    return branch.entries.slice(start).flatMap((entry, offset) => {
      const isReplaced = entry.type === "compaction" && entry !== branch.compaction;
      const past = reader.read(start + offset);
      return past && !isReplaced && this.#filters.seenAs(entry.id) === undefined ? past : [];
    });
  }

  #imagesOf(id: string | undefined): (ImageContent | TextContent)[] {
    const { branch, ctx, settings } = this.#driver.session;
    const images = branch.messagesAt(branch.indexOf(id, -1)).flatMap(imagesIn);
    const room = ctx.model?.input.includes("image") && !settings.getBlockImages() ? MOST_IMAGES : 0;
    const note = { type: "text", text: `\n${images.length - room} of its images cannot be shown here.` } as const;
    return images.length > room ? [...images.slice(0, room), note] : images;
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
        const { text, headline, isError, imagesOf } = await this.lookUp({ ...given, role: known });
        if (isError) throw new Error(text);
        return { content: [{ type: "text", text }, ...this.#imagesOf(imagesOf)], details: { headline } };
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
