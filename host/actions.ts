// Does what the arbiter decided.
import { setTimeout as pause } from "node:timers/promises";
import type { SessionManager } from "@earendil-works/pi-coding-agent";
import type { Action, Commit, Note, Spending } from "#native";
import { compactionEnding } from "./endings.ts";
import { compactionOf } from "./gates.ts";
import { findModel, keyOf } from "./models.ts";
import type { Session } from "./session.ts";
import { toUsage } from "./spending.ts";
import { NOTE_TYPE, noteData } from "./stored.ts";
import { summarize } from "./summarize.ts";
import { plain } from "./views.ts";

const RPC_DIALOG_TIMEOUT_MS = 30_000;

export function perform(session: Session, action: Action): Promise<void> | void {
  switch (action.kind) {
    case "summarize":
      return void summarize(session, action.part);
    case "abort":
      return session.inFlight.get(action.partId)?.abort();
    case "bill":
      return bill(session, action.model, action.spending);
    case "call":
      return call(session, action.instructions);
    case "append":
      return append(session, action.commit);
    case "revertModel":
      return revertModel(session, action.model);
    case "ask":
      return ask(session, action);
    case "closeQuestion":
      return session.inFlight.get("question")?.abort();
    case "setModel":
      return setModel(session, action.model);
    case "continue":
      // Pi expands no command, skill or template in an extension's message.
      return session.pi.sendUserMessage(action.prompt, { deliverAs: "steer" });
    case "notify":
      return session.notify(action.notice);
    case "record":
      return record(session, action.note);
    default:
      return action satisfies never;
  }
}

function bill({ pi }: Session, key: string, spending: Spending): void {
  const [provider = "", ...id] = key.split("/");
  // Pi 0.87.1 has no way to record it.
  pi.appendUsage?.({ kind: "discarded_summary", provider, model: id.join("/"), usage: toUsage(spending) });
}

function call(session: Session, customInstructions: string | undefined): void {
  session.ctx.compact({
    customInstructions,
    onComplete: () => session.send({ kind: "callReturned", ending: "done", error: "" }),
    onError: ({ message }) => session.send({ kind: "callReturned", ending: compactionEnding(message), error: message }),
  });
}

/** The one write that no hook of Pi's carries. Pi builds every request from the session manager, so it sees it. */
function append(session: Session, commit: Commit): void {
  const manager = session.ctx.sessionManager as SessionManager;
  const { summary, firstKeptEntryId, details, usage } = compactionOf(session, commit);
  const before = Math.round(session.engine.size(keyOf(session.ctx.model)));
  manager.appendCompaction(summary, firstKeptEntryId, before, details, true, usage);
  queueMicrotask(() => session.send({ kind: "callReturned", ending: "done", error: "" }));
}

function record(session: Session, note: Note): void {
  session.pi.appendEntry(NOTE_TYPE, noteData(note));
  if (note.trigger === "idle" && session.ctx.mode === "rpc") session.notify({ level: "info", text: note.text });
}

async function setModel(session: Session, key: string): Promise<void> {
  const model = key === keyOf(session.outgoingModel) ? session.outgoingModel : findModel(session.ctx, key);
  session.ownModelChange = key;
  try {
    if (!model || !(await session.pi.setModel(model)))
      throw new Error(`Could not switch to ${key}: it is not available.`);
  } finally {
    session.ownModelChange = undefined;
  }
}

async function revertModel(session: Session, key: string): Promise<void> {
  // The switch has already changed the thinking level, and going back would not restore it.
  const { entries } = session.branch;
  const before = entries.slice(
    0,
    entries.findLastIndex((entry) => entry.type === "model_change"),
  );
  const level = before.findLast((entry) => entry.type === "thinking_level_change")?.thinkingLevel;
  await setModel(session, key);
  if (level && session.isOpen) session.pi.setThinkingLevel(level as Parameters<typeof session.pi.setThinkingLevel>[0]);
  // The picker is about to print "Model: target". What we say next must come after that line, to replace it.
  await pause(0);
}

function ask(session: Session, { switchId, title, question }: Extract<Action, { kind: "ask" }>): void {
  const controller = new AbortController();
  session.inFlight.set("question", controller);
  const timeout = session.ctx.mode === "rpc" ? RPC_DIALOG_TIMEOUT_MS : undefined;
  void session.ctx.ui
    .confirm(title, plain(question), { signal: controller.signal, timeout })
    .catch(() => false)
    .then((yes) => session.send({ kind: "switchAnswered", switchId, yes: yes === true }));
}
