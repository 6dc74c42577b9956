// /autocompact context: a browser in the TUI, and a table elsewhere.

import type { Notice } from "#native";
import { noticeWidth } from "../../pi/views.ts";
import type { Controls } from "../browser/model.ts";
import { contentsOf } from "./contents.ts";

export async function showContext(controls: Controls): Promise<Notice | undefined> {
  const { driver, records, drops } = controls;
  if (driver.session.ctx.mode === "tui") return (await import("../browser/browser.ts")).browse(controls);
  const record = await records.current();
  return driver.guard(() => {
    const contents = contentsOf(driver, record.parts);
    drops.noteListed(contents.largest);
    return { level: "info", text: driver.engine.breakdown(driver.facts(), contents, noticeWidth(driver.session.ctx)) };
  });
}
