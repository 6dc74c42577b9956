// An npm registry on loopback that serves the tarballs in one folder, and takes new ones.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";

export class Registry {
  /** The manifests that were published, in order. */
  published = [];
  /** The name that cannot be published. */
  refused;
  /** For how many more looks each name answers 404, as npm does while it scans a new version. */
  scanning = {};
  #folder;

  constructor(folder) {
    this.#folder = folder;
  }

  async start() {
    const server = createServer(async (request, response) => {
      const name = decodeURIComponent(request.url.slice(1));
      if (readdirSync(this.#folder).includes(name)) return response.end(readFileSync(join(this.#folder, name)));
      const [status, body] = request.method === "PUT" ? this.#take(await json(request)) : this.#describe(name);
      response.writeHead(status, { "content-type": "application/json", "cache-control": "no-store" });
      response.end(JSON.stringify(body));
    });
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    this.url = `http://127.0.0.1:${server.address().port}`;
    return this;
  }

  #manifests(name) {
    return readdirSync(this.#folder)
      .map((file) => {
        const manifest = JSON.parse(execFileSync("tar", ["-xzOf", join(this.#folder, file), "package/package.json"]));
        return { ...manifest, dist: { tarball: `${this.url}/${file}` } };
      })
      .filter((manifest) => manifest.name === name);
  }

  #describe(name) {
    const manifests = this.#manifests(name);
    if (manifests.length === 0 || this.scanning[name]-- > 0) return [404, { error: "Not found" }];
    const versions = Object.fromEntries(manifests.map((manifest) => [manifest.version, manifest]));
    return [200, { name, versions, "dist-tags": { latest: manifests.at(-1).version } }];
  }

  #take({ name, access, versions, _attachments }) {
    const [manifest] = Object.values(versions);
    const [{ data }] = Object.values(_attachments);
    if (name === this.refused) return [403, { error: "Package name triggered spam detection" }];
    if (name.startsWith("@") && access !== "public") return [402, { error: "You must sign up for private packages" }];
    if (this.#manifests(name).some(({ version }) => version === manifest.version))
      return [403, { error: "You cannot publish over the previously published versions" }];
    if (!name.startsWith("@")) this.wasEarly = Object.values(this.scanning).some((looks) => looks >= 0);
    writeFileSync(join(this.#folder, `${this.published.push(manifest)}.tgz`), Buffer.from(data, "base64"));
    return [200, {}];
  }
}
