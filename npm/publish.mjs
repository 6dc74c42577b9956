// Publishes the tarballs in dist/ or the given folder. It stops at the first failure, and a second run goes on from there.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { main, platforms, tarballOf } from "./packages.mjs";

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

for (const manifest of manifests) {
  const spec = `${manifest.name}@${manifest.version}`;
  if (isPublished(spec)) {
    console.log(`${spec} is already published.`);
  } else if (npm(["publish", `./${tarballOf(manifest)}`, "--access", "public"], { stdio: "inherit" }).status !== 0) {
    stop(`${spec} was not published, so the release stops here. Fix the cause above and run this again.`);
  }
}
