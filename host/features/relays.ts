// Notes which prompts an extension has sent, since Pi stores them like the user's own.
import { contentText } from "@earendil-works/pi-ai";
import type { InputSource, MessageEndEvent } from "@earendil-works/pi-coding-agent";
import type { Driver } from "../driver.ts";
import { RELAYED_TYPE, relayedData } from "../pi/stored.ts";

/** One that is taken out of the queue again is never stored. */
const MOST_AWAITED = 100;

export class Relays {
  readonly #driver: Driver;
  #awaited: string[] = [];

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  submitted(source: InputSource, text: string): void {
    if (source === "extension") this.#awaited = [...this.#awaited, text].slice(-MOST_AWAITED);
  }

  messageEnded({ message }: MessageEndEvent): void {
    const position = message.role === "user" ? this.#awaited.indexOf(contentText(message.content)) : -1;
    if (position < 0) return;
    this.#awaited.splice(position, 1);
    this.#driver.guard(() => this.#driver.session.store(RELAYED_TYPE, relayedData(message.timestamp)));
  }
}
