// /autocompact drop and undrop. They are Pi's own context edits, so they hold in stock Pi too, and delete nothing.
import type { ContextItem, Notice } from "#native";
import type { Driver } from "../../driver.ts";
import { appendEdit } from "../../pi/internals/append.ts";
import { DROPPED_TYPE, droppedData, field, RECALL_TOOL } from "../../pi/stored.ts";
import { counted } from "../../pi/views.ts";

type Listed = ContextItem & { id: string };

const warning = (text: string): Notice => ({ level: "warning", text });

/** About what the line takes that stands for a dropped result. */
export const LINE_TOKENS = 25;

export function freedByDropping(sizes: number[]): number {
  return sizes.reduce((freed, size) => freed + Math.max(0, size - LINE_TOKENS), 0);
}

export class Drops {
  readonly #driver: Driver;
  /** A number means what was last shown, wherever the session has gone since. */
  #listed: Listed[] = [];

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  noteListed(items: ContextItem[]): void {
    this.#listed = items.map((item) => ({ ...item, id: this.#driver.session.branch.entries[item.row]?.id ?? "" }));
  }

  /** The number by which `drop` knows that entry, if it has one. */
  numberOf(id: string): number | undefined {
    return this.#listed.findIndex((item) => item.id === id) + 1 || undefined;
  }

  dropNumbers(numbers: number[]): Notice {
    const objection = numbers.map((number) => this.#objection(number)).find(Boolean);
    if (objection) return warning(`Nothing was dropped: ${objection}.`);
    const text = this.drop([...new Set(numbers)].flatMap((number) => this.#listed[number - 1] ?? []));
    return { level: "info", text: `${text} /autocompact undrop brings back the last one.` };
  }

  /** Returns what to tell the user. */
  drop(items: Listed[]): string {
    const driver = this.#driver;
    const { ctx, branch, shown } = driver.session;
    const sizes = driver.engine.rowSizes(
      driver.facts(),
      items.map(({ id }) => branch.indexOf(id, 0)),
    );
    for (const [position, { id, role, tool, detail }] of items.entries()) {
      const way = driver.session.offers(RECALL_TOOL) ? `recall_history id=${id} reads it` : `It is session entry ${id}`;
      // The call says what it was. A shell command goes with its output, and a filter may have hidden part of it.
      const command = shown.isWhole(branch.indexOf(id, 0)) ? ` ${JSON.stringify(detail)}` : "";
      const what = role === "shell" ? `the output of their shell command${command}` : `this ${tool} result`;
      const line = `[The user dropped ${what}, about ${Math.round(sizes[position] ?? 0)} tokens. ${way}.]`;
      driver.session.store(DROPPED_TYPE, droppedData(id));
      // Pi can leave shell output out, but not replace it.
      appendEdit(ctx, id, role === "shell" ? null : { content: [{ type: "text", text: line }] });
      if (role === "shell") driver.session.tellModel(DROPPED_TYPE, line, droppedData(id));
    }
    this.#announce();
    const freed = Math.round(freedByDropping(sizes)).toLocaleString("en");
    return `Dropped ${counted(items.length, "result")}, which frees about ${freed} tokens. The next request costs more once, since the cache ends there.`;
  }

  /** With no number, the one that was dropped last. */
  bringBackNumbers(numbers: number[]): Notice {
    const { branch } = this.#driver.session;
    const dropped = [...branch.dropped].filter((id) => branch.indexOf(id, -1) >= branch.firstKept);
    const ids =
      numbers.length > 0
        ? [...new Set(numbers)].map((number) => this.#listed[number - 1]?.id ?? "")
        : dropped.slice(-1);
    if (ids.length === 0 || !ids.every((id) => dropped.includes(id)))
      return warning(
        "Nothing was brought back: the context holds no such dropped result. /autocompact recall searches what was compacted.",
      );
    return { level: "info", text: this.bringBack(ids) };
  }

  /** Returns what to tell the user. */
  bringBack(ids: string[]): string {
    const { ctx, branch } = this.#driver.session;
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
    return "Brought back. The next request costs more once, since the cache ends there.";
  }

  #objection(number: number): string | undefined {
    const { branch } = this.#driver.session;
    const item = this.#listed[number - 1];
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
