// Pi expands skills and attached files into a prompt. Their bodies are not the user's words.

import { parseSkillBlock } from "@earendil-works/pi-coding-agent";

const ATTACHMENT = /<file name="((?:\/|[A-Za-z]:)[^"\n]*)">/g;
const LAST_LINE = "\n</file>\n";
/** An image has no body. A text runs to the last closing line, since a file may hold that line itself. */
const IMAGES = new RegExp(`${ATTACHMENT.source}[^<]*</file>\n`, "g");
const IMAGES_AND_TEXTS = new RegExp(`${ATTACHMENT.source}(?:[^<]*</file>\n|\\n[^]*)`, "g");

/** The prompt with those reduced to their names, or nothing if it holds none. */
export function asTyped(prompt: string): string | undefined {
  const block = parseSkillBlock(prompt);
  if (block) return `/skill:${block.name} ${block.userMessage ?? ""}`.trim();
  if (!prompt.includes("</file>\n")) return undefined;
  const end = prompt.includes(LAST_LINE) ? prompt.lastIndexOf(LAST_LINE) + LAST_LINE.length : 0;
  return prompt.slice(0, end).replace(IMAGES_AND_TEXTS, namesOf) + prompt.slice(end).replace(IMAGES, namesOf);
}

function namesOf(files: string): string {
  return Array.from(files.matchAll(ATTACHMENT), ([, name]) => `[attached file ${name}]\n`).join("");
}
