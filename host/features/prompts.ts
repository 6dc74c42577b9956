// Holds a prompt while the context is compacted for it, and keeps later messages in their order.
import type { Driver } from "../driver.ts";
import { afterQueuedPrompt } from "../pi/internals/order.ts";
import type { Input } from "../pi/internals/seam.ts";
import { textOf } from "../pi/messages.ts";
import { unpromptedHeaders } from "../pi/models.ts";
import { errorText } from "../pi/views.ts";

const NOT_RETURNED =
  "A waiting message was not sent. Only typed text goes back to the editor, not images or an extension's message.";

export class Prompts {
  readonly #driver: Driver;
  /** The held prompt, and then the messages that have gone to Pi's queue behind it. */
  #held: Input[] = [];
  #isStopped = false;
  #continuation: string | undefined;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** It joins the run, which so settles only once. Pi expands no command, skill or template in it. */
  async sendContinuation(prompt: string): Promise<void> {
    const { session } = this.#driver;
    const { live } = session.seam;
    await afterQueuedPrompt();
    if (!session.isOpen) return;
    // It would come after what the user has typed meanwhile, and pass for their last word.
    if (session.ctx.mode === "tui" && live.getSteeringMessages().length > 0)
      return session.notify({ level: "info", text: `Your message is sent in place of the continuation: ${prompt}` });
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

  submitted(input: Input): void {
    if (this.#held.length > 0) this.#held.push(input);
  }

  /** Resolves once the context is ready for a prompt, or with false if the user has taken the prompt back. */
  async admit(input: Input): Promise<boolean> {
    const driver = this.#driver;
    const { session } = driver;
    // A program that has just chosen a model must not have its prompt go to the old one while the user is asked.
    if (driver.step?.isAsking) await driver.whenQuiet((step) => step.isAsking);
    if (!session.isOpen || this.#held.length > 0 || !session.seam.controls.isPrompting) return true;
    const isBehindAnother = driver.step?.holds;
    if (!isBehindAnother && session.ctx.isIdle()) driver.send({ kind: "prompted" });
    if (!driver.step?.holds) return driver.whenQuiet().then(() => true);

    this.#held = [input];
    this.#isStopped = false;
    session.seam.controls.poseAsRunning(true);
    driver.showHeld(input.text);
    await driver.whenQuiet();
    if (isBehindAnother && !this.#isStopped) {
      driver.send({ kind: "prompted" });
      await driver.whenQuiet();
    }
    await afterQueuedPrompt();
    if (this.#isStopped) this.giveBack();
    return this.#release().length > 0;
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

  #release(): Input[] {
    if (this.#held.length === 0) return [];
    this.#driver.session.seam.controls.poseAsRunning(false);
    this.#driver.showHeld(undefined);
    return this.#held.splice(0);
  }
}
