// Assumes: the TUI shares its keybindings with extensions, and "app.interrupt" is the key that stops things.
// And it tells what has the focus, where an editor is the one thing with a `getText`.
import { keyText, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Container, getKeybindings } from "@earendil-works/pi-tui";

const INTERRUPT = "app.interrupt";
const PROBE_KEY = "autocompact-focus";

/** Returns the function that stops listening. Pi sees the key too. */
export function onInterrupt(ctx: ExtensionContext, handler: () => void): () => void {
  return ctx.ui.onTerminalInput((data) => {
    if (getKeybindings().matches(data, INTERRUPT) && hasEditorFocus(ctx)) handler();
    return undefined;
  });
}

/** In a picker or a dialog, the key only closes that. A widget's factory is how an extension gets to see the TUI. */
function hasEditorFocus({ ui }: ExtensionContext): boolean {
  let focused: unknown;
  ui.setWidget(PROBE_KEY, (tui) => {
    focused = Reflect.get(tui, "focusedComponent");
    return new Container();
  });
  ui.setWidget(PROBE_KEY, undefined);
  return !focused || "getText" in Object(focused);
}

/** Our progress lines end with the default key. */
export function withInterruptKey(progress: string): string {
  const key = keyText(INTERRUPT);
  return !key || /^esc(ape)?\b/i.test(key) ? progress : progress.replace(/\(Esc (?=to cancel\)$)/, () => `(${key} `);
}
