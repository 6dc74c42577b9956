// Reads the settings and registers the tools when a session starts.
import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Driver } from "../driver.ts";
import type { Hooks } from "../pi/internals/seam.ts";
import { findModel } from "../pi/models.ts";
import { errorText } from "../pi/views.ts";
import type { Commits } from "./commits.ts";
import { predecessorWarnings } from "./predecessors.ts";
import type { Recall } from "./recall/recall.ts";
import { requestTool } from "./request-tool.ts";

export function start(driver: Driver, ctx: ExtensionContext, hooks: Hooks, recall: Recall, commits: Commits): void {
  // Pi 0.87.1 can start the same instance twice.
  const isFirst = !driver.configuration;
  driver.session.open(ctx);
  try {
    if (isFirst && driver.session.isOpen) driver.session.attach(hooks);
  } catch (error) {
    const why = `it cannot take part in this Pi's compaction, since ${errorText(error)}`;
    return driver.turnOff(`pi-autocompact is off: ${why}. Pi compacts by itself. Update pi-autocompact.`);
  }
  if (isFirst) driver.guard(() => configure(driver, recall));
  driver.readIdleSettings();
  driver.send({ kind: "sessionStarted" });
  if (!isFirst) return;
  driver.guard(() => {
    driver.session.watchKeys();
    commits.takeUpShelved();
  });
}

function configure(driver: Driver, recall: Recall): void {
  const { session } = driver;
  const { pi, ctx, settingsFiles } = session;
  const configuration = driver.configure();
  const { summaryModel } = configuration;
  const warnings = [...configuration.warnings];
  if (settingsFiles.problem) warnings.push(`${settingsFiles.problem}. pi-autocompact is using its defaults.`);
  if (summaryModel && !findModel(ctx, summaryModel)) {
    warnings.push(
      `piAutocompact.summaryModel is "${summaryModel}", which Pi does not know. The session's model writes the summaries.`,
    );
  }
  for (const text of warnings) session.notify({ level: "warning", text });
  offerTools(driver, recall);

  const flag = pi.getFlag("autocompact");
  if (typeof flag === "string") session.notify(driver.engine.setLimit(driver.facts(), flag));
}

function offerTools(driver: Driver, recall: Recall): void {
  const { session } = driver;
  const { pi, settings } = session;
  const recallTool = driver.configuration?.recall ? recall.tool() : undefined;
  const tools = [requestTool(driver), recallTool].filter((tool) => tool !== undefined);
  const register = (): void => {
    const taken = registerFreeTools(pi, tools);
    if (recallTool && !taken.has(recallTool.name)) recall.registered();
    for (const text of predecessorWarnings(pi, settings, taken)) session.notify({ level: "warning", text });
  };
  // Some models refuse any request that has a tool. So where all are turned off, ours wait until another is on.
  if (pi.getActiveTools().length > 0 || pi.getAllTools().length === 0) return register();
  const stop = pi.on("before_agent_start", () => {
    if (!driver.guard(() => pi.getActiveTools().length)) return;
    stop();
    driver.guard(register);
  });
}

/** Two tools of one name would stop Pi. Returns the names that were taken, with their owners' paths. */
function registerFreeTools(pi: ExtensionAPI, tools: ToolDefinition[]): Map<string, string> {
  const [taken, activeBefore] = [new Map<string, string>(), pi.getActiveTools()];
  for (const tool of tools) {
    const other = pi.getAllTools().find(({ name }) => name === tool.name);
    if (other) taken.set(tool.name, other.sourceInfo.path);
    else pi.registerTool(tool);
  }
  // Pi then turns on all that `--tools` names, also what another extension has turned off.
  const ours = tools.map(({ name }) => name).filter((name) => !taken.has(name));
  const active = pi.getActiveTools();
  const wanted = active.filter((name) => activeBefore.includes(name) || ours.includes(name));
  if (wanted.length < active.length) pi.setActiveTools(wanted);
  return taken;
}
