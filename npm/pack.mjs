// Writes the main tarball, and one for each platform whose addon lies in the package root, to dist/ or the given folder.
import { execSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { bundleHost } from "./bundle.mjs";
import { main, platforms, tarballOf } from "./packages.mjs";

const destination = resolve(process.argv[2] ?? "dist");
const packages = [...platforms.filter(({ manifest }) => existsSync(manifest.main)), main];
const stage = mkdtempSync(join(tmpdir(), "pi-autocompact-"));
const folders = packages.map(({ manifest, files }, index) => {
  const folder = `./package-${index}`;
  for (const [name, source] of Object.entries(files)) cpSync(source, join(stage, folder, name), { recursive: true });
  writeFileSync(join(stage, folder, "package.json"), JSON.stringify(manifest, null, 2));
  if (manifest === main.manifest) bundleHost(join(stage, folder), Object.keys(manifest.peerDependencies));
  return folder;
});

mkdirSync(destination, { recursive: true });
const env = { ...process.env, npm_config_pack_destination: destination };
execSync(`npm pack --loglevel=error ${folders.join(" ")}`, { cwd: stage, env });
rmSync(stage, { recursive: true });
for (const { manifest } of packages) console.log(join(destination, tarballOf(manifest)));
