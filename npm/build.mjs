// The `prepare` script. A git install has no development dependencies, so it builds with cargo alone.
import { execSync, spawnSync } from "node:child_process";
import { copyFileSync, existsSync, readdirSync, renameSync, rm } from "node:fs";

function platform() {
  const name = `${process.platform}-${process.arch}`;
  if (process.platform === "win32") return `${name}-msvc`;
  if (process.platform !== "linux") return name;
  return `${name}-${process.report.getReport().header.glibcVersionRuntime ? "gnu" : "musl"}`;
}

function buildWithCargo() {
  const args = ["build", "--release", "--locked", "--message-format=json-render-diagnostics"];
  const cargo = spawnSync("cargo", args, {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
    maxBuffer: 2 ** 28,
  });
  if (cargo.status !== 0) {
    console.error(
      `pi-autocompact: ${cargo.error ? "cargo was not found" : "cargo failed"}. Building from source needs Rust 1.88 or newer ` +
        "(https://rustup.rs). Install it and try again, or use the prebuilt package: pi install npm:pi-autocompact",
    );
    process.exit(1);
  }
  const messages = cargo.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const library = messages.findLast((message) => message.target?.kind.includes("cdylib") && message.filenames);
  const addon = `pi-autocompact.${platform()}.node`;
  copyFileSync(
    library.filenames.find((file) => /\.(so|dylib|dll)$/.test(file)),
    `${addon}.new`,
  );
  // Overwriting an addon that a running Pi has loaded would kill that Pi. Windows can move such a file, but not replace or delete it.
  if (existsSync(addon)) renameSync(addon, `${addon}.${Date.now()}.old`);
  renameSync(`${addon}.new`, addon);
  for (const name of readdirSync(".")) if (name.startsWith(addon) && name.endsWith(".old")) rm(name, () => {});
}

if (existsSync("node_modules/@napi-rs/cli")) execSync("npm run build", { stdio: "inherit" });
else buildWithCargo();
