// Writes the main tarball, and one for each platform whose addon lies in the package root, to dist/ or the given folder.
import { execSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const destination = resolve(process.argv[2] ?? "dist");
const readManifest = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

function pack(manifest, sources) {
  const stage = mkdtempSync(join(tmpdir(), "pi-autocompact-"));
  for (const [name, source = name] of sources) cpSync(source, join(stage, name), { recursive: true });
  writeFileSync(join(stage, "package.json"), JSON.stringify(manifest, null, 2));
  const env = { ...process.env, npm_config_pack_destination: destination };
  console.log(join(destination, execSync("npm pack --loglevel=error", { cwd: stage, env, encoding: "utf8" }).trim()));
  rmSync(stage, { recursive: true });
}

mkdirSync(destination, { recursive: true });
const { scripts: _scripts, devDependencies: _tools, allowScripts: _allowed, ...main } = readManifest(".");
// Listed only here: `npm ci` fails on optional dependencies that are not published yet.
main.optionalDependencies = {};
for (const folder of readdirSync("npm").map((name) => join("npm", name))) {
  if (!existsSync(join(folder, "package.json"))) continue;
  const platform = { ...readManifest(folder), version: main.version };
  main.optionalDependencies[platform.name] = platform.version;
  if (existsSync(platform.main))
    pack(platform, [[platform.main], ["LICENSE"], ["README.md", join(folder, "README.md")]]);
}
pack(
  main,
  [...main.files, "LICENSE", "README.md"].map((name) => [name]),
);
