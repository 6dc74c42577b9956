// Changes the model for the arbiter, and asks its question.
import type { Action } from "#native";
import type { Driver } from "../driver.ts";
import { afterPickerLine } from "../pi/internals/order.ts";
import { levelBeforeSwitch } from "../pi/internals/thinking.ts";
import { findModel, keyOf, type PiModel } from "../pi/models.ts";
import { plain } from "../pi/views.ts";

/** Pi's own RPC client answers no dialog, and gives up on `set_model` after 30 seconds. */
const RPC_DIALOG_TIMEOUT_MS = 20_000;

export class Switcher {
  readonly #driver: Driver;
  /** The model that we are setting ourselves, whose `model_select` is no choice of the user's. */
  #ownChange: string | undefined;
  /** The model before the last choice. One named by `--model` need not be in Pi's registry. */
  #outgoing: PiModel | undefined;
  /** The choice was also to be the default, which must wait until the switch is made. */
  #unsaved: { key: string; saveDefault: () => void } | undefined;
  #question: AbortController | undefined;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  async modelSelected(event: { model: PiModel; previousModel: PiModel | undefined; source: string }): Promise<void> {
    const driver = this.#driver;
    const { session } = driver;
    if (this.#ownChange === keyOf(event.model)) return void driver.send({ kind: "tick" });
    this.#outgoing = event.previousModel;
    const outgoing = driver.guard(() => session.describe(event.previousModel ?? event.model));
    const explicit = event.source === "set" && session.seam.controls.isUsersChoice;
    if (outgoing) driver.send({ kind: "modelChosen", outgoing, explicit });
    // An RPC client takes the answer to `set_model` as the end of the switch. The TUI must get its picker closed first.
    if (session.isOpen && session.ctx.mode === "rpc") await driver.whenQuiet((step) => step.switching);
  }

  async set(key: string): Promise<void> {
    const { seam, ctx } = this.#driver.session;
    const model = key === keyOf(this.#outgoing) ? this.#outgoing : findModel(ctx, key);
    this.#ownChange = key;
    try {
      if (!model) throw new Error(`Could not switch to ${key}: it is not available.`);
      await seam.live.setModel(model);
      if (this.#unsaved?.key === key) this.#unsaved.saveDefault();
    } finally {
      this.#ownChange = undefined;
    }
  }

  async revert(key: string): Promise<void> {
    const { session } = this.#driver;
    const level = levelBeforeSwitch(session.branch.entries);
    const chosen = session.ctx.model;
    const saveDefault = chosen && session.seam.controls.takeBackDefault(chosen);
    this.#unsaved = saveDefault && { key: keyOf(chosen), saveDefault };
    await this.set(key);
    if (level && session.isOpen) session.seam.live.setThinkingLevel(level);
    await afterPickerLine();
  }

  ask({ switchId, title, question }: Extract<Action, { kind: "ask" }>): void {
    const { ctx, closed } = this.#driver.session;
    this.#question = new AbortController();
    const timeout = ctx.mode === "rpc" ? RPC_DIALOG_TIMEOUT_MS : undefined;
    const expiry = timeout ? AbortSignal.timeout(timeout) : new AbortController().signal;
    const signal = AbortSignal.any([this.#question.signal, closed, expiry]);
    void ctx.ui
      .confirm(title, plain(question), { signal, timeout })
      .catch(() => false)
      .then((yes) => {
        this.#driver.send({ kind: "switchAnswered", switchId, yes: expiry.aborted ? undefined : yes === true });
      });
  }

  closeQuestion(): void {
    this.#question?.abort();
  }
}
