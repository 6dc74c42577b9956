// Finds the extensions that this one replaces, which would race it for the same compactions.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir, type ExtensionAPI, type SettingsManager } from "@earendil-works/pi-coding-agent";

/** Each one's name, and how to tell it in a package source or a path. */
const PREDECESSORS: [name: string, pattern: RegExp][] = [
  ["@indexyz/pi-autocompact", /indexyz[/\\]pi-autocompact\b/i],
  ["pi-idle-compaction", /\b(pi-)?idle-compaction\b/],
  ["compact-and-continue", /\bcompact-and-continue\b/],
  ["pi-compact-before-switch", /\b(pi-)?compact-before-switch\b/],
];

/** `takenTools` maps our tools' names to the extensions that registered them first. */
export function predecessorWarnings(
  pi: ExtensionAPI,
  settings: SettingsManager,
  takenTools: Map<string, string>,
): string[] {
  const scopes = [settings.getGlobalSettings(), settings.getProjectSettings()];
  const packages = scopes.flatMap((scope, isProject) => {
    const sources = (scope.packages ?? []).map((entry) => (typeof entry === "string" ? entry : entry.source));
    return sources.map((source) => ({ source, fix: `Run: pi remove ${isProject ? "-l " : ""}${source}` }));
  });
  const paths = [
    ...scopes.flatMap((scope) => scope.extensions ?? []).filter((path) => !/^[!-]/.test(path)),
    ...pi
      .getCommands()
      .filter((command) => command.source === "extension")
      .map((command) => command.sourceInfo.path),
    ...takenTools.values(),
    ...looseExtensions(),
  ];
  const installed = [...packages, ...paths.map((source) => ({ source, fix: `Remove ${source}` }))];

  const warnings = PREDECESSORS.flatMap(([name, pattern]) => {
    const found = installed.find(({ source }) => pattern.test(source));
    const tools = [...takenTools]
      .map(([tool, path]) => (pattern.test(path) ? ` Our ${tool} is off until then.` : ""))
      .join("");
    return found
      ? [`${name} is still installed. pi-autocompact replaces it, and the two would race.${tools} ${found.fix}`]
      : [];
  });
  for (const [tool, path] of takenTools) {
    const isExplained = PREDECESSORS.some(([, pattern]) => pattern.test(path));
    if (!isExplained)
      warnings.push(`Another extension already provides ${tool}, so ours is off. To use ours, remove ${path}`);
  }
  return warnings;
}

/** Pi loads whatever lies in this folder, with no entry in the settings. */
function looseExtensions(): string[] {
  const folder = join(getAgentDir(), "extensions");
  return existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
}
