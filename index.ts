import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { load } from "./host/load.ts";

export default async function autocompact(pi: ExtensionAPI): Promise<void> {
  // Before anything can fail: Pi refuses to start with a flag that nobody registered.
  pi.registerFlag("autocompact", {
    type: "string",
    description: "Compact above this size: a number of tokens, 50%, auto or off",
  });

  const loaded = await load(pi);
  if (!loaded) return;
  const { host, native } = loaded;
  const parts = new host.Host(pi, native);
  const { driver, gates, prompts, switcher, recall, carry, hint, commits, dialogs, relays, leftOut, hooks } = parts;

  const command = host.command(driver, recall, carry, leftOut);
  pi.registerCommand("autocompact", command);
  pi.registerCommand("pi-autocompact", host.forEditors(driver, command));
  pi.registerEntryRenderer(host.NOTE_TYPE, host.renderNote);

  // `hooks` are those for which Pi has no event: see host/pi/internals/seam.ts.
  pi.on("session_start", ({ reason }, ctx) => {
    host.start(driver, ctx, hooks, recall, commits);
    if (reason === "fork") host.navigated(driver);
  });
  pi.on("session_tree", ({ oldLeafId }) => host.navigated(driver, oldLeafId));
  pi.on("session_shutdown", ({ reason }, ctx) => {
    if (reason !== "reload") prompts.giveBack();
    parts.exitCode.sessionEnded(ctx);
    driver.shutDown();
  });

  pi.on("input", (event) => prompts.admit(event));
  pi.on("agent_start", () => {
    driver.send({ kind: "runStarted" });
    parts.exitCode.runStarted();
    driver.guard(() => driver.session.server?.runStarted());
    driver.guard(() => commits.writeBills());
  });
  pi.on(
    "before_provider_headers",
    ({ headers }) =>
      void Object.assign(
        headers,
        driver.guard(() => prompts.headers()),
      ),
  );
  pi.on("turn_start", () => gates.turnStarted());
  pi.on("message_end", (event) => host.messageEnded(driver, event));
  pi.on("agent_settled", () => gates.settled());
  pi.on("model_select", (event) => switcher.modelSelected(event));
  pi.on("cache_warming_decision", () => host.cacheExpiring(driver));

  pi.on("tool_execution_start", (event) => dialogs.callStarted(event));
  pi.on("ui_prompt_start", () => dialogs.dialogOpened());
  pi.on("ui_prompt_end", () => dialogs.dialogClosed());
  pi.on("tool_execution_end", (event) => dialogs.callEnded(event));

  pi.on("input", (event) => relays.submitted(event));
  pi.on("message_end", (event) => relays.messageEnded(event));
  pi.on("agent_settled", () => hint.consider());
}
