// /autocompact advise: feeds the user's session files to the replay, one at a time.
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { getAgentDir, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Advisor, Notice } from "#native";
import { findModel } from "./models.ts";
import { findSessionFiles, readSession, type RecordedSession } from "./session-files.ts";
import type { Session } from "./session.ts";
import { field } from "./stored.ts";
import { errorText, onEscape, showProgress } from "./views.ts";

const MAX_SKIPPED_NAMED = 10;

export async function advise(
  session: Session,
  typedPath: string | undefined,
  cancel: AbortController,
): Promise<Notice> {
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

  const advisor = new session.native.Advisor({
    fallback: session.describe(ctx.model),
    keepUserTokens: session.configuration?.keepUserTokens ?? 0,
    cacheWarming: settings.getCacheWarmingMode() === "idle",
  });
  const signal = AbortSignal.any([cancel.signal, session.closed]);
  const stopListening = onEscape(ctx, () => cancel.abort());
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

/** With `--no-session` Pi names no folder, and its own helper for the default one would create it. */
function projectSessions({ sessionManager, cwd }: ExtensionContext): string {
  return (
    sessionManager.getSessionDir() ||
    join(getAgentDir(), "sessions", `--${cwd.replace(/^[/\\]/, "").replace(/[/\\:]/g, "-")}--`)
  );
}
