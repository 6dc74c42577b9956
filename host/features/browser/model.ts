// What the browser lists, and what its keys do to the session. It knows nothing of the terminal.
//
// The context is a list of *runs*, each a prompt with its *steps*. Before them stand the summary and the record.

import { contentText } from "@earendil-works/pi-ai";
import type { ContextItem, Outline, WrittenRecord } from "#native";
import type { Driver } from "../../driver.ts";
import { textOf, toolCalls } from "../../pi/messages.ts";
import type { Message } from "../../pi/rows.ts";
import { isEmptyUndo } from "../../pi/stored.ts";
import { contentsOf, itemAt, roleOf } from "../commands/contents.ts";
import { type Drops, freedByDropping, LINE_TOKENS } from "../commands/drop.ts";
import type { Pins } from "../commands/pins.ts";
import { asTyped } from "../past/typed.ts";
import { type Records, textOfRecord } from "../record/record.ts";

/** An answer that only makes calls is listed from this size on. Its results say what they were. */
const LEAST_CALL_TOKENS = 500;

export interface Controls {
  driver: Driver;
  records: Records;
  drops: Drops;
  pins: Pins;
}

export interface Step {
  kind: "step";
  id: string;
  row: number;
  tokens: number;
  message: Message;
}

export interface Run {
  kind: "run";
  id: string;
  /** Absent where a compaction has taken the run's start. */
  prompt: Step | undefined;
  tokens: number;
  steps: Step[];
}

export interface Fixture {
  kind: "summary" | "record";
  id: string;
  tokens: number;
  text: string;
}

export type Item = Step | Run | Fixture;

export class ContextModel {
  readonly #controls: Controls;
  #leafId: string | null | undefined;
  record: WrittenRecord | undefined;
  outline: Outline;
  fixtures: Fixture[] = [];
  runs: Run[] = [];
  #pinNumbers = new Map<string, number>();

  constructor(controls: Controls) {
    this.#controls = controls;
    this.outline = this.#read(true);
  }

  /** Takes in what has happened since. After a resume the record may take a moment, so the browser opens without it. */
  async refresh(): Promise<void> {
    const { driver, records } = this.#controls;
    const record = await records.current();
    driver.guard(() => {
      if (record === this.record && this.#leafId === driver.session.ctx.sessionManager.getLeafId()) return;
      this.record = record;
      this.outline = this.#read(false);
    });
  }

  #read(isFirst: boolean): Outline {
    const { driver, drops, pins } = this.#controls;
    const contents = contentsOf(driver, this.record?.parts ?? []);
    if (isFirst) drops.noteListed(contents.largest);
    const outline = driver.engine.outline(driver.facts(), contents);
    this.#leafId = driver.session.ctx.sessionManager.getLeafId();
    this.#pinNumbers = pins.numbers();
    this.fixtures = this.#fixturesIn(outline);
    this.runs = this.#runsIn(outline);
    return outline;
  }

  #fixturesIn({ fillings }: Outline): Fixture[] {
    const { compaction } = this.#controls.driver.session.branch;
    if (!compaction || isEmptyUndo(compaction)) return [];
    const fixture = (kind: Fixture["kind"], text: string): Fixture => {
      return { kind, id: kind, text, tokens: fillings.find(({ filler }) => filler === kind)?.tokens ?? 0 };
    };
    const record = this.record && textOfRecord(this.record).trim();
    return [
      fixture("summary", String(compaction.summary)),
      ...(record === "" ? [] : [fixture("record", record ?? "")]),
    ];
  }

  #runsIn({ firstRow, sizes }: Outline): Run[] {
    const { branch } = this.#controls.driver.session;
    const runs: Run[] = [];
    for (const [offset, tokens] of sizes.entries()) {
      const row = firstRow + offset;
      const id = branch.entries[row]?.id ?? "";
      const message = branch.undroppedAt(row).at(-1);
      if (!message || !roleOf(message) || (tokens === 0 && !branch.isDropped(id))) continue;
      const step: Step = { kind: "step", id, row, tokens, message };
      const prompt = message.role === "user" ? step : undefined;
      let run = runs.at(-1);
      if (prompt || !run) {
        run = { kind: "run", id: `run ${id}`, prompt, tokens: 0, steps: [] };
        runs.push(run);
      }
      run.tokens += tokens;
      const isBareCall =
        message.role === "assistant" && tokens < LEAST_CALL_TOKENS && !contentText(message.content).trim();
      if (!isBareCall) run.steps.push(step);
    }
    return runs;
  }

  get isBusy(): boolean {
    const { driver } = this.#controls;
    return driver.guard(() => !driver.session.ctx.isIdle() || driver.step?.holds === true) ?? true;
  }

  describe({ row }: Step): ContextItem | undefined {
    return itemAt(this.#controls.driver.session.branch, row);
  }

  numberOf({ id }: Step): number | undefined {
    return this.#controls.drops.numberOf(id);
  }

  isDropped({ id }: Step): boolean {
    return this.#controls.driver.session.branch.isDropped(id);
  }

  /** Those that a drop would make smaller, or has. */
  resultsOf(item: Item): Step[] {
    const steps = item.kind === "run" ? item.steps : item.kind === "step" ? [item] : [];
    const isResult = ({ message }: Step): boolean => message.role === "toolResult" || message.role === "bashExecution";
    return steps.filter((step) => isResult(step) && (step.tokens > LINE_TOKENS || this.isDropped(step)));
  }

  textOf(item: Item): string {
    if (item.kind === "run") return item.prompt ? this.textOf(item.prompt) : "";
    if (item.kind !== "step") return item.text;
    const { message } = item;
    if (message.role === "toolResult")
      return `${message.toolName} ${this.describe(item)?.detail}\n\n${textOf(message)}`;
    if (message.role !== "assistant") return textOf(message);
    const calls = toolCalls(message).map((call) => `${call.name}\n${textOf({ ...message, content: [call] })}`);
    return [textOf({ ...message, content: message.content.filter(({ type }) => type !== "toolCall") }), ...calls]
      .join("\n\n")
      .trim();
  }

  freedBy(steps: Step[]): number {
    return freedByDropping(steps.map(({ tokens }) => tokens));
  }

  freedUpTo({ row }: Step): number | undefined {
    const { driver } = this.#controls;
    return driver.guard(() => driver.engine.freedUpTo(driver.facts(), row)) ?? undefined;
  }

  pinNumberOf(prompt: Step): number | undefined {
    return this.#pinNumbers.get(typedText(prompt));
  }

  /** This and the next two return what to tell the user. */
  togglePin(prompt: Step): string {
    const { pins } = this.#controls;
    const number = this.pinNumberOf(prompt);
    const { text } = number ? pins.withdraw(number) : pins.add(typedText(prompt));
    this.#pinNumbers = pins.numbers();
    return text;
  }

  drop(steps: Step[]): string {
    const items = steps.flatMap((step) => {
      const item = this.describe(step);
      return item ? { ...item, id: step.id } : [];
    });
    return this.#controls.drops.drop(items);
  }

  bringBack(steps: Step[]): string {
    return this.#controls.drops.bringBack(steps.map(({ id }) => id));
  }
}

export function typedText({ message }: Step): string {
  const text = textOf(message);
  return (asTyped(text) ?? text).trim();
}
