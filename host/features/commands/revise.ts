// /autocompact edit, redo and undo. The arbiter refuses or commits each, and says so itself.
import type { Command, Notice, Revision } from "#native";
import type { Driver } from "../../driver.ts";
import { field, NOTE_TYPE } from "../../pi/stored.ts";
import { plain } from "../../pi/views.ts";
import type { LeftOut } from "../left-out.ts";

export async function revise(
  driver: Driver,
  leftOut: LeftOut,
  { revision, focus }: Extract<Command, { kind: "revise" }>,
): Promise<Notice | undefined> {
  if (!driver.step?.holds) leftOut.instructed(focus);
  return outcomeOf(driver, () =>
    revision === "edit" ? edit(driver) : request(driver, revision, focus).then(() => undefined),
  );
}

/** The answer to a command that may store a compaction: what `act` has to say, or else that compaction's line. */
export async function outcomeOf(
  { session }: Driver,
  act: () => Promise<Notice | undefined>,
): Promise<Notice | undefined> {
  const known = session.branch.entries.length;
  const refusal = await act();
  if (refusal || !session.isOpen) return refusal;
  // Only the TUI draws the line that a compaction leaves.
  if (session.ctx.mode === "tui") return undefined;
  session.branch.sync(session.ctx.sessionManager);
  const note = session.branch.entries.slice(known).findLast((entry) => field(entry, "customType") === NOTE_TYPE);
  if (note) return { level: "info", text: String(field(field(note, "data"), "text")) };
  if (!session.ctx.hasUI) process.exitCode = 1;
  return undefined;
}

/** Returns whether the arbiter took it. */
async function request(driver: Driver, revision: Revision, text: string | undefined): Promise<boolean> {
  const isTaken = driver.send({ kind: "revised", revision, text }).kind !== "cancel";
  await driver.whenQuiet((step) => isTaken && step.holds);
  return isTaken;
}

async function edit(driver: Driver): Promise<Notice | undefined> {
  const { native, session } = driver;
  const { branch, ctx } = session;
  // With no text it only asks, so that nobody types an edit that cannot be made.
  if (!(await request(driver, "edit", undefined)) || !session.isOpen) return undefined;
  const original = branch.compaction;
  const offered = asEditorHolds(native.withoutFileLists(String(original?.summary ?? "")));
  const typed = await ctx.ui.editor("The summary, without its lists of files", offered);
  const text = asEditorHolds(typed ?? "");
  if (!session.isOpen) return undefined;
  if (!text || text === offered) return native.unusedEdit(undefined, false);
  // An idle compaction may have landed meanwhile. The edit knows nothing of what that one took in.
  branch.sync(ctx.sessionManager);
  if (branch.compaction !== original) return native.unusedEdit(text, true);
  return (await request(driver, "edit", text)) ? undefined : native.unusedEdit(text, false);
}

/** Pi's editor changes tabs and line ends by itself, and that is no edit. */
function asEditorHolds(text: string): string {
  return plain(text).replaceAll("\t", "    ").trim();
}
