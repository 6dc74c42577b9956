// Assumes: `pi -c` opens the most recently written session of this working folder, and goes on from that file's last line.
import { existsSync, readdirSync, statSync, utimesSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { orDefault } from "../or-default.ts";
import { bytesAt, readHeader } from "../session-file.ts";

/** Whether another terminal has continued or deleted this session. */
export function isOvertaken(ctx: ExtensionContext): boolean {
  const file = ctx.sessionManager.getSessionFile();
  if (!file) return false;
  // Pi writes no file until the first answer. After that, a write would bring a deleted session back in part.
  return existsSync(file) ? !endsWithOurs(ctx, file) : ctx.sessionManager.getEntries().some(isAnswer);
}

/** Whether a write of ours would change what `pi -c` opens or shows: for that reason, or since another session is newer. */
export function wouldChangeResume(ctx: ExtensionContext): boolean {
  const file = ctx.sessionManager.getSessionFile();
  const mtimeMs = file && orDefault(() => statSync(file).mtimeMs, 0);
  if (!file || !mtimeMs) return isOvertaken(ctx);
  const isRival = (path: string): boolean =>
    // File times are coarse, so a tie may hide a later write.
    statSync(path).mtimeMs >= mtimeMs &&
    resolve(orDefault(() => readHeader(path).cwd, undefined) ?? ctx.cwd) === resolve(ctx.cwd);
  const others = orDefault(() => readdirSync(dirname(file)), []).filter(
    (name) => name.endsWith(".jsonl") && name !== basename(file),
  );
  return isOvertaken(ctx) || others.some((name) => orDefault(() => isRival(join(dirname(file), name)), false));
}

/** Writes to the session and leaves the file's time as it was, unless another terminal has written to it since. */
export function unnoticed(ctx: ExtensionContext, write: () => void): void {
  const file = ctx.sessionManager.getSessionFile();
  const stats = file && statSync(file, { throwIfNoEntry: false });
  if (!file || !stats || !endsWithOurs(ctx, file)) return;
  write();
  orDefault(() => utimesSync(file, stats.atimeMs / 1000, stats.mtimeMs / 1000), undefined);
}

function isAnswer(entry: SessionEntry): boolean {
  return entry.type === "message" && entry.message?.role === "assistant";
}

function endsWithOurs({ sessionManager }: ExtensionContext, file: string): boolean {
  const last = sessionManager.getEntries().at(-1);
  const length = 2 * Buffer.byteLength(JSON.stringify(last ?? ""));
  const lastLine = (): string =>
    bytesAt(file, Math.max(0, statSync(file).size - length), length)
      .toString()
      .trimEnd()
      .split("\n")
      .at(-1) ?? "";
  // A last line that was too long to read whole is not ours.
  return !last || orDefault(() => JSON.parse(lastLine()).id === last.id, false);
}
