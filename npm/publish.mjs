// Publishes the tarballs in dist/ or the given folder. It stops at the first failure, and a second run goes on from there.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { main, platforms, tarballOf } from "./packages.mjs";

const LONGEST_WAIT_MS = 3_600_000;
const folder = resolve(process.argv[2] ?? "dist");
// The main package goes last, so that nobody can install it before its addons exist.
const manifests = [...platforms, main].map(({ manifest }) => manifest);
// On Windows, npm is a script that only a shell can start.
const npm = (args, options) => spawnSync("npm", args, { cwd: folder, shell: process.platform === "win32", ...options });

function stop(reason) {
  console.error(reason);
  process.exit(1);
}

function isPublished(spec) {
  const { status, stdout, stderr, error } = npm(["view", spec, "version", "--prefer-online"], { encoding: "utf8" });
  if (status === 0) return stdout.trim() !== "";
  if (stderr?.includes("E404")) return false;
  stop(`${error ?? stderr}\nThe registry did not say whether it has ${spec}, so the release stops here.`);
}

const missing = manifests.map(tarballOf).filter((name) => !existsSync(join(folder, name)));
if (missing.length > 0) stop(`Nothing was published, because ${folder} lacks ${missing.join(", ")}.`);

const specOf = ({ name, version }) => `${name}@${version}`;

function publish(manifest) {
  const spec = specOf(manifest);
  if (isPublished(spec)) return console.log(`${spec} is already published.`);
  const args = ["publish", `./${tarballOf(manifest)}`, "--access", "public"];
  const { status, stderr } = npm(args, { stdio: ["inherit", "inherit", "pipe"], encoding: "utf8" });
  if (status !== 0 && /cannot publish over/i.test(stderr))
    return console.log(`${spec} is published, but not yet visible.`);
  process.stderr.write(stderr ?? "");
  if (status !== 0)
    stop(`${spec} was not published, so the release stops here. Fix the cause above and run this again.`);
}

const addons = manifests.slice(0, -1);
addons.forEach(publish);
// npm answers 404 for a new version while it scans it, and skips a missing optional dependency without a word.
const deadline = Date.now() + LONGEST_WAIT_MS;
for (const spec of addons.map(specOf)) {
  for (let waitMs = 500; !isPublished(spec); waitMs = Math.min(2 * waitMs, 60_000)) {
    if (Date.now() > deadline)
      stop(`${spec} is still not visible, so the main package was not published. Run this again later.`);
    console.log(`Waiting for ${spec} to become visible.`);
    await pause(waitMs);
  }
}
publish(main.manifest);
