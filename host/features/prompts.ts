// Holds a prompt while the context is compacted for it, and keeps later messages in their order.
import type { InputEvent, InputEventResult } from "@earendil-works/pi-coding-agent";
import type { Driver } from "../driver.ts";
import { afterQueuedPrompt } from "../pi/internals/order.ts";
import { textOf } from "../pi/messages.ts";
import { unpromptedHeaders } from "../pi/models.ts";
import { errorText } from "../pi/views.ts";

const NOT_RETURNED =
  "A waiting message was not sent. Only typed text goes back to the editor, not images or an extension's message.";

export class Prompts {
  readonly #driver: Driver;
  /** The held prompt, and then the messages that have gone to Pi's queue behind it. */
  #held: InputEvent[] = [];
  #isStopped = false;
  #continuation: string | undefined;
  /** Resolves when the last message that is on its way to Pi's queue has got there. */
  #line: Promise<void> | undefined;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** It joins the run, which so settles only once. Pi expands no command, skill or template in it. */
  sendContinuation(prompt: string): Promise<void> | void {
    const { session } = this.#driver;
    const { live } = session.seam;
    const joinsRun = live.isStreaming;
    this.#continuation = prompt;
    const sent = live.sendUserMessage(prompt, { deliverAs: "steer" }).catch((error: unknown) => {
      session.notify({ level: "error", text: `The continuation was not sent: ${errorText(error)}` });
    });
    // Otherwise the promise lasts as long as the run that it starts.
    if (joinsRun) return sent;
  }

  /** The model wrote the continuation, though it is sent as the user's. */
  addHeaders(headers: object): void {
    const { ctx, branch } = this.#driver.session;
    if (this.#continuation === undefined) return;
    branch.sync(ctx.sessionManager);
    const last = branch.entries.findLast((entry) => entry.type === "message" && entry.message.role !== "system");
    const isContinuation = last?.type === "message" && textOf(last.message) === this.#continuation;
    if (isContinuation) Object.assign(headers, unpromptedHeaders(ctx.model));
  }

  async admit(event: InputEvent): Promise<InputEventResult | undefined> {
    const driver = this.#driver;
    const { session } = driver;
    // A program that has just chosen a model must not have its prompt go to the old one while the user is asked.
    if (driver.step?.isAsking && !event.streamingBehavior) await driver.whenQuiet((step) => step.isAsking);
    if (!session.isOpen) return undefined;
    if (this.#held.length > 0) this.#held.push(event);
    if (event.streamingBehavior || this.#held.length > 0) return this.#getInLine();
    if (!session.seam.isPrompting) return undefined;
    const isBehindAnother = driver.step?.holds;
    if (!isBehindAnother && session.ctx.isIdle()) driver.send({ kind: "prompted" });
    if (!driver.step?.holds) return driver.whenQuiet().then(() => undefined);

    this.#held = [event];
    this.#isStopped = false;
    session.seam.poseAsRunning(true);
    driver.showHeld(event.text);
    await driver.whenQuiet();
    if (isBehindAnother && !this.#isStopped) {
      driver.send({ kind: "prompted" });
      await driver.whenQuiet();
    }
    await this.whenQueued();
    if (this.#isStopped) this.giveBack();
    return this.#release().length > 0 ? undefined : { action: "handled" };
  }

  /** Of the messages that the TUI submits as a compaction ends, the second would overtake the first. */
  async #getInLine(): Promise<undefined> {
    const ahead = this.#line;
    const line: Promise<void> = Promise.resolve(ahead)
      .then(afterQueuedPrompt)
      .then(() => void (this.#line === line && (this.#line = undefined)));
    this.#line = line;
    if (ahead) await ahead;
  }

  /** Resolves once what was submitted during a compaction is in Pi's queue. */
  async whenQueued(): Promise<void> {
    do await (this.#line ?? afterQueuedPrompt());
    while (this.#line);
  }

  /** Any `input` hook delays such a message past Pi's look at its queue. Pi looks again after this. */
  async beforeSettling(): Promise<void> {
    if (this.#driver.guard(() => this.#driver.session.ctx.mode === "tui")) await this.whenQueued();
  }

  stopped(): void {
    this.#isStopped = true;
  }

  /** The user has stopped the compaction or is leaving the session, so hand back what was still waiting. */
  giveBack(): void {
    const { session } = this.#driver;
    const held = this.#release();
    const [first] = held;
    if (!first) return;
    if (held.some(({ source, images }) => source === "extension" || images?.length))
      session.notify({ level: "warning", text: NOT_RETURNED });
    this.#driver.guard(() => {
      const { ui } = session.ctx;
      const { steering, followUp } = session.seam.live.clearQueue();
      const texts = [first.source === "extension" ? "" : first.text, ...steering, ...followUp, ui.getEditorText()];
      if (texts.some(Boolean)) ui.setEditorText(texts.filter(Boolean).join("\n\n"));
    });
  }

  #release(): InputEvent[] {
    if (this.#held.length === 0) return [];
    this.#driver.session.seam.poseAsRunning(false);
    this.#driver.showHeld(undefined);
    return this.#held.splice(0);
  }
}
