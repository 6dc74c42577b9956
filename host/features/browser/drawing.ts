// Draws the browser's bar and its rows, in the user's theme.

import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { truncateToWidth, visibleWidth } from "@earendil-works/pi-tui";
import type { Count, Filler, Outline, Role } from "#native";
import { counted, oneLine } from "../../pi/views.ts";
import type { Listing, Row } from "./listing.ts";
import { type ContextModel, type Fixture, type Run, type Step, typedText } from "./model.ts";

const FILLERS: Record<Filler, { name: string; color: ThemeColor }> = {
  system: { name: "system", color: "muted" },
  summary: { name: "summary", color: "warning" },
  record: { name: "record", color: "syntaxString" },
  user: { name: "you", color: "success" },
  agent: { name: "agent", color: "accent" },
  results: { name: "results", color: "mdLink" },
  other: { name: "other", color: "error" },
};

const SPEAKERS: Partial<Record<Role, [name: string, filler: Filler]>> = {
  user: ["you", "user"],
  pin: ["pin", "user"],
  assistant: ["agent", "agent"],
  shell: ["your shell", "results"],
  summary: ["branch summary", "other"],
  extension: ["extension", "other"],
};

const MOST_LABEL_CHARS = 400;

export class Drawing {
  readonly #theme: Theme;
  readonly #model: ContextModel;
  readonly #listing: Listing;
  readonly #short: (tokens: number) => string;

  constructor(theme: Theme, model: ContextModel, listing: Listing, short: (tokens: number) => string) {
    this.#theme = theme;
    this.#model = model;
    this.#listing = listing;
    this.#short = short;
  }

  header(width: number): string[] {
    const theme = this.#theme;
    const { total, window, isMeasured, fillings } = this.#model.outline;
    const size = `${isMeasured ? "" : "about "}${Math.round(total).toLocaleString("en")} tokens`;
    const share = Number.isFinite(window)
      ? `, ${Math.round((100 * total) / window)}% of the window of ${this.#short(window)}`
      : "";
    const legend = fillings.map(({ filler, tokens }) =>
      this.#colored(filler, `${FILLERS[filler].name} ${this.#short(tokens)}`),
    );
    return [
      ` ${theme.bold("Context")}  ${size}${share}`,
      ` ${this.#bar(this.#model.outline, width - 2)}`,
      ` ${legend.join("  ")}`,
    ];
  }

  #bar({ total, window, fillings }: Outline, width: number): string {
    const whole = Number.isFinite(window) ? Math.max(window, total) : total;
    let bar = "";
    let tokensSoFar = 0;
    let columns = 0;
    for (const { filler, tokens } of fillings) {
      tokensSoFar += tokens;
      const end = Math.min(Math.round((width * tokensSoFar) / whole), width);
      bar += this.#colored(filler, "█".repeat(Math.max(0, end - columns)));
      columns = Math.max(columns, end);
    }
    return bar + this.#theme.fg("dim", "░".repeat(Math.max(0, width - columns)));
  }

  #colored(filler: Filler, text: string): string {
    return this.#theme.fg(FILLERS[filler].color, text);
  }

  row({ item }: Row, isCurrent: boolean, width: number): string {
    const theme = this.#theme;
    const { label, note } =
      item.kind === "run" ? this.#run(item) : item.kind === "step" ? this.#step(item) : this.#fixture(item);
    const start = `${isCurrent ? theme.fg("accent", "›") : " "}${this.#box(this.#listing.resultsOf(item))} ${this.#short(item.tokens).padStart(5)} `;
    const end = note ? ` ${theme.fg("muted", note)} ` : " ";
    const room = Math.max(0, width - visibleWidth(start) - visibleWidth(end));
    // The ellipsis resets the colours, so each piece gets the background by itself.
    const pieces = (start + truncateToWidth(label, room, "…", true) + end).split("\x1b[0m");
    return pieces.map((piece) => (isCurrent ? theme.bg("selectedBg", piece) : piece)).join("\x1b[0m");
  }

  #box(results: Step[]): string {
    const marked = results.filter((step) => this.#listing.isMarked(step)).length;
    if (results.length === 0) return "   ";
    if (marked === 0) return this.#theme.fg("dim", "[ ]");
    return this.#theme.fg("warning", marked === results.length ? "[x]" : "[-]");
  }

  #fixture({ kind, text }: Fixture): { label: string; note?: string } {
    const name = this.#colored(kind, kind === "summary" ? "Summary" : "Record");
    const kept = this.#model.record?.kept;
    if (kind === "summary")
      return { label: `  ${name}  ${oneLine(text.slice(0, MOST_LABEL_CHARS).replace(/^#+ .*/gm, ""))}` };
    const phrase = ({ kept, of }: Count, noun: string): string => (kept < of ? `${kept} of ` : "") + counted(of, noun);
    if (!kept) return { label: `  ${name}  …` };
    const hasPins = this.#model.record?.parts.some((part) => part.name === "Pins");
    const isEmpty = kept.prompts.of + kept.answers.of + kept.steps.of === 0;
    const counts = [
      ...(hasPins ? ["your pins"] : []),
      ...(isEmpty ? [] : [phrase(kept.prompts, "prompt"), phrase(kept.answers, "answer"), phrase(kept.steps, "step")]),
    ];
    return { label: `  ${name}  ${counts.join(", ")}` };
  }

  #run(run: Run): { label: string; note?: string } {
    const { prompt, steps } = run;
    const words = prompt && (oneLine(typedText(prompt).slice(0, MOST_LABEL_CHARS)) || "[image]");
    const pin = prompt && this.#model.pinNumberOf(prompt);
    const results = steps.filter(({ message }) => message.role === "toolResult" || message.role === "bashExecution");
    const dropped = results.filter((step) => this.#model.isDropped(step)).length;
    const notes = [
      pin && `pin ${pin}`,
      results.length && counted(results.length, "step"),
      dropped && `${dropped} dropped`,
    ];
    const label = `${this.#listing.isOpen(run) ? "▾" : "▸"} ${words ?? this.#theme.fg("muted", "(the end of an earlier run)")}`;
    return { label, note: notes.filter(Boolean).join(", ") };
  }

  #step(step: Step): { label: string; note?: string } {
    const { role = "tool", tool, detail = "" } = this.#model.describe(step) ?? {};
    const [speaker, filler] = SPEAKERS[role] ?? [tool ?? "result", "results"];
    const name = role === "assistant" && tool ? `agent calls ${tool}` : speaker;
    const number = this.#model.numberOf(step);
    const note = this.#model.isDropped(step) ? "dropped" : number ? `#${number}` : undefined;
    return { label: `    ${this.#colored(filler, oneLine(name))}  ${oneLine(detail)}`, note };
  }
}
