// Assumes: Pi's system prompt holds each context file that it loaded, in a tag of its own.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

const CONTEXT_FILE = /^<project_instructions path="(.*)">\n([^]*?)\n<\/project_instructions>/gm;

/** Pi gives the list itself only to commands, and to a hook that a resumed session has not fired yet. */
export function contextFiles(ctx: ExtensionContext): { path: string; content: string }[] {
  return Array.from(ctx.getSystemPrompt().matchAll(CONTEXT_FILE), ([, path = "", content = ""]) => ({ path, content }));
}
