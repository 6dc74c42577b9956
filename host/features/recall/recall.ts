// The recall_history tool.
import { contentText } from "@earendil-works/pi-ai";
import { defineTool, type ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Lookup, Recalled, Role } from "#native";
import { PastIndex } from "./past-index.ts";
import type { Driver } from "../../driver.ts";
import { field, RECALL_TOOL } from "../../pi/stored.ts";
import { renderToolCall, renderToolResult } from "../../pi/views.ts";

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
  readonly #index: PastIndex;

  constructor(driver: Driver) {
    this.#driver = driver;
    this.#index = new PastIndex(driver.session.branch, driver.native);
  }

  /** The setting is on, and no other extension has taken the tool's name. */
  registered(): void {
    this.#isRegistered = true;
  }

  get isOffered(): boolean {
    return this.#isRegistered && this.#driver.session.pi.getActiveTools().includes(RECALL_TOOL);
  }

  lookUp(lookup: Lookup): Promise<Recalled> {
    this.#driver.session.branch.sync(this.#driver.session.ctx.sessionManager);
    return this.#index.lookUp(lookup);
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
