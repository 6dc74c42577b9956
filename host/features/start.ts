// What happens once when a session starts: the settings are read, and the user hears what is wrong with them.

import type { Driver } from "../driver.ts";
import { findModel } from "../pi/models.ts";

/** `flag` is the value of `--autocompact`. */
export function configure(driver: Driver, flag: unknown): void {
  const { session } = driver;
  const { summaryModel, warnings } = driver.configure();
  const { problem } = session.settingsFiles;
  const warn = (text: string): void => session.notify({ level: "warning", text });
  warnings.forEach(warn);
  if (problem) warn(`${problem}. pi-autocompact is using its defaults.`);
  if (summaryModel && !findModel(session.ctx, summaryModel))
    warn(
      `piAutocompact.summaryModel is "${summaryModel}", which Pi does not know. The session's model writes the summaries.`,
    );
  if (typeof flag === "string") session.notify(driver.engine.setLimit(driver.facts(), flag));
}
