// Loads the addon and the rest of the host. An extension that throws while loading stops Pi, so nothing here does.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Native } from "./driver.ts";

type Host = typeof import("./index.ts");

const OLDEST_PI = "0.87.1";

export async function load(pi: ExtensionAPI): Promise<{ host: Host; native: Native } | undefined> {
  try {
    await checkPi();
    return { native: loadAddon(), host: await import("./index.ts") };
  } catch (error) {
    sayOnce(pi, `pi-autocompact is off: ${error instanceof Error ? error.message : String(error)}`);
    return undefined;
  }
}

async function checkPi(): Promise<void> {
  const api = await import("@earendil-works/pi-coding-agent").catch(() => undefined);
  const needed = `It needs Pi ${OLDEST_PI} or newer`;
  if (api?.VERSION && api.VERSION.localeCompare(OLDEST_PI, "en", { numeric: true }) < 0) {
    throw new Error(`this is Pi ${api.VERSION}. ${needed}: update Pi.`);
  }
  // Hosts accept handlers for events that they never fire, so ask for an export that the boundary API rests on.
  if (typeof api?.buildSessionProjection !== "function") {
    throw new Error(`this host lacks Pi's boundary API. ${needed}; oh-my-pi is not supported.`);
  }
}

function loadAddon(): Native {
  let native: Native;
  try {
    native = createRequire(import.meta.url)("#native");
  } catch {
    throw new Error(
      `its native addon is missing or does not load on ${process.platform}-${process.arch}. ` +
        'Reinstall it with "pi install npm:pi-autocompact", or run "npm run build" in its checkout, then restart Pi.',
    );
  }
  // Node keeps an addon loaded across /reload, and `require` would keep the old package.json too.
  const { version } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
  if (native.version() !== version) {
    throw new Error(
      `version ${version} is installed, but the loaded addon is ${native.version()}. ` +
        'Restart Pi to finish the update. In a checkout, run "npm run build" first.',
    );
  }
  return native;
}

function sayOnce(pi: ExtensionAPI, text: string): void {
  let said = false;
  pi.on("session_start", (_, ctx) => {
    if (said) return;
    said = true;
    if (ctx.hasUI) ctx.ui.notify(text, "warning");
    else console.error(text);
  });
}
