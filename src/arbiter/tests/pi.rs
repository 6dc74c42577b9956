//! Pi's runs and compactions, with the events in the orders that Pi and the seam send them.

use super::branch::RATIO;
use super::world::{Meddling, World};
use crate::context::{Context, cut};
use crate::protocol::*;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Run {
    #[default]
    None,
    /// In `turn_start`. The first turn's prompt is stored after it.
    Held {
        prompt: Option<(RowKind, f64)>,
    },
    Asking,
    AfterTurn {
        goes_on: bool,
    },
    /// Pi's own trigger has had its chance, and then the run goes on or settles.
    Between {
        goes_on: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Another extension takes its time over the hook.
    WithOthers,
    WithUs,
    /// Pi writes the summary itself.
    Writing,
}

#[derive(Clone, Copy, Debug)]
pub struct Compacting {
    pub stage: Stage,
    /// Pi repeats the request afterwards.
    pub retries: bool,
    pub cut: usize,
    pub offer: Offer,
}

impl World {
    /// Lets Pi go on until it waits for someone.
    pub fn go_on(&mut self) {
        for _ in 0..2000 {
            let before = (self.run, self.steps.len());
            if let Some(part) = self.audit.live.take_if(|part| part.instant.is_some()) {
                self.write_instant(&part);
                continue;
            }
            if self.compacting.is_some_and(|compacting| compacting.stage == Stage::WithUs) {
                self.take_handover();
            }
            let is_free = !self.step().holds && self.compacting.is_none();
            match self.run {
                Run::None if is_free => self.admit_prompt(),
                Run::Held { prompt } if is_free => {
                    prompt.into_iter().for_each(|(kind, tokens)| self.push(kind, tokens, None));
                    self.run = Run::Asking;
                    if prompt.is_some() && self.facts.model.is_local {
                        self.run = Run::Held { prompt: None };
                        self.send(Event::InputStored);
                    }
                }
                Run::AfterTurn { goes_on } if is_free => {
                    self.run = Run::Between { goes_on };
                    self.check_own_trigger();
                }
                Run::Between { goes_on: true } if is_free => self.start_turn(None),
                Run::Between { goes_on: false } if is_free => self.before_settling(),
                _ => {}
            }
            if before == (self.run, self.steps.len()) {
                let is_in_pi = self.compacting.is_some_and(|compacting| compacting.stage != Stage::WithUs);
                let is_awaited = is_in_pi || self.audit.live.is_some() || self.brief.is_some();
                return assert!(!self.step().holds || is_awaited, "10: waiting for nothing");
            }
        }
        panic!("10: Pi and the arbiter go round in a loop");
    }

    fn admit_prompt(&mut self) {
        match self.prompt {
            Some((tokens, false)) => {
                self.prompt = Some((tokens, true));
                self.send(Event::Prompted);
            }
            Some((tokens, true)) => {
                self.prompt = None;
                self.start_run(RowKind::User, tokens);
            }
            None => {}
        }
    }

    pub fn start_run(&mut self, kind: RowKind, tokens: f64) {
        self.run = Run::Held { prompt: None };
        self.idle_compactions = 0;
        self.failed_here = false;
        self.is_stopped = false;
        self.send(Event::RunStarted);
        self.start_turn(Some((kind, tokens)));
    }

    fn start_turn(&mut self, prompt: Option<(RowKind, f64)>) {
        self.run = Run::Held { prompt };
        self.send(Event::TurnStarted);
    }

    pub fn turn(&mut self, ending: Ending, result: Option<f64>, tool_seconds: u32, goes_on: bool) {
        let prompt = self.branch.size();
        let ending = if prompt > self.real_window() && ending != Ending::Aborted { Ending::TooLarge } else { ending };
        self.census.count(&ending);
        self.failed_here = false;
        self.is_stopped &= ending == Ending::Aborted;
        let is_answer = matches!(ending, Ending::Complete | Ending::Starved);
        self.was_hindered =
            if ending == Ending::Complete { false } else { self.was_hindered || prompt <= self.real_window() };
        let size = is_answer.then_some(prompt + 50.0);
        let stated_limit = (prompt > 120e3).then(|| self.real_window());
        self.send(Event::Answered { ending, size, estimate: 40.0, stated_limit });
        let mut row = self.row(RowKind::Assistant, if is_answer { 50.0 } else { 0.0 }, None);
        self.setup.reasoning.iter().for_each(|rule| self.census.count(rule));
        let model = self.facts.model.key.clone();
        let started_at = self.facts.now;
        let reasoning_rule = self.setup.reasoning;
        let reply =
            Reply { model, started_at, prompt, cached: prompt, output: 50.0, reasoning: Some(1.0), reasoning_rule };
        row.model = Some(reply.model.clone());
        (row.reply, row.failure) = if is_answer { (Some(reply), None) } else { (None, Some(ending)) };
        self.store(row);
        if is_answer && let Some(tokens) = result {
            self.wait(tool_seconds);
            self.push(RowKind::ToolResult, tokens, None);
        }
        if ending == Ending::Aborted {
            return self.settle(true);
        }
        self.last_ending = ending;
        self.run = Run::AfterTurn { goes_on: goes_on && is_answer };
        if self.meddling == Some(Meddling::Drafts)
            && let Some(cut) = self.pi_cut(20e3)
        {
            self.meddling = None;
            self.land_foreign(cut);
        }
        if is_answer {
            self.send(Event::TurnEnded { run_goes_on: goes_on });
        }
    }

    fn before_settling(&mut self) {
        let verdict = self.send(Event::Settling);
        if verdict == Verdict::Retry {
            assert!(!self.is_stopped, "6: a request was repeated after a stop");
            self.omit_failed_answer();
            self.start_turn(None);
        } else {
            self.settle(false);
        }
    }

    fn omit_failed_answer(&mut self) {
        let last = self.branch.edited.iter().rposition(|row| row.kind.is_message());
        if let Some(index) = last.filter(|&index| self.branch.edited[index].kind == RowKind::Assistant) {
            self.push(RowKind::Omission, 0.0, Some(index));
        }
    }

    fn due(&mut self) -> Due {
        self.facts.idle = self.is_idle();
        let facts = self.known.adapted(self.arbiter.lessons(), self.facts.clone());
        self.arbiter.due(&self.arbiter.view(&self.known, &facts), false)
    }

    fn check_own_trigger(&mut self) {
        let due = self.due();
        let is_overflow = matches!(self.last_ending, Ending::TooLarge | Ending::FalseOverflow);
        let is_just_compacted = self.known.history.since_compaction().iter().all(|entry| !entry.row.kind.is_message());
        if !self.facts.compaction_enabled || due.is_off || is_just_compacted {
            return;
        }
        if is_overflow && !std::mem::replace(&mut self.has_recovered, true) {
            self.omit_failed_answer();
            self.compact(Cause::Overflow, false);
        } else if !is_overflow && self.branch.size() > self.facts.model.window - due.reserve.unwrap_or(16_384.0) {
            self.compact(Cause::Threshold, false);
        }
        self.has_recovered &= is_overflow;
    }

    fn settle(&mut self, aborted: bool) {
        let is_wedged = self.last_ending == Ending::TooLarge && !aborted;
        let may_wedge = !self.setup.rescue || !self.facts.compaction_enabled || self.was_hindered;
        assert!(!is_wedged || may_wedge, "11: the run ended on a request that did not fit");
        self.run = Run::None;
        self.idle_compactions = 0;
        self.has_recovered = false;
        self.send(Event::Settled);
    }

    /// In Pi's compaction the key stops only that. `abort` stops the run too.
    pub fn stop(&mut self, is_abort: bool, is_for_compaction: bool) {
        let stage = self.compacting.map(|compacting| compacting.stage);
        let run = self.run;
        self.was_hindered = true;
        self.is_stopped = true;
        self.prompt = None;
        self.audit.continuations.clear();
        self.send(Event::Stopped { is_for_compaction });
        if self.compacting.is_some() {
            self.end_compaction(CompactionEnding::Cancelled, None);
        }
        match run {
            Run::None => {}
            _ if stage.is_some() && !is_abort && !std::mem::take(&mut self.was_run_stopped) => {}
            Run::Asking => self.turn(Ending::Aborted, None, 0, false),
            _ => self.settle(true),
        }
    }

    fn pi_cut(&self, keep: f64) -> Option<usize> {
        cut::by_pi(&Context::new(&self.known.history, "", Default::default()), keep)
    }

    pub fn compact(&mut self, cause: Cause, is_ours: bool) {
        assert!(self.compacting.is_none(), "1: a second compaction");
        let keep = self.due().keep_recent.unwrap_or(20e3);
        // The seam shows Pi a spare message, before which it can cut anything but a summary alone.
        let last_message =
            self.branch.edited.iter().rposition(|row| row.kind.is_message() && row.kind != RowKind::System);
        let Some(cut) =
            (if is_ours { last_message.filter(|&last| last >= self.branch.first_kept()) } else { self.pi_cut(keep) })
        else {
            return assert!(!is_ours, "13: Pi was started with nothing to cut");
        };
        self.census.count(&cause);
        let retries = cause == Cause::Overflow && !is_ours;
        let stage = Stage::WithOthers;
        self.compacting = Some(Compacting { stage, retries, cut, offer: Offer::Nothing });
        let event = Event::PiCompacting { cause, first_kept_id: self.branch.rows[cut].id.clone(), instructions: None };
        let Verdict::Cut { first_kept_id, .. } = self.send(event) else {
            assert!(!is_ours && cause != Cause::Threshold, "13: begun only to be cancelled");
            return self.take_handover();
        };
        let cut = self.branch.index_of(first_kept_id.as_ref()).unwrap_or(self.branch.rows.len());
        self.compacting.iter_mut().for_each(|compacting| compacting.cut = cut);
        if self.meddling.take_if(|next| *next == Meddling::Dawdles).is_none() {
            self.others_answer();
        }
    }

    pub fn others_answer(&mut self) {
        let offer = match self.meddling.take() {
            _ if self.setup.has_summarizer => Offer::Summary,
            Some(Meddling::Writes) => Offer::Summary,
            Some(Meddling::WritesBlank) => Offer::Blank,
            Some(Meddling::Amends) => Offer::Amendment,
            Some(Meddling::Cancels) => Offer::Veto,
            _ => Offer::Nothing,
        };
        let Some(compacting) = &mut self.compacting else { return };
        compacting.stage = Stage::WithUs;
        compacting.offer = offer;
        self.was_hindered |= matches!(offer, Offer::Veto | Offer::Amendment);
        self.census.count(&offer);
        self.send(Event::OthersAnswered { offer });
    }

    fn take_handover(&mut self) {
        let Some((handover, compacting)) = self.step().handover.clone().zip(self.compacting) else { return };
        self.census.count(&handover);
        let is_theirs =
            compacting.offer == Offer::Summary && self.setup.summary != Some(crate::settings::SummaryMethod::Instant);
        assert!(!(is_theirs || compacting.offer == Offer::Veto) || handover == Handover::Theirs, "14: {handover:?}");
        let ending = match handover {
            Handover::Ours { commit } => {
                self.commit(&commit);
                CompactionEnding::Done
            }
            Handover::Theirs if compacting.offer != Offer::Veto => {
                self.land_foreign(compacting.cut);
                CompactionEnding::Done
            }
            Handover::Theirs | Handover::Cancel => CompactionEnding::Cancelled,
            Handover::Failure { .. } => CompactionEnding::Failed,
            Handover::Pi => {
                assert!(!self.setup.rescue || compacting.offer == Offer::Amendment, "12: a summary that nobody judged");
                self.paid_requests += 1;
                return self.compacting = Some(Compacting { stage: Stage::Writing, ..compacting });
            }
        };
        self.end_compaction(ending, None);
    }

    pub fn pi_was_answered(&mut self, ending: SummaryEnding, fault: Option<Fault>) {
        if ending != SummaryEnding::Complete {
            return self.end_compaction(CompactionEnding::Failed, None);
        }
        let row = self.row(RowKind::PiCompaction, 3.0, self.compacting.map(|compacting| compacting.cut));
        self.land(row);
        self.end_compaction(CompactionEnding::Done, fault);
    }

    fn land_foreign(&mut self, cut: usize) {
        let row = self.row(RowKind::ForeignCompaction, 400.0 * RATIO, Some(cut));
        self.land(row);
        // It stands for the summaries that follow the user's instructions.
        if cut.is_multiple_of(4) {
            self.push(RowKind::FreshStart, 0.0, None);
        }
    }

    pub fn land(&mut self, row: Row) {
        self.audit.rewrites.push(0);
        self.story.push(if row.kind == RowKind::OwnCompaction { "our summary" } else { "their summary" }.into());
        self.store(row);
    }

    pub fn end_compaction(&mut self, ending: CompactionEnding, fault: Option<Fault>) {
        let compacting = self.compacting.take().unwrap();
        if compacting.retries && ending == CompactionEnding::Done {
            self.run = Run::Between { goes_on: true };
        }
        self.finish_in_pi(ending, fault);
    }

    pub fn finish_in_pi(&mut self, ending: CompactionEnding, fault: Option<Fault>) {
        self.census.count(&ending);
        self.send(Event::PiFinished { ending, error: "Pi's words".into(), fault });
    }
}
