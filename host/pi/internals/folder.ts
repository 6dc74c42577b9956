// Assumes how Pi names a project's folder of sessions.
import { join } from "node:path";
import { getAgentDir, type ExtensionContext } from "@earendil-works/pi-coding-agent";

/** With `--no-session` Pi names no folder, and its own helper for the default one would create it. */
export function projectSessions({ sessionManager, cwd }: ExtensionContext): string {
  return (
    sessionManager.getSessionDir() ||
    join(getAgentDir(), "sessions", `--${cwd.replace(/^[/\\]/, "").replace(/[/\\:]/g, "-")}--`)
  );
}
