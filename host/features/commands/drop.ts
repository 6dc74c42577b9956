// /autocompact drop and undrop. They are Pi's own context edits, so they hold in stock Pi too, and delete nothing.
import type { ContextItem, Notice } from "#native";
import type { Driver } from "../../driver.ts";
import { appendEdit } from "../../pi/internals/append.ts";
import { DROPPED_TYPE, droppedData, field, RECALL_TOOL } from "../../pi/stored.ts";

type Listed = ContextItem & { id: string };

const warning = (text: string): Notice => ({ level: "warning", text });

export class Drops {
  readonly #driver: Driver;
  /** A number means what was last shown, wherever the session has gone since. */
  #listed: Listed[] = [];

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  noteListed(items: Listed[]): void {
    this.#listed = items;
  }

  drop(numbers: number[]): Notice {
    const driver = this.#driver;
    const { ctx, branch } = driver.session;
    const objection = numbers.map((number) => this.#objection(number)).find(Boolean);
    if (objection) return warning(`Nothing was dropped: ${objection}.`);
    const items = [...new Set(numbers)].flatMap((number) => this.#listed[number - 1] ?? []);
    let freed = 0;
    for (const { id, role, tool, detail } of items) {
      const tokens = driver.engine.rowSize(driver.facts(), branch.indexOf(id, 0));
      const way = driver.session.offers(RECALL_TOOL) ? `recall_history id=${id} reads it` : `It is session entry ${id}`;
      // The call says what it was. A shell command goes with its output, and a filter may have hidden part of it.
      const isWhole = driver.session.shown.isWhole(branch.indexOf(id, 0));
      const what =
        role === "shell"
          ? `the output of their shell command${isWhole ? ` ${JSON.stringify(detail)}` : ""}`
          : `this ${tool} result`;
      const line = `[The user dropped ${what}, about ${Math.round(tokens)} tokens. ${way}.]`;
      driver.session.store(DROPPED_TYPE, droppedData(id));
      // Pi can leave shell output out, but not replace it.
      appendEdit(ctx, id, role === "shell" ? null : { content: [{ type: "text", text: line }] });
      if (role === "shell") driver.session.tellModel(DROPPED_TYPE, line, droppedData(id));
      freed += Math.max(0, tokens - line.length / 4);
    }
    this.#announce();
    const count = items.length === 1 ? "1 result" : `${items.length} results`;
    const text = `Dropped ${count}, which frees about ${Math.round(freed).toLocaleString("en")} tokens. The cache is written again from there. /autocompact undrop brings back the last one.`;
    return { level: "info", text };
  }

  /** With no number, the one that was dropped last. */
  bringBack(numbers: number[]): Notice {
    const { ctx, branch } = this.#driver.session;
    const dropped = [...branch.dropped].filter((id) => branch.indexOf(id, -1) >= branch.firstKept);
    const ids =
      numbers.length > 0
        ? [...new Set(numbers)].map((number) => this.#listed[number - 1]?.id ?? "")
        : dropped.slice(-1);
    if (ids.length === 0 || !ids.every((id) => dropped.includes(id)))
      return warning(
        "Nothing was brought back: the context holds no such dropped result. /autocompact recall searches what was compacted.",
      );
    for (const id of ids) {
      const content = field(branch.undroppedAt(branch.indexOf(id, -1))[0], "content");
      appendEdit(ctx, id, { content: Array.isArray(content) ? content : [] });
      const line = branch.entries.findLast(
        (entry) =>
          entry.type === "custom_message" &&
          entry.customType === DROPPED_TYPE &&
          field(entry.details, "targetId") === id,
      );
      if (line) appendEdit(ctx, line.id, null);
    }
    this.#announce();
    return { level: "info", text: "Brought back. The cache is written again from there." };
  }

  #objection(number: number): string | undefined {
    const [{ branch }, item] = [this.#driver.session, this.#listed[number - 1]];
    if (!item) return `/autocompact context has shown no item ${number}`;
    if (item.role !== "tool" && item.role !== "shell") return `item ${number} is no tool result or shell output`;
    if (branch.dropped.has(item.id)) return `item ${number} is dropped already`;
    return branch.indexOf(item.id, -1) < branch.firstKept ? `item ${number} is no longer in the context` : undefined;
  }

  #announce(): void {
    const { seam, ctx } = this.#driver.session;
    if (ctx.isIdle()) seam.live.refreshContext();
    this.#driver.send({ kind: "tick" });
  }
}
