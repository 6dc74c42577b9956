// /autocompact advise: feeds the user's session files to the replay, one at a time.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import type { Advisor, Command, Notice } from "#native";
import type { Driver } from "../../driver.ts";
import { projectSessions } from "../../pi/internals/folder.ts";
import { findModel, isOnSubscription, type PiModel } from "../../pi/models.ts";
import type { Session } from "../../pi/session.ts";
import { field } from "../../pi/stored.ts";
import { errorText, noticeWidth, showProgress } from "../../pi/views.ts";
import { asRecorded, findSessionFiles, readSession, type RecordedSession } from "./session-files.ts";

const MAX_SKIPPED_NAMED = 10;

export async function advise(
  driver: Driver,
  { path: typedPath, savedChoice }: Extract<Command, { kind: "advise" }>,
  cancel: AbortController,
): Promise<Notice> {
  const { session } = driver;
  const { ctx } = session;
  const path = typedPath ? resolveTyped(ctx.cwd, typedPath) : projectSessions(ctx);
  let files: string[] = [];
  try {
    files = await findSessionFiles(path);
  } catch (error) {
    const isMissing = field(error, "code") === "ENOENT";
    if (typedPath || !isMissing) {
      // Pi gives a command no other way to fail `pi -p`.
      if (!ctx.hasUI) process.exitCode = 1;
      return { level: "warning", text: `Cannot read ${path}: ${isMissing ? "it does not exist" : errorText(error)}.` };
    }
  }
  if (files.length === 0 || !session.isOpen) return { level: "info", text: `There are no session files in ${path}.` };

  const advisor = advisorFor(driver);
  const signal = AbortSignal.any([cancel.signal, session.closed]);
  const skipped: string[] = [];
  const models = new Set<PiModel>();
  let replaying: Promise<unknown> | undefined;
  for (const [done, file] of files.entries()) {
    if (signal.aborted) break;
    showProgress(ctx, `Replaying session ${done + 1} of ${files.length}… (Esc to cancel)`);
    const skip = (error: unknown): undefined => void skipped.push(`Skipped ${file}: ${errorText(error)}.`);
    // Rust replays one file while the next is read.
    const [recorded] = await Promise.all([readSession(file, signal).catch(skip), replaying]);
    if (recorded?.damagedLines)
      skipped.push(`Skipped lines of ${file} that are not valid JSON: ${recorded.damagedLines}.`);
    replaying = recorded && replay(session, advisor, recorded, models).catch(skip);
  }
  await replaying;
  if (signal.aborted) return { level: "info", text: "The replay was cancelled." };

  const unnamed = skipped.splice(MAX_SKIPPED_NAMED).length;
  const hasSubscription = [ctx.model, ...models].some((model) => model && isOnSubscription(ctx, model));
  const report =
    advisor.report({ width: noticeWidth(ctx), hasSubscription, savedChoice }) ??
    `No session in ${path} has a request with reported usage, so there is nothing to replay.`;
  return { level: "info", text: [report, ...skipped, ...(unnamed ? [`Skipped ${unnamed} more.`] : [])].join("\n") };
}

/** What `auto` would have saved on this session, if anything. */
export async function hintFor(driver: Driver): Promise<string | null> {
  const { session } = driver;
  const advisor = advisorFor(driver);
  await replay(session, advisor, await asRecorded(session.ctx.sessionManager.getEntries(), session.closed), new Set());
  return advisor.hint();
}

function advisorFor(driver: Driver): Advisor {
  const { model, summaryModel } = driver.facts();
  const cacheWarming = driver.session.settings.getCacheWarmingMode() === "idle";
  return driver.engine.advisor({ fallback: model, summaryModel, cacheWarming });
}

/** A terminal puts backslashes before the spaces and brackets of a path that is dropped on it. */
function resolveTyped(cwd: string, typed: string): string {
  const absolute = (path: string): string => resolve(cwd, path.replace(/^~(?=$|[/\\])/, homedir()));
  const isLiteral = process.platform === "win32" || existsSync(absolute(typed));
  return absolute(isLiteral ? typed : typed.replace(/\\(.)/g, "$1"));
}

/** Adds the models that Pi knows to `seen`. */
async function replay(
  session: Session,
  advisor: Advisor,
  { rows, parents }: RecordedSession,
  seen: Set<PiModel>,
): Promise<void> {
  const keys = new Set(rows.flatMap((row) => row.reply?.model ?? []));
  const models = [...keys].flatMap((key) => findModel(session.ctx, key) ?? []);
  for (const model of models) seen.add(model);
  await advisor.add(
    JSON.stringify(rows),
    parents,
    models.map((model) => session.describe(model)),
  );
}
