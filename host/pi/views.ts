// Everything that reaches the user's terminal.
import { writeSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import type { CustomEntry, ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import type { Notice } from "#native";
import { withInterruptKey } from "./internals/interrupt.ts";
import { field } from "./stored.ts";

const STDOUT = 1;
const HELD_CHARS = 200;
const FULL_PIPE_PAUSE_MS = 5;

/** Text from history, providers or the user must not drive the terminal. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, "");
}

/** `1 result`, `2 results` */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function oneLine(text: string): string {
  return plain(text).replace(/\s+/g, " ").trim();
}

export function errorText(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function notify(ctx: ExtensionContext, { level, text }: Notice): void {
  if (ctx.hasUI) ctx.ui.notify(plain(text), level);
  else if (level !== "info") console.error(`pi-autocompact: ${plain(text)}`);
}

/** The answer to a command. Under `pi -p` it is the output, and Pi redirects `console.log`. */
export function reply(ctx: ExtensionContext, notice: Notice): void {
  if (ctx.hasUI || notice.level !== "info") notify(ctx, notice);
  else if (ctx.mode === "print") print(`${plain(notice.text)}\n`);
  else console.error(plain(notice.text));
}

/** A full pipe takes part of a write, or none of it. */
function print(text: string): void {
  for (let rest = Buffer.from(text); rest.length > 0;) {
    try {
      rest = rest.subarray(writeSync(STDOUT, rest));
    } catch (error) {
      if (field(error, "code") === "EPIPE") return;
      if (field(error, "code") !== "EAGAIN") throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, FULL_PIPE_PAUSE_MS);
    }
  }
}

/** The columns that a notice has in a terminal. Pi pads it by one on each side. */
export function noticeWidth(ctx: ExtensionContext): number | undefined {
  const { isTTY, columns } = process.stdout;
  return isTTY && columns > 2 && ctx.mode !== "rpc" ? columns - 2 : undefined;
}

/** A line above the editor while we work where Pi shows no spinner of its own. */
export function showProgress(ctx: ExtensionContext, text: string | undefined, held?: string): void {
  const lines = text === undefined ? [] : [withInterruptKey(plain(text))];
  // In the words that Pi has for a message that waits for a compaction.
  if (held) lines.push(`Steering: ${oneLine(held.slice(0, HELD_CHARS))}`);
  ctx.ui.setWidget("autocompact", lines.length > 0 ? lines : undefined);
}

export function renderNote(entry: CustomEntry, _options: unknown, theme: Theme): Text | undefined {
  const text = field(entry.data, "text");
  return typeof text === "string" ? new Text(theme.italic(theme.fg("muted", plain(text))), 1, 0) : undefined;
}

export function renderToolCall(theme: Theme, name: string, detail: string): Text {
  return new Text(`${theme.fg("toolTitle", theme.bold(name))} ${theme.fg("muted", plain(detail).slice(0, 160))}`, 0, 0);
}

export function renderToolResult(theme: Theme, text: string): Text {
  return new Text(theme.fg("toolOutput", plain(text)), 0, 0);
}
