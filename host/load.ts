// Loads the addon and the rest of the host. An extension that throws while loading stops Pi, so nothing here does.
import { fileURLToPath } from "node:url";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Native } from "./driver.ts";

type Api = typeof import("@earendil-works/pi-coding-agent");
type Host = typeof import("./index.ts");

const OLDEST_PI = "0.87.1";
const COPIES_CHANNEL = "pi-autocompact:copies";

export async function load(pi: ExtensionAPI): Promise<{ host: Host; native: Native } | undefined> {
  if (!isFirstCopy(pi)) {
    const folder = fileURLToPath(new URL("..", import.meta.url));
    return void sayOnce(pi, `pi-autocompact is loaded twice, so the copy in ${folder} is off.`);
  }
  // Before anything can fail: Pi refuses to start with a flag that nobody registered.
  pi.registerFlag("autocompact", {
    type: "string",
    description: "Compact above this size: a number of tokens, 50%, auto or off",
  });
  try {
    const api = await import("@earendil-works/pi-coding-agent").catch(() => undefined);
    checkPi(api);
    if (isTurnedOff(api)) return void explainOnRequest(pi);
    return { native: await loadAddon(), host: await import("./index.ts") };
  } catch (error) {
    sayOnce(pi, `pi-autocompact is off: ${error instanceof Error ? error.message : String(error)}`);
    return undefined;
  }
}

/** Two copies would register one flag, and Pi would not start. Listeners on Pi's bus are called at once. */
function isFirstCopy(pi: ExtensionAPI): boolean {
  const question = { isAnswered: false };
  pi.events.emit(COPIES_CHANNEL, question);
  if (question.isAnswered) return false;
  pi.events.on(COPIES_CHANNEL, (asked) => Object.assign(Object(asked), { isAnswered: true }));
  return true;
}

function checkPi(api: Api | undefined): asserts api is Api {
  const needed = `It needs Pi ${OLDEST_PI} or newer`;
  if (api?.VERSION && rank(api.VERSION) < rank(OLDEST_PI)) {
    throw new Error(`this is Pi ${api.VERSION}. ${needed}: update Pi.`);
  }
  // Hosts accept handlers for events that they never fire, so ask for an export that the boundary API rests on.
  if (typeof api?.buildSessionProjection !== "function") {
    throw new Error(`this host lacks Pi's boundary API. ${needed}; oh-my-pi is not supported.`);
  }
}

/** A numeric `localeCompare` would load ICU's tables at every start. */
function rank(version: string): number {
  return version.split(".", 3).reduce((sum, part) => sum * 10_000 + Number.parseInt(part, 10), 0);
}

/** The core is not asked, so that this works even where the addon does not load. */
function isTurnedOff({ SettingsManager, getAgentDir }: Api): boolean {
  const settings = SettingsManager.create(process.cwd(), getAgentDir(), { projectTrusted: false });
  const { piAutocompact } = settings.getGlobalSettings() as { piAutocompact?: { enabled?: unknown } | null };
  return /^\s*false\s*$/i.test(String(piAutocompact?.enabled));
}

/** A command that nobody registered would go to the model as a prompt. */
function explainOnRequest(pi: ExtensionAPI): void {
  const text = "pi-autocompact is off: piAutocompact.enabled is false in settings.json. Remove that and run /reload.";
  for (const name of ["autocompact", "pi-autocompact"])
    pi.registerCommand(name, {
      description: "Turned off in settings.json",
      handler: async (_, ctx) => warn(ctx, text),
    });
}

async function loadAddon(): Promise<Native> {
  let native: Native;
  try {
    native = createRequire(import.meta.url)("#native");
  } catch (error) {
    throw new Error((await import("./load-failure.ts")).explain(error), { cause: error });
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
    warn(ctx, text);
  });
}

function warn(ctx: ExtensionContext, text: string): void {
  if (ctx.hasUI) ctx.ui.notify(text, "warning");
  else console.error(text);
}
