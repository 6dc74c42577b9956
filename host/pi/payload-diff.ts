// What other extensions have changed in a request's payload.
//
// Payloads have no common format, so we compare their strings before and after. A text is lost if no string holds it
// any more. A payload holds most texts as they are, and some inside other strings, or as JSON.

/** The strings of `before` that are no longer at their place. Usually there are none, which is quick to find. */
export function displacedStrings(before: string[], after: string[]): string[] {
  return before.filter(
    (text, n) => !atSamePlace(before, after, n).some((other) => other === text || other.includes(text)),
  );
}

export class PayloadDiff {
  /** The strings that only the changed payload has. */
  readonly added: string[];
  readonly #before: string[];
  readonly #after: string[];
  readonly #isInBefore: Set<string>;
  readonly #isInAfter: Set<string>;
  readonly #removed: Set<string>;
  /** Those of them that are no text of a message, but may hold one. */
  readonly #removedWrappers: string[];

  constructor(before: string[], after: string[], displaced: string[], messageTexts: Set<string>) {
    this.#before = before;
    this.#after = after;
    this.#isInBefore = new Set(before);
    this.#isInAfter = new Set(after);
    this.added = after.filter((text) => !this.#isInBefore.has(text));
    this.#removed = new Set(displaced.filter((text) => !this.#isInAfter.has(text)));
    this.#removedWrappers = [...this.#removed].filter((text) => !messageTexts.has(text));
  }

  isLost(text: string): boolean {
    const wasRemoved = this.#removed.has(text) || this.#removedWrappers.some((wrapper) => holds(wrapper, text));
    return wasRemoved && !this.#isInAfter.has(text) && !this.added.some((other) => holds(other, text));
  }

  /** The new strings that stand where `text` stood. */
  inPlaceOf(text: string): string[] {
    const place = this.#before.findIndex((other) => other === text || holds(other, text));
    return atSamePlace(this.#before, this.#after, place).filter((other) => !this.#isInBefore.has(other));
  }
}

/** The strings of `after` at a place of `before`, counted from the start and from the end. */
function atSamePlace(before: string[], after: string[], place: number): string[] {
  return [after[place] ?? "", after[place + after.length - before.length] ?? ""];
}

function holds(wrapper: string, text: string): boolean {
  if (wrapper.length < text.length) return false;
  return wrapper.includes(text.replace(/\p{Surrogate}/gu, "")) || wrapper.includes(JSON.stringify(text).slice(1, -1));
}
