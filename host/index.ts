// Gives each session a host of its own. SDK sessions that share a resource loader share one copy of the extension.
// This file is loaded only once load.ts has found a Pi and an addon that it can run on.

import type { ExtensionAPI, ExtensionContext, SessionStartEvent } from "@earendil-works/pi-coding-agent";
import type { Native } from "./driver.ts";
import { endEditorsTurn } from "./features/commands/command.ts";
import { forked } from "./features/navigation.ts";
import { predecessorWarnings } from "./features/predecessors.ts";
import { recallTool } from "./features/recall/recall.ts";
import { requestTool } from "./features/request-tool.ts";
import { configure } from "./features/start.ts";
import { Tools } from "./features/tools.ts";
import { Host } from "./host.ts";
import { errorText, notify } from "./pi/views.ts";

export { moved } from "./features/navigation.ts";
export { cacheExpiring, messageEnded } from "./features/runs.ts";
export { NOTE_TYPE } from "./pi/stored.ts";
export { renderNote } from "./pi/views.ts";

export class Hosts {
  readonly tools: Tools;
  readonly #pi: ExtensionAPI;
  readonly #native: Native;
  /** By session manager: its host, or why it has none. */
  readonly #hosts = new WeakMap<object, Host | string>();

  constructor(pi: ExtensionAPI, native: Native) {
    this.#pi = pi;
    this.#native = native;
    this.tools = new Tools(pi);
  }

  /** Makes a handler for Pi of one that takes the event's host. Where we are off, it does nothing. */
  handler<Event, Result>(
    handle: (host: Host, event: Event) => Result,
  ): (event: Event, ctx: ExtensionContext) => Result | undefined {
    return (event, ctx) => {
      const host = this.#running(ctx);
      return typeof host === "string" ? undefined : handle(host, event);
    };
  }

  start(ctx: ExtensionContext, { reason, previousSessionFile }: SessionStartEvent): void {
    // Pi 0.87.1 can start the same session twice.
    if (this.#hosts.has(ctx.sessionManager)) return;
    try {
      this.#hosts.set(ctx.sessionManager, new Host(ctx, this.#native, this.tools));
    } catch (error) {
      const why = `it cannot take part in this Pi's compaction, since ${errorText(error)}`;
      const text = `pi-autocompact is off: ${why}. Pi compacts by itself. Update pi-autocompact.`;
      this.#hosts.set(ctx.sessionManager, text);
      return notify(ctx, { level: "warning", text });
    }
    const host = this.#required(ctx);
    const { driver } = host;
    driver.guard(() => {
      configure(driver, this.#pi.getFlag("autocompact"));
      this.#offerTools(host);
      driver.session.watchKeys();
      driver.readIdleSettings();
      driver.send({ kind: "sessionStarted" });
      host.commits.takeUpShelved();
      if (reason === "fork") forked(driver, host.commits, previousSessionFile);
      if (reason === "startup" || reason === "resume") void host.costs.resumed();
    });
  }

  async runCommand(typed: string, ctx: ExtensionContext, isForEditor: boolean): Promise<void> {
    const host = this.#running(ctx);
    if (typeof host === "string") return notify(ctx, { level: "warning", text: host });
    await host.runCommand(typed);
    if (isForEditor) endEditorsTurn(host.driver);
  }

  #offerTools({ driver: { session, configuration } }: Host): void {
    const reach = configuration?.recallsProject ? "project" : "session";
    const request = requestTool((ctx) => this.#required(ctx).driver);
    const recall = configuration?.recall ? [recallTool(reach, (ctx) => this.#required(ctx).recall)] : [];
    const taken = this.tools.offer(session, [request, ...recall]);
    for (const text of predecessorWarnings(this.#pi, session.settings, taken))
      session.notify({ level: "warning", text });
  }

  #running(ctx: ExtensionContext): Host | string {
    const host = this.#hosts.get(ctx.sessionManager) ?? "pi-autocompact has not started in this session.";
    if (typeof host === "string" || host.driver.session.isOpen) return host;
    return "pi-autocompact has stopped. Run /reload to start it again.";
  }

  #required(ctx: ExtensionContext): Host {
    const host = this.#running(ctx);
    if (typeof host === "string") throw new Error(host);
    return host;
  }
}
