// Assumes: whoever stops the session, compacts it, changes its model or prompts it calls the methods wrapped below.
//
// The part of the seam that hears what a user or a client asks of the session, where Pi's events say too little.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { type Patches, shadow } from "./patch.ts";

export interface ControlHooks {
  stopped(isForCompaction: boolean): void;
  /** An SDK program is done with the session, which fires no `session_shutdown`. */
  disposed(): void;
}

export class Controls {
  /** The last model that was set was the user's choice, and not another extension's. */
  isUsersChoice = false;
  /** A `/compact` with instructions is under way. */
  hasInstructions = false;
  readonly #session: AgentSession;
  #isAbortingOwn = false;
  #promptsUnderWay = 0;
  #defaultBefore: { defaultProvider?: string; defaultModel?: string } | undefined;
  #stopPosing: (() => void) | undefined;

  constructor(session: AgentSession, patches: Patches, hooks: ControlHooks, isTui: boolean) {
    this.#session = session;
    let isForCompaction = false;
    // Every way to stop Pi passes through here, also where Pi gives extensions no signal.
    patches.wrap(session, "abortCompaction", (abort) => {
      abort();
      if (!this.#isAbortingOwn) hooks.stopped(isForCompaction);
    });
    // Escape in the countdown to a retry calls only this.
    patches.wrap(session, "abortRetry", (abort) => {
      if (session.isRetrying) hooks.stopped(isForCompaction);
      abort();
    });
    patches.wrap(session, "compact", (compact, instructions, ...rest) => {
      // Pi's `compact` stops the run, and so calls `abortCompaction`, before its first await.
      isForCompaction = true;
      this.hasInstructions = Boolean(instructions?.trim());
      const result = compact(instructions, ...rest);
      isForCompaction = false;
      return result.finally(() => (this.hasInstructions = false));
    });
    patches.wrap(session, "dispose", (dispose) => {
      hooks.disposed();
      dispose();
    });
    patches.wrap(session, "setModel", (set, model, options) => {
      // Only the TUI passes options. Elsewhere an extension is known by acting between a prompt and its run.
      this.isUsersChoice = isTui ? options !== undefined : !this.isPrompting || session.isStreaming;
      this.#defaultBefore = options?.persist ? session.settingsManager.getGlobalSettings() : undefined;
      return set(model, options);
    });
    patches.wrap(session, "prompt", (prompt, text, options) => {
      // Pi would refuse it for a run that has not even begun.
      const streamingBehavior = options?.streamingBehavior ?? (this.#stopPosing ? "followUp" : undefined);
      this.#promptsUnderWay += 1;
      return prompt(text, { ...options, streamingBehavior }).finally(() => (this.#promptsUnderWay -= 1));
    });
  }

  abortCompaction(): void {
    this.#isAbortingOwn = true;
    this.#session.abortCompaction();
    this.#isAbortingOwn = false;
  }

  /** Puts back the default model that the last choice replaced, if it did. Returns the function that replaces it again. */
  takeBackDefault(model: Model<Api>): (() => void) | undefined {
    const settings = this.#session.settingsManager;
    const before = this.#defaultBefore;
    if (!before) return undefined;
    settings.setDefaultModelAndProvider(before.defaultProvider as string, before.defaultModel as string);
    return () => settings.setDefaultModelAndProvider(model.provider, model.id);
  }

  /** `steer` and `followUp` reach `admit` too, but start no run. */
  get isPrompting(): boolean {
    return this.#promptsUnderWay > 0;
  }

  /** While a prompt is held, later messages then go to Pi's queue, where the user sees them and Escape reaches them. */
  poseAsRunning(isOn: boolean): void {
    this.#stopPosing?.();
    this.#stopPosing = isOn ? shadow(this.#session, "isStreaming", true) : undefined;
  }
}
