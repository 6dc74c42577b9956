// Takes the pieces of text that the user had left out of a summary out of a message.
import { mapTexts, textOf } from "./messages.ts";
import type { Message } from "./rows.ts";

const TO_THE_END = /\s*(\.{3}|…)$/;

/** Whole words, in any case and however they are joined. Three dots stand for the rest of the text. */
export function patternOf(piece: string): RegExp {
  const words = piece.replace(TO_THE_END, "");
  const literal = words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "[\\s_-]+");
  const start = /^[a-z\d]/i.test(words) ? "(?<![a-z\\d])" : "";
  const end = words !== piece ? "[^]*" : /[a-z\d]$/i.test(words) ? "(?![a-z\\d])" : "";
  return new RegExp(words ? start + literal + end : "(?!)", "gi");
}

export function holds(message: Message, pattern: RegExp): boolean {
  return textOf(message).search(pattern) >= 0;
}

export function masked(message: Message, patterns: RegExp[]): Message {
  return mapTexts(message, (text) => patterns.reduce((rest, pattern) => rest.replace(pattern, "[left out]"), text));
}
