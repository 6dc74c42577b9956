// Adds the user's compacted messages to the summary in each request. Nothing is stored, so it follows any compaction.
import { parseSkillBlock, type ContextEvent } from "@earendil-works/pi-coding-agent";
import type { UserMessage } from "#native";
import { PastReader } from "../../pi/past.ts";
import type { Recall } from "../recall/recall.ts";
import type { Driver } from "../../driver.ts";
import { RECALL_TOOL } from "../../pi/stored.ts";

const RECALL_HINT = `\n\nThe ${RECALL_TOOL} tool can search and read everything that this summary replaced.`;
const ATTACHMENT = /<file name="((?:\/|[A-Za-z]:)[^"\n]*)">/g;
/** An image has no body. A text runs to the last closing line, since a file may hold that line itself. */
const ATTACHMENTS = new RegExp(`${ATTACHMENT.source}(?:[^<]*|\\n[^]*\\n)</file>\\n`, "g");

export class UserWords {
  readonly #driver: Driver;
  readonly #recall: Recall;
  #cached = { key: "", text: "" };

  constructor(driver: Driver, recall: Recall) {
    this.#driver = driver;
    this.#recall = recall;
  }

  /** Edits Pi's copy in place. Returning a new list would make Pi merge its system messages and miss the cache. */
  addTo({ messages }: ContextEvent): undefined {
    const summary = messages.find((message) => message.role === "compactionSummary");
    if (summary) summary.summary += this.#driver.guard(() => this.#text()) ?? "";
  }

  #text(): string {
    const { session, engine, native } = this.#driver;
    const { branch } = session;
    const budget = engine.wordsBudget(this.#driver.facts().model);
    const canRecall = this.#recall.isOffered;
    const key = [branch.compaction?.id, branch.revision, budget, canRecall].join();
    if (key !== this.#cached.key) {
      const block = native.userWords(this.#compactedMessages(), budget, canRecall);
      this.#cached = { key, text: (canRecall ? RECALL_HINT : "") + block };
    }
    return this.#cached.text;
  }

  #compactedMessages(): UserMessage[] {
    const reader = new PastReader(this.#driver.session.branch);
    const prompts = Array.from({ length: this.#driver.session.branch.firstKept }, (_, index) =>
      reader.readPrompt(index),
    );
    return prompts.flatMap((past) => (past?.role === "user" ? [{ id: past.id, text: asTyped(past.text) }] : []));
  }
}

/** Pi expands skills and attached files into the message. Their bodies are not the user's words. */
function asTyped(text: string): string {
  const skill = parseSkillBlock(text);
  if (skill) return `/skill:${skill.name} ${skill.userMessage ?? ""}`.trim();
  const names = (files: string): string =>
    Array.from(files.matchAll(ATTACHMENT), ([, name]) => `[attached file ${name}]\n`).join("");
  return text.includes("</file>\n") ? text.replace(ATTACHMENTS, names) : text;
}
