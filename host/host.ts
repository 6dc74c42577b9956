// Puts the features of one session together: what each of the seam's hooks calls, and who performs each action.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Action, Notice } from "#native";
import { Driver, type Native } from "./driver.ts";
import { command } from "./features/commands/command.ts";
import { Handoff } from "./features/commands/handoff.ts";
import { Commits } from "./features/commits.ts";
import { Compaction } from "./features/compaction.ts";
import { Costs } from "./features/costs/costs.ts";
import { ExitCode } from "./features/exit-code.ts";
import { Filters } from "./features/filters.ts";
import { Gates } from "./features/gates.ts";
import { LeftOut } from "./features/left-out.ts";
import type { Stores } from "./features/past/stores.ts";
import { Prompts } from "./features/prompts.ts";
import { Recall } from "./features/recall/recall.ts";
import { Records, textOfRecord } from "./features/record/record.ts";
import { Relays } from "./features/relays.ts";
import { shapePayload, shapeRequest } from "./features/request.ts";
import { Summarizer } from "./features/summarizer/summarizer.ts";
import { Switcher } from "./features/switcher.ts";
import type { Tools } from "./features/tools.ts";
import type { Hooks } from "./pi/internals/seam.ts";
import { estimateOfText } from "./pi/rows.ts";
import { Session } from "./pi/session.ts";
import { RECALL_TOOL } from "./pi/stored.ts";

export class Host {
  readonly driver: Driver;
  readonly gates: Gates;
  readonly prompts: Prompts;
  readonly switcher: Switcher;
  readonly recall: Recall;
  readonly costs: Costs;
  readonly commits: Commits;
  readonly relays: Relays;
  readonly #exitCode = new ExitCode();
  readonly runCommand: (typed: string) => Promise<void>;
  readonly #records: Records;
  readonly #handoff: Handoff;
  readonly #filters: Filters;
  readonly #leftOut: LeftOut;
  readonly #compaction: Compaction;
  readonly #summarizer: Summarizer;
  #stores: Promise<Stores> | undefined;

  /** Throws, with nothing changed, if this Pi lacks something that the seam needs. */
  constructor(ctx: ExtensionContext, native: Native, tools: Tools) {
    const engine = new native.Engine();
    const session = new Session(ctx, engine, this.#hooks());
    const driver = new Driver(native, engine, session, {
      perform: (action) => this.#perform(action),
      stopped: () => this.#stopped(false),
    });
    // Most sessions never compact, so start-up does not load the code that reads the history's text.
    const stores = (): Promise<Stores> =>
      (this.#stores ??= import("./features/past/stores.ts").then(({ Stores }) => new Stores(driver)));
    this.driver = driver;
    this.recall = new Recall(driver, stores);
    this.relays = new Relays(driver);
    this.prompts = new Prompts(driver);
    this.gates = new Gates(driver);
    this.switcher = new Switcher(driver);
    this.#filters = new Filters(driver);
    this.#leftOut = new LeftOut(driver);
    this.#records = new Records(driver, stores, () => tools.isOffered(session, RECALL_TOOL));
    this.commits = new Commits(driver, this.#records, this.#leftOut);
    this.#summarizer = new Summarizer(driver, this.#records, this.#leftOut);
    this.#compaction = new Compaction(driver, this.commits, this.#filters);
    this.costs = new Costs(driver, this.#records);
    this.#handoff = new Handoff(driver);
    this.runCommand = command({
      driver,
      recall: this.recall,
      records: this.#records,
      leftOut: this.#leftOut,
      handoff: this.#handoff,
    });
  }

  runStarted(): void {
    const { driver } = this;
    this.#exitCode.runStarted();
    driver.send({ kind: "runStarted" });
    driver.guard(() => {
      driver.session.server?.runStarted();
      this.commits.writeBills();
    });
  }

  shutDown(reason: string): void {
    if (reason !== "reload") this.prompts.giveBack();
    this.#exitCode.sessionEnded(this.driver.session.ctx);
    this.driver.shutDown();
  }

  #hooks(): Hooks {
    return {
      due: (...question) => this.#compaction.due(...question),
      beforeCompact: (event, askOthers) => {
        this.#leftOut.instructed(event.reason === "manual" ? event.customInstructions : undefined);
        return this.#compaction.beforeCompact(event, askOthers);
      },
      compactionFailed: () => this.#compaction.failed(),
      afterCompact: async (event) => {
        const { recordTokens, notice } =
          event.type === "session_compact" ? await this.#compacted() : { recordTokens: 0 };
        this.#compaction.afterCompact(event);
        if (notice) void this.driver.whenQuiet().then(() => this.driver.session.notify(notice));
        return { recordTokens };
      },
      submitted: (input, text) => {
        this.prompts.submitted(input);
        this.relays.submitted(input.source, text);
      },
      admit: (input) => this.prompts.admit(input),
      turnEnded: async (turn) => {
        await this.costs.turnEnded();
        await this.gates.turnEnded(turn);
      },
      inputStored: () => this.gates.inputStored(),
      context: (messages, filter) => shapeRequest(this.driver, this.#records, this.#filters, messages, filter),
      payload: (payload, filter) => shapePayload(this.driver, this.#filters, payload, filter),
      disposed: () => this.driver.shutDown(),
      stopped: (isForCompaction) => this.#stopped(isForCompaction),
    };
  }

  /** Stores what belongs with a compaction, and has its record written. */
  async #compacted(): Promise<{ recordTokens: number; notice?: Notice }> {
    const { driver } = this;
    driver.guard(() => this.#filters.compacted());
    const notice = driver.guard(() => this.#leftOut.store());
    const record = await this.#records.current();
    return { recordTokens: estimateOfText(textOfRecord(record)), notice };
  }

  #stopped(isForCompaction: boolean): void {
    this.prompts.stopped();
    this.driver.send({ kind: "stopped", isForCompaction });
  }

  #perform(action: Action): Promise<void> | void {
    const { session } = this.driver;
    switch (action.kind) {
      case "summarize":
        return void this.#summarizer.send(action.part);
      case "abort":
        return this.#summarizer.abort(action.partId);
      case "shelve":
        return this.commits.shelve(action.shelved);
      case "waited":
        return this.commits.waited(action.ms);
      case "bill":
        return this.commits.bill(action.model, action.spending);
      case "compact":
        return void this.#compaction.start(action);
      case "stopPi":
        return session.seam.controls.abortCompaction();
      case "stopRun":
        return session.ctx.abort();
      case "remember":
        return session.neighbours.remember(action.othersWrite);
      case "review":
        return void this.#handoff.review(action.text);
      case "append":
        return void this.commits.append(action.commit);
      case "note":
        return this.commits.note(action.note);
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
        return this.#exitCode.runFailed();
      case "notify":
        return session.notify(action.notice);
      default:
        return action satisfies never;
    }
  }
}
