// The pins of a branch. Each is a message where it was made, so it adds to the cached prefix.
// Once that message is compacted, the record repeats it.
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { pinNoteIn, type PinNote } from "./stored.ts";

export interface Pin extends Required<PinNote> {
  index: number;
  withdrawnAt: number;
}

/** `pending` are those that Pi holds until the turn ends. */
export function pinsIn(entries: readonly SessionEntry[], pending: PinNote[] = []): Pin[] {
  const pins = new Map<number, Pin>();
  for (const [index, note] of [...entries.map(pinNoteIn), ...pending].entries()) {
    const known = note && pins.get(note.number);
    if (known && note?.text === undefined) known.withdrawnAt = Math.min(known.withdrawnAt, index);
    else if (!known && note?.text !== undefined)
      pins.set(note.number, { number: note.number, text: note.text, index, withdrawnAt: Infinity });
  }
  return [...pins.values()];
}
