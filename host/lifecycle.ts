// Translates the events of a session and of its runs.
import {
  estimateTokens,
  type AgentSettledEvent,
  type ExtensionAPI,
  type ExtensionContext,
  type MessageEndEvent,
  type SessionShutdownEvent,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { answerEnding } from "./endings.ts";
import { findModel, keyOf, physicalModel, type PiModel } from "./models.ts";
import { predecessorWarnings } from "./predecessors.ts";
import type { Prompts } from "./prompts.ts";
import { replyOf } from "./rows.ts";
import type { Session } from "./session.ts";
import { field, RECALL_TOOL, recordedTotals } from "./stored.ts";

export function start(session: Session, ctx: ExtensionContext, tools: ToolDefinition[]): void {
  // Pi 0.87.1 can start the same instance twice.
  const isFirst = !session.configuration;
  session.open(ctx);
  if (isFirst) session.guard(() => configure(session, tools));
  readIdleSettings(session);
  session.send({ kind: "sessionStarted" });
}

function configure(session: Session, tools: ToolDefinition[]): void {
  const { pi, ctx, engine, settings } = session;
  const configuration = engine.configure(
    JSON.stringify(settings.getGlobalSettings()),
    recordedTotals(ctx.sessionManager.getEntries()),
  );
  session.configuration = configuration;
  const { recall, summaryModel, warnings } = configuration;
  if (session.settingsFiles.problem)
    warnings.push(`${session.settingsFiles.problem}. pi-autocompact is using its defaults.`);
  if (summaryModel && !findModel(ctx, summaryModel)) {
    warnings.push(
      `piAutocompact.summaryModel is "${summaryModel}", which Pi does not know. The session's model writes the summaries.`,
    );
  }
  const taken = registerFreeTools(
    pi,
    tools.filter((tool) => recall || tool.name !== RECALL_TOOL),
  );
  configuration.recall &&= !taken.has(RECALL_TOOL);
  for (const text of [...warnings, ...predecessorWarnings(pi, settings, taken)])
    session.notify({ level: "warning", text });

  const flag = pi.getFlag("autocompact");
  if (typeof flag === "string") session.notify(engine.setLimit(session.facts(), flag));
}

/** Two tools of one name would stop Pi. Returns the names that were taken, with their owners' paths. */
function registerFreeTools(pi: ExtensionAPI, tools: ToolDefinition[]): Map<string, string> {
  const taken = new Map<string, string>();
  for (const tool of tools) {
    const other = pi.getAllTools().find(({ name }) => name === tool.name);
    if (other) taken.set(tool.name, other.sourceInfo.path);
    else pi.registerTool(tool);
  }
  return taken;
}

export function readIdleSettings(session: Session): void {
  session.guard(() => {
    const { settings } = session;
    const warnings = session.engine.configureIdle(
      JSON.stringify(settings.getGlobalSettings()),
      JSON.stringify(settings.getProjectSettings()),
    );
    for (const text of warnings) session.notify({ level: "warning", text });
  });
}

export function shutDown(session: Session, prompts: Prompts, { reason }: SessionShutdownEvent): void {
  if (reason !== "reload") prompts.giveBack();
  session.shutDown();
}

export function navigated(session: Session): void {
  session.lastRequest.expect(false);
  session.send({ kind: "navigated" });
}

/** Pi picks the request's model after this hook, so a model change under way finishes first. */
export async function turnStarted(session: Session): Promise<void> {
  session.send({ kind: "turnStarted" });
  session.lastRequest.expect(session.step?.wantsRequests ?? false);
  await session.whenQuiet();
}

export function messageEnded(session: Session, { message }: MessageEndEvent): void {
  session.guard(() => {
    if (message.role === "toolResult") session.send({ kind: "toolFinished", estimate: estimateTokens(message) });
    if (message.role !== "assistant") return;
    const { ctx, branch } = session;
    const reply = replyOf(message);
    const outputLimit = physicalModel(ctx, branch, ctx.model)?.maxTokens ?? 0;
    // Pi 0.87.1 reports some aborted requests as errors.
    const ending = ctx.signal?.aborted ? "aborted" : answerEnding(message, outputLimit, () => holdsImages(ctx));
    session.send({
      kind: "answered",
      ending,
      size: reply && reply.prompt + reply.output,
      estimate: estimateTokens(message),
    });
  });
}

function holdsImages({ sessionManager }: ExtensionContext): boolean {
  const blocks = sessionManager.buildSessionProjection().messages.flatMap((message) => field(message, "content"));
  return blocks.some((block) => field(block, "type") === "image");
}

/** Waiting here is what keeps `pi -p` alive for a requested compaction and its continuation. */
export async function settled(session: Session, event: AgentSettledEvent): Promise<void> {
  readIdleSettings(session);
  session.send({ kind: "settled", aborted: event.aborted === true });
  await session.whenQuiet((step) => step.calling);
}

export async function modelSelected(
  session: Session,
  event: { model: PiModel; previousModel: PiModel | undefined; source: string },
): Promise<void> {
  if (session.ownModelChange === keyOf(event.model)) return void session.send({ kind: "tick" });
  session.outgoingModel = event.previousModel;
  session.guard(() =>
    session.send({
      kind: "modelChosen",
      outgoing: session.describe(event.previousModel ?? event.model),
      explicit: event.source === "set",
    }),
  );
  // An RPC client takes the answer to `set_model` as the end of the switch. The TUI must get its picker closed first.
  if (session.isOpen && session.ctx.mode === "rpc") await session.whenQuiet((step) => step.switching);
}

export function cacheExpiring(session: Session): { action: "stop" } | undefined {
  return session.send({ kind: "cacheExpiring" }).kind === "cancel" ? { action: "stop" } : undefined;
}
