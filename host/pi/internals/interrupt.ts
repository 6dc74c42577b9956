// Assumes: the TUI shares its keybindings with extensions, and "app.interrupt" is the key that stops things.
import { keyText, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { getKeybindings } from "@earendil-works/pi-tui";

const INTERRUPT = "app.interrupt";

/** Returns the function that stops listening. Pi sees the key too. */
export function onInterrupt(ctx: ExtensionContext, handler: () => void): () => void {
  return ctx.ui.onTerminalInput((data) => void (getKeybindings().matches(data, INTERRUPT) && handler()));
}

/** Our progress lines end with the default key. */
export function withInterruptKey(progress: string): string {
  const key = keyText(INTERRUPT);
  return !key || /^esc(ape)?\b/i.test(key) ? progress : progress.replace(/\(Esc (?=to cancel\)$)/, () => `(${key} `);
}
