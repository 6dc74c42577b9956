// Shows a text that is taller than the terminal, with keys to scroll it.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Component, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Notice } from "#native";
import { noticeWidth, plain, reply } from "../pi/views.ts";
import { filled, isClosingKey, isKey, keyLine, moved, type Screen, showScreen } from "./screen.ts";

/** What Pi's editor and footer take of the screen. */
const CHROME_ROWS = 8;

export async function page(ctx: ExtensionContext, notice: Notice): Promise<void> {
  const width = noticeWidth(ctx);
  const isTall = ctx.mode === "tui" && width && linesOf(notice.text, width).length > process.stdout.rows - CHROME_ROWS;
  if (isTall) await showScreen<void>(ctx, (screen) => new Pager(notice.text, screen));
  else reply(ctx, notice);
}

export function linesOf(text: string, width: number): string[] {
  return wrapTextWithAnsi(plain(text).replaceAll("\t", "   "), Math.max(1, width));
}

export class Pager implements Component {
  readonly #text: string;
  readonly #screen: Screen<void>;
  #wrapped = { width: 0, lines: [""] };
  #top = 0;

  constructor(text: string, screen: Screen<void>) {
    this.#text = text;
    this.#screen = screen;
  }

  get #height(): number {
    return Math.max(1, this.#screen.tui.terminal.rows - 1);
  }

  get #lastTop(): number {
    return Math.max(0, this.#wrapped.lines.length - this.#height);
  }

  render(width: number): string[] {
    const { tui, theme } = this.#screen;
    if (this.#wrapped.width !== width) this.#wrapped = { width, lines: linesOf(this.#text, width - 2) };
    const { lines } = this.#wrapped;
    this.#top = Math.min(this.#top, this.#lastTop);
    const shown = lines.slice(this.#top, this.#top + this.#height).map((line) => ` ${line}`);
    const place = theme.fg("muted", ` ${this.#top + 1}-${this.#top + shown.length} of ${lines.length} `);
    const keys = keyLine(theme, [
      ["↑↓ PgUp PgDn", "scroll"],
      ["Esc", "closes"],
    ]);
    return filled(tui, width, shown, [place + keys]);
  }

  handleInput(data: string): void {
    if (isClosingKey(data) || isKey(data, "enter", "left")) return this.#screen.close();
    const pages = Number(isKey(data, "space")) - Number(isKey(data, "b"));
    this.#top = moved(data, this.#top + pages * this.#height, this.#height, this.#lastTop);
    this.#screen.tui.requestRender();
  }

  invalidate(): void {}
}
