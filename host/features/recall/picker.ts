// The hits of /autocompact recall in the TUI. One key puts a hit into the editor.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Component } from "@earendil-works/pi-tui";
import type { Recalled } from "#native";
import { counted, oneLine, plain } from "../../pi/views.ts";
import { linesOf, Pager } from "../../screens/pager.ts";
import { filled, isClosingKey, isKey, keyLine, moved, type Screen, showScreen } from "../../screens/screen.ts";
import type { UserHit } from "./for-user.ts";

const MOST_LINES_A_HIT = 4;

export async function pick(ctx: ExtensionContext, { remarks }: Recalled, hits: UserHit[]): Promise<undefined> {
  await showScreen<void>(ctx, (screen) => {
    // The text goes in before the screen closes, because Pi 0.87 does not draw it until something else changes.
    const close = (hit: UserHit | undefined): void => {
      if (hit) putIntoEditor(ctx, hit);
      screen.close();
    };
    return new Picker(hits, remarks, { ...screen, close });
  });
}

function putIntoEditor({ ui }: ExtensionContext, hit: UserHit): void {
  // Only the user's own words may run as a command again.
  const text = hit.typed ?? `From earlier (${hit.source}):\n${hit.lines}`;
  ui.setEditorText([ui.getEditorText(), plain(text)].filter(Boolean).join("\n\n"));
}

class Picker implements Component {
  readonly #hits: UserHit[];
  readonly #remarks: string;
  readonly #screen: Screen<UserHit | undefined>;
  #cursor = 0;
  #top = 0;
  #pager: Pager | undefined;

  constructor(hits: UserHit[], remarks: string, screen: Screen<UserHit | undefined>) {
    this.#hits = hits;
    this.#remarks = remarks;
    this.#screen = screen;
  }

  render(width: number): string[] {
    if (this.#pager) return this.#pager.render(width);
    const { tui, theme } = this.#screen;
    const remarks = this.#remarks ? linesOf(this.#remarks, width - 2).slice(0, 3) : [];
    const header = [
      ` ${theme.bold("Recall")}  ${counted(this.#hits.length, "hit")}`,
      ...remarks.map((line) => ` ${theme.fg("muted", line)}`),
      "",
    ];
    const blocks = this.#hits.map((hit, position) => this.#block(hit, position === this.#cursor, width));
    const height = tui.terminal.rows - header.length - 1;
    this.#top = Math.min(this.#top, this.#cursor);
    while (this.#top < this.#cursor && blocks.slice(this.#top, this.#cursor + 1).flat().length > height) this.#top += 1;
    const keys = keyLine(theme, [
      ["↑↓", `move (${this.#cursor + 1} of ${this.#hits.length})`],
      ["Enter", "put it into the editor"],
      ["→", "read it all"],
      ["Esc", "close"],
    ]);
    return filled(tui, width, [...header, ...blocks.slice(this.#top).flat()], [keys]);
  }

  #block({ heading, sight, isSeen, lines }: UserHit, isCurrent: boolean, width: number): string[] {
    const { theme } = this.#screen;
    const title = isCurrent
      ? theme.fg("accent", `› ${theme.bold(oneLine(heading))}`)
      : `  ${theme.bold(oneLine(heading))}`;
    const shown = linesOf(lines, width - 5)
      .slice(0, MOST_LINES_A_HIT)
      .map((line) => `    ${line}`);
    return [title, `  ${theme.fg(isSeen ? "success" : "warning", sight)}`, ...shown, ""];
  }

  handleInput(data: string): void {
    const hit = this.#hits[this.#cursor];
    if (this.#pager) this.#pager.handleInput(data);
    else if (isClosingKey(data)) this.#screen.close(undefined);
    else if (isKey(data, "enter")) this.#screen.close(hit);
    else if (isKey(data, "right") && hit)
      this.#pager = new Pager(hit.whole, { ...this.#screen, close: () => (this.#pager = undefined) });
    else this.#cursor = moved(data, this.#cursor, MOST_LINES_A_HIT, this.#hits.length - 1);
    this.#screen.tui.requestRender();
  }

  invalidate(): void {}
}
