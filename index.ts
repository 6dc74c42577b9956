// The extension's table of contents: each of Pi's events, and what it calls. docs/architecture.md explains the parts.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { load } from "./host/load.ts";

export default async function autocompact(pi: ExtensionAPI): Promise<void> {
  const loaded = await load(pi);
  if (!loaded) return;
  const { host, native } = loaded;
  const hosts = new host.Hosts(pi, native);

  pi.registerCommand("autocompact", {
    description: "Set when the context is compacted, see what it holds, or fix its summary",
    getArgumentCompletions: (typed) => native.completions(typed),
    handler: (typed, ctx) => hosts.runCommand(typed, ctx, false),
  });
  pi.registerCommand("pi-autocompact", {
    description: "The same as /autocompact, for editors that keep that name",
    getArgumentCompletions: (typed) => native.completions(typed),
    handler: (typed, ctx) => hosts.runCommand(typed, ctx, true),
  });
  pi.registerEntryRenderer(host.NOTE_TYPE, host.renderNote);

  pi.on("session_start", (event, ctx) => hosts.start(ctx, event));
  pi.on(
    "session_tree",
    hosts.handler(({ driver }, event) => host.moved(driver, event)),
  );
  pi.on(
    "session_shutdown",
    hosts.handler((one, { reason }) => one.shutDown(reason)),
  );

  pi.on(
    "before_agent_start",
    hosts.handler(({ driver }) => hosts.tools.runIsStarting(driver.session)),
  );
  pi.on(
    "agent_start",
    hosts.handler((one) => one.runStarted()),
  );
  pi.on(
    "turn_start",
    hosts.handler(({ gates }) => gates.turnStarted()),
  );
  pi.on(
    "before_provider_headers",
    hosts.handler(({ prompts }, { headers }) => prompts.addHeaders(headers)),
  );
  pi.on(
    "message_end",
    hosts.handler(({ driver }, event) => host.messageEnded(driver, event)),
  );
  pi.on(
    "message_end",
    hosts.handler(({ relays }, event) => relays.messageEnded(event)),
  );
  pi.on(
    "agent_before_settle",
    hosts.handler(({ gates }, event) => gates.beforeSettling(event)),
  );
  pi.on(
    "agent_settled",
    hosts.handler(({ gates }) => gates.settled()),
  );
  pi.on(
    "agent_settled",
    hosts.handler(({ costs }) => void costs.runSettled()),
  );
  pi.on(
    "model_select",
    hosts.handler(({ switcher }, event) => switcher.modelSelected(event)),
  );
  pi.on(
    "cache_warming_decision",
    hosts.handler(({ driver }) => host.cacheExpiring(driver)),
  );

  // The seam answers these, after every other extension. But Pi emits them only if someone has a handler.
  pi.on("session_before_compact", () => undefined);
  pi.on("session_compact_failed", () => undefined);
  pi.on("before_provider_request", () => undefined);
}
