// The facts that an agent writes in its tool calls. The rules share no code with the index that they measure.
import { contentText } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";

export interface Fact {
  kind: "path" | "identifier" | "command" | "literal" | "edited text";
  text: string;
  /** What the agent wrote just before and after it. */
  before: string;
  after: string;
}

const PATTERNS: [Fact["kind"], RegExp][] = [
  ["path", /(?:[\w.@~-]*\/)+[\w.-]*\w\.[a-z]{1,5}\b/g],
  ["identifier", /\b(?:[A-Za-z][a-z\d]+(?:[A-Z][A-Za-z\d]*)+|[A-Za-z][A-Za-z\d]*(?:_[A-Za-z\d]+)+)\b/g],
  ["literal", /(?<=["'`])(?=[\w#./:-]*[\d#:-])[\w#./:-]{5,60}(?=["'`])|\b\d+\.\d+\.\d+\b|\b\d{4,}\b/g],
];
const QUERY_WORDS = 8;

function stringsIn(value: unknown, key = ""): [key: string, text: string][] {
  if (typeof value === "string") return [[key, value]];
  return typeof value === "object"
    ? Object.entries(value ?? {}).flatMap(([name, inner]) => stringsIn(inner, name))
    : [];
}

/** The distinct facts in an assistant entry's calls. */
export function factsIn(entry: SessionEntry): Fact[] {
  if (entry.type !== "message" || entry.message.role !== "assistant") return [];
  const facts = new Map<string, Fact>();
  const values = entry.message.content.flatMap((block) =>
    block.type === "toolCall" ? stringsIn(block.arguments) : [],
  );
  const thoughts = entry.message.content.flatMap((block) => (block.type === "thinking" ? block.thinking : []));
  const whole = [...thoughts, contentText(entry.message.content), ...values.map(([, value]) => value)].join("\n");
  const add = (kind: Fact["kind"], text: string | undefined): void => {
    if (!text || facts.has(text)) return;
    const [before, ...after] = whole.split(text);
    facts.set(text, { kind, text, before, after: after.join(" ") });
  };
  for (const [key, value] of values) {
    if (key === "path") add("path", value);
    if (key === "command" && !value.includes("\n")) add("command", value.trim());
    // One line stands for the text that an edit replaces.
    if (key === "oldText") add("edited text", value.match(/\S.{18,}\S/)?.[0]);
    for (const [kind, pattern] of PATTERNS) for (const [text] of value.matchAll(pattern)) add(kind, text);
  }
  return [...facts.values()];
}

/** The words nearest to a fact's use, with the fact itself masked. */
export function queryFor({ before, after }: Fact): string {
  const words = (text: string): string[] => text.match(/\p{L}[\p{L}\d_]{2,40}/gu) ?? [];
  const earlier = words(before).reverse();
  const later = words(after);
  const nearestFirst = Array.from({ length: 4 * QUERY_WORDS }, (_, n) => [earlier[n], later[n]]).flat();
  return [...new Set(nearestFirst.filter(Boolean))].slice(0, QUERY_WORDS).join(" ");
}
