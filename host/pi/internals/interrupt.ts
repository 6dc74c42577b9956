// Assumes: the TUI shares its keybindings with extensions, and "app.interrupt" is the key that stops things.
// And it tells what has the focus, where an editor calls its `onEscape` unless it uses the key itself.
import { keyText, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Container, getKeybindings } from "@earendil-works/pi-tui";
import { shadow } from "./patch.ts";

const INTERRUPT = "app.interrupt";
const PROBE_KEY = "autocompact-focus";

/** Returns the function that stops listening. Pi sees the key too. */
export function onInterrupt(ctx: ExtensionContext, handler: () => void): () => void {
  return ctx.ui.onTerminalInput((data) => {
    if (getKeybindings().matches(data, INTERRUPT)) whenPassedOn(focusedIn(ctx), handler);
    return undefined;
  });
}

/** The key may only close a picker or a list of completions, or leave an editor's insert mode. */
function whenPassedOn(focused: object, handler: () => void): void {
  const onEscape: unknown = Reflect.get(focused, "onEscape");
  if (typeof onEscape !== "function") return;
  const undo = shadow(focused, "onEscape", (): void => {
    undo();
    handler();
    onEscape.call(focused);
  });
  // Whatever has the focus gets the key straight after us.
  queueMicrotask(undo);
}

/** A widget's factory is how an extension gets to see the TUI. */
function focusedIn({ ui }: ExtensionContext): object {
  let focused: unknown;
  ui.setWidget(PROBE_KEY, (tui) => {
    focused = Reflect.get(tui, "focusedComponent");
    return new Container();
  });
  ui.setWidget(PROBE_KEY, undefined);
  return Object(focused);
}

/** Our progress lines end with the default key. */
export function withInterruptKey(progress: string): string {
  const key = keyText(INTERRUPT);
  return !key || /^esc(ape)?\b/i.test(key) ? progress : progress.replace(/\(Esc (?=to cancel\)$)/, () => `(${key} `);
}
