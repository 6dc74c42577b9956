// The recall_history tool.
import { contentText } from "@earendil-works/pi-ai";
import { defineTool, type ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Lookup, Recalled, Role } from "#native";
import type { Driver } from "../../driver.ts";
import { field, RECALL_TOOL } from "../../pi/stored.ts";
import { renderToolCall, renderToolResult } from "../../pi/views.ts";
import type { Reader, Search } from "./search.ts";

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
  #search: Promise<Search> | undefined;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** The setting is on, and no other extension has taken the tool's name. */
  registered(): void {
    this.#isRegistered = true;
  }

  isOffered(): boolean {
    return this.#isRegistered && this.#driver.session.pi.getActiveTools().includes(RECALL_TOOL);
  }

  async lookUp(lookup: Lookup, reader: Reader): Promise<Recalled> {
    return (await this.#loadedSearch()).lookUp(lookup, reader);
  }

  /** Most sessions never search, so start-up does not load the code. */
  #loadedSearch(): Promise<Search> {
    return (this.#search ??= import("./search.ts").then(({ Search }) => new Search(this.#driver)));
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
        const { text, headline, isError, imagesOf } = await this.lookUp({ ...given, role: known }, "model");
        if (isError) throw new Error(text);
        const images = (await this.#loadedSearch()).imagesOf(imagesOf);
        return { content: [{ type: "text", text }, ...images], details: { headline } };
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
