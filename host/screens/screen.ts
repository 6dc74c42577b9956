// What our full screens share: the overlay, and the keys that move through a list.

import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import { type Component, type KeyId, matchesKey, truncateToWidth, type TUI } from "@earendil-works/pi-tui";

export interface Screen<Result> {
  tui: TUI;
  theme: Theme;
  close(result: Result): void;
}

type Content = Component & { dispose?(): void };

/** A dialog that opens meanwhile takes the keys. So that nobody answers it blind, the screen shows only while it has them. */
class WhileFocused implements Component {
  /** Pi sets this. */
  focused = false;
  readonly #content: Content;

  constructor(content: Content) {
    this.#content = content;
  }

  render(width: number): readonly string[] {
    return this.focused ? this.#content.render(width) : [];
  }

  handleInput(data: string): void {
    this.#content.handleInput?.(data);
  }

  invalidate(): void {
    this.#content.invalidate();
  }

  dispose(): void {
    this.#content.dispose?.();
  }
}

export function showScreen<Result>(ctx: ExtensionContext, make: (screen: Screen<Result>) => Content): Promise<Result> {
  return ctx.ui.custom<Result>((tui, theme, _keys, close) => new WhileFocused(make({ tui, theme, close })), {
    overlay: true,
    overlayOptions: { width: "100%", anchor: "top-left" },
  });
}

/** Covers the terminal: `top` starts at its first row, and `bottom` ends at its last. */
export function filled(tui: TUI, width: number, top: string[], bottom: string[]): string[] {
  const room = Math.max(0, tui.terminal.rows - bottom.length);
  const lines = [...Array.from({ length: room }, (_, n) => top[n] ?? ""), ...bottom];
  return lines.map((line) => truncateToWidth(line, width, "…"));
}

export function isKey(data: string, ...keys: KeyId[]): boolean {
  return keys.some((key) => matchesKey(data, key));
}

export function isClosingKey(data: string): boolean {
  return isKey(data, "escape", "q", "ctrl+c");
}

/** Where a key moves from `position`, within 0 and `last`. */
export function moved(data: string, position: number, pageSize: number, last: number): number {
  const moves: [KeyId[], number][] = [
    [["up", "k"], -1],
    [["down", "j"], 1],
    [["pageUp"], -pageSize],
    [["pageDown"], pageSize],
    [["home", "g"], -Infinity],
    [["end", "shift+g"], Infinity],
  ];
  const step = moves.find(([keys]) => isKey(data, ...keys))?.[1] ?? 0;
  return Math.max(0, Math.min(position + step, last));
}

/** `key action` pairs, each greyed out unless it is open. */
export function keyLine(theme: Theme, keys: [key: string, action: string, isOpen?: boolean][]): string {
  const shown = keys.map(([key, action, isOpen = true]) =>
    isOpen ? `${theme.fg("accent", theme.bold(key))} ${action}` : theme.fg("dim", `${key} ${action}`),
  );
  return ` ${shown.join("  ")}`;
}
