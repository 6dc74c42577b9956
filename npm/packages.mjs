// The packages of a release, as they are published: one for each platform, then the main one that depends on them.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const readManifest = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

/** Provenance must name the repository whose workflow publishes. Outside a workflow there is none to name. */
function repository({ GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: name }) {
  return server && name ? { type: "git", url: `git+${server}/${name}.git` } : undefined;
}

const { scripts: _scripts, devDependencies: _tools, allowScripts: _allowed, ...root } = readManifest(".");
const shared = { version: root.version, repository: repository(process.env) };

/** `files` maps each name in the package to its source. */
export const platforms = readdirSync("npm")
  .filter((platform) => existsSync(join("npm", platform, "package.json")))
  .map((platform) => {
    const folder = join("npm", platform);
    const manifest = { ...readManifest(folder), name: `${root.napi.packageName}-${platform}`, ...shared };
    const files = { [manifest.main]: manifest.main, LICENSE: "LICENSE", "README.md": join(folder, "README.md") };
    return { manifest, files };
  });

export const main = {
  manifest: {
    ...root,
    ...shared,
    // Listed only here: `npm ci` fails on optional dependencies that are not published yet.
    optionalDependencies: Object.fromEntries(platforms.map(({ manifest }) => [manifest.name, manifest.version])),
  },
  files: Object.fromEntries([...root.files, "LICENSE", "README.md"].map((name) => [name, name])),
};

/** As `npm pack` names it. */
export const tarballOf = ({ name, version }) => `${name.replace("@", "").replace("/", "-")}-${version}.tgz`;
