import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { version } from "#native";
import { assert, onBoth, onNewest, ROOT } from "./rig/index.ts";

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

onBoth("a missing, foreign or outdated addon gives one warning with the fix", async (rig) => {
  const copy = copyPackage(rig);
  await assertOffWithOneWarning(rig, /addon is missing.*npm run build/);
  rig.write(join(copy, ADDON), "built for another machine".repeat(100));
  await assertOffWithOneWarning(rig, /does not load/);
  copyPackage(rig, ADDON);
  rig.write(join(copy, "package.json"), { ...manifest, version: "9.9.9" });
  await assertOffWithOneWarning(rig, /Restart Pi/);
});

onBoth(
  "a Rust panic is contained",
  async (rig) => {
    // Makes the host claim more rows than Rust has, which Rust asserts against.
    const branch = join(copyPackage(rig, ADDON), "host/pi/branch.ts");
    rig.write(branch, readFileSync(branch, "utf8").replace(/engine\.sync\(\s*keep/, "$& * 100"));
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
    rig.write(load, source.replace('import("@earendil-works/pi-coding-agent")', `import("./host-${n}.ts")`));
    await assertOffWithOneWarning(rig, pattern);
  }
});
