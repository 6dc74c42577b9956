//! What the user, the providers and other extensions do. `pi` and `host` answer as Pi and the host would.

use super::audit::{Audit, has_text, summary_text};
use super::branch::{Branch, OVERHEAD, RATIO};
use super::census::Census;
use super::pi::{Compacting, Run, Stage};
use crate::arbiter::Arbiter;
use crate::command::set_limit;
use crate::moment::Known;
use crate::protocol::*;
use crate::settings::{IdleDelay, SummaryMethod};
use std::collections::{HashMap, HashSet};

/// The fourth is local, and the fifth's provider takes less than half of what it declares.
pub const WINDOWS: [f64; 5] = [1e6, 64e3, 16e3, 32e3, 200e3];

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Prompt,
    Paste(u32),
    /// Another extension starts a run, whatever Pi is doing.
    Wake,
    /// An answer and a tool result of this size, and then the boundary.
    Turn(u32),
    SlowTurn(u32),
    LastTurn,
    FailedTurn(Ending),
    Request {
        alone: bool,
    },
    /// The summary request in flight ends, be it ours or Pi's.
    Answer(SummaryEnding),
    Blank,
    /// A request that has ended or was aborted answers once more.
    Echo,
    Escape,
    Abort,
    Choose {
        model: usize,
        explicit: bool,
    },
    Confirm(bool),
    Wait(u32),
    Edit(usize),
    /// A filter takes something out of the newest prompt.
    Hide,
    Navigate(usize),
    Resume,
    PiCompacts,
    Revise(Revision),
    Handoff,
    /// The user keeps the brief, or calls the handoff off.
    Review(bool),
    /// Up to the prompt that lies this many back.
    CompactUpTo(usize),
    Limit(&'static str),
    Append(RowKind),
    CacheExpires,
    Neighbour(Meddling),
    Flip(Switchable),
}

/// What another extension does at its next chance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meddling {
    Drafts,
    /// It leaves its hook only when a summary request would be answered.
    Dawdles,
    Writes,
    WritesBlank,
    Amends,
    Cancels,
}

#[derive(Clone, Copy, Debug)]
pub enum Switchable {
    Compaction,
    Queue,
    RepeatableRequest,
    SummaryModel,
    Shadow,
    Terminal,
    Patience,
}

/// What stays the same for a whole session.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub prepare: bool,
    pub rescue: bool,
    pub has_ui: bool,
    pub has_defaults: bool,
    /// Another extension writes every summary.
    pub has_summarizer: bool,
    pub summary: Option<SummaryMethod>,
    pub idle: (Option<bool>, IdleDelay, f64),
    pub cache_read_price: Option<f64>,
    pub reasoning: Option<ReasoningRule>,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            prepare: true,
            rescue: true,
            has_ui: true,
            has_defaults: false,
            has_summarizer: false,
            summary: None,
            idle: (None, IdleDelay::Minutes(5.0), 50e3),
            cache_read_price: None,
            reasoning: None,
        }
    }
}

#[derive(Default)]
pub struct World {
    pub setup: Setup,
    pub arbiter: Arbiter,
    pub known: Known,
    pub facts: Facts,
    pub branch: Branch,
    pub run: Run,
    pub compacting: Option<Compacting>,
    pub audit: Audit,
    pub census: Census,
    pub steps: Vec<Step>,
    /// What happened, in a word or two each.
    pub story: Vec<String>,
    pub question: Option<u32>,
    /// The brief that is open in the editor.
    pub brief: Option<String>,
    /// The model whose switch the user has confirmed, and not chosen against since.
    pub wanted_model: Option<String>,
    pub asked_model: String,
    pub limits: HashMap<String, &'static str>,
    /// The size of a prompt that has been submitted, and whether the arbiter has heard of it.
    pub prompt: Option<(f64, bool)>,
    pub meddling: Option<Meddling>,
    /// The user or a neighbour has stood in the way since the last answer that came through.
    pub was_hindered: bool,
    pub is_traced: bool,
    pub last_ending: Ending,
    /// Pi has used its one recovery from an overflow.
    pub has_recovered: bool,
    pub is_stopped: bool,
    pub was_run_stopped: bool,
    pub was_requested: bool,
    pub idle_compactions: u32,
    pub failed_here: bool,
    pub shelved: Option<(u32, Shelved)>,
    pub paid_requests: u32,
    pub ended: Option<Part>,
    /// The models that the user has sent anything with.
    pub addressed: HashSet<String>,
    ids: usize,
}

impl World {
    pub fn new(setup: Setup) -> Self {
        let mut world = Self { setup, ..Self::default() };
        world.facts = Facts {
            model: world.model(0),
            compaction_enabled: true,
            has_ui: setup.has_ui,
            can_repeat_request: true,
            could_repeat_request: true,
            has_file: true,
            silence_limit_ms: f64::INFINITY,
            others_listen: setup.has_summarizer,
            ..Facts::default()
        };
        let Known { settings, idle_settings: idle, .. } = &mut world.known;
        settings.prepare = setup.prepare;
        settings.rescue = setup.rescue;
        settings.summary = setup.summary;
        (idle.enabled, idle.delay, idle.token_threshold) = setup.idle;
        idle.is_set = idle.enabled.is_some();
        world.push(RowKind::System, OVERHEAD, None);
        world.send(Event::SessionStarted);
        world
    }

    pub fn model(&self, number: usize) -> Model {
        let tier = |cache_read| PriceTier { above: 0.0, input: 1.0, output: 5.0, cache_read, cache_write: 1.25 };
        Model {
            key: format!("p/{number}"),
            window: WINDOWS[number],
            keep_recent: 20e3,
            reserve: 16_384.0,
            default_keep_recent: self.setup.has_defaults.then_some(20e3),
            default_reserve: self.setup.has_defaults.then_some(16_384.0),
            cache_lifetime_ms: Some(300e3),
            is_local: number == 3,
            prices: if number == 3 { Vec::new() } else { self.setup.cache_read_price.map(tier).into_iter().collect() },
            ..Model::default()
        }
    }

    pub fn real_window(&self) -> f64 {
        if self.facts.model.window == WINDOWS[4] { 90e3 } else { self.facts.model.window }
    }

    pub fn is_idle(&self) -> bool {
        self.run == Run::None && self.compacting.is_none()
    }

    pub fn step(&self) -> &Step {
        self.steps.last().unwrap()
    }

    pub fn play(&mut self, ops: impl IntoIterator<Item = Op>) -> &mut Self {
        for op in ops {
            self.apply(op);
            self.go_on();
        }
        self
    }

    fn apply(&mut self, op: Op) {
        let is_free = self.is_idle();
        let is_asking = self.run == Run::Asking;
        match op {
            Op::Prompt => self.apply(Op::Paste(20)),
            Op::Paste(tokens) if self.run == Run::None && self.prompt.is_none() => {
                self.prompt = Some((tokens.into(), false));
                self.idle_compactions = 0;
                self.is_stopped = false;
            }
            Op::Wake if self.run == Run::None && self.prompt.is_none() && !self.step().holds => {
                self.start_run(RowKind::Aside, 20.0)
            }
            Op::Turn(tokens) if is_asking => self.turn(Ending::Complete, Some(tokens.into()), 0, true),
            Op::SlowTurn(seconds) if is_asking => self.turn(Ending::Complete, Some(2000.0), seconds, true),
            Op::LastTurn if is_asking => self.turn(Ending::Complete, None, 0, false),
            Op::FailedTurn(ending) if is_asking => self.turn(ending, None, 0, false),
            Op::Request { alone } if is_asking && self.branch.size() <= self.real_window() => {
                let continuation = format!("Go on {}", self.steps.len());
                self.audit.continuations.insert(continuation.clone());
                self.send(Event::Requested { instructions: None, continuation: Some(continuation) });
                self.turn(Ending::Complete, Some(10.0), 0, !alone);
            }
            Op::Answer(ending) => self.answer(ending, None),
            Op::Blank => self.answer(SummaryEnding::Complete, Some(Fault::Blank)),
            Op::Echo => {
                if let Some(part) = self.ended.clone() {
                    self.deliver(&part, SummaryEnding::Complete, "Echo".into(), None);
                }
            }
            Op::Escape => self.stop(false, false),
            Op::Abort => self.stop(true, false),
            Op::Choose { model, explicit } if self.model(model).key != self.facts.model.key => {
                let outgoing = self.facts.model.clone();
                let key = self.model(model).key;
                self.wanted_model.take_if(|wanted| *wanted != key);
                self.asked_model = key.clone();
                self.was_hindered = true;
                self.set_model(&key);
                self.send(Event::ModelChosen { outgoing, explicit });
            }
            Op::Confirm(yes) => {
                let Some(switch_id) = self.question.take() else { return };
                self.wanted_model = yes.then(|| self.asked_model.clone());
                self.send(Event::SwitchAnswered { switch_id, yes: Some(yes) });
            }
            Op::Wait(seconds) => self.wait(seconds),
            Op::Edit(back) if self.compacting.is_none() && matches!(self.run, Run::None | Run::Asking) => {
                let is_message = |&index: &usize| has_text(&self.branch.edited[index]);
                let Some(index) = (0..self.branch.rows.len()).rev().filter(is_message).nth(back) else { return };
                self.was_hindered = true;
                self.push(RowKind::Replacement, 10.0, Some(index));
            }
            Op::Hide if self.compacting.is_none() && self.run == Run::Asking => {
                let Some(index) = self.branch.rows.iter().rposition(|row| row.kind == RowKind::User) else { return };
                // From the fourth time on it counts as pruning.
                if self.branch.rows.iter().filter(|row| row.kind == RowKind::Hiding).count() < 3 {
                    self.was_hindered = true;
                    self.push(RowKind::Hiding, 0.0, Some(index));
                }
            }
            Op::Navigate(back) if self.run == Run::None && self.compacting.is_none() => {
                let is_prompt = |&index: &usize| self.branch.rows[index].kind == RowKind::User;
                let Some(keep) = (0..self.branch.rows.len()).rev().filter(is_prompt).nth(back) else { return };
                let touched = |row: &Row| match row.kind {
                    RowKind::Hiding => None,
                    kind if kind.is_compaction() => Some(0),
                    _ => self.branch.index_of(row.target.as_ref()),
                };
                let first_touched = self.branch.rows[keep..].iter().filter_map(touched).fold(keep, usize::min);
                self.branch.keep(keep);
                self.known.history.sync(keep, Vec::new());
                self.audit.rewrites.push(first_touched);
                self.idle_compactions = 0;
                self.send(Event::Navigated { totals: Totals::default() });
            }
            Op::Resume if self.run == Run::None && self.compacting.is_none() => {
                self.send(Event::Shutdown);
                assert!(self.audit.live.is_none(), "9: a request outlives the session");
                self.arbiter = Arbiter::default();
                self.prompt = None;
                self.ended = None;
                self.idle_compactions = 0;
                self.audit.continuations.clear();
                self.is_stopped = false;
                self.send(Event::SessionStarted);
                if let Some((row, prepared)) = self.shelved.take() {
                    self.send(Event::SummaryFound { row, shelved: prepared, is_outdated: false });
                }
            }
            Op::PiCompacts => {
                self.stop(true, true);
                if self.compacting.is_none() {
                    self.compact(Cause::Manual, false);
                }
            }
            Op::Revise(revision) => drop(self.send(Event::Revised { revision, text: Some("Mine".into()) })),
            Op::Handoff => drop(self.send(Event::HandoffAsked { goal: "Build it".into() })),
            Op::Review(keeps) => {
                let Some(brief) = self.brief.take() else { return };
                self.send(Event::BriefReviewed { text: keeps.then_some(brief) });
            }
            Op::CompactUpTo(back) => {
                let is_prompt = |&index: &usize| self.branch.rows[index].kind == RowKind::User;
                let mut prompts = (self.branch.first_kept()..self.branch.rows.len()).rev().filter(is_prompt);
                let Some(row) = prompts.nth(back) else { return };
                self.send(Event::CutChosen { row: row as u32 });
            }
            Op::Limit(typed) => self.choose_limit(typed),
            Op::Append(kind) if self.run == Run::None && self.compacting.is_none() => self.push(kind, 10.0, None),
            Op::CacheExpires if is_free && self.send(Event::CacheExpiring) == Verdict::Pass => {
                self.apply(Op::Append(RowKind::CacheRefresh));
            }
            Op::Neighbour(meddling) => (self.meddling, self.facts.others_listen) = (Some(meddling), true),
            Op::Flip(fact) => self.flip(fact),
            _ => {}
        }
    }

    fn choose_limit(&mut self, typed: &'static str) {
        let facts = self.known.adapted(self.arbiter.lessons(), self.facts.clone());
        self.known.settings.limits.overrides.remove(&facts.model.key);
        set_limit(&mut self.known, &self.arbiter, &facts, typed);
        self.addressed.insert(facts.model.key.clone());
        self.limits.insert(facts.model.key, typed);
        self.send(Event::Tick);
    }

    fn flip(&mut self, fact: Switchable) {
        let writer = self.model(1);
        let facts = &mut self.facts;
        match fact {
            Switchable::Compaction => (facts.compaction_enabled, self.was_hindered) = (!facts.compaction_enabled, true),
            Switchable::Queue => facts.has_queued_messages ^= true,
            Switchable::RepeatableRequest => {
                facts.can_repeat_request ^= true;
                facts.could_repeat_request = facts.can_repeat_request;
            }
            Switchable::SummaryModel => facts.summary_model = facts.summary_model.is_none().then_some(writer),
            Switchable::Shadow => {
                (facts.would_change_resume, facts.is_overtaken) =
                    (!facts.is_overtaken, facts.would_change_resume && !facts.is_overtaken)
            }
            Switchable::Terminal => facts.has_terminal = facts.has_ui && !facts.has_terminal,
            Switchable::Patience => {
                facts.silence_limit_ms = if facts.silence_limit_ms == 300e3 { f64::INFINITY } else { 300e3 }
            }
        }
    }

    pub fn wait(&mut self, seconds: u32) {
        self.facts.now += f64::from(seconds) * 1000.0;
        if self.step().wake_at.is_some_and(|at| at <= self.facts.now) {
            self.send(Event::Tick);
        }
    }

    pub fn row(&mut self, kind: RowKind, tokens: f64, target: Option<usize>) -> Row {
        self.ids += 1;
        let estimate = tokens / RATIO;
        let target = target.and_then(|index| self.branch.rows.get(index));
        let digest = if kind == RowKind::System { 0.0 } else { (estimate * 4.0).round() };
        let target = target.map(|row| row.id.clone());
        Row { id: self.ids.to_string(), kind, at: self.facts.now, estimate, digest, target, ..Row::default() }
    }

    pub fn push(&mut self, kind: RowKind, tokens: f64, target: Option<usize>) {
        self.audit.rewrites.extend(target);
        let row = self.row(kind, tokens, target);
        self.store(row);
    }

    pub fn store(&mut self, row: Row) {
        self.census.count(&row.kind);
        self.known.history.push(row.clone());
        self.branch.push(row);
    }

    pub fn set_model(&mut self, key: &str) {
        self.facts.model = self.model(key[2..].parse().unwrap());
        self.push(RowKind::ModelChange, 0.0, None);
    }

    fn answer(&mut self, ending: SummaryEnding, fault: Option<Fault>) {
        match self.compacting.map(|compacting| compacting.stage) {
            Some(Stage::Writing) => return self.pi_was_answered(ending, fault),
            Some(Stage::WithOthers) => return self.others_answer(),
            Some(Stage::WithUs) | None => {}
        }
        let Some(part) = self.audit.live.take() else { return };
        if ending == SummaryEnding::Complete && fault.is_none() {
            self.audit.accepted(&part);
        } else if ending == SummaryEnding::Failed && !part.cached && part.model == self.facts.model.key {
            self.failed_here = matches!(self.run, Run::AfterTurn { .. }) && self.facts.summary_model.is_none();
        }
        self.ended = Some(part.clone());
        self.deliver(&part, ending, summary_text(&part), fault);
    }

    pub fn deliver(&mut self, part: &Part, ending: SummaryEnding, text: String, fault: Option<Fault>) {
        self.census.count(&ending);
        let spending = Spending { cache_read: 1.0, cost: 1.0, ..Spending::default() };
        self.send(Event::PartReturned { part_id: part.id, model: part.model.clone(), ending, text, spending, fault });
    }
}
