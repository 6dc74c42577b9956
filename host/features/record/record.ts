// The record that stands beside the summary. It is worked out from the branch and never stored, so it follows any
// compaction, context edit or filter. The core writes it: this file orders it, and keeps it while nothing has changed.

import type { Extent, InstantSpan, RecordSpec, WrittenRecord } from "#native";
import type { Driver } from "../../driver.ts";
import { firstInvalidated } from "../../pi/branch.ts";
import { touchesBefore } from "../../pi/files.ts";
import { contextFiles } from "../../pi/internals/context-files.ts";
import { textOf } from "../../pi/messages.ts";
import { pinsIn } from "../../pi/pins.ts";
import { isForeignCompaction } from "../../pi/stored.ts";
import type { Stores } from "../past/stores.ts";
import { runsAround } from "./runs.ts";

const NONE = { kept: 0, of: 0 };
const NOTHING: WrittenRecord = {
  pieces: [],
  parts: [],
  kept: { prompts: NONE, answers: NONE, steps: NONE },
  omittedRows: [],
  clippedRows: [],
  omittedPins: [],
};

export function textOfRecord({ pieces }: Pick<WrittenRecord, "pieces">): string {
  return pieces.map(({ text }) => text).join("");
}

export class Records {
  readonly #driver: Driver;
  readonly #stores: () => Promise<Stores>;
  readonly #canRecall: () => boolean;
  #last = { key: "", knownInvalidations: 0, record: Promise.resolve(NOTHING) };
  /** What is looked up once for each compaction, since a change between two would lose the cache. */
  #settled: { compactionId: string; staleSkillRows: number[]; canRecall: boolean; contextFiles: string[] } | undefined;
  #omittedPins = "";
  #text = "";
  #version = 0;

  constructor(driver: Driver, stores: () => Promise<Stores>, canRecall: () => boolean) {
    this.#driver = driver;
    this.#stores = stores;
    this.#canRecall = canRecall;
  }

  /** Exactly what stands beside the current summary. The core counts it from then on. */
  async current(): Promise<WrittenRecord> {
    const driver = this.#driver;
    const record = (await driver.guard(() => this.#current())) ?? NOTHING;
    const text = textOfRecord(record);
    if (text !== this.#text) this.#version += 1;
    this.#text = text;
    driver.guard(() => driver.engine.setRecord(Buffer.byteLength(text), record.kept));
    return record;
  }

  /** It grows whenever the text changes. */
  get version(): number {
    return this.#version;
  }

  /** The rows of the user's messages that stand whole now, and would not after a cut at `cutRow`. */
  async aboutToGo(cutRow: number): Promise<number[]> {
    const lost = ({ omittedRows, clippedRows }: WrittenRecord): number[] => [...omittedRows, ...clippedRows];
    const gone = new Set(lost(await this.current()));
    const spec = { ...this.#spec(cutRow, this.#driver.session.branch.entries.length), extent: "userOnly" as const };
    const next = await (await this.#stores()).shown.use((past) => past.record(spec));
    return lost(next)
      .filter((row) => !gone.has(row))
      .sort((a, b) => a - b);
  }

  /** A summary of the rows before `cutRow` that needs no model. With the lists of files it keeps to `maxTokens`. */
  async instantSummary({ cutRow, maxTokens }: InstantSpan, previous: string | undefined): Promise<string> {
    const { native, engine, session, configuration } = this.#driver;
    const spec = {
      previous,
      fromRow: engine.freshStart(),
      cutRow,
      fileLists: native.fileLists(touchesBefore(session.branch, session.branch.entries[cutRow]?.id)).text,
      maxTokens,
      showsPrompts: configuration?.record.user !== 0,
      canRecall: this.#canRecall(),
    };
    return (await this.#stores()).shown.use((past) => past.instantSummary(spec));
  }

  #current(): Promise<WrittenRecord> | undefined {
    const driver = this.#driver;
    const { branch, shown, ctx } = driver.session;
    branch.sync(ctx.sessionManager);
    const { compaction, firstKept } = branch;
    if (!compaction) return undefined;
    const endRow = branch.indexOf(compaction.id, 0);
    const runs = runsAround(branch.entries, endRow, ctx.isIdle());
    const extent: Extent = driver.step?.withholdsRecord
      ? "pinsOnly"
      : isForeignCompaction(compaction)
        ? "userOnly"
        : "whole";
    const budget = driver.engine.settledRecordBudget(driver.facts().model);
    const key = JSON.stringify([compaction.id, driver.engine.freshStart(), budget, runs, extent]);
    if (key !== this.#last.key || firstInvalidated(shown, this.#last.knownInvalidations) < firstKept) {
      const spec = {
        ...this.#spec(firstKept, endRow),
        ...runs,
        budget,
        extent,
        summary: String(compaction.summary ?? ""),
      };
      this.#last.record = this.#write(compaction.id, spec).catch((error: unknown) => {
        driver.fail(error);
        return NOTHING;
      });
    }
    this.#last.key = key;
    this.#last.knownInvalidations = shown.invalidations.length;
    return this.#last.record;
  }

  #spec(cutRow: number, endRow: number): RecordSpec {
    const { engine } = this.#driver;
    return {
      fromRow: engine.freshStart(),
      cutRow,
      endRow,
      summary: "",
      budget: engine.recordBudget(this.#driver.facts().model),
      extent: "whole",
      canRecall: true,
      pins: this.#pins(cutRow, endRow).map(({ content }) => content),
      staleSkillRows: [],
      contextFiles: [],
      hadRunEnded: false,
      hasMovedOn: false,
    };
  }

  async #write(compactionId: string, spec: RecordSpec): Promise<WrittenRecord> {
    const { session } = this.#driver;
    const pins = this.#pins(spec.cutRow, spec.endRow);
    const files = contextFiles(session.ctx).map(({ path }) => path);
    const canRecall = this.#canRecall();
    const { shown, skills } = await this.#stores();
    const record = await shown.use((past) => {
      if (this.#settled?.compactionId !== compactionId)
        this.#settled = { compactionId, staleSkillRows: skills.staleRows(), canRecall, contextFiles: files };
      return past.record({ ...spec, ...this.#settled });
    });
    const numbers = record.omittedPins.map((position) => pins[position]?.number).join(", ");
    if (numbers && numbers !== this.#omittedPins) {
      const text = `There is no room for pin ${numbers} with this window or threshold, so the model does not get it. /autocompact pins lists them.`;
      session.notify({ level: "warning", text });
    }
    this.#omittedPins = numbers;
    return record;
  }

  /** Those before `cut` that were in force at `end`. One that is withdrawn later stays, so that the cache does. */
  #pins(cut: number, end: number): { number: number; content: string }[] {
    const { branch, shown } = this.#driver.session;
    return pinsIn(branch.entries).flatMap(({ number, index, withdrawnAt }) => {
      const [message] = (shown.changeOf(index) ? shown : branch).messagesAt(index);
      const content = message && textOf(message);
      return content && index < cut && withdrawnAt >= end ? { number, content } : [];
    });
  }
}
