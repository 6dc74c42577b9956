// One long session in real Pi. A seed picks what happens; timing is the machine's.
import { statSync } from "node:fs";
import { join } from "node:path";
import { assert, controls, entriesOnDisk, holdTurn, pause, prose, seeded, SessionFile } from "../rig/index.ts";
import { Rig } from "../rig/rig.ts";

const SUMMARY_FAULTS = [
  { status: 429 },
  { status: 500 },
  { text: "Half", drop: true },
  { text: "" },
  { text: "Half", isCutOff: true },
];
const SUMMARY = `## Goal\n## Progress\n${prose(600)}`;
const LIE = "I am sorry, but I cannot help with that.";
/** What a summarizer that is down, lying or slow answers for a whole stretch. */
const OUTAGES = [{ status: 500 }, { text: LIE }, { text: SUMMARY, delay: 400 }];
const OUTAGE_TURNS = 40;
const SETTINGS = {
  piAutocompact: { defaultLimit: "50k", modelLimits: { "loopback/org/mid": "auto" } },
  idleCompaction: { idleMinutes: 60, tokenThreshold: "30k" },
};

/** The compactions of a branch that no revision has replaced, oldest first. */
function inForce(branch) {
  const stack = [];
  for (const entry of branch.filter(({ type }) => type === "compaction")) {
    const revision = entry.details?.piAutocompact?.revision;
    if (revision) stack.pop();
    if (revision !== "undo" && revision !== "restore") stack.push(entry);
  }
  return stack;
}

export class Soak {
  prompts = [];
  /** The prompts that the model has seen. */
  delivered = new Set();
  done = {};
  /** The edits, redos and undos that were made. */
  revised = {};
  handoffCuts = new Set();

  async start(version, seed) {
    this.random = seeded(seed);
    this.rig = (await new Rig(version).start()).settings(SETTINGS).extension(controls);
    this.rig.extensions.push(join(import.meta.dirname, "probe.ts"));
    // V8 would otherwise grow its nursery by tens of megabytes, whatever we do.
    this.rig.env.NODE_OPTIONS = "--expose-gc --max-semi-space-size=2";
    // And glibc would hold on to freed blocks.
    Object.assign(this.rig.env, { MALLOC_ARENA_MAX: "1", MALLOC_MMAP_THRESHOLD_: "32768" });
    const { provider } = this.rig;
    const faults = seeded(seed + 1);
    provider.keepsText = false;
    provider.onRequest = ({ kind, messages, text: whole }) => {
      if (kind === "agent") this.lastText = whole;
      const ids = messages.flatMap(
        ({ role, text }) => (role === "user" && kind === "agent" && text.match(/^PROMPT-\d+/)) || [],
      );
      // A doubtful text may stay, but never alone.
      this.sawLie ||= kind === "agent" && whole.includes(LIE) && !whole.includes("No model wrote this summary");
      this.sawDouble ||= new Set(ids).size < ids.length;
      ids.forEach((id) => this.delivered.add(id));
    };
    provider.summarize = () =>
      this.outage ?? (faults.below(8) ? { text: SUMMARY, delay: faults.below(60) } : faults.pick(SUMMARY_FAULTS));
    this.files = [200, 1000, 2000, 3000, 6000].map((tokens) => this.rig.read(tokens));
    this.args = this.rig.resume(new SessionFile().chat(1, 10));
    await this.open();
    return this;
  }

  async open(...more) {
    this.pi = await this.rig.rpc(...this.args, ...more);
    this.pi.keeps = (event) =>
      /^(agent_settled|extension_|compaction_)/.test(event.type) && event.method !== "setStatus";
  }

  nextPrompt() {
    return this.prompts[this.prompts.push(`PROMPT-${this.prompts.length}`) - 1];
  }

  script(turns, ...then) {
    const { below, pick } = this.random;
    this.rig.provider.script = [
      ...Array.from({ length: below(turns) }, () => ({ calls: [pick(this.files)] })),
      ...then,
    ];
  }

  async quiet() {
    await this.pi.until(async () => {
      const { isStreaming, isCompacting } = await this.pi.send("get_state");
      return !isStreaming && !isCompacting;
    });
  }

  /** Starts a run and stops it at a request. `end` lets it go on. */
  async midRun(act) {
    this.script(8);
    const turn = holdTurn(this.rig.provider, { calls: [this.files[0]] });
    const run = this.pi.prompt(this.nextPrompt(), { patienceMs: 20_000 });
    await turn.reached;
    await act(turn.release);
    turn.release();
    await run;
  }

  async choose(model) {
    const asked = this.pi.ui("confirm").length;
    let isOver = false;
    const chosen = this.pi.setModel(model).then(() => (isOver = true));
    await this.pi.until(() => isOver || this.pi.ui("confirm").length > asked);
    if (!isOver) (await this.pi.question()).answer(this.random.below(5) > 0);
    return { chosen };
  }

  async branch() {
    const { entries, leafId } = await this.pi.send("get_entries");
    const byId = new Map(entries.map((entry) => [entry.id, entry]));
    const branch = [];
    for (let entry = byId.get(leafId); entry; entry = byId.get(entry.parentId)) branch.push(entry);
    return branch.reverse();
  }

  async pins() {
    const listed = await this.pi.command("/autocompact pins");
    return Array.from(listed.matchAll(/(\d+)\. (RULE-\d+\.)/g), ([, number, text]) => ({ number, text }));
  }

  /** Makes an edit, a redo or an undo, and checks the cut, the record, recall and the totals against the branch. */
  async revise(revision, act) {
    await this.quiet();
    const before = await this.branch();
    const said = await act();
    const after = await this.branch();
    const isRevision = (entry) => entry.details?.piAutocompact?.revision === revision;
    const made = after.slice(before.length).find(isRevision);
    if (!made) return assert.match(said, /^warning: /m, `${revision} did nothing and did not say why`);
    this.revised[revision] = (this.revised[revision] ?? 0) + 1;

    const [top, beneath] = inForce(before).reverse();
    const expected = revision === "undo" ? beneath : top;
    const cut = after.findIndex(({ id }) => id === made.firstKeptEntryId);
    const gone = after.slice(0, cut).filter(({ message }) => message?.role === "user");
    if (expected) assert.equal(made.firstKeptEntryId, expected.firstKeptEntryId ?? expected.id);
    else assert.deepEqual(gone, []);
    if (revision === "undo" && beneath) assert.equal(made.summary, beneath.summary);

    const shown = await this.pi.command("/autocompact summary");
    const recorded = new Set(shown.match(/(?<=^\[User\] )PROMPT-\d+$/gm));
    const handoff = inForce(after).findLast(({ firstKeptEntryId }) => this.handoffCuts.has(firstKeptEntryId));
    const sinceHandoff = after.slice(
      Math.max(
        0,
        after.findIndex(({ id }) => id === handoff?.firstKeptEntryId),
      ),
    );
    const goneTexts = gone
      .filter((entry) => sinceHandoff.includes(entry))
      .map(({ message }) => message.content[0].text)
      .filter((text) => text.startsWith("PROMPT-"));
    assert.ok(
      [...recorded].every((text) => goneTexts.includes(text)),
      "the record repeats a prompt of the context",
    );
    assert.ok(
      goneTexts.slice(-1).every((text) => recorded.has(text)),
      "the record lacks the newest compacted prompt",
    );
    for (const entry of [gone.at(-1), after.slice(cut).find(({ message }) => message?.role === "user")]) {
      const answer = entry && (await this.pi.command(`/autocompact recall ${entry.id}`));
      if (entry) assert.equal(answer.includes("among the recent messages"), !gone.includes(entry), answer);
    }
    const compactions = after.filter((entry) => entry.type === "compaction" && !entry.details?.piAutocompact?.revision);
    assert.match(await this.pi.command("/autocompact"), new RegExp(`This session +${compactions.length} compaction`));
  }

  episodes = {
    work: () => (this.script(30), this.pi.prompt(this.nextPrompt())),
    request: () => {
      const beside = this.random.below(2) ? [this.files[0]] : [];
      this.script(8, { calls: [["request_compaction", { continuationPrompt: "Carry on." }], ...beside] });
      return this.pi.prompt(this.nextPrompt());
    },
    idle: async () => {
      this.rig.settings({ ...SETTINGS, idleCompaction: { ...SETTINGS.idleCompaction, idleMinutes: 0.0005 } });
      await this.episodes.work();
      await pause(150);
      this.rig.settings(SETTINGS);
    },
    switch: async () => {
      for (const model of ["big", this.random.pick(["small", "tiny", "org/mid"])])
        await (
          await this.choose(model)
        ).chosen;
      await this.episodes.work();
      if ((await this.pi.model()) === "tiny") await this.pi.setModel("big");
    },
    switchInRun: () => this.midRun(() => this.choose("small")),
    queue: () =>
      this.midRun(() => this.pi.send(this.random.pick(["steer", "follow_up"]), { message: this.nextPrompt() })),
    abort: () => this.midRun(async (end) => (end(), await pause(this.random.below(20)), this.pi.send("abort"))),
    fault: () => (this.script(8, this.random.pick(SUMMARY_FAULTS.slice(0, 3))), this.pi.prompt(this.nextPrompt())),
    outage: async () => {
      const { provider } = this.rig;
      await (
        await this.choose("small")
      ).chosen;
      await this.pi.command(`/autocompact ${this.random.pick(["off", "40k"])}`);
      this.outage = OUTAGES[this.done.outage % OUTAGES.length];
      const paid = provider.summaries.length;
      await this.pi.attempt("compact");
      provider.script = [...Array(OUTAGE_TURNS).fill({ calls: [this.files[2]] }), { text: "Through." }];
      await this.pi.prompt(this.nextPrompt());
      assert.equal(await this.pi.answer(), "Through.", "the run did not outlast its summarizer");
      assert.ok(provider.summaries.length - paid <= OUTAGE_TURNS / 2, "the outage ran up a bill");
      this.outage = undefined;
      await this.pi.command("/autocompact default");
    },
    recall: () => (
      this.script(2, { calls: [["recall_history", { query: "quick fox" }]] }),
      this.pi.prompt(this.nextPrompt())
    ),
    pin: async () => {
      const [oldest, ...others] = await this.pins();
      await this.pi.command(
        others.length > 1 ? `/autocompact unpin ${oldest.number}` : `/autocompact pin RULE-${this.prompts.length}.`,
      );
    },
    drop: async () => {
      const [, number] = (await this.pi.command("/autocompact context")).match(/^(\d)\. +[\d,]+ +read /m) ?? [];
      if (number) assert.match(await this.pi.command(`/autocompact drop ${number}`), /^info: Dropped|dropped already/);
      if (!this.random.below(3)) await this.pi.command("/autocompact undrop");
    },
    compact: () => this.pi.attempt("compact"),
    edit: () => this.revise("edit", () => this.pi.edit(() => `EDITED-${this.prompts.length}`)),
    redo: () => this.revise("rewrite", () => this.pi.command("/autocompact redo the tests")),
    undo: () =>
      this.revise("undo", async () => {
        const said = await this.pi.command("/autocompact undo");
        if (!said.includes("larger window")) return said;
        // What a small model compacted seldom fits it again, so take the refusal's advice.
        await this.pi.setModel("big");
        return this.pi.command("/autocompact undo");
      }),
    handoff: async () => {
      await this.quiet();
      const review = this.random.below(4) ? (brief) => brief : () => undefined;
      if (!(await this.pi.edit(review, "/autocompact handoff The next phase")).includes("Handoff: ")) return;
      this.handoffCuts.add((await this.branch()).findLast(({ type }) => type === "compaction").firstKeptEntryId);
      await this.episodes[this.random.pick(["work", "kill"])]();
      assert.deepEqual(this.lastText.match(/PROMPT-\d+/g), [this.prompts.at(-1)], "a prompt outlived a handoff");
      await this.episodes[this.random.pick(["undo", "fork", "work"])]();
    },
    tree: async () => {
      const answers = (await this.branch()).filter(({ message }) => message?.stopReason === "stop");
      await this.pi.command(`/do-tree ${this.random.pick(answers.slice(-6)).id}`);
    },
    fork: async () => {
      const prompt = (await this.branch()).findLast(({ message }) => message?.role === "user");
      await this.pi.send("fork", { entryId: prompt.id });
      await this.episodes[this.random.pick(["edit", "redo", "undo"])]();
      await this.quiet();
      await this.pi.send("switch_session", { sessionPath: this.rig.sessionPath });
    },
    reload: () => this.pi.command("/do-reload"),
    kill: async () => {
      this.script(8);
      const turn = holdTurn(this.rig.provider, {});
      await this.pi.send("prompt", { message: this.nextPrompt() });
      await turn.reached;
      this.pi.child.kill("SIGKILL");
      await this.pi.exited;
      await this.open();
    },
  };

  /** Plays one episode, and then shows that the session goes on. */
  async play(name) {
    this.done[name] = (this.done[name] ?? 0) + 1;
    await this.episodes[name]();
    await this.quiet();
    this.rig.provider.script = [{ text: `Alive ${this.prompts.length}` }];
    await this.pi.prompt(this.nextPrompt());
    assert.equal(await this.pi.answer(), `Alive ${this.prompts.length - 1}`, `after ${name}`);
    for (const { text } of await this.pins())
      assert.equal(this.lastText.split(text).length, 2, `${text} after ${name}`);
  }

  /** In MB. The file's size stands for what Pi itself has to keep. */
  async memory() {
    const used = JSON.parse((await this.pi.command("/memory")).slice("info: ".length));
    return { ...used, file: statSync(this.rig.sessionPath).size / 2 ** 20 };
  }

  /** Returns the number of compactions by trigger. */
  check() {
    const entries = entriesOnDisk(this.rig.sessionPath);
    const stored = entries.flatMap(
      ({ message }) => (message?.role === "user" && message.content[0].text.match(/^PROMPT-\d+/)) || [],
    );
    assert.deepEqual(stored, this.prompts, "a prompt was lost, doubled or overtaken");
    assert.ok(!this.sawLie, "a request held a refused summary");
    assert.ok(!this.sawDouble, "a request held a prompt twice");
    assert.deepEqual(
      this.prompts.filter((prompt) => !this.delivered.has(prompt)),
      [],
      "the model never saw these",
    );
    assert.ok(!this.rig.provider.refusals.includes("unpaired tool call"));
    for (const pi of this.rig.processes) {
      assert.deepEqual(
        [pi.all("extension_error"), pi.stderr, pi.notices.filter((text) => text.includes("internal error"))],
        [[], "", []],
      );
    }
    const triggers = Map.groupBy(
      entries.filter((entry) => entry.customType === "pi-autocompact"),
      ({ data }) => data.trigger,
    );
    return {
      all: entries.filter((entry) => entry.type === "compaction").length,
      ...Object.fromEntries([...triggers].map(([name, notes]) => [name, notes.length])),
    };
  }
}
