import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { load } from "./host/load.ts";

export default async function autocompact(pi: ExtensionAPI): Promise<void> {
  // Before anything can fail: Pi refuses to start with a flag that nobody registered.
  pi.registerFlag("autocompact", { type: "string", description: "Compact above this size: 300k, auto or off" });

  const loaded = await load(pi);
  if (!loaded) return;
  const { host, native } = loaded;
  const session = new host.Session(pi, native, { perform: host.perform, listenAtBoundaries: host.listenAtBoundaries });
  const recall = new host.Recall(session);
  const words = new host.UserWords(session, recall);
  const prompts = new host.Prompts(session);

  pi.registerCommand("autocompact", host.command(session, recall));
  pi.registerEntryRenderer(host.NOTE_TYPE, host.renderNote);

  pi.on("session_start", (_, ctx) => host.start(session, ctx, [host.requestTool(session), recall.tool()]));
  pi.on("session_tree", () => host.navigated(session));
  pi.on("session_shutdown", (event) => host.shutDown(session, prompts, event));

  pi.on("input", (event) => prompts.admit(event));
  pi.on("before_agent_start", () => prompts.runIsStarting());
  pi.on("agent_start", () => prompts.runStarted());
  pi.on("turn_start", () => host.turnStarted(session));
  pi.on("message_end", (event) => host.messageEnded(session, event));
  pi.on("agent_settled", (event) => host.settled(session, event));
  pi.on("model_select", (event) => host.modelSelected(session, event));
  pi.on("cache_warming_decision", () => host.cacheExpiring(session));

  pi.on("session_before_compact", (event) => host.beforeCompact(session, event));
  pi.on("session_compact", (event) => host.compacted(session, event));
  pi.on("session_compact_failed", (event) => host.compactionFailed(session, event));

  pi.on("context", (event) => words.addTo(event));
  pi.on("before_provider_headers", (event, ctx) => session.guard(() => session.lastRequest.noteHeaders(event, ctx)));
  pi.on("before_provider_request", (event, ctx) => session.guard(() => session.lastRequest.notePayload(event, ctx)));
}
