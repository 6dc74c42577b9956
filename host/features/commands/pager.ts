// Shows a text that is taller than the terminal, with keys to scroll it.
import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import {
  matchesKey,
  truncateToWidth,
  wrapTextWithAnsi,
  type Component,
  type KeyId,
  type TUI,
} from "@earendil-works/pi-tui";
import type { Notice } from "#native";
import { noticeWidth, plain, reply } from "../../pi/views.ts";

/** What Pi's editor and footer take of the screen. */
const CHROME_ROWS = 8;

export async function page(ctx: ExtensionContext, notice: Notice): Promise<void> {
  const [text, width] = [plain(notice.text).replaceAll("\t", "   "), noticeWidth(ctx)];
  if (ctx.mode !== "tui" || !width || wrapTextWithAnsi(text, width).length <= process.stdout.rows - CHROME_ROWS)
    return reply(ctx, notice);
  await ctx.ui.custom<void>((tui, theme, _keys, close) => new Pager(text, tui, theme, close), {
    overlay: true,
    overlayOptions: { width: "100%", anchor: "top-left" },
  });
}

class Pager implements Component {
  readonly #text: string;
  readonly #tui: TUI;
  readonly #theme: Theme;
  readonly #close: () => void;
  #wrapped = { width: 0, lines: [""] };
  #top = 0;

  constructor(text: string, tui: TUI, theme: Theme, close: () => void) {
    this.#text = text;
    this.#tui = tui;
    this.#theme = theme;
    this.#close = close;
  }

  get #height(): number {
    return Math.max(1, this.#tui.terminal.rows - 1);
  }

  render(width: number): string[] {
    if (this.#wrapped.width !== width)
      this.#wrapped = { width, lines: wrapTextWithAnsi(this.#text, Math.max(1, width - 2)) };
    const [{ lines }, height] = [this.#wrapped, this.#height];
    this.#top = Math.max(0, Math.min(this.#top, lines.length - height));
    const shown = Array.from({ length: height }, (_, n) => ` ${lines[this.#top + n] ?? ""}`);
    const place = `${this.#top + 1}-${Math.min(this.#top + height, lines.length)} of ${lines.length}`;
    return [...shown, this.#theme.fg("accent", truncateToWidth(` ${place} · ↑↓ PgUp PgDn · Esc closes`, width))];
  }

  handleInput(data: string): void {
    const isAny = (keys: KeyId[]): boolean => keys.some((key) => matchesKey(data, key));
    if (isAny(["escape", "q", "enter", "ctrl+c"])) return this.#close();
    const moves: [KeyId[], number][] = [
      [["up", "k"], -1],
      [["down", "j"], 1],
      [["pageUp", "b"], -this.#height],
      [["pageDown", "space"], this.#height],
      [["home", "g"], -this.#wrapped.lines.length],
      [["end", "shift+g"], this.#wrapped.lines.length],
    ];
    this.#top += moves.find(([keys]) => isAny(keys))?.[1] ?? 0;
    this.#tui.requestRender();
  }

  invalidate(): void {}
}
