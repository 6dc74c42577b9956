//! Routes each event to the part that it concerns.
//! docs/architecture.md shows the route and lists its invariants, and `tests::sequences` checks them.

mod ahead;
mod answer;
mod attempt;
mod backoff;
mod commands;
mod drive;
mod due;
mod fold;
mod gates;
mod job;
mod output;
mod remedy;
mod route;
mod run;
mod step;
#[cfg(test)]
mod tests;
mod traffic;
mod triggers;
mod writer;

use crate::limits::Limit;
use crate::log::Trace;
use crate::moment::{Evidence, Known, Lessons, Trait, View};
use crate::protocol::{Cause, Event, Facts, Step, Totals, Verdict};
use crate::reasons::{Failure, Outcome, Quality, Remark};
use answer::Answer;
use attempt::{Attempt, Phase, Waiter};
use backoff::Backoff;
use job::Job;
use output::{Now, Output};
use std::collections::HashSet;
use traffic::Traffic;
use triggers::Triggers;

#[derive(Debug, Default)]
pub struct Arbiter {
    triggers: Triggers,
    attempt: Option<Attempt>,
    job: Job,
    backoff: Backoff,
    traffic: Traffic,
    lessons: Lessons,
    output: Output,
    /// The newest compaction at the last step, to notice one that another extension stored by itself.
    last_compaction: Option<usize>,
    /// From Escape until the next prompt or answer, we start nothing by ourselves that the session can do without.
    is_stopped: bool,
    /// The run has ended with an answer, and nobody has asked for anything since.
    is_answer_fresh: bool,
    /// Another extension's summary has taken the place of one that we paid for.
    was_replaced: bool,
    /// Since the last compaction, a move in the tree has voided a summary that we paid for.
    was_voided_by_move: bool,
    /// The models that a prompt or `/compact` has gone to on this branch, which may not show an answer of theirs yet.
    prompted_models: HashSet<String>,
    is_closed: bool,
}

impl Arbiter {
    pub fn step(&mut self, known: &Known, facts: &Facts, event: Event) -> (Step, Trace) {
        if self.is_closed {
            return Default::default();
        }
        self.note_for_view(facts, &event);
        let now = &mut Now::new(self.view(known, facts));
        let before = self.phase();
        self.catch_up(now, &event);
        let verdict = self.handle(now, event);
        let step = if self.is_closed { Step::default() } else { self.do_what_is_due(now) };
        let (actions, reasons) = self.output.render(std::mem::take(&mut now.effects));
        (Step { verdict, actions, ..step }, Trace { size: now.view.size().best, before, after: self.phase(), reasons })
    }

    pub fn view<'a>(&self, known: &'a Known, facts: &'a Facts) -> View<'a> {
        View::new(known, facts, self.lessons.clone(), self.prompted_models.contains(&facts.model.key))
    }

    pub fn lessons(&self) -> &Lessons {
        &self.lessons
    }

    /// The text of a summary that waits for its compaction.
    pub fn ready_summary(&self) -> Option<&str> {
        self.job.ready_text()
    }

    pub fn resume_totals(&mut self, totals: Totals) {
        self.output.resume(totals);
    }

    fn phase(&self) -> [&'static str; 2] {
        [self.attempt.as_ref().map_or("None", |attempt| (&attempt.phase).into()), self.job.state().into()]
    }

    /// What must be known before the step's view is made.
    fn note_for_view(&mut self, facts: &Facts, event: &Event) {
        match event {
            Event::Prompted | Event::TurnStarted => {
                self.is_answer_fresh = false;
                self.prompted_models.insert(facts.model.key.clone());
            }
            Event::PiCompacting { cause: Cause::Manual, .. } => {
                self.prompted_models.insert(facts.model.key.clone());
            }
            Event::TurnEnded { run_goes_on } => self.is_answer_fresh = !run_goes_on,
            Event::Navigated { .. } => self.prompted_models.clear(),
            _ => {}
        }
    }

    /// Takes in what happened on the branch since the last step.
    fn catch_up(&mut self, now: &mut Now, event: &Event) {
        if !matches!(event, Event::ModelChosen { .. }) {
            self.triggers.switch.drop_if_overruled(&now.view);
        }
        let model = now.view.model;
        if let Some((served, declared)) = model.served_window.zip(model.declared_window).filter(|(a, b)| a != b) {
            now.say(Remark::WindowDiffers { model: model.key.clone(), served, declared });
        }
        let is_new = now.view.history.compaction() > self.last_compaction;
        self.last_compaction = now.view.history.compaction();
        let has_moved = matches!(event, Event::SessionStarted | Event::Navigated { .. });
        let is_attended = matches!(event, Event::Prompted) || !now.view.facts.idle;
        match &self.attempt {
            None if is_new && !has_moved => {
                self.backoff.note_outcome(&Outcome::Compacted(Quality::Sound), false);
                self.start_afresh(now);
            }
            Some(Attempt { phase: Phase::Writing | Phase::Reviewing { .. }, waiter, .. })
                if has_moved || (*waiter == Waiter::Nobody && is_attended) =>
            {
                // The job goes on: its prompt is paid for, and the next compaction can use it.
                self.finish(now, Outcome::Withdrawn);
            }
            _ => {}
        }
        if self.job.is_stale(&now.view) {
            now.add(self.job.discard());
            self.was_voided_by_move |= has_moved;
            if !is_new && !has_moved {
                self.learn(now, Evidence::For(Trait::GoesStale));
            }
            if !has_moved {
                self.job_failed(now, Failure::HistoryChanged);
            }
        }
    }

    fn handle(&mut self, now: &mut Now, event: Event) -> Verdict {
        let view = &now.view;
        let Triggers { switch, requests, idleness, thresholds, .. } = &mut self.triggers;
        self.is_stopped &= !matches!(event, Event::Prompted | Event::RunStarted);
        match event {
            Event::SessionStarted => {
                idleness.begin(view);
                if !view.facts.has_ui || self.output.totals(view).discarded_cost > 0.0 {
                    thresholds.forget_growth(view);
                }
            }
            Event::SummaryFound { shelved, is_outdated: true, .. } => {
                now.add(job::write_off(shelved.model, shelved.spending))
            }
            Event::SummaryFound { row, shelved, .. } => {
                let bill = self.job.take_up(view, row as usize, shelved);
                idleness.summary_found(self.job.exists());
                now.add(bill);
            }
            Event::Prompted => self.before_prompt(now),
            Event::RunStarted => idleness.end(),
            Event::TurnStarted => self.before_request(now),
            // Any other server will say if it is too much.
            Event::InputStored if view.model.may_cut_silently() => self.make_room(now),
            Event::Answered { ending, size, estimate, stated_limit } => {
                let size = size.unwrap_or(view.size().best + estimate * view.context.ratio);
                self.after_answer(now, ending, size, stated_limit);
            }
            Event::TurnEnded { run_goes_on } => self.after_turn(now, run_goes_on),
            Event::Settling => return self.before_settling(now),
            Event::Settled => self.after_run(now),
            Event::Stopped { is_for_compaction } => self.stop(now, is_for_compaction),
            Event::Requested { instructions, continuation } => requests.add(instructions, continuation),
            Event::ModelChosen { outgoing, explicit } => {
                now.add(switch.model_chosen(view, &outgoing, explicit));
            }
            Event::SwitchAnswered { switch_id, yes } => now.add(switch.answered(view, switch_id, yes)),
            Event::PiCompacting { cause, first_kept_id, instructions } => {
                return self.pi_began(now, cause, &first_kept_id, instructions);
            }
            Event::OthersAnswered { offer } => self.others_answered(now, offer),
            Event::PiFinished { ending, error, fault } => {
                if let Some(attempt) = self.attempt.as_ref().filter(|attempt| attempt.has_reached_pi()) {
                    self.finish(now, attempt.outcome(&now.view, ending, error, fault));
                }
            }
            Event::PartReturned { part_id, model, ending, text, spending, fault } => {
                let answer = Answer { model, ending, text, spending, fault };
                let accepts_doubtful = self.accepts_doubtful(&now.view);
                let progress = self.job.returned(&now.view, part_id, &answer, accepts_doubtful);
                self.follow_job(now, progress);
            }
            Event::Revised { revision, text } => return self.revise(now, revision, text),
            Event::HandoffAsked { goal } => return self.hand_off(now, &goal),
            Event::BriefReviewed { text } => return self.brief_reviewed(now, text),
            Event::CutChosen { row } => return self.compact_up_to(now, row as usize),
            Event::CacheExpiring => {
                // A summary makes refreshes pointless: the context that they would keep warm is about to be replaced.
                self.cover_expiry(now);
                if self.triggers.idleness.is_covered(&now.view) && self.job.exists() {
                    return Verdict::Cancel;
                }
            }
            Event::Navigated { totals } => {
                idleness.moved(view, self.job.exists());
                thresholds.forget_growth(view);
                self.output.resume(totals);
            }
            Event::Tick | Event::InputStored => {}
            Event::Shutdown => {
                now.add(switch.abandon());
                now.add(self.job.shelve(&now.view));
                self.finish(now, Outcome::Withdrawn);
                self.is_closed = true;
            }
        }
        Verdict::Pass
    }

    /// Does what has become due, whatever the event was, and describes the result.
    fn do_what_is_due(&mut self, now: &mut Now) -> Step {
        self.in_pause(now);
        self.advance(now);
        if self.attempt.is_none() {
            self.serve_explicit(now);
            self.advance(now);
        }
        let is_new_limit = self.triggers.thresholds.take_limit_change(&now.view);
        if is_new_limit && now.view.limit() == Some(Limit::Off) && self.attempt.is_none() && self.job.is_writing() {
            now.add(self.job.discard());
        }
        if self.traffic.take_gap(&now.view) || (is_new_limit && now.view.facts.idle && now.view.facts.has_ui) {
            self.prepare(now);
        }
        if self.triggers.idleness.prepare_at(&now.view).is_some_and(|at| now.view.facts.now >= at) {
            self.cover_expiry(now);
        }
        self.describe(&now.view)
    }

    fn learn(&mut self, now: &mut Now, evidence: Evidence) {
        self.learn_of(now, &now.view.model.key, evidence);
    }

    fn learn_of(&mut self, now: &mut Now, model: &str, evidence: Evidence) {
        self.lessons.learn(model, evidence);
        now.view.lessons = self.lessons.clone();
    }
}
