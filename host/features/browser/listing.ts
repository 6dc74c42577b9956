// The browser's rows: which runs are open, what is marked, the order, and the search.

import type { ContextModel, Item, Run, Step } from "./model.ts";

export interface Row {
  item: Item;
  /** The run that it is, or belongs to. */
  run?: Run;
}

export class Listing {
  readonly #model: ContextModel;
  readonly #open = new Set<string>();
  readonly #marked = new Set<string>();
  /** Each row's text in lower case, once a search has needed it. */
  readonly #texts = new Map<string, string>();
  isBySize = false;
  query = "";
  rows: Row[] = [];
  cursor = 0;

  constructor(model: ContextModel) {
    this.#model = model;
    this.update();
  }

  get current(): Row | undefined {
    return this.rows[this.cursor];
  }

  /** Call it after any change. The cursor stays on its item. */
  update(): void {
    const { fixtures, runs } = this.#model;
    const was = this.current;
    const inOrder = <One extends Item>(items: One[]): One[] =>
      this.isBySize ? items.toSorted((a, b) => b.tokens - a.tokens) : items;
    const rowsOf = (run: Run): Row[] => {
      const steps = this.isOpen(run) ? inOrder(this.#stepsOf(run)) : [];
      return this.query && steps.length === 0 ? [] : [run, ...steps].map((item) => ({ item, run }));
    };
    this.rows = [
      ...fixtures.filter((item) => this.#matches(item)).map((item) => ({ item })),
      ...inOrder(runs).flatMap(rowsOf),
    ];
    const positionOf = (id: string | undefined): number => this.rows.findIndex(({ item }) => item.id === id);
    this.cursor = Math.max(positionOf(was?.item.id), positionOf(was?.run?.id), 0);
  }

  #stepsOf(run: Run): Step[] {
    return run.steps.filter((step) => this.#matches(step));
  }

  #matches(item: Item): boolean {
    if (!this.query) return true;
    const text = this.#texts.get(item.id) ?? this.#model.textOf(item).toLowerCase();
    if (item.kind === "step") this.#texts.set(item.id, text);
    return text.includes(this.query.toLowerCase());
  }

  /** A search opens every run that it finds something in. */
  isOpen(run: Run): boolean {
    return this.query !== "" || this.#open.has(run.id);
  }

  setOpen(run: Run, isOpen: boolean): void {
    if (isOpen) this.#open.add(run.id);
    else this.#open.delete(run.id);
    this.update();
  }

  /** During a search, only those that it has found. */
  resultsOf(item: Item): Step[] {
    return this.#model.resultsOf(item).filter((step) => this.#matches(step));
  }

  isMarked({ id }: Step): boolean {
    return this.#marked.has(id);
  }

  /** Those that a compaction has taken meanwhile no longer count. */
  get marked(): Step[] {
    return this.#marked.size === 0
      ? []
      : this.#model.runs.flatMap(({ steps }) => steps.filter((step) => this.isMarked(step)));
  }

  toggleMarks(steps: Step[]): void {
    const areMarked = steps.every((step) => this.isMarked(step));
    for (const { id } of steps)
      if (areMarked) this.#marked.delete(id);
      else this.#marked.add(id);
  }

  clearMarks(): void {
    this.#marked.clear();
  }
}
