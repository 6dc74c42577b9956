// Says why the addon did not load, and what could help. Without the addon, these sentences cannot come from the core.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export interface Install {
  /** The system, the processor and, on Linux, the C library. */
  platform: string;
  /** A package with the addon is published for this platform. */
  isPrebuilt: boolean;
  /** The folder, if it holds the source. */
  checkout: string | undefined;
}

const REINSTALL = 'Run "pi remove npm:pi-autocompact" and "pi install npm:pi-autocompact"';
const FROM_SOURCE = 'Install it from source, with Rust and "pi install git:" followed by its repository';
/** Faults of the system, which another copy of the same file would meet too. */
const SYSTEM_FAULTS: [RegExp, string][] = [
  [/GLIBC_[\d.]+' not found|symbol not found|newer than running OS/i, FROM_SOURCE],
  [/cannot open shared object file: No such|Error loading shared library lib/, "Install that library"],
  [/failed to map segment|not permitted|denied|policy/i, "Programs may not run from that folder: allow them to"],
];

export function explain(error: unknown, { platform, isPrebuilt, checkout }: Install = thisInstall()): string {
  const rebuild = checkout && `Run "npm run build" in ${checkout}`;
  const failure = loaderFailure(error);
  if (failure) {
    const fix = SYSTEM_FAULTS.find(([pattern]) => pattern.test(failure))?.[1] ?? REINSTALL;
    const isNewCopy = fix === REINSTALL || fix === FROM_SOURCE;
    return `its addon for ${platform} does not load: ${failure}. ${(isNewCopy && rebuild) || fix}, then restart Pi.`;
  }
  if (!rebuild && !isPrebuilt) return `there is no prebuilt addon for ${platform}. ${FROM_SOURCE}.`;
  const fix = rebuild ?? `${REINSTALL}, with npm set to install optional dependencies`;
  return `its addon for ${platform} is missing. ${fix}, then restart Pi.`;
}

/** binding.cjs chains one error for each place where it looked. Most only say that nothing was there. */
function loaderFailure(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  const isAbsence = /^(Cannot find (module|package|native binding)|Unsupported (OS|architecture))/.test(error.message);
  return isAbsence ? loaderFailure(error.cause) : error.message.replace(/\s+/g, " ").replace(/[. ]+$/, "");
}

function thisInstall(): Install {
  const root = fileURLToPath(new URL("..", import.meta.url));
  const { optionalDependencies = {} } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const system = `${process.platform}-${process.arch}`;
  return {
    platform: process.platform === "linux" ? `${system} (${cLibrary()})` : system,
    isPrebuilt: Object.keys(optionalDependencies).some((name) => `${name}-`.includes(`-${system}-`)),
    checkout: existsSync(join(root, "Cargo.toml")) ? root : undefined,
  };
}

function cLibrary(): string {
  // With its network section, a report looks up the name of every open socket.
  Object.assign(process.report, { excludeNetwork: true });
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  return header.glibcVersionRuntime ? `glibc ${header.glibcVersionRuntime}` : "musl";
}
