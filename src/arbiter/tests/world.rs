//! Sends the arbiter events in the orders that Pi can, and does what it says.

use super::audit::{Audit, summary_text};
use crate::arbiter::Arbiter;
use crate::command::set_limit;
use crate::context::{Context, cut};
use crate::moment::Known;
use crate::protocol::*;
use std::collections::HashMap;

pub const WINDOWS: [f64; 3] = [1e6, 64e3, 16e3];
const OVERHEAD: f64 = 2000.0;
/// Real tokens per estimated one.
const RATIO: f64 = 1.25;

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Prompt,
    /// An answer and a tool result of this size, and then the boundary.
    Turn(u32),
    LastTurn,
    Request {
        alone: bool,
    },
    /// The summary request in flight ends, be it ours or Pi's.
    Answer(SummaryEnding),
    Blank,
    /// A request that has ended or was aborted answers once more.
    Echo,
    Escape,
    Choose {
        model: usize,
        explicit: bool,
    },
    Confirm(bool),
    Wait(u32),
    Edit(usize),
    Navigate(usize),
    PiCompacts,
    Limit(&'static str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Idle,
    Running,
    AtBoundary {
        goes_on: bool,
        settling: bool,
    },
    InHook {
        ours: bool,
    },
    PiWriting {
        ours: bool,
        cut: usize,
    },
}

#[derive(Default)]
pub struct World {
    pub arbiter: Arbiter,
    pub known: Known,
    pub facts: Facts,
    pub phase: Phase,
    pub audit: Audit,
    pub steps: Vec<Step>,
    /// What happened, in a word or two each.
    pub story: Vec<String>,
    pub question: Option<u32>,
    rows: Vec<Row>,
    /// The rows as edits have left them.
    edited: Vec<Row>,
    ids: usize,
    ended: Option<Part>,
    limits: HashMap<String, &'static str>,
    has_prompt: bool,
    calls_while_idle: u32,
    failed_here: bool,
}

pub fn model(number: usize) -> Model {
    let cache_lifetime_ms = Some(300e3);
    Model {
        key: format!("p/{number}"),
        window: WINDOWS[number],
        keep_recent: 20e3,
        reserve: 16_384.0,
        cache_lifetime_ms,
        ..Model::default()
    }
}

impl World {
    pub fn new() -> Self {
        let facts = Facts {
            model: model(0),
            compaction_enabled: true,
            has_ui: true,
            can_repeat_request: true,
            ..Facts::default()
        };
        let mut world = Self { facts, ..Self::default() };
        world.known.idle_settings.token_threshold = 50e3;
        world.send(Event::SessionStarted);
        world
    }

    pub fn play(&mut self, ops: impl IntoIterator<Item = Op>) -> &mut Self {
        for op in ops {
            self.apply(op);
            if matches!(self.phase, Phase::AtBoundary { .. } | Phase::InHook { .. }) {
                self.ask(Event::Recheck);
            }
            if self.phase == Phase::Idle && self.has_prompt && !self.steps.last().unwrap().calling {
                (self.has_prompt, self.phase, self.calls_while_idle) = (false, Phase::Running, 0);
                self.send(Event::RunStarted);
                self.push(RowKind::User, 20.0, None);
                self.send(Event::TurnStarted { fault: None });
            }
        }
        self
    }

    fn apply(&mut self, op: Op) {
        let is_free = self.phase == Phase::Idle;
        match op {
            Op::Prompt if is_free && !self.has_prompt => {
                (self.has_prompt, self.calls_while_idle) = (true, 0);
                self.send(Event::Prompted { is_continuation: None });
            }
            Op::Turn(tokens) if self.phase == Phase::Running => self.turn(Some(tokens.into()), true),
            Op::LastTurn if self.phase == Phase::Running => self.turn(None, false),
            Op::Request { alone } if self.phase == Phase::Running => {
                let continuation = format!("Continue {}", self.ids);
                self.audit.continuations = [continuation.clone()].into();
                self.send(Event::Requested { instructions: None, continuation: Some(continuation) });
                self.turn(Some(10.0), !alone);
            }
            Op::Answer(ending) => self.answer(ending, false),
            Op::Blank => self.answer(SummaryEnding::Complete, true),
            Op::Echo => self
                .ended
                .clone()
                .into_iter()
                .for_each(|part| self.deliver(&part, SummaryEnding::Complete, "Echo".into())),
            Op::Escape => self.escape(),
            Op::Choose { model: number, explicit } if model(number).key != self.facts.model.key => {
                let outgoing = self.facts.model.clone();
                self.set_model(&model(number).key);
                self.send(Event::ModelChosen { outgoing, explicit });
            }
            Op::Confirm(yes) => self
                .question
                .take()
                .into_iter()
                .for_each(|switch_id| drop(self.send(Event::SwitchAnswered { switch_id, yes }))),
            Op::Wait(seconds) => {
                self.facts.now += f64::from(seconds) * 1000.0;
                if self.steps.last().unwrap().wake_at.is_some_and(|at| at <= self.facts.now) {
                    self.send(Event::Tick);
                }
            }
            Op::Edit(back) if is_free || self.phase == Phase::Running => {
                let messages = (0..self.rows.len()).rev().filter(|&index| self.rows[index].kind.is_message());
                let Some(index) = { messages }.nth(back) else { return };
                (self.edited[index].estimate, self.edited[index].digest) = (8.0, 32.0);
                self.audit.rewrites.push(index);
                self.push(RowKind::Replacement, 10.0, Some(index));
            }
            Op::Navigate(back) if is_free => {
                let prompts = (0..self.rows.len()).rev().filter(|&index| self.rows[index].kind == RowKind::User);
                let Some(keep) = { prompts }.nth(back) else { return };
                // Edits on the part that is left would have to be undone, which `Branch` does in the host.
                if self.rows[keep..].iter().all(|row| row.kind != RowKind::Replacement) {
                    self.rows.truncate(keep);
                    self.edited.truncate(keep);
                    self.known.history.sync(keep, Vec::new());
                    self.audit.rewrites.push(0);
                    self.calls_while_idle = 0;
                    self.send(Event::Navigated { totals: None });
                }
            }
            Op::PiCompacts if is_free => self.enter_hook(false, None),
            Op::Limit(typed) => {
                if set_limit(&mut self.known, &self.arbiter, &self.facts, typed).level == Level::Info {
                    self.limits.insert(self.facts.model.key.clone(), typed);
                } else {
                    self.limits.remove(&self.facts.model.key);
                    set_limit(&mut self.known, &self.arbiter, &self.facts, "default");
                }
                self.send(Event::Tick);
            }
            _ => {}
        }
    }

    fn first_kept(&self) -> usize {
        let Some(at) = self.rows.iter().rposition(|row| row.kind.is_compaction()) else { return 0 };
        self.rows.iter().position(|row| Some(&row.id) == self.rows[at].target.as_ref()).unwrap_or(at)
    }

    pub fn size(&self) -> f64 {
        let kept = self.edited[self.first_kept()..].iter().filter(|row| row.kind.is_message());
        OVERHEAD + kept.map(|row| row.estimate * RATIO).sum::<f64>()
    }

    fn push(&mut self, kind: RowKind, tokens: f64, target: Option<usize>) {
        self.ids += 1;
        let (now, prompt, estimate) = (self.facts.now, self.size(), tokens / RATIO);
        let reply = Reply {
            model: self.facts.model.key.clone(),
            started_at: now,
            prompt,
            cached: prompt,
            output: tokens,
            ..Reply::default()
        };
        let row = Row {
            id: self.ids.to_string(),
            kind,
            at: now,
            estimate,
            digest: (estimate * 4.0).round(),
            reply: (kind == RowKind::Assistant).then_some(reply),
            target: target.and_then(|index| self.rows.get(index)).map(|row| row.id.clone()),
            ..Row::default()
        };
        self.known.history.push(row.clone());
        self.edited.push(row.clone());
        self.rows.push(row);
    }

    fn set_model(&mut self, key: &str) {
        self.facts.model = model(key[2..].parse().unwrap());
        self.push(RowKind::ModelChange, 0.0, None);
    }

    fn turn(&mut self, result: Option<f64>, goes_on: bool) {
        self.failed_here = false;
        let is_refused = self.size() > self.facts.model.window;
        let ending = if is_refused { Ending::TooLarge } else { Ending::Complete };
        self.send(Event::Answered {
            ending,
            size: (!is_refused).then(|| self.size() + 50.0),
            estimate: 40.0,
            stated_limit: None,
        });
        if !is_refused {
            self.push(RowKind::Assistant, 50.0, None);
            if let Some(tokens) = result {
                self.send(Event::ToolFinished { estimate: tokens / RATIO });
                self.push(RowKind::ToolResult, tokens, None);
            }
        }
        self.reach_boundary(goes_on && !is_refused, false);
    }

    fn reach_boundary(&mut self, goes_on: bool, settling: bool) {
        self.phase = Phase::AtBoundary { goes_on, settling };
        let is_heard = self.steps.last().unwrap().wants_boundaries;
        self.ask(if is_heard {
            Event::Boundary { settling, run_goes_on: goes_on, aborted: false, has_compaction: None }
        } else {
            Event::Tick
        });
    }

    fn enter_hook(&mut self, ours: bool, instructions: Option<String>) {
        let Some(cut) = self.pi_cut() else { return assert!(!ours, "Pi was called with nothing to cut") };
        self.phase = Phase::InHook { ours };
        self.ask(Event::PiCompacting { cause: Cause::Manual, first_kept_id: self.rows[cut].id.clone(), instructions });
    }

    fn pi_cut(&self) -> Option<usize> {
        cut::by_pi(&Context::new(&self.known.history, "", 0.0), 20e3)
    }

    /// Sends an event whose verdict Pi is waiting for.
    fn ask(&mut self, event: Event) {
        let (phase, was_requested) = (self.phase, self.steps.last().unwrap().is_requested);
        match (self.send(event), phase) {
            (Verdict::Wait { .. }, _) => assert!(self.audit.live.is_some(), "10: waiting for nothing"),
            (verdict, Phase::AtBoundary { goes_on, settling }) => {
                let retries = matches!(&verdict, Verdict::Commit { commit } if commit.retry);
                if let Verdict::Commit { commit } = verdict {
                    self.commit(&commit, was_requested);
                }
                if goes_on || retries {
                    self.phase = Phase::Running;
                    self.send(Event::TurnStarted { fault: None });
                } else if settling {
                    self.settle(false);
                } else {
                    self.reach_boundary(false, true);
                }
            }
            (Verdict::Commit { commit }, Phase::InHook { ours }) => {
                self.commit(&commit, was_requested && ours);
                self.finish_compaction(ours, CompactionEnding::Done);
            }
            (Verdict::Cancel, Phase::InHook { ours }) => self.finish_compaction(ours, CompactionEnding::Cancelled),
            (_, Phase::InHook { ours }) => {
                assert!(self.audit.live.is_none(), "1: our request runs beside Pi's");
                self.phase = Phase::PiWriting { ours, cut: self.pi_cut().unwrap() };
            }
            (verdict, phase) => panic!("{verdict:?} in {phase:?}"),
        }
    }

    fn commit(&mut self, commit: &Commit, was_requested: bool) {
        let (before, first_kept) = (self.size(), self.first_kept());
        let is_explicit = matches!(commit.trigger, Trigger::Request | Trigger::Switch);
        let cut = self.audit.committed(commit, &self.edited, first_kept, was_requested && is_explicit);
        self.land(RowKind::OwnCompaction, cut);
        assert!(self.size() < before, "4: the context did not shrink");
        if commit.trigger == Trigger::Threshold && matches!(self.phase, Phase::AtBoundary { .. }) {
            let limit: f64 = self
                .limits
                .get(&self.facts.model.key)
                .and_then(|typed| typed.parse().ok())
                .expect("8: no such threshold");
            // The arbiter does not know the real size of a message that no request has carried yet.
            assert!(before > 0.75 * limit, "8: committed at {before}, below {limit}");
        }
    }

    fn land(&mut self, kind: RowKind, cut: usize) {
        self.audit.rewrites.push(0);
        self.push(kind, 3.0, Some(cut));
        self.story.push(if kind == RowKind::PiCompaction { "Pi's summary" } else { "our summary" }.into());
    }

    fn settle(&mut self, aborted: bool) {
        (self.phase, self.calls_while_idle) = (Phase::Idle, 0);
        self.send(Event::Settled { aborted });
    }

    fn finish_compaction(&mut self, ours: bool, ending: CompactionEnding) {
        self.send(Event::PiFinished { ending, text: "Pi's text".into(), fault: None, was_stopped: None });
        self.phase = Phase::Idle;
        self.send(if ours { Event::CallReturned { ending, error: String::new() } } else { Event::Tick });
    }

    fn answer(&mut self, ending: SummaryEnding, is_blank: bool) {
        if let Phase::PiWriting { ours, cut } = self.phase {
            let ending = match ending {
                SummaryEnding::Complete => CompactionEnding::Done,
                SummaryEnding::TooLarge => CompactionEnding::TooLarge,
                _ => CompactionEnding::Failed,
            };
            if ending == CompactionEnding::Done {
                self.land(RowKind::PiCompaction, cut);
            }
            return self.finish_compaction(ours, ending);
        }
        let Some(part) = self.audit.live.take() else { return };
        if ending == SummaryEnding::Complete && !is_blank {
            self.audit.accepted(&part);
        } else if ending != SummaryEnding::TooLarge && !part.cached {
            self.failed_here = matches!(self.phase, Phase::AtBoundary { .. });
        }
        self.deliver(&part, ending, if is_blank { String::new() } else { summary_text(&part) });
        self.ended = Some(part);
    }

    fn deliver(&mut self, part: &Part, ending: SummaryEnding, text: String) {
        let spending = Spending { cache_read: 1.0, cost: 1.0, ..Spending::default() };
        self.send(Event::PartReturned {
            part_id: part.id,
            model: part.model.clone(),
            ending,
            text,
            spending,
            fault: None,
        });
    }

    fn escape(&mut self) {
        if !matches!(self.phase, Phase::Idle | Phase::InHook { ours: false } | Phase::PiWriting { ours: false, .. }) {
            self.audit.continuations.clear();
        }
        match self.phase {
            Phase::Idle => drop(self.send(Event::Escaped)),
            Phase::Running => self.settle(true),
            Phase::AtBoundary { .. } => {
                assert_eq!(self.send(Event::Escaped), Verdict::Pass, "2: a commit after Escape");
                self.settle(true);
            }
            Phase::InHook { .. } => self.ask(Event::Escaped),
            Phase::PiWriting { ours, .. } => self.finish_compaction(ours, CompactionEnding::Cancelled),
        }
    }

    pub fn send(&mut self, event: Event) -> Verdict {
        self.facts.idle = self.phase == Phase::Idle;
        let is_timer = matches!(event, Event::Tick);
        let was_explicit =
            self.steps.last().is_some_and(|step| step.is_requested) || self.arbiter.triggers.switch.status().is_some();
        let (step, _) = self.arbiter.step(&self.known, &self.facts, event);
        self.steps.push(step.clone());
        // Pi and the host answer these only after the step is over.
        let (later, at_once): (Vec<_>, _) = step
            .actions
            .into_iter()
            .partition(|action| matches!(action, Action::Call { .. } | Action::Append { .. } | Action::StopPi));
        for action in at_once.into_iter().chain(later) {
            match &action {
                Action::Summarize { .. } => assert!(
                    !self.failed_here
                        || was_explicit
                        || !matches!(self.phase, Phase::AtBoundary { .. } | Phase::Running),
                    "7: a retry at the same boundary"
                ),
                Action::Call { .. } if is_timer && !was_explicit => {
                    self.calls_while_idle += 1;
                    assert_eq!(self.calls_while_idle, 1, "7: two compactions in one idle period");
                }
                _ => {}
            }
            self.perform(action);
        }
        step.verdict
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Summarize { part } => {
                let first_kept = self.first_kept();
                self.audit.requested(
                    &part,
                    &self.edited,
                    first_kept,
                    WINDOWS[part.model[2..].parse::<usize>().unwrap()],
                );
                self.story
                    .push(if part.instructions.is_some() { "summarize with instructions" } else { "summarize" }.into());
            }
            Action::Abort { part_id } => {
                self.ended = self.audit.live.take_if(|part| part.id == part_id);
                self.story.push("abort".into());
            }
            Action::Call { instructions } => {
                assert_eq!(self.phase, Phase::Idle, "1: a second compaction");
                self.enter_hook(true, instructions);
            }
            Action::Append { commit } => {
                assert_eq!(self.phase, Phase::Idle, "1: a second compaction");
                self.commit(&commit, false);
                self.send(Event::CallReturned { ending: CompactionEnding::Done, error: String::new() });
            }
            Action::StopPi => self.finish_compaction(true, CompactionEnding::Cancelled),
            Action::RevertModel { model } => self.set_model(&model),
            Action::SetModel { model } => {
                self.set_model(&model);
                assert!(self.size() <= self.facts.model.window, "4: the switch does not fit");
                self.story.push("switch".into());
            }
            Action::Ask { switch_id, .. } => self.question = Some(switch_id),
            Action::CloseQuestion => self.question = None,
            Action::Continue { prompt } => {
                assert!(self.audit.continuations.remove(&prompt), "6: a continuation that was sent or given up");
                self.story.push("continue".into());
            }
            Action::Notify { notice } if notice.text.contains("continuation was not sent") => {
                self.audit.continuations.clear()
            }
            Action::ReturnPrompts
            | Action::FailRun
            | Action::Bill { .. }
            | Action::Notify { .. }
            | Action::Record { .. } => {}
        }
    }
}
