//! Pi's runs and compactions, with the events in the orders that Pi sends them.

use super::branch::RATIO;
use super::world::{Meddling, World};
use crate::context::{Context, cut};
use crate::protocol::*;
use crate::summary::judge::Fault;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Run {
    #[default]
    None,
    /// Pi's own trigger has its chance, and then the run goes on or settles.
    Between {
        goes_on: bool,
    },
    /// In `turn_start`. The first turn's prompt is stored after it.
    Held {
        prompt: Option<(RowKind, f64)>,
    },
    Asking,
    AtBoundary {
        goes_on: bool,
        settling: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    InHook,
    Writing,
    /// In `session_compact` or `session_compact_failed`.
    Ended,
    /// A manual compaction that failed leaves Pi idle during that hook.
    Failed,
}

#[derive(Clone, Copy, Debug)]
pub struct Compacting {
    pub stage: Stage,
    pub cause: Cause,
    pub is_call: bool,
    pub cut: usize,
    pub ending: CompactionEnding,
}

impl World {
    /// Lets Pi go on until it waits for someone.
    pub fn go_on(&mut self) {
        for _ in 0..2000 {
            let is_storing = self.step().is_storing == Some(true);
            let before = (self.run, self.compacting.map(|compacting| compacting.stage));
            if let Some(part) = self.audit.live.take_if(|part| part.instant.is_some()) {
                self.write_instant(&part);
                continue;
            }
            match (self.compacting, self.run) {
                (Some(Compacting { stage: Stage::InHook, .. }), _) => self.ask_in_hook(Event::Recheck),
                (Some(done @ Compacting { stage: Stage::Ended | Stage::Failed, .. }), _) if !is_storing => {
                    self.leave(done)
                }
                _ => {}
            }
            match self.run {
                Run::None if self.is_idle() && (!self.step().calling || is_storing) => {
                    self.prompt.take().into_iter().for_each(|tokens| self.start_run(RowKind::User, tokens));
                }
                Run::Between { goes_on } if self.compacting.is_none_or(|other| other.cause == Cause::Manual) => {
                    if goes_on {
                        self.start_turn(None)
                    } else {
                        self.reach_boundary(false, true)
                    }
                }
                Run::Held { prompt } if self.step().is_storing.is_none() => self.send_request(prompt),
                Run::AtBoundary { .. } => self.ask_at_boundary(Event::Recheck),
                _ => {}
            }
            let is_instant = self.audit.live.as_ref().is_some_and(|part| part.instant.is_some());
            if !is_instant && before == (self.run, self.compacting.map(|compacting| compacting.stage)) {
                return;
            }
        }
        panic!("10: Pi and the arbiter go round in a loop");
    }

    pub fn start_run(&mut self, kind: RowKind, tokens: f64) {
        (self.run, self.calls_while_idle) = (Run::Held { prompt: None }, 0);
        self.failed_here = false;
        self.send(Event::RunStarted);
        self.start_turn(Some((kind, tokens)));
    }

    fn bad_summary(&self) -> Option<Fault> {
        self.branch.compaction().filter(|&at| self.audit.bad.contains(&self.branch.rows[at].id)).map(|_| Fault::Blank)
    }

    fn start_turn(&mut self, prompt: Option<(RowKind, f64)>) {
        self.run = Run::Held { prompt };
        self.send(Event::TurnStarted { fault: self.bad_summary() });
    }

    fn send_request(&mut self, prompt: Option<(RowKind, f64)>) {
        prompt.into_iter().for_each(|(kind, tokens)| self.push(kind, tokens, None));
        let is_checked = self.setup.rescue && self.compacting.is_none();
        assert!(!is_checked || self.bad_summary().is_none(), "12: a request holds a refused summary");
        self.run = Run::Asking;
    }

    pub fn turn(&mut self, ending: Ending, result: Option<f64>, tool_seconds: u32, goes_on: bool) {
        let prompt = self.branch.size();
        let ending = if prompt > self.real_window() { Ending::TooLarge } else { ending };
        self.census.count(&ending);
        self.failed_here = false;
        let is_answer = matches!(ending, Ending::Complete | Ending::Starved);
        self.was_hindered =
            if ending == Ending::Complete { false } else { self.was_hindered || prompt <= self.real_window() };
        let (size, stated_limit) = (is_answer.then_some(prompt + 50.0), (prompt > 120e3).then(|| self.real_window()));
        self.send(Event::Answered { ending, size, estimate: 40.0, stated_limit });
        let mut row = self.row(RowKind::Assistant, if is_answer { 50.0 } else { 0.0 }, None);
        self.setup.reasoning.iter().for_each(|rule| self.census.count(rule));
        let (model, started_at, reasoning_rule) = (self.facts.model.key.clone(), self.facts.now, self.setup.reasoning);
        let reply =
            Reply { model, started_at, prompt, cached: prompt, output: 50.0, reasoning: Some(1.0), reasoning_rule };
        row.reply = is_answer.then_some(reply);
        self.store(row);
        if let Some(tokens) = result.filter(|_| is_answer) {
            self.wait(tool_seconds);
            self.send(Event::ToolFinished { estimate: tokens / RATIO });
            self.push(RowKind::ToolResult, tokens, None);
        }
        match ending {
            Ending::Aborted => self.stop_run(),
            _ => {
                self.last_ending = ending;
                self.reach_boundary(goes_on && is_answer, false);
            }
        }
    }

    fn reach_boundary(&mut self, goes_on: bool, settling: bool) {
        self.run = Run::AtBoundary { goes_on, settling };
        let foreign_cut = self.pi_cut().filter(|_| !settling && self.meddling == Some(Meddling::Drafts));
        let has_compaction = Some(foreign_cut.is_some());
        if self.step().wants_boundaries {
            let verdict = self.send(Event::Boundary { settling, run_goes_on: goes_on, aborted: false, has_compaction });
            if let Some(cut) = foreign_cut {
                self.land_foreign(cut);
            }
            return self.pass_boundary(verdict);
        }
        foreign_cut.into_iter().for_each(|cut| self.land_foreign(cut));
        self.pass_boundary(Verdict::Pass);
    }

    fn ask_at_boundary(&mut self, event: Event) {
        let verdict = self.send(event);
        self.pass_boundary(verdict);
    }

    fn pass_boundary(&mut self, verdict: Verdict) {
        let Run::AtBoundary { goes_on, settling } = self.run else { unreachable!() };
        let mut retries = verdict == Verdict::Retry;
        match verdict {
            Verdict::Wait { .. } => return assert!(self.audit.live.is_some(), "10: waiting for nothing"),
            Verdict::Commit { .. } if self.meddling.take_if(|next| *next == Meddling::DropsDraft).is_some() => {
                (self.was_hindered, self.owes_commit) = (true, true);
            }
            Verdict::Commit { commit } => {
                retries = commit.retry;
                self.commit(&commit);
            }
            Verdict::Pass | Verdict::Retry => {}
            other => panic!("{other:?} at a boundary"),
        }
        if retries {
            self.omit_failed_answer();
            self.start_turn(None);
        } else if settling {
            self.settle(false);
        } else {
            self.run = Run::Between { goes_on };
            self.check_own_trigger();
        }
    }

    fn omit_failed_answer(&mut self) {
        let last = self.branch.edited.iter().rposition(|row| row.kind.is_message());
        if let Some(index) = last.filter(|&index| self.branch.edited[index].kind == RowKind::Assistant) {
            self.push(RowKind::Omission, 0.0, Some(index));
        }
    }

    fn check_own_trigger(&mut self) {
        let is_overflow = matches!(self.last_ending, Ending::TooLarge | Ending::Barred);
        if !self.facts.compaction_enabled || self.compacting.is_some() {
            return;
        }
        if is_overflow && !std::mem::replace(&mut self.has_recovered, true) {
            self.omit_failed_answer();
            self.compact(Cause::Overflow, false, None);
        } else if !is_overflow && self.branch.size() > self.facts.model.pi_trigger() {
            self.compact(Cause::Threshold, false, None);
        }
        self.has_recovered &= is_overflow;
    }

    fn settle(&mut self, aborted: bool) {
        let is_wedged = self.last_ending == Ending::TooLarge && !aborted;
        let may_wedge =
            !self.setup.rescue || !self.facts.compaction_enabled || self.was_hindered || self.compacting.is_some();
        assert!(!is_wedged || may_wedge, "11: the run ended on a request that did not fit");
        (self.run, self.calls_while_idle, self.has_recovered) = (Run::None, 0, false);
        self.send(Event::Settled { aborted });
        assert!(!self.owes_commit, "6: a dropped draft was never stored");
    }

    fn stop_run(&mut self) {
        self.audit.continuations.clear();
        self.settle(true);
    }

    pub fn escape(&mut self) {
        self.was_hindered = true;
        match self.compacting.map(|compacting| compacting.stage) {
            Some(Stage::InHook) => self.ask_in_hook(Event::Escaped),
            Some(Stage::Writing) => self.end_compaction(CompactionEnding::Cancelled, None, true),
            _ if self.step().progress.is_some() => drop(self.send(Event::Escaped)),
            _ => {}
        }
        match self.run {
            Run::None | Run::Between { .. } => {}
            Run::Asking => self.turn(Ending::Aborted, None, 0, false),
            Run::Held { .. } => self.stop_run(),
            Run::AtBoundary { .. } => {
                assert!(!matches!(self.send(Event::Escaped), Verdict::Commit { .. }), "2: a commit after Escape");
                self.stop_run();
            }
        }
    }

    fn pi_cut(&self) -> Option<usize> {
        cut::by_pi(&Context::new(&self.known.history, "", 0.0), 20e3)
    }

    pub fn compact(&mut self, cause: Cause, is_call: bool, instructions: Option<String>) {
        let cut = self.pi_cut();
        assert!(cut.is_some() || !is_call, "Pi was called with nothing to cut");
        if cut.is_none() && cause != Cause::Manual {
            return;
        }
        self.census.count(&cause);
        let (stage, ending) = (Stage::InHook, CompactionEnding::Done);
        self.compacting = Some(Compacting { stage, cause, is_call, cut: cut.unwrap_or(0), ending });
        match cut {
            None => self.end_compaction(CompactionEnding::NothingToCut, None, false),
            Some(_) if self.meddling.take_if(|next| *next == Meddling::Cancels).is_some() => {
                self.was_hindered = true;
                self.end_compaction(CompactionEnding::Cancelled, None, false);
            }
            Some(cut) => {
                let first_kept_id = self.branch.rows[cut].id.clone();
                self.ask_in_hook(Event::PiCompacting { cause, first_kept_id, instructions });
            }
        }
    }

    fn ask_in_hook(&mut self, event: Event) {
        let was_stopped = matches!(event, Event::Escaped);
        let verdict = self.send(event);
        let Some(compacting) = self.compacting.as_mut().filter(|compacting| compacting.stage == Stage::InHook) else {
            return;
        };
        match verdict {
            Verdict::Wait { .. } => assert!(self.audit.live.is_some(), "10: waiting for nothing"),
            Verdict::Cancel => self.end_compaction(CompactionEnding::Cancelled, None, was_stopped),
            _ if was_stopped => self.end_compaction(CompactionEnding::Cancelled, None, true),
            _ if self.meddling == Some(Meddling::Writes) => {
                let cut = compacting.cut;
                self.land_foreign(cut);
                self.end_compaction(CompactionEnding::Done, None, false);
            }
            Verdict::Commit { commit } => {
                self.commit(&commit);
                self.end_compaction(CompactionEnding::Done, None, false);
            }
            verdict => {
                assert!(self.audit.live.is_none(), "1: our request runs beside Pi's");
                (compacting.stage, self.paid_requests) = (Stage::Writing, self.paid_requests + 1);
                if let Verdict::PassAt { first_kept_id } = verdict {
                    compacting.cut = self.branch.index_of(Some(&first_kept_id)).expect("3: an unknown entry");
                }
            }
        }
    }

    pub fn pi_was_answered(&mut self, ending: SummaryEnding, fault: Option<Fault>) {
        let ending = match ending {
            SummaryEnding::Complete => CompactionEnding::Done,
            SummaryEnding::TooLarge => CompactionEnding::TooLarge,
            SummaryEnding::CutOff => CompactionEnding::CutOff,
            _ => CompactionEnding::Failed,
        };
        if ending == CompactionEnding::Done {
            let row = self.row(RowKind::PiCompaction, 3.0, self.compacting.map(|compacting| compacting.cut));
            self.audit.bad.extend(fault.map(|_| row.id.clone()));
            self.land(row);
        }
        self.end_compaction(ending, fault, false);
    }

    fn land_foreign(&mut self, cut: usize) {
        self.meddling = None;
        let row = self.row(RowKind::ForeignCompaction, 3.0, Some(cut));
        self.land(row);
    }

    pub fn land(&mut self, row: Row) {
        self.audit.rewrites.push(0);
        self.owes_commit = false;
        self.story.push(if row.kind == RowKind::OwnCompaction { "our summary" } else { "Pi's summary" }.into());
        self.store(row);
    }

    pub fn end_compaction(&mut self, ending: CompactionEnding, fault: Option<Fault>, was_stopped: bool) {
        let compacting = self.compacting.as_mut().unwrap();
        let is_over = compacting.cause == Cause::Manual && ending != CompactionEnding::Done;
        (compacting.stage, compacting.ending) = (if is_over { Stage::Failed } else { Stage::Ended }, ending);
        self.census.count(&ending);
        self.send(Event::PiFinished { ending, text: "Pi's text".into(), fault, was_stopped: Some(was_stopped) });
    }

    fn leave(&mut self, Compacting { cause, is_call, ending, .. }: Compacting) {
        self.compacting = None;
        if is_call {
            self.send(Event::CallReturned { ending, error: String::new() });
        } else if cause == Cause::Overflow && ending == CompactionEnding::Done {
            self.run = Run::Between { goes_on: true };
        }
    }
}
