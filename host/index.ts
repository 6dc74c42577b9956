// Puts the features together. It is loaded only once load.ts has found a Pi and an addon that it can run on.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Action } from "#native";
import { Driver, type Native } from "./driver.ts";
import { Carry } from "./features/carry/carry.ts";
import { Hint } from "./features/commands/hint.ts";
import { Commits } from "./features/commits.ts";
import { Compaction } from "./features/compaction.ts";
import { Dialogs } from "./features/dialogs.ts";
import { ExitCode } from "./features/exit-code.ts";
import { Filters } from "./features/filters.ts";
import { Gates } from "./features/gates.ts";
import { LeftOut } from "./features/left-out.ts";
import { Prompts } from "./features/prompts.ts";
import { Recall } from "./features/recall/recall.ts";
import { Relays } from "./features/relays.ts";
import { shapePayload, shapeRequest } from "./features/request.ts";
import { Summarizer } from "./features/summarizer/summarizer.ts";
import { Switcher } from "./features/switcher.ts";
import type { Hooks } from "./pi/internals/seam.ts";
import { Session } from "./pi/session.ts";

export { command, forEditors } from "./features/commands/command.ts";
export { navigated } from "./features/navigation.ts";
export { cacheExpiring, messageEnded } from "./features/runs.ts";
export { start } from "./features/start.ts";
export { NOTE_TYPE } from "./pi/stored.ts";
export { renderNote } from "./pi/views.ts";

export class Host {
  readonly driver: Driver;
  readonly gates: Gates;
  readonly prompts: Prompts;
  readonly switcher: Switcher;
  readonly recall: Recall;
  readonly carry: Carry;
  readonly hint: Hint;
  readonly commits: Commits;
  readonly dialogs: Dialogs;
  readonly relays: Relays;
  readonly leftOut: LeftOut;
  readonly exitCode = new ExitCode();
  readonly hooks: Hooks;
  readonly #compaction: Compaction;
  readonly #summarizer: Summarizer;

  constructor(pi: ExtensionAPI, native: Native) {
    const engine = new native.Engine();
    this.driver = new Driver(native, engine, new Session(pi, engine), {
      perform: (action) => this.#perform(action),
      stopped: () => this.hooks.stopped(false),
      listenBeforeSettling: () => this.gates.listenBeforeSettling(),
    });
    const { session } = this.driver;
    const filters = new Filters(this.driver);
    this.recall = new Recall(this.driver);
    this.carry = new Carry(this.driver, this.recall);
    this.dialogs = new Dialogs(this.driver);
    this.relays = new Relays(this.driver);
    this.leftOut = new LeftOut(this.driver);
    this.hint = new Hint(this.driver);
    this.commits = new Commits(this.driver, this.carry, this.leftOut);
    this.#summarizer = new Summarizer(this.driver, this.carry, this.leftOut);
    this.#compaction = new Compaction(this.driver, this.commits, filters);
    this.prompts = new Prompts(this.driver);
    this.gates = new Gates(this.driver, this.prompts);
    this.switcher = new Switcher(this.driver);
    this.hooks = {
      due: (...question) => this.#compaction.due(...question),
      compactionFailed: () => this.#compaction.failed(),
      beforeCompact: (event, askOthers) => {
        this.leftOut.instructed(event.reason === "manual" ? event.customInstructions : undefined);
        return this.#compaction.beforeCompact(event, askOthers);
      },
      afterCompact: async (event) => {
        const isStored = event.type === "session_compact";
        const notice = this.driver.guard(() => isStored && (filters.mark("isGuarded"), this.leftOut.record()));
        if (isStored) await this.carry.text();
        this.#compaction.afterCompact(event);
        if (notice) void this.driver.whenQuiet().then(() => session.notify(notice));
        this.prompts.afterCompact();
      },
      turnEnded: (turn) => this.gates.turnEnded(turn),
      inputStored: () => this.gates.inputStored(),
      context: (messages, filter) => shapeRequest(this.driver, this.carry, filters, messages, filter),
      payload: (payload, filter) => shapePayload(this.driver, filters, payload, filter),
      disposed: () => this.driver.shutDown(),
      stopped: (isForCompaction) => {
        this.prompts.stopped();
        this.driver.send({ kind: "stopped", isForCompaction });
      },
    };
  }

  #perform(action: Action): Promise<void> | void {
    switch (action.kind) {
      case "summarize":
        return void this.#summarizer.send(action.part);
      case "abort":
        return this.#summarizer.abort(action.partId);
      case "shelve":
        return this.commits.shelve(action.prepared);
      case "waited":
        return this.commits.waited(action.ms);
      case "bill":
        return this.commits.bill(action.model, action.spending);
      case "compact":
        return void this.#compaction.start(action);
      case "stopPi":
        return this.driver.session.seam.abortCompaction();
      case "stopRun":
        return this.driver.session.ctx.abort();
      case "append":
        return void this.commits.append(action.commit);
      case "record":
        return this.commits.record(action.note);
      case "revertModel":
        return this.switcher.revert(action.model);
      case "ask":
        return this.switcher.ask(action);
      case "closeQuestion":
        return this.switcher.closeQuestion();
      case "setModel":
        return this.switcher.set(action.model);
      case "continue":
        return this.prompts.sendContinuation(action.prompt);
      case "failRun":
        return this.exitCode.runFailed();
      case "notify":
        return this.driver.session.notify(action.notice);
      default:
        return action satisfies never;
    }
  }
}
