import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, globSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { assert, controls, inOwnPi, onNewest, ROOT, SessionFile } from "../rig/index.ts";
import { Registry } from "../rig/registry.ts";

const manifest = JSON.parse(readFileSync(join(ROOT, "package.json")));

/** Runs one of Pi's package commands. They need the network, which here is only our loopback servers. */
function manage(rig, args, env = {}) {
  const { PI_OFFLINE: _, ...usual } = rig.env;
  const npm = { npm_config_registry: rig.registry.url, npm_config_audit: "false", npm_config_update_notifier: "false" };
  return rig.run([...rig.command().slice(0, 2), ...args], { env: { ...usual, ...npm, ...env }, timeout: 600_000 });
}

async function succeeds(running) {
  const { code, stdout, stderr } = await running;
  assert.equal(code, 0, stdout + stderr);
}

async function prepare(rig) {
  rig.extensions = [];
  rig.tarballs = join(rig.home, "tarballs");
  mkdirSync(rig.tarballs);
  rig.registry = await new Registry(rig.tarballs).start();
  return rig;
}

async function assertCompacts(rig) {
  const pi = await rig.rpc("--autocompact", "50k", ...rig.resume(new SessionFile()));
  rig.reads(7, 8000);
  await pi.prompt("Work");
  assert.deepEqual([(await pi.notes()).map((note) => note.trigger), pi.warnings], [["threshold"], []]);
  return pi;
}

function deadLinks(folder) {
  const links = globSync("**/*.md", { cwd: folder }).flatMap((page) =>
    Array.from(readFileSync(join(folder, page), "utf8").matchAll(/\]\((?!https:)([^)#]+)/g), ([, target]) =>
      join(dirname(page), target),
    ),
  );
  assert.ok(links.length > 0, `${folder} has no manual`);
  return links.filter((link) => !existsSync(join(folder, link)));
}

const withoutRust = ({ env }) => ({
  PATH: env.PATH.split(":")
    .filter((folder) => !existsSync(join(folder, "cargo")))
    .join(":"),
});

/** The checkout's files, without what git ignores. */
function copyCheckout(to) {
  const files = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: ROOT,
    encoding: "utf8",
  });
  for (const file of files.split("\0").filter((file) => file && existsSync(join(ROOT, file))))
    cpSync(join(ROOT, file), join(to, file));
  return to;
}

function copyBuiltCheckout(rig) {
  const copy = copyCheckout(join(rig.home, "chéckout"));
  for (const addon of readdirSync(ROOT).filter((name) => name.endsWith(".node")))
    cpSync(join(ROOT, addon), join(copy, addon));
  return copy;
}

function copyToPack(rig) {
  const copy = copyBuiltCheckout(rig);
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  return copy;
}

inOwnPi(
  "npm: it installs with no Rust and no scripts, updates, and leaves sessions that stock Pi runs",
  async (rig, provider) => {
    await prepare(rig);
    const checkout = copyToPack(rig);
    const pack = () => succeeds(rig.run([process.execPath, "npm/pack.mjs", rig.tarballs], { cwd: checkout }));
    await pack();
    const env = { ...withoutRust(rig), npm_config_ignore_scripts: "true" };
    await succeeds(manage(rig, ["install", "npm:pi-autocompact"], env));
    const pi = await assertCompacts(rig.extension(controls));
    assert.deepEqual(deadLinks(join(rig.agentDir, "npm/node_modules/pi-autocompact")), []);

    rig.write(join(checkout, "package.json"), { ...manifest, version: "99.0.0" });
    await pack();
    await succeeds(manage(rig, ["update", "npm:pi-autocompact"], env));
    await pi.command("/do-reload");
    assert.match(pi.warnings.join(), /99.0.0 is installed.*Restart Pi/);
    await pi.quit();

    await succeeds(manage(rig, ["remove", "npm:pi-autocompact"], env));
    assert.deepEqual(await rig.print("--session", rig.sessionPath, "Still here?"), {
      stdout: "Done.\n",
      stderr: "",
      code: 0,
    });
    assert.match(provider.turns.at(-1).text, /SUMMARY-1/);
    assert.doesNotMatch(JSON.stringify(provider.turns.at(-1).body), /recall_history/);
  },
);

onNewest(
  "a release stops at the first failure, goes on when run again, and publishes the main package last",
  async (rig) => {
    const { registry } = await prepare(rig);
    const checkout = copyToPack(rig);
    rig.write(
      join(rig.home, ".npmrc"),
      `registry=${registry.url}\n${registry.url.slice("http:".length)}/:_authToken=none`,
    );
    const workflow = { GITHUB_SERVER_URL: "https://git.example.invalid", GITHUB_REPOSITORY: "owner/repo" };
    const env = { ...rig.env, ...workflow, npm_config_update_notifier: "false" };
    const run = (script) => rig.run([process.execPath, `npm/${script}.mjs`], { cwd: checkout, env });
    const platforms = readdirSync(join(checkout, "npm")).filter((name) => !name.endsWith(".mjs"));
    const names = [...platforms.map((platform) => `${manifest.napi.packageName}-${platform}`), "pi-autocompact"];

    assert.match((await run("publish")).stderr, /Nothing was published.*lacks .*darwin-arm64/);
    for (const platform of platforms) rig.write(join(checkout, `pi-autocompact.${platform}.node`), platform);
    await succeeds(run("pack"));
    registry.refused = names[1];
    const { code, stderr } = await run("publish");
    assert.deepEqual([code, registry.published.map(({ name }) => name)], [1, names.slice(0, 1)]);
    assert.match(stderr, /spam detection[^]*darwin-x64@\S+ was not published/);

    Object.assign(registry, { refused: undefined, scanning: { [names[0]]: 3, [names[6]]: 1 } });
    await succeeds(run("publish"));
    assert.equal(registry.wasEarly, false);
    assert.deepEqual(
      registry.published.map(({ name, version, repository }) => [name, version, repository.url]),
      names.map((name) => [name, manifest.version, "git+https://git.example.invalid/owner/repo.git"]),
    );
    assert.deepEqual(Object.keys(registry.published.at(-1).optionalDependencies), names.slice(0, -1));
    assert.equal(names.length, manifest.napi.targets.length + 1);
    const loader = readFileSync(join(checkout, "binding.cjs"), "utf8");
    for (const name of names.slice(0, -1))
      assert.ok(name.startsWith("@") && loader.includes(`require('${name}')`), name);
  },
);

inOwnPi("path: a built checkout installs", async (rig) => {
  await prepare(rig);
  copyBuiltCheckout(rig);
  await succeeds(manage(rig, ["install", "../chéckout"]));
  await assertCompacts(rig);
});

onNewest(
  "git: it builds with cargo alone, and without cargo names the fix",
  async (rig) => {
    await prepare(rig);
    const served = join(rig.home, "served");
    const git = (...args) =>
      execFileSync("git", args, { cwd: join(served, "owner/repo.git"), env: rig.env, stdio: "pipe" });
    copyCheckout(join(served, "owner/repo.git"));
    git("init");
    git("add", ".");
    git("-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "Snapshot");
    const daemon = createServer({ pauseOnConnect: true }, (socket) => {
      const args = ["daemon", "--inetd", "--export-all", "--log-destination=none", `--base-path=${served}`];
      spawn("git", args, { env: rig.env, stdio: [socket, socket, "ignore"] }).on("close", () => socket.destroy());
    });
    await once(daemon.listen(0, "127.0.0.1").unref(), "listening");
    const install = ["install", `git:git://127.0.0.1:${daemon.address().port}/owner/repo.git`];

    const { code, stdout, stderr } = await manage(rig, install, withoutRust(rig));
    assert.notEqual(code, 0);
    assert.match(stdout + stderr, /cargo was not found.*rustup.*pi install npm:pi-autocompact/);

    const { CARGO_HOME = join(homedir(), ".cargo"), RUSTUP_HOME = join(homedir(), ".rustup") } = process.env;
    // The dependencies stay compiled between runs, and the build has already fetched them.
    const cargo = {
      CARGO_HOME,
      RUSTUP_HOME,
      CARGO_TARGET_DIR: join(ROOT, "target/git-install"),
      CARGO_NET_OFFLINE: "true",
      // Optimizing would be most of this test's time, and `npm run build` has just done it.
      CARGO_PROFILE_RELEASE_OPT_LEVEL: "0",
      CARGO_PROFILE_RELEASE_LTO: "off",
    };
    await succeeds(manage(rig, install, cargo));
    await assertCompacts(rig);
  },
  { timeout: 600_000, isAlone: true },
);
