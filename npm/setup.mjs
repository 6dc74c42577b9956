// Installs the development dependencies on a fresh clone, so that every npm script does its own set-up.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";

if (!existsSync("node_modules/@napi-rs/cli")) {
  execSync("npm ci --include=dev --no-audit --no-fund --loglevel=error", { stdio: "inherit" });
}
