// An npm registry on loopback that serves the tarballs in one folder.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

export async function startRegistry(folder) {
  const server = createServer(({ url }, response) => {
    const name = decodeURIComponent(url.slice(1));
    const files = readdirSync(folder);
    if (files.includes(name)) return response.end(readFileSync(join(folder, name)));
    const versions = files
      .map((file) => {
        const manifest = JSON.parse(execFileSync("tar", ["-xzOf", join(folder, file), "package/package.json"]));
        return [manifest.version, { ...manifest, dist: { tarball: `${address}/${file}` } }];
      })
      .filter(([, manifest]) => manifest.name === name);
    response.writeHead(versions.length ? 200 : 404, {
      "content-type": "application/json",
      "cache-control": "no-store",
    });
    response.end(
      JSON.stringify({ name, versions: Object.fromEntries(versions), "dist-tags": { latest: versions.at(-1)?.[0] } }),
    );
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const address = `http://127.0.0.1:${server.address().port}`;
  return address;
}
