// /autocompact save: the only code that writes settings.
import { isUtf8 } from "node:buffer";
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Command, Notice } from "#native";
import type { Driver } from "../../driver.ts";
import { withSettingsLock } from "../../pi/internals/settings-lock.ts";
import { field } from "../../pi/stored.ts";
import { errorText } from "../../pi/views.ts";

const LOCK_ATTEMPTS = 5;
const WRITE_BITS = 0o222;
const READ_ONLY = "it is read-only";
const CAUSES: Record<string, string | undefined> = {
  ELOCKED: "another process holds its lock",
  EACCES: "you may not write to it or its folder",
  EROFS: READ_ONLY,
};

export async function save(driver: Driver, command: Command & { kind: "save" }): Promise<Notice | undefined> {
  const { scope, keys, value } = command;
  const path = join(getAgentDir(), "settings.json");
  const facts = driver.facts();
  const { settings } = driver.session;
  let problem: string | undefined;
  for (let attempt = 1; ; attempt++) {
    try {
      // Pi reads an empty file as no settings.
      if (!fs.existsSync(path)) fs.appendFileSync(path, "");
      withSettingsLock(settings, () => rewrite(path, (text) => driver.native.withSetting(text, keys, value)));
    } catch (error) {
      const code = String(field(error, "code"));
      if (code === "ELOCKED" && attempt < LOCK_ATTEMPTS) {
        await pause(50);
        continue;
      }
      problem = CAUSES[code] ?? errorText(error);
      if (driver.session.isOpen && !driver.session.ctx.hasUI) process.exitCode = 1;
    }
    return driver.guard(() => driver.engine.saved(facts, scope, value, path, problem));
  }
}

/** Swaps in a whole new file behind any symlink, so that no reader sees half of it, even if Pi is killed. */
function rewrite(link: string, change: (text: string) => string): void {
  const path = fs.realpathSync(link);
  const { mode, uid, gid } = fs.statSync(path);
  const bytes = fs.readFileSync(path);
  // A rename ignores the file's own permissions, and root ignores them anyway.
  if ((mode & WRITE_BITS) === 0) throw new Error(READ_ONLY);
  fs.accessSync(path, fs.constants.W_OK);
  if (!isUtf8(bytes)) throw new Error("it is not UTF-8 text");
  const text = change(bytes.toString());
  const draft = `${path}.${process.pid}.tmp`;
  try {
    // No flush: on a busy disk it outlasts the 200 ms for which another Pi waits for the lock.
    fs.writeFileSync(draft, text, { mode: 0o600 });
    const made = fs.statSync(draft);
    if (made.uid !== uid || made.gid !== gid) fs.chownSync(draft, uid, gid);
    fs.chmodSync(draft, mode);
    fs.renameSync(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}
