// Pi's settings files as they are now. Reading them takes a lock and milliseconds, so do it only when they change.
import { statSync } from "node:fs";
import { join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir, SettingsManager, type ExtensionContext } from "@earendil-works/pi-coding-agent";

/** On Windows, a lock that is being removed or a file that an editor holds gives the last two. */
const LOCKED: unknown[] = ["ELOCKED", ...(process.platform === "win32" ? ["EPERM", "EBUSY"] : [])];

export class Settings {
  #manager: SettingsManager | undefined;
  #stamp = "";
  #problem: string | undefined;
  #compactionAtStart: string | undefined;
  #hasCompactionChanged = false;

  /** Why a file could not be read, if one could not. */
  get problem(): string | undefined {
    return this.#problem;
  }

  /** The `compaction` sections are no longer what Pi read at its start. */
  get hasCompactionChanged(): boolean {
    return this.#hasCompactionChanged;
  }

  current(ctx: ExtensionContext): SettingsManager {
    const projectTrusted = ctx.isProjectTrusted();
    const folders = [getAgentDir(), ...(projectTrusted ? [join(ctx.cwd, CONFIG_DIR_NAME)] : [])];
    const stamp = folders.map((folder) => stampOf(join(folder, "settings.json"))).join();
    if (this.#manager && stamp === this.#stamp) return this.#manager;

    const fresh = SettingsManager.create(ctx.cwd, getAgentDir(), { projectTrusted });
    const [failure] = fresh.drainErrors();
    this.#problem = failure && `The ${failure.scope} settings.json cannot be read: ${failure.error.message}`;
    // A locked file is worth another try; a malformed one is not until it changes.
    if (!failure || !("code" in failure.error) || !LOCKED.includes(failure.error.code)) this.#stamp = stamp;
    // An unreadable file reads as empty, which would silently turn compaction back on.
    if (!failure || !this.#manager) this.#manager = fresh;
    const compaction = JSON.stringify([
      this.#manager.getGlobalSettings().compaction,
      this.#manager.getProjectSettings().compaction,
    ]);
    this.#hasCompactionChanged = compaction !== (this.#compactionAtStart ??= compaction);
    return this.#manager;
  }
}

/** Changes when the file does. */
export function stampOf(path: string): string {
  try {
    // Some file systems, such as exFAT, keep no time of change.
    const stats = statSync(path, { throwIfNoEntry: false });
    return `${stats?.ctimeMs}:${stats?.mtimeMs}:${stats?.size}`;
  } catch {
    return "unreadable";
  }
}
