// Hands Rust the messages up to a compaction, as the model was shown them.
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import { contentText, type AssistantMessage, type ToolCall, type ToolResultMessage } from "@earendil-works/pi-ai";
import { parseSkillBlock } from "@earendil-works/pi-coding-agent";
import type { PastCall, PastMessage, RunEnd, Skill, Transcript } from "#native";
import type { Branch } from "../../pi/branch.ts";
import type { Native } from "../../driver.ts";
import { PastReader, toolCalls } from "../../pi/past.ts";
import { field, REQUEST_TOOL } from "../../pi/stored.ts";
import type { Filters } from "./filters.ts";

/** What crosses to Rust in one go. The event loop runs between batches. */
const BATCH_CHARS = 400_000;
const BATCH_ENTRIES = 200;
const ATTACHMENT = /<file name="((?:\/|[A-Za-z]:)[^"\n]*)">/g;
/** An image has no body. A text runs to the last closing line, since a file may hold that line itself. */
const ATTACHMENTS = new RegExp(`${ATTACHMENT.source}(?:[^<]*|\\n[^]*\\n)</file>\\n`, "g");

export interface Source {
  native: Native;
  branch: Branch;
  filters: Filters;
  cwd: string;
}

/** The entries before `cut` are the compacted ones, and those from there to `end` the tail. */
export async function transcriptOf(source: Source, cut: number, end: number): Promise<Transcript> {
  const [transcript, reader] = [new source.native.Transcript(), new TranscriptReader(source)];
  for (let index = 0; index < end; await nextTick()) {
    const isKept = index >= cut;
    const batch: PastMessage[] = [];
    const stop = Math.min(isKept ? end : cut, index + BATCH_ENTRIES);
    for (let chars = 0; index < stop && chars < BATCH_CHARS; index++) {
      const message = reader.read(index, isKept);
      if (message) batch.push(Object.assign(message, { row: index }));
      chars += message?.text.length ?? 0;
    }
    transcript.add(batch, isKept);
  }
  return transcript;
}

class TranscriptReader {
  readonly #source: Source;
  readonly #past: PastReader;
  readonly #secrets: string[];
  /** The skills that the system prompt lists, with their paths. */
  readonly #listedSkills: string;
  #calls: ToolCall[] = [];

  constructor(source: Source) {
    this.#source = source;
    this.#past = new PastReader(source.branch);
    this.#secrets = source.filters.secrets;
    this.#listedSkills = source.branch.compaction?.systemMessage?.sections?.skills ?? "";
  }

  /** The tail is read unfiltered: none of it is carried, and a filter may treat it differently in each request. */
  read(index: number, isKept: boolean): Omit<PastMessage, "row"> | undefined {
    const { branch, filters } = this.#source;
    const [entry, message, past] = [branch.entries[index], branch.messagesAt(index).at(-1), this.#past.read(index)];
    // An earlier summary was written from messages that no filter had seen.
    if (!entry || !message || entry.type === "compaction") return undefined;
    const { id } = entry;
    const seenAs = isKept ? undefined : filters.seenAs(id);
    const isWhole = seenAs === undefined;
    const text = isKept ? (past?.text ?? "") : this.#hide(seenAs ?? past?.text ?? "");
    switch (message.role) {
      case "assistant": {
        this.#calls = toolCalls(message).map((call) => (isWhole ? call : { ...call, arguments: {} }));
        const [prose, calls] = [isWhole ? this.#hide(contentText(message.content)) : "", this.#pastCalls(this.#calls)];
        return { id, role: "assistant", text, prose, calls, runEnd: runEndOf(message) };
      }
      case "toolResult": {
        const call = this.#calls.find((candidate) => candidate.id === message.toolCallId);
        const [calls, skill] = call ? [this.#pastCalls([call]), this.#skillRead(call, message, text)] : [];
        return { id, role: "tool", text, calls, failed: message.isError === true, skill };
      }
      case "bashExecution": {
        const calls = past && isWhole ? [{ tool: "shell", command: this.#hide(String(message.command)) }] : [];
        return { id, role: "shell", text, calls, failed: Boolean(message.exitCode) };
      }
      case "user":
        // A continuation is the model's own text, and an image alone still starts a run.
        return past?.role === "assistant" ? { id, role: "summary", text } : { id, role: "user", ...this.#prompt(text) };
      default:
        return past && { id, role: past.role, text };
    }
  }

  #hide(text: string): string {
    return this.#secrets.reduce((rest, secret) => rest.replaceAll(secret, "[hidden]"), text);
  }

  #pastCalls(calls: ToolCall[]): PastCall[] {
    return calls.map((call) => {
      const [path, command] = [argument(call, "path"), argument(call, "command")];
      return { tool: String(call.name), path: path && this.#hide(path), command: command && this.#hide(command) };
    });
  }

  /** Pi expands skills and attached files into the message. Their bodies are not the user's words. */
  #prompt(text: string): Pick<PastMessage, "text" | "prose" | "skill"> {
    const block = parseSkillBlock(text);
    if (block) {
      const skill = { name: block.name, path: this.#absolute(block.location), continues: false, text: block.content };
      return { text: `/skill:${block.name} ${block.userMessage ?? ""}`.trim(), skill };
    }
    const names = (files: string): string =>
      Array.from(files.matchAll(ATTACHMENT), ([, name]) => `[attached file ${name}]\n`).join("");
    return { text, prose: text.includes("</file>\n") ? text.replace(ATTACHMENTS, names) : undefined };
  }

  #skillRead(call: ToolCall, result: ToolResultMessage, text: string): Skill | undefined {
    const printed = argument(call, "command")?.match(/^cat (["']?)([^"'|;&<>*]+)\1$/)?.[2];
    const named = call.name === "read" ? argument(call, "path") : printed;
    if (!named?.endsWith(".md") || result.isError) return undefined;
    const path = this.#absolute(this.#hide(named));
    const isMainFile = basename(path) === "SKILL.md";
    if (!isMainFile && !this.#listedSkills.includes(`>${path}<`)) return undefined;
    const name = isMainFile ? basename(dirname(path)) : basename(path, ".md");
    return { name, path, continues: Number(field(call.arguments, "offset")) > 1, text };
  }

  #absolute(path: string): string {
    return resolve(this.#source.cwd, path.replace(/^~(?=\/)/, homedir));
  }
}

function argument(call: ToolCall, key: string): string | undefined {
  const value = field(call.arguments, key);
  return typeof value === "string" ? value : undefined;
}

function runEndOf(message: AssistantMessage): RunEnd | undefined {
  const calls = toolCalls(message);
  if (message.stopReason === "error" || message.stopReason === "aborted") return "interrupted";
  if (calls.length === 0) return message.stopReason === "length" ? "interrupted" : "answered";
  if (calls.some((call) => call.name !== REQUEST_TOOL)) return undefined;
  // Alone in its batch, the tool ends the run unless it has a continuation.
  return calls.some((call) => argument(call, "continuationPrompt")?.trim()) ? "interrupted" : "answered";
}
