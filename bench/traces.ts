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
  tool?: string;
  keptFrom?: number;
}

export interface Trace {
  name: string;
  rows: Row[];
  /** For each row that is a result, the tool that gave it. */
  tools: (string | undefined)[];
}

/** One request of the agent, and what comes before the next. */
export interface Turn {
  /** The size of the prompt that starts a run here, and the pause before it. */
  prompt?: { tokens: number; pauseMs: number };
  durationMs: number;
  output: number;
  /** The part of `output` that is neither thinking nor calls. */
  words: number;
  /** None when the run ends. */
  results: { isOnFile: boolean; tokens: number }[];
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
const IMAGE_TOKENS = 1200;
const RESULT_CHARS = 2000;
const FILE_TOOLS = ["read", "write", "edit"];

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
    words: role === "assistant" ? (chars.text ?? 0) / 4 : undefined,
    target: keptFrom?.toString(),
  };
}

/** The traces that `auto` was tuned on, or those in a folder beside them. */
export function readTraces(folder = ""): Trace[] {
  return readdirSync(join(FOLDER, folder))
    .filter((file) => file.endsWith(".jsonl"))
    .map((file) => {
      const text = readFileSync(join(FOLDER, folder, file), "utf8");
      const lines: Line[] = text
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
      return { name: file.replace(".jsonl", ""), rows: lines.map(toRow), tools: lines.map(({ tool }) => tool) };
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

/** The system prompt and the tools. */
export function overheadOf({ rows }: Trace): number {
  const first = rows.findIndex(({ reply }) => reply);
  return Math.round((rows[first].reply?.prompt ?? 0) - guessAt(rows.slice(0, first)));
}

/** Three characters a token. */
function guessAt(rows: Row[]): number {
  return (sum(rows.map((row) => (row.kind === "piCompaction" ? 0 : row.estimate))) * 4) / 3;
}

/** Recorded compactions are undone. Where usage gives no plausible size, it takes a guess. */
export function turnsOf({ rows, tools }: Trace): Turn[] {
  const replies = rows.flatMap(({ reply, at }, index) => (reply ? [{ ...reply, at, index }] : []));
  const turns: Turn[] = replies.map(({ output, at, startedAt, index }) => {
    const words = Math.min(output, Math.round(((rows[index].words ?? 0) * 4) / 3));
    return { output, words, durationMs: at - startedAt, results: [] };
  });
  turns[0].prompt = { tokens: Math.ceil(guessAt(rows.slice(0, replies[0].index))) || 1, pauseMs: 0 };
  for (const [n, next] of replies.slice(1).entries()) {
    const between = rows.slice(replies[n].index + 1, next.index).filter((row) => row.kind !== "piCompaction");
    const guess = guessAt(between);
    const reported = next.prompt - replies[n].prompt - replies[n].output;
    const tokens = reported > guess / 4 && reported < guess * 4 + 100 ? reported : guess;
    const sizeOf = (some: Row[]): number => Math.ceil((tokens * guessAt(some)) / guess) || 1;
    const gapMs = Math.max(0, next.startedAt - replies[n].at);
    if (between.length === 0 || between.some((row) => row.kind === "user")) {
      turns[n + 1].prompt = { tokens: sizeOf(between), pauseMs: gapMs };
    } else {
      const isOnFile = (row: Row): boolean => FILE_TOOLS.includes(tools[Number(row.id)] ?? "");
      turns[n].results = between.map((row) => ({ isOnFile: isOnFile(row), tokens: sizeOf([row]) }));
      turns[n].durationMs += gapMs;
    }
  }
  return turns;
}
