// /autocompact context in the TUI: one screen that shows the context, and the keys that act on it.

import { type Component, Input } from "@earendil-works/pi-tui";
import type { Driver } from "../../driver.ts";
import { counted, errorText, oneLine } from "../../pi/views.ts";
import { linesOf, Pager } from "../../screens/pager.ts";
import { filled, isClosingKey, isKey, keyLine, moved, type Screen, showScreen } from "../../screens/screen.ts";
import { Drawing } from "./drawing.ts";
import { Listing } from "./listing.ts";
import { ContextModel, type Controls, type Step } from "./model.ts";

/** A run goes on behind the screen. */
const REFRESH_MS = 500;
/** The header and its rule, and the rule, the message and the keys below the list. */
const CHROME_ROWS = 8;

export async function browse(controls: Controls): Promise<undefined> {
  const { driver } = controls;
  const model = driver.guard(() => new ContextModel(controls));
  const cutAt =
    model && (await showScreen<Step | undefined>(driver.session.ctx, (screen) => new Browser(driver, model, screen)));
  if (!cutAt) return;
  const isTaken = driver.send({ kind: "cutChosen", row: cutAt.row }).kind !== "cancel";
  await driver.whenQuiet((step) => isTaken && step.holds);
}

/** It closes with the prompt up to which to compact, if the user has chosen one. */
class Browser implements Component {
  readonly #driver: Driver;
  readonly #model: ContextModel;
  readonly #screen: Screen<Step | undefined>;
  readonly #listing: Listing;
  readonly #drawing: Drawing;
  readonly #timer = setInterval(() => void this.#refresh(), REFRESH_MS).unref();
  #top = 0;
  /** The answer to the last key. */
  #message = "";
  /** Each of these takes the keys while it is set. */
  #pager: Pager | undefined;
  #search: Input | undefined;
  #askedCut: Step | undefined;

  constructor(driver: Driver, model: ContextModel, screen: Screen<Step | undefined>) {
    this.#driver = driver;
    this.#model = model;
    this.#screen = screen;
    this.#listing = new Listing(model);
    this.#drawing = new Drawing(screen.theme, model, this.#listing, driver.native.short);
    void this.#refresh();
  }

  async #refresh(): Promise<void> {
    const { runs } = this.#model;
    await this.#model.refresh();
    if (!this.#driver.session.isOpen) return this.#screen.close(undefined);
    if (runs !== this.#model.runs) this.#listing.update();
    this.#screen.tui.requestRender();
  }

  dispose(): void {
    clearInterval(this.#timer);
  }

  invalidate(): void {}

  get #height(): number {
    return Math.max(1, this.#screen.tui.terminal.rows - CHROME_ROWS);
  }

  render(width: number): string[] {
    // Pi does not survive a component that throws.
    return this.#pager?.render(width) ?? this.#driver.guard(() => this.#draw(width)) ?? [];
  }

  #draw(width: number): string[] {
    const { tui, theme } = this.#screen;
    const { rows, cursor, query } = this.#listing;
    const message = this.#search?.render(width - 1).map((line) => ` ${line}`) ?? this.#messageLines(width);
    const height = Math.max(1, this.#height + 1 - message.length);
    this.#top = Math.max(0, Math.min(this.#top, cursor, rows.length - height), cursor - height + 1);
    const shown = rows
      .slice(this.#top, this.#top + height)
      .map((row) => this.#drawing.row(row, row === rows[cursor], width));
    const empty = theme.fg(
      "muted",
      query ? " Nothing in the context holds that." : " The context holds no messages yet.",
    );
    const rule = (text: string): string =>
      theme.fg("borderMuted", `${"─".repeat(Math.max(0, width - text.length - 1))}${text}─`);
    const place = rows.length > height ? ` ${cursor + 1} of ${rows.length} ` : "";
    const top = [...this.#drawing.header(width), rule(""), ...(rows.length > 0 ? shown : [empty])];
    return filled(tui, width, top, [rule(place), ...message, ...this.#keyLines()]);
  }

  #messageLines(width: number): string[] {
    const { marked, query, isBySize } = this.#listing;
    const droppable = marked.filter((step) => !this.#model.isDropped(step));
    const freed = this.#driver.native.short(this.#model.freedBy(droppable));
    const states = [
      droppable.length > 0 &&
        `${counted(droppable.length, "result")} marked. Dropping would free about ${freed} tokens.`,
      marked.length > droppable.length && `${marked.length - droppable.length} dropped marked.`,
      query && `Showing what holds "${oneLine(query)}".`,
      isBySize && "Largest first.",
      this.#model.isBusy && "Pi is working, so compacting must wait.",
    ];
    return linesOf(this.#message || states.filter(Boolean).join(" "), width - 2)
      .slice(0, 3)
      .map((line) => ` ${line}`);
  }

  #keyLines(): string[] {
    const { theme } = this.#screen;
    if (this.#search || this.#askedCut) {
      const action = this.#search ? "keep this search" : "compact";
      return [
        keyLine(theme, [
          ["Enter", action],
          ["Esc", "cancel"],
        ]),
        "",
      ];
    }
    const { current, query, isBySize } = this.#listing;
    const hasPrompt = current?.run?.prompt !== undefined;
    return [
      keyLine(theme, [
        ["↑↓", "move"],
        ["Enter", current?.item.kind === "run" ? "open" : "read"],
        ["←", "back"],
        ["Space", "mark", current && this.#listing.resultsOf(current.item).length > 0],
        ["d", "drop marked", this.#toDrop().length > 0],
        ["u", "undrop", this.#toBringBack().length > 0],
      ]),
      keyLine(theme, [
        ["p", "pin prompt", hasPrompt],
        ["c", "compact up to here", hasPrompt && !this.#model.isBusy],
        ["s", isBySize ? "sort by time" : "sort by size"],
        ["/", "search"],
        ["Esc", query ? "show all" : "close"],
      ]),
    ];
  }

  handleInput(data: string): void {
    this.#message = "";
    try {
      if (this.#pager) this.#pager.handleInput(data);
      else if (this.#search) this.#typeQuery(this.#search, data);
      else if (this.#askedCut) this.#answerCut(this.#askedCut, data);
      else this.#act(data);
    } catch (error) {
      this.#message = `That failed: ${errorText(error)}`;
    }
    void this.#refresh();
  }

  #act(data: string): void {
    const listing = this.#listing;
    const { item, run } = listing.current ?? {};
    if (isKey(data, "escape") && listing.query) this.#setQuery("");
    else if (isClosingKey(data)) this.#screen.close(undefined);
    else if (isKey(data, "enter") && item?.kind === "run") listing.setOpen(item, !listing.isOpen(item));
    else if (isKey(data, "right") && item?.kind === "run") listing.setOpen(item, true);
    else if (isKey(data, "enter", "right") && item) this.#showText(this.#model.textOf(item));
    else if (isKey(data, "left") && run) listing.setOpen(run, false);
    else if (isKey(data, "space") && item) this.#mark(listing.resultsOf(item));
    else if (isKey(data, "d")) this.#drop();
    else if (isKey(data, "u")) this.#bringBack();
    else if (isKey(data, "p") && run?.prompt) this.#message = this.#model.togglePin(run.prompt);
    else if (isKey(data, "c") && run?.prompt) this.#askCut(run.prompt);
    else if (isKey(data, "s")) this.#sort();
    else if (isKey(data, "/")) this.#startSearch();
    else listing.cursor = moved(data, listing.cursor, this.#height, listing.rows.length - 1);
  }

  #showText(text: string): void {
    this.#pager = new Pager(text, { ...this.#screen, close: () => (this.#pager = undefined) });
  }

  #mark(results: Step[]): void {
    this.#listing.toggleMarks(results);
    if (results.length === 0) this.#message = "Only tool results and shell output can be marked, and no tiny ones.";
  }

  #toDrop(): Step[] {
    return this.#listing.marked.filter((step) => !this.#model.isDropped(step));
  }

  /** The marked ones, or else those under the cursor. */
  #toBringBack(): Step[] {
    const { marked, current } = this.#listing;
    const meant = marked.length > 0 || !current ? marked : this.#listing.resultsOf(current.item);
    return meant.filter((step) => this.#model.isDropped(step));
  }

  #drop(): void {
    const steps = this.#toDrop();
    this.#message =
      steps.length > 0
        ? this.#model.drop(steps)
        : "Mark results with Space first. Space on a prompt marks all its results.";
    this.#listing.clearMarks();
  }

  #bringBack(): void {
    const steps = this.#toBringBack();
    this.#message = steps.length > 0 ? this.#model.bringBack(steps) : "Nothing here is dropped.";
    if (steps.length > 0) this.#listing.clearMarks();
  }

  #askCut(prompt: Step): void {
    if (this.#model.isBusy) return;
    const freed = this.#model.freedUpTo(prompt);
    this.#askedCut = freed ? prompt : undefined;
    this.#message = freed
      ? `Summarize all that came before this prompt? That frees about ${this.#driver.native.short(freed)} tokens.`
      : "There is too little before this prompt to compact.";
  }

  #answerCut(prompt: Step, data: string): void {
    this.#askedCut = undefined;
    if (isKey(data, "enter")) this.#screen.close(prompt);
  }

  #sort(): void {
    const listing = this.#listing;
    listing.isBySize = !listing.isBySize;
    listing.update();
    if (listing.isBySize) listing.cursor = 0;
  }

  #startSearch(): void {
    const search = new Input();
    search.focused = true;
    search.onSubmit = (): void => (this.#search = undefined);
    search.onEscape = (): void => {
      search.setValue("");
      this.#search = undefined;
    };
    this.#search = search;
  }

  #typeQuery(search: Input, data: string): void {
    search.handleInput(data);
    this.#setQuery(search.getValue().trim());
  }

  #setQuery(query: string): void {
    this.#listing.query = query;
    this.#listing.update();
  }
}
