// Generates recall queries from a session's text, by a seed.
import { seeded } from "../__test__/rig/sessions.ts";

export interface Question {
  kind: "loose" | "identifier" | "path" | "phrase";
  query: string;
  /** The text that the answer must hold. */
  expected: string;
  /** No other line has the same words, so the query can tell this one apart. */
  isDistinct?: boolean;
}

const wordsOf = (line: string): string[] => [...new Set(line.match(/\p{L}[\p{L}\d_]{2,}/gu))];

export function questionsFor(texts: string[], perKind: number, seed: number): Question[] {
  const { next, below, pick } = seeded(seed);
  const shuffled = <T>(items: Iterable<T>): T[] =>
    Array.from(items, (item) => ({ item, order: next() }))
      .sort((a, b) => a.order - b.order)
      .map(({ item }) => item);
  const whole = texts.join("\n");
  const occursOnce = (text: string): boolean => whole.indexOf(text, whole.indexOf(text) + 1) < 0;
  const sample = (candidates: Iterable<string>): string[] =>
    shuffled(new Set(candidates)).values().filter(occursOnce).take(perKind).toArray();

  const lines = whole
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line.length <= 300 && wordsOf(line).length >= 5);
  const byWords = Map.groupBy(lines, (line) => wordsOf(line).join());
  const vocabulary = wordsOf(whole);
  const loose = sample(lines).map((line): Question => {
    const wrong = shuffled(Array.from({ length: 5 }, () => pick(vocabulary))).find((word) => !line.includes(word));
    const query = shuffled([...shuffled(wordsOf(line)).slice(0, 5), wrong]).join(" ");
    return { kind: "loose", query, expected: line, isDistinct: byWords.get(wordsOf(line).join())?.length === 1 };
  });
  const phrases = lines.flatMap((line) => {
    const words = line.split(" ");
    const start = below(words.length - 3);
    const phrase = words.slice(start, start + 4).join(" ");
    return words.length >= 4 && wordsOf(phrase).length >= 2 && !phrase.includes('"') ? phrase.trim() : [];
  });
  const exact = (kind: Question["kind"], candidates: Iterable<string>): Question[] =>
    sample(candidates).map((expected) => ({ kind, query: kind === "phrase" ? `"${expected}"` : expected, expected }));
  return [
    ...loose,
    ...exact("identifier", whole.match(/\b[A-Za-z][a-z\d]+(?:[A-Z_][A-Za-z\d]+)+\b/g) ?? []),
    ...exact("path", whole.match(/(?:[\w.-]+\/)+[\w-]+\.\w+/g) ?? []),
    ...exact("phrase", phrases),
  ];
}
