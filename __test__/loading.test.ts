import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { version } from "#native";
import { explain } from "../host/load-failure.ts";
import { assert, inOwnPi, onNewest, ROOT } from "./rig/index.ts";

const manifest = JSON.parse(readFileSync(join(ROOT, "package.json")));
const ADDON = readdirSync(ROOT).find((name) => name.endsWith(".node"));

function copyPackage(rig, ...more) {
  const copy = join(rig.home, "copy");
  for (const name of ["package.json", "index.ts", "binding.cjs", "host", ...more]) {
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  }
  rig.extensions = [copy];
  return copy;
}

async function assertOffWithOneWarning(rig, pattern) {
  const pi = await rig.rpc("--autocompact", "50k");
  await pi.prompt("Hello");
  assert.equal(await pi.answer(), "Done.");
  assert.equal(pi.warnings.length, 1);
  assert.match(pi.warnings[0], pattern);
}

test("the addon and the package have one version", () => assert.equal(version(), manifest.version));

inOwnPi("a missing, damaged or outdated addon gives one warning with its cause and the fix", async (rig) => {
  const copy = copyPackage(rig);
  const optionalDependencies = { [`${manifest.napi.packageName}-${ADDON.split(".")[1]}`]: manifest.version };
  rig.write(join(copy, "package.json"), { ...manifest, optionalDependencies });
  await assertOffWithOneWarning(rig, /addon for linux-\w+ \((glibc [\d.]+|musl)\) is missing.*optional dependencies/);
  rig.write(join(copy, ADDON), "built for another machine".repeat(100));
  await assertOffWithOneWarning(rig, /does not load: .*\.node.*(invalid ELF header|format error).*pi remove npm:/);
  copyPackage(rig, ADDON);
  rig.write(join(copy, "package.json"), { ...manifest, version: "9.9.9" });
  await assertOffWithOneWarning(rig, /Restart Pi/);
});

test("reinstalling is advised only where it could help", () => {
  const missing = new Error("Cannot find native binding", { cause: new Error("Cannot find module './a.node'") });
  const failed = (why) => new Error("Cannot find native binding", { cause: new Error(why, { cause: missing.cause }) });
  const npm = { platform: "linux-x64 (glibc 2.12)", isPrebuilt: true, checkout: undefined };
  for (const [error, install, advice] of [
    [missing, { ...npm, isPrebuilt: false }, /no prebuilt addon for linux-x64.*from source/],
    [failed("libc.so.6: version `GLIBC_2.17' not found"), npm, /GLIBC_2.17' not found.*from source/],
    [failed("Error loading shared library libgcc_s.so.1"), npm, /libgcc_s.so.1.*Install that library/],
    [failed("a.node: failed to map segment from shared object"), npm, /may not run from that folder/],
    [missing, { ...npm, checkout: "/code" }, /is missing. Run "npm run build" in \/code/],
    [failed("invalid ELF header"), { ...npm, checkout: "/code" }, /ELF header. Run "npm run build" in \/code/],
  ]) {
    assert.match(explain(error, install), advice);
    assert.doesNotMatch(explain(error, install), /pi install npm:/);
  }
});

inOwnPi(
  "a Rust panic is contained",
  async (rig) => {
    // Makes the host claim more rows than Rust has, which Rust asserts against.
    const branch = join(copyPackage(rig, ADDON), "host/pi/branch.ts");
    rig.write(branch, readFileSync(branch, "utf8").replace(/engine\.sync\(\s*from/, "$& * 100"));
    await assertOffWithOneWarning(rig, /internal error: the host and the core disagree.*\/reload/);
    assert.equal(rig.processes[0].stderr, "");
  },
  { expectsBug: true },
);

onNewest("an older Pi, or a host without the boundary API, is told so once", async (rig) => {
  // Real Pi runs the extension. Only the module in which it looks up the host's version is swapped.
  const load = join(copyPackage(rig, ADDON), "host/load.ts");
  const source = readFileSync(load, "utf8");
  for (const [n, [exports, pattern]] of [
    ['export const VERSION = "0.87.0";', /this is Pi 0.87.0. It needs Pi 0.87.1/],
    ['export const VERSION = "18.2.3";', /lacks Pi's boundary API/],
  ].entries()) {
    rig.write(join(load, `../host-${n}.ts`), exports);
    rig.write(
      load,
      source.replace('await import("@earendil-works/pi-coding-agent")', `await import("./host-${n}.ts")`),
    );
    await assertOffWithOneWarning(rig, pattern);
  }
});
