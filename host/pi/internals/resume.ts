// Assumes: `pi -c` opens the folder's most recently written session, and goes on from that file's last line.
import { closeSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

/** Whether a write of ours would change what `pi -c` opens or shows, because another terminal has written since. */
export function isShadowed({ sessionManager }: ExtensionContext): boolean {
  const [file, last] = [sessionManager.getSessionFile(), sessionManager.getEntries().at(-1)];
  if (!file || !last) return false;
  try {
    const { mtimeMs, size } = statSync(file);
    const folder = dirname(file);
    const others = readdirSync(folder).filter((name) => name.endsWith(".jsonl") && name !== basename(file));
    // File times are coarse, so a tie may hide a later write.
    const isNewer = (name: string): boolean =>
      (statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs ?? 0) >= mtimeMs;
    const line = lastLine(file, size, 2 * Buffer.byteLength(JSON.stringify(last)));
    return JSON.parse(line).id !== last.id || others.some(isNewer);
  } catch (error) {
    // A last line that was too long to read whole is not ours. A file that is not there hides nothing.
    return error instanceof SyntaxError;
  }
}

function lastLine(file: string, size: number, mostBytes: number): string {
  const tail = Buffer.alloc(Math.min(size, mostBytes));
  const descriptor = openSync(file, "r");
  try {
    readSync(descriptor, tail, { position: size - tail.length });
  } finally {
    closeSync(descriptor);
  }
  return tail.toString().trimEnd().split("\n").at(-1) ?? "";
}
