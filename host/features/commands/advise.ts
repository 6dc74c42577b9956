// /autocompact advise: feeds the user's session files to the replay, one at a time.
import { homedir } from "node:os";
import { resolve } from "node:path";
import type { Advisor, Notice } from "#native";
import { findModel } from "../../pi/models.ts";
import { findSessionFiles, readSession, type RecordedSession } from "./session-files.ts";
import type { Driver } from "../../driver.ts";
import { projectSessions } from "../../pi/internals/folder.ts";
import { onInterrupt } from "../../pi/internals/interrupt.ts";
import type { Session } from "../../pi/session.ts";
import { field } from "../../pi/stored.ts";
import { errorText, showProgress } from "../../pi/views.ts";

const MAX_SKIPPED_NAMED = 10;

export async function advise(driver: Driver, typedPath: string | undefined, cancel: AbortController): Promise<Notice> {
  const { session } = driver;
  const { ctx, settings } = session;
  const path = typedPath ? resolve(ctx.cwd, typedPath.replace(/^~(?=$|[/\\])/, homedir())) : projectSessions(ctx);
  let files: string[] = [];
  try {
    files = await findSessionFiles(path);
  } catch (error) {
    const isMissing = field(error, "code") === "ENOENT";
    if (typedPath || !isMissing)
      return { level: "warning", text: `Cannot read ${path}: ${isMissing ? "it does not exist" : errorText(error)}.` };
  }
  if (files.length === 0 || !session.isOpen) return { level: "info", text: `There are no session files in ${path}.` };

  const advisor = new driver.native.Advisor({
    fallback: session.describe(ctx.model),
    keepUserTokens: driver.configuration?.keepUserTokens ?? 0,
    cacheWarming: settings.getCacheWarmingMode() === "idle",
  });
  const signal = AbortSignal.any([cancel.signal, session.closed]);
  const stopListening = onInterrupt(ctx, () => cancel.abort());
  const skipped: string[] = [];
  let replaying: Promise<unknown> | undefined;
  for (const [done, file] of files.entries()) {
    if (signal.aborted) break;
    showProgress(ctx, `Replaying session ${done + 1} of ${files.length}… (Esc to cancel)`);
    const skip = (error: unknown): undefined => void skipped.push(`Skipped ${file}: ${errorText(error)}.`);
    // Rust replays one file while the next is read.
    const [recorded] = await Promise.all([readSession(file, signal).catch(skip), replaying]);
    if (recorded?.damagedLines)
      skipped.push(`Skipped lines of ${file} that are not valid JSON: ${recorded.damagedLines}.`);
    replaying = recorded && replay(session, advisor, recorded).catch(skip);
  }
  await replaying;
  stopListening();
  if (session.isOpen) showProgress(ctx, undefined);
  if (signal.aborted) return { level: "info", text: "The replay was cancelled." };

  const unnamed = skipped.splice(MAX_SKIPPED_NAMED).length;
  const report =
    advisor.report() ?? `No session in ${path} has a request with reported usage, so there is nothing to replay.`;
  return { level: "info", text: [report, ...skipped, ...(unnamed ? [`Skipped ${unnamed} more.`] : [])].join("\n") };
}

async function replay(session: Session, advisor: Advisor, { rows, parents }: RecordedSession): Promise<void> {
  const keys = new Set(rows.flatMap((row) => row.reply?.model ?? []));
  const models = [...keys].flatMap((key) => findModel(session.ctx, key) ?? []).map((model) => session.describe(model));
  await advisor.add(JSON.stringify(rows), parents, models);
}
