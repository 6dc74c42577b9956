// Which texts of the history are instructions: a skill that Pi lists or the user invoked, or a file like AGENTS.md.

import { readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, resolve } from "node:path";
import { parseSkillBlock, stripFrontmatter } from "@earendil-works/pi-coding-agent";
import type { PastEntry, Skill } from "#native";
import { argument, type Call } from "../../pi/messages.ts";
import { orDefault } from "../../pi/or-default.ts";
import { field } from "../../pi/stored.ts";

/** What Pi's `read` says after a piece of a file. */
const READ_NOTICE = /\n\n\[[^\n]*offset=\d+[^\n]*\]$/;
/** The names under which Pi looks for context files. */
const INSTRUCTION_FILE = /^(AGENTS(\.override)?|CLAUDE)\.md$/i;

const real = (path: string): string => orDefault(() => realpathSync(path), path);

interface Loaded {
  path: string;
  isCurrent(file: string): boolean;
}

export class Skills {
  readonly #cwd: string;
  /** By real path. */
  readonly #names: Map<string, string>;
  readonly #loadedAt = new Map<number, Loaded>();

  constructor(cwd: string, listed: { name: string; filePath: string }[]) {
    this.#cwd = cwd;
    this.#names = new Map(listed.map(({ name, filePath }) => [real(filePath), name]));
  }

  invoked(row: number, prompt: string): Skill[] | undefined {
    const block = parseSkillBlock(prompt);
    if (!block) return undefined;
    const { name, content: text } = block;
    const path = real(block.location);
    this.#loadedAt.set(row, { path, isCurrent: (file) => text.endsWith(`\n\n${stripFrontmatter(file).trim()}`) });
    return [{ name, path, continues: false, text }];
  }

  /** `text` is the result of `own`. Those of the calls in a script are not stored. */
  readBy(
    row: number,
    own: Call | undefined,
    text: string,
    nested: Call[],
  ): Pick<PastEntry, "skills" | "instructionFiles"> {
    const skills: Skill[] = [];
    const instructionFiles: string[] = [];
    for (const call of own ? [own, ...nested] : nested) {
      const path = this.#markdownReadBy(call);
      if (!path) continue;
      if (INSTRUCTION_FILE.test(basename(path))) instructionFiles.push(path);
      const name = this.#names.get(real(path));
      if (!name) continue;
      const continues = Number(field(call.arguments, "offset")) > 1;
      skills.push({ name, path: real(path), continues, text: call === own ? text : "" });
      const piece = text.replace(READ_NOTICE, "").trim();
      const isWhole = !continues && !field(call.arguments, "limit") && !READ_NOTICE.test(text);
      const isCurrent = (file: string): boolean => (isWhole ? file.trim() === piece : file.includes(piece));
      if (call === own) this.#loadedAt.set(row, { path, isCurrent });
    }
    return skills.length + instructionFiles.length > 0 ? { skills, instructionFiles } : {};
  }

  /** Those whose skill no longer says what its file does. One that has no file any more stays as it was read. */
  staleRows(): number[] {
    const isStale = ({ path, isCurrent }: Loaded): boolean =>
      orDefault(() => !isCurrent(readFileSync(path, "utf8")), false);
    return [...this.#loadedAt].flatMap(([row, loaded]) => (isStale(loaded) ? row : []));
  }

  #markdownReadBy(call: Call): string | undefined {
    const named =
      call.name === "read"
        ? argument(call, "path")
        : argument(call, "command")?.match(/^cat (["']?)([^"'|;&<>*]+)\1$/)?.[2];
    return named && /\.md$/i.test(named) ? resolve(this.#cwd, named.replace(/^~(?=\/)/, homedir)) : undefined;
  }
}
