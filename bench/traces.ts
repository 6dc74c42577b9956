// Reads the traces, as rows for the core and as turns for a real Pi.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Engine, type Row } from "#native";
import { sum } from "./report.ts";

interface Line {
  t: number;
  t0?: number;
  role: "user" | "assistant" | "toolResult" | "bashExecution" | "compaction";
  chars: Partial<Record<"text" | "thinking" | "args" | "result" | "summary", number>>;
  images?: number;
  usage?: { input: number; output: number; cacheRead: number; cacheWrite: number };
  stop?: string;
  model?: string;
  keptFrom?: number;
}

export interface Trace {
  name: string;
  rows: Row[];
}

/** One request of the agent, and what comes before the next. */
export interface Turn {
  /** The size of the prompt that starts a run here, and the pause before it. */
  prompt?: { tokens: number; pauseMs: number };
  durationMs: number;
  output: number;
  /** Absent when the run ends. */
  result?: number;
}

const FOLDER = join(import.meta.dirname, "traces");
const KINDS = {
  user: "user",
  assistant: "assistant",
  toolResult: "toolResult",
  bashExecution: "aside",
  compaction: "piCompaction",
} as const;
/** Pi's estimate of an image, and what its summary request keeps of a tool result. */
const [IMAGE_TOKENS, RESULT_CHARS] = [1200, 2000];

function toRow(
  { t, t0 = t, role, chars = {}, images = 0, usage, stop, model = "", keptFrom }: Line,
  index: number,
): Row {
  const all = sum(Object.values(chars));
  const prompt = usage && stop !== "error" && stop !== "aborted" ? usage.input + usage.cacheRead + usage.cacheWrite : 0;
  return {
    id: String(index),
    kind: KINDS[role],
    at: t * 1000,
    estimate: Math.ceil(all / 4) + images * IMAGE_TOKENS,
    digest: role === "toolResult" ? Math.min(all, RESULT_CHARS) : all - (chars.thinking ?? 0),
    reply:
      usage && prompt
        ? { model, startedAt: t0 * 1000, prompt, cached: usage.cacheRead, output: usage.output }
        : undefined,
    target: keptFrom?.toString(),
  };
}

/** The traces that `auto` was tuned on, or those in a folder beside them. */
export function readTraces(folder = ""): Trace[] {
  return readdirSync(join(FOLDER, folder))
    .filter((file) => file.endsWith(".jsonl"))
    .map((file) => {
      const lines = readFileSync(join(FOLDER, folder, file), "utf8")
        .trim()
        .split("\n");
      return { name: file.replace(".jsonl", ""), rows: lines.map((line, index) => toRow(JSON.parse(line), index)) };
    });
}

/** The relative error of the size predicted for the first request after each recorded compaction. */
export function predictionErrors({ rows }: Trace): number[] {
  return rows.flatMap((row, index) => {
    const next = row.kind === "piCompaction" ? rows.findIndex(({ reply }, at) => at > index && reply) : -1;
    const reply = rows[next]?.reply;
    if (!reply) return [];
    const engine = new Engine();
    engine.sync(0, JSON.stringify(rows.slice(0, next)));
    return Math.abs(engine.size(reply.model) / reply.prompt - 1);
  });
}

/** Recorded compactions are undone. Where usage gives no plausible size, it takes three characters a token. */
export function turnsOf({ rows }: Trace): Turn[] {
  const replies = rows.flatMap(({ reply, at }, index) => (reply ? [{ ...reply, at, index }] : []));
  const turns: Turn[] = replies.map(({ output, at, startedAt }) => ({ output, durationMs: at - startedAt }));
  turns[0].prompt = { tokens: 100, pauseMs: 0 };
  for (const [n, next] of replies.slice(1).entries()) {
    const between = rows.slice(replies[n].index + 1, next.index).filter((row) => row.kind !== "piCompaction");
    const guess = (sum(between.map((row) => row.estimate)) * 4) / 3;
    const reported = next.prompt - replies[n].prompt - replies[n].output;
    const tokens = Math.max(1, Math.round(reported > guess / 4 && reported < guess * 4 + 100 ? reported : guess));
    const gapMs = Math.max(0, next.startedAt - replies[n].at);
    if (between.some((row) => row.kind === "user")) turns[n + 1].prompt = { tokens, pauseMs: gapMs };
    else Object.assign(turns[n], { result: tokens, durationMs: turns[n].durationMs + gapMs });
  }
  return turns;
}
