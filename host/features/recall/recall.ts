// The recall_history tool.
import { contentText } from "@earendil-works/pi-ai";
import {
  type AgentToolResult,
  defineTool,
  type ExtensionContext,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Lookup, Recalled, Role } from "#native";
import type { Driver } from "../../driver.ts";
import { field, RECALL_TOOL } from "../../pi/stored.ts";
import { renderToolCall, renderToolResult } from "../../pi/views.ts";
import type { Stores } from "../past/stores.ts";
import type { Reach, Reader, Search } from "./search.ts";

const ROLES: Record<string, Role | undefined> = {
  user: "user",
  assistant: "assistant",
  tool: "tool",
  toolresult: "tool",
  shell: "shell",
  summary: "summary",
};

const ANY_ROLE = /^(|\*|any|all|none|null)$/i;

type ToolParameters = Omit<Lookup, "role"> & { role?: string };

export class Recall {
  readonly #driver: Driver;
  readonly #stores: () => Promise<Stores>;
  #search: Promise<Search> | undefined;

  constructor(driver: Driver, stores: () => Promise<Stores>) {
    this.#driver = driver;
    this.#stores = stores;
  }

  async lookUp(lookup: Lookup, reader: Reader, reach: Reach, signal: AbortSignal | undefined): Promise<Recalled> {
    const signals = [this.#driver.session.closed, ...(signal ? [signal] : [])];
    return (await this.#loadedSearch()).lookUp(lookup, reader, reach, AbortSignal.any(signals));
  }

  /** Most sessions never search, so start-up does not load the code. */
  #loadedSearch(): Promise<Search> {
    return (this.#search ??= import("./search.ts").then(
      async ({ Search }) => new Search(this.#driver, await this.#stores()),
    ));
  }

  async callTool(
    { role, ...lookup }: ToolParameters,
    signal: AbortSignal | undefined,
  ): Promise<AgentToolResult<object>> {
    const known = ROLES[role?.trim().toLowerCase() ?? ""];
    if (!ANY_ROLE.test(role?.trim() ?? "") && typeof known !== "string")
      throw new Error("The role must be user, assistant, tool, shell or summary.");
    const given = Object.fromEntries(Object.entries(lookup).filter(([, value]) => value !== null));
    const reach = this.#driver.configuration?.recallsProject ? "project" : "session";
    const { text, headline, isError, imagesOf } = await this.lookUp({ ...given, role: known }, "model", reach, signal);
    if (isError) throw new Error(text);
    const images = (await this.#loadedSearch()).imagesOf(imagesOf);
    return { content: [{ type: "text", text }, ...images], details: { headline } };
  }
}

export function recallTool(reach: Reach, recallOf: (ctx: ExtensionContext) => Recall): ToolDefinition {
  const text = (description: string) => Type.Optional(Type.String({ description }));
  return defineTool({
    name: RECALL_TOOL,
    label: "Recall history",
    description:
      `Search or read what has left your context${reach === "project" ? ", and this project's other sessions" : ""}. ` +
      "Use it before asking the user again, and for output that you cannot produce again.",
    parameters: Type.Object({
      query: text('Words, identifiers, paths or a "quoted phrase"'),
      id: text("Read this entry in full"),
      offset: Type.Optional(Type.Number({ description: "Where to start reading" })),
      role: text("user, assistant, tool, shell or summary"),
      tool: text("Filter by tool name"),
      path: text("Filter by file path"),
    }),
    execute: async (_id, parameters, signal, _onUpdate, ctx) => recallOf(ctx).callTool(parameters, signal),
    renderCall: ({ query, id, role, tool, path }, theme) => {
      return renderToolCall(theme, RECALL_TOOL, [id || query, role, tool, path].filter(Boolean).join(" · "));
    },
    renderResult: ({ content, details }, { expanded }, theme) => {
      const headline = field(details, "headline");
      return renderToolResult(theme, expanded || typeof headline !== "string" ? contentText(content) : headline);
    },
  });
}
