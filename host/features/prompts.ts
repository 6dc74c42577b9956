// Holds a prompt while the context is compacted for it, and keeps later messages in their order.
import type { InputEvent, InputEventResult } from "@earendil-works/pi-coding-agent";
import type { Driver } from "../driver.ts";
import { afterQueuedPrompt } from "../pi/internals/order.ts";
import { textOf } from "../pi/messages.ts";
import { unpromptedHeaders } from "../pi/models.ts";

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

  sendContinuation(prompt: string): void {
    this.#continuation = prompt;
    // Pi expands no command, skill or template in an extension's message.
    this.#driver.session.pi.sendUserMessage(prompt, { deliverAs: "steer" });
  }

  /** The headers for the agent's request. The model wrote the continuation, though it is sent as the user's. */
  headers(): Record<string, string> {
    const { ctx, branch } = this.#driver.session;
    if (this.#continuation === undefined) return {};
    branch.sync(ctx.sessionManager);
    const last = branch.entries.findLast((entry) => entry.type === "message" && entry.message.role !== "system");
    const isContinuation = last?.type === "message" && textOf(last.message) === this.#continuation;
    return isContinuation ? unpromptedHeaders(ctx.model) : {};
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

    [this.#held, this.#isStopped] = [[event], false];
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

  /** Any `input` hook delays such a message past Pi's look at its queue. Pi looks again after `agent_before_settle`. */
  afterCompact(): void {
    const driver = this.#driver;
    driver.guard(() => {
      if (driver.session.ctx.mode !== "tui") return;
      const stop = driver.session.pi.on("agent_before_settle", async () => {
        stop();
        await this.whenQueued();
      });
    });
  }

  stopped(): void {
    this.#isStopped = true;
  }

  /** The user has stopped the compaction or is leaving the session, so hand back what was still waiting. */
  giveBack(): void {
    const [{ session }, held] = [this.#driver, this.#release()];
    const [first] = held;
    if (!first) return;
    if (held.some(({ source, images }) => source === "extension" || images?.length))
      session.notify({ level: "warning", text: NOT_RETURNED });
    this.#driver.guard(() => {
      const { ui } = session.ctx;
      const texts = [first.source === "extension" ? "" : first.text, ...session.seam.takeQueue(), ui.getEditorText()];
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
