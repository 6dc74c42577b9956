// /autocompact pin, pins and unpin.
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Notice } from "#native";
import type { Driver } from "../../driver.ts";
import { pinsIn, type Pin } from "../../pi/pins.ts";
import { PIN_TYPE, pinDetails, pinNoteIn, type PinNote } from "../../pi/stored.ts";

const BYTES_PER_TOKEN = 3;
const QUOTED_CHARS = 80;

const grouped = (tokens: number): string => tokens.toLocaleString("en");

export class Pins {
  readonly #driver: Driver;
  /** Those that Pi holds back during a run, or while a prompt waits for a compaction. */
  #pending: PinNote[] = [];

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  #all(): Pin[] {
    const { entries } = this.#driver.session.branch;
    const stored = entries.flatMap((entry) => pinNoteIn(entry) ?? []);
    const isStored = (note: PinNote): boolean =>
      stored.some(({ number, text }) => number === note.number && text === note.text);
    this.#pending = this.#pending.filter((note) => !isStored(note));
    return pinsIn(entries, this.#pending);
  }

  #inForce(): Pin[] {
    return this.#all().filter(({ withdrawnAt }) => withdrawnAt === Infinity);
  }

  #tell(note: PinNote, content: string): void {
    const { session } = this.#driver;
    if (session.seam.live.isStreaming) this.#pending.push(note);
    session.tellModel(PIN_TYPE, content, pinDetails(note));
  }

  /** The number of each pin in force, by its text. */
  numbers(): Map<string, number> {
    return new Map(this.#inForce().map(({ text, number }) => [text, number]));
  }

  add(text: string): Notice {
    const { native, engine } = this.#driver;
    const same = this.numbers().get(text);
    if (same) return { level: "info", text: `That is pin ${same} already.` };
    const number = Math.max(0, ...this.#all().map((pin) => pin.number)) + 1;
    const size = (pin: Required<PinNote>): number =>
      Math.ceil((Buffer.byteLength(native.pinned(pin.number, pin.text)) + 2) / BYTES_PER_TOKEN);
    const own = size({ number, text });
    const others = this.#inForce().reduce((sum, pin) => sum + size(pin), 0);
    const room = Math.floor(engine.recordBudget(this.#driver.facts().model).total);
    if (own + others > room) {
      return {
        level: "warning",
        text: `Not pinned: it needs about ${grouped(own)} tokens, and pins already take ${grouped(others)} of the ${grouped(room)} that they may have on this model. Put long rules in AGENTS.md.`,
      };
    }
    this.#tell({ number, text }, native.pinned(number, text));
    return {
      level: "info",
      text: `Pinned as ${number}. The model gets it in every request, until /autocompact unpin ${number}.`,
    };
  }

  /** After a move back along `oldBranch`, the same pins are in force as before it. */
  takeAlong(oldBranch: SessionEntry[]): void {
    const { native } = this.#driver;
    const here = new Set(this.numbers().values());
    for (const { number, text, withdrawnAt } of pinsIn(oldBranch)) {
      const isInForce = withdrawnAt === Infinity;
      if (isInForce && !here.has(number)) this.#tell({ number, text }, native.pinned(number, text));
      if (!isInForce && here.has(number)) this.withdraw(number);
    }
  }

  list(): Notice {
    const lines = this.#inForce().map(({ number, text }) => `${number}. ${text}`);
    return {
      level: "info",
      text: lines.join("\n") || "Nothing is pinned. /autocompact pin <text> keeps a rule in every request.",
    };
  }

  withdraw(number: number): Notice {
    const pin = this.#inForce().find((one) => one.number === number);
    if (!pin) return { level: "warning", text: `There is no pin ${number}. /autocompact pins lists them.` };
    this.#tell(
      { number },
      `The user has withdrawn pin ${number}. It no longer holds, even where a summary repeats it.`,
    );
    const opening = pin.text.length > QUOTED_CHARS ? `${pin.text.slice(0, QUOTED_CHARS)}…` : pin.text;
    return { level: "info", text: `Withdrew pin ${number}: ${opening}` };
  }
}
