//! Routes each event to the part that it concerns, and describes the result.
//! docs/architecture.md shows the route and lists its invariants, and `tests::sequences` checks them.

mod ahead;
mod answer;
mod attempt;
mod backoff;
mod due;
mod fold;
mod gates;
mod job;
mod output;
mod route;
#[cfg(test)]
mod tests;
mod traffic;
mod triggers;
mod writer;

use crate::limits::Limit;
use crate::log::Trace;
use crate::moment::{Evidence, Known, Lessons, Trait, View};
use crate::protocol::{Action, Ending, Event, Facts, RowKind, Step, Totals, Verdict};
use crate::reasons::{Failure, Outcome, Quality, Remark};
use crate::report::{self, Activity, JobStatus, SwitchStatus};
use answer::Answer;
use attempt::{Attempt, Gate, Phase};
use backoff::Backoff;
use job::Job;
use output::{Now, Output};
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
    /// From Escape until the next prompt, we start nothing by ourselves that the session can do without.
    is_stopped: bool,
    /// Another extension's summary has taken the place of one that we paid for.
    was_replaced: bool,
    /// Someone has come back to this session before, and so may again.
    may_delay_exit: bool,
    is_closed: bool,
}

impl Arbiter {
    pub fn step(&mut self, known: &Known, facts: &Facts, event: Event) -> (Step, Trace) {
        if self.is_closed {
            return Default::default();
        }
        let now = &mut Now::new(self.view(known, facts));
        let before = self.phase();
        self.catch_up(now, &event);
        let verdict = self.handle(now, event);
        let step = if self.is_closed { Step::default() } else { self.do_what_is_due(now) };
        let (actions, reasons) = self.output.render(std::mem::take(&mut now.effects));
        (Step { verdict, actions, ..step }, Trace { size: now.view.context.size, before, after: self.phase(), reasons })
    }

    pub fn view<'a>(&self, known: &'a Known, facts: &'a Facts) -> View<'a> {
        View::new(known, facts, self.lessons.clone())
    }

    pub fn lessons(&self) -> &Lessons {
        &self.lessons
    }

    pub fn resume_totals(&mut self, totals: Totals) {
        self.output.resume(totals);
    }

    pub fn activity(&self, view: &View) -> Activity {
        let is_serving_request = self.attempt.as_ref().is_some_and(|attempt| attempt.request.is_some());
        Activity {
            switch: self.triggers.switch.status(),
            is_requested: self.triggers.requests.is_due() || is_serving_request,
            job: self.job.status(),
            retry_in_turns: self.backoff.turns_left(),
            trouble: self.backoff.failure().cloned(),
            idle_due_at: self.triggers.idleness.due_at(view),
            totals: self.output.totals(view),
        }
    }

    fn phase(&self) -> [&'static str; 2] {
        [self.attempt.as_ref().map_or("None", |attempt| (&attempt.phase).into()), self.job.state().into()]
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
        let is_new = std::mem::replace(&mut self.last_compaction, now.view.history.compaction()) < self.last_compaction;
        let has_moved = matches!(event, Event::SessionStarted | Event::Navigated { .. });
        let is_attended = matches!(event, Event::Prompted) || !now.view.facts.idle;
        match &self.attempt {
            None if is_new && !has_moved => {
                self.backoff.record(&Outcome::Compacted(Quality::Sound), false);
                self.triggers.rescue.compacted();
            }
            Some(Attempt { phase: Phase::Writing, gate, .. }) if has_moved || (*gate == Gate::Pause && is_attended) => {
                let is_taken_over = matches!(event, Event::PiCompacting { .. });
                if !is_taken_over && self.triggers.thresholds.cut_ahead(&now.view).is_none() {
                    now.add(self.job.discard());
                }
                self.finish(now, Outcome::Withdrawn);
            }
            _ => {}
        }
        if self.job.is_stale(&now.view) {
            now.add(self.job.discard());
            if !is_new && !has_moved {
                self.learn(now, Evidence::For(Trait::GoesStale));
            }
            self.job_failed(now, Failure::HistoryChanged);
        }
    }

    fn handle(&mut self, now: &mut Now, event: Event) -> Verdict {
        let (view, Triggers { switch, requests, idleness, rescue, thresholds }) = (&now.view, &mut self.triggers);
        self.is_stopped &= !matches!(event, Event::Prompted | Event::RunStarted);
        match event {
            Event::SessionStarted => {
                idleness.begin(view);
                if self.output.totals(view).discarded_cost > 0.0 {
                    thresholds.forget_growth(view);
                }
                self.may_delay_exit = view.history.entries().iter().any(|entry| entry.row.kind == RowKind::Assistant);
            }
            Event::SummaryFound { row, prepared } => now.add(self.job.take_up(view, row as usize, prepared)),
            Event::Prompted => self.before_prompt(now),
            Event::RunStarted => idleness.end(),
            Event::TurnStarted => self.before_request(now),
            // Any other server will say if it is too much.
            Event::InputStored if view.model.may_cut_silently() => self.make_room(now),
            Event::Answered { ending, size, estimate, stated_limit } => {
                let size = size.unwrap_or(view.context.size + estimate * view.context.ratio);
                self.after_answer(now, ending, size, stated_limit);
            }
            Event::TurnEnded { run_goes_on } => self.after_turn(now, run_goes_on),
            Event::Settling => return self.before_settling(now),
            Event::TestReturned { has_passed, spending } => {
                now.add(job::write_off(view.model.key.clone(), spending));
                self.triggers.rescue.tested(has_passed);
            }
            Event::Settled => self.after_run(now),
            Event::Stopped { is_for_compaction } => self.stop(now, is_for_compaction),
            Event::Requested { instructions, continuation } => requests.add(instructions, continuation),
            Event::ModelChosen { outgoing, explicit } => {
                now.add(switch.model_chosen(view, &outgoing, explicit && !rescue.is_barred(&outgoing.key)));
            }
            Event::SwitchAnswered { switch_id, yes } => now.add(switch.answered(view, switch_id, yes)),
            Event::PiCompacting { cause, first_kept_id, instructions } => {
                return self.pi_began(now, cause, &first_kept_id, instructions);
            }
            Event::OthersAnswered { offer } => self.others_answered(view, offer),
            Event::PiFinished { ending, error, fault } => {
                if let Some(attempt) = self.attempt.as_ref().filter(|attempt| attempt.phase != Phase::Writing) {
                    self.finish(now, attempt.outcome(&now.view, ending, error, fault));
                }
            }
            Event::PartReturned { part_id, model, ending, text, spending, fault } => {
                let (answer, keeps_doubt) =
                    (Answer { model, ending, text, spending, fault }, self.keeps_doubt(&now.view));
                let progress = self.job.returned(&now.view, part_id, &answer, keeps_doubt);
                self.follow_job(now, progress);
            }
            Event::Revised { revision, text } => return self.revise(now, revision, text),
            Event::CacheExpiring => {
                // A summary makes refreshes pointless: the context that they would keep warm is about to be replaced.
                self.cover_expiry(now);
                if self.triggers.idleness.is_covered(&now.view) && self.job.exists() {
                    return Verdict::Cancel;
                }
            }
            Event::Navigated { totals } => {
                idleness.restart(view);
                thresholds.forget_growth(view);
                self.output.resume(totals);
                now.add(self.job.discard());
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
        let is_new_limit = self.triggers.thresholds.was_changed(&now.view);
        if is_new_limit && now.view.limit() == Some(Limit::Off) && self.attempt.is_none() && self.job.is_writing() {
            now.add(self.job.discard());
        }
        if self.traffic.take_gap(&now.view) || (is_new_limit && now.view.facts.idle && now.view.facts.has_ui) {
            self.prepare(now);
        }
        if self.triggers.idleness.prepare_at(&now.view).is_some_and(|at| now.view.facts.now >= at) {
            self.cover_expiry(now);
        }

        let (view, activity, triggers) = (&now.view, self.activity(&now.view), &self.triggers);
        let wakes = [
            self.job.silence(view).map(|(_, at)| at).filter(|&at| at > view.facts.now && at.is_finite()),
            triggers.switch.wake_at(view),
            activity.idle_due_at,
            triggers.idleness.prepare_at(view),
            self.traffic.gap_at(view),
        ];
        let (progress, handover) = match self.attempt.as_ref().map(|attempt| (&attempt.phase, attempt.gate)) {
            Some((Phase::Writing, Gate::Pause)) => (Some(report::PAUSE_PROGRESS.into()), None),
            // Pi's spinner says enough, unless there are parts to count.
            Some((Phase::WritingInPi, _)) if matches!(activity.job, Some(JobStatus::Writing { parts: 1, .. })) => {
                (None, None)
            }
            Some((Phase::Writing | Phase::WritingInPi, _)) => {
                (Some(report::progress(view.context.size, activity.job)), None)
            }
            Some((Phase::Handed(handover, _), _)) => (None, Some(handover.clone())),
            Some((Phase::Due | Phase::Asking, _)) | None => (None, None),
        };
        Step {
            progress,
            handover,
            holds: self.attempt.as_ref().is_some_and(Attempt::holds_pi) || triggers.rescue.is_testing(),
            wake_at: wakes.into_iter().flatten().reduce(f64::min),
            status: report::footer(view, &activity),
            wants_settling: triggers.rescue.wants_to_settle(),
            delays_exit: self.may_delay_exit
                && (activity.totals.discarded_cost > 0.0 || triggers.thresholds.due(view).is_some())
                && !view.facts.has_ui
                && view.facts.idle
                && self.job.is_writing()
                && !self.job.is_stalled(view),
            is_requested: activity.is_requested,
            is_asking: matches!(activity.switch, Some(SwitchStatus::Asking(_))),
            switching: triggers.switch.holds_user(view),
            ..Step::default()
        }
    }

    fn after_answer(&mut self, now: &mut Now, ending: Ending, size: f64, stated_limit: Option<f64>) {
        let model = now.view.model;
        if ending == Ending::Aborted {
            return self.stop(now, false);
        }
        self.backoff.count_turn();
        self.job.forget_failures();
        let has_failed = !matches!(ending, Ending::Complete | Ending::Starved | Ending::Filtered);
        let is_oversized = ending == Ending::TooLarge && now.view.weight() > now.view.ceiling();
        let was_beside_summary = self.traffic.agent_is_done(&now.view);
        if was_beside_summary && has_failed && !is_oversized {
            return self.after_collision(now);
        } else if was_beside_summary && !has_failed {
            self.learn(now, Evidence::Against(Trait::IsSerial));
        }
        for evidence in self.triggers.rescue.evidence(&now.view, ending, stated_limit) {
            self.learn(now, evidence);
            if has_failed && now.view.has_learnt(Trait::HasLimit) && now.view.may_rescue() {
                let (refused, window) = (now.view.weight(), model.window);
                now.say(Remark::LimitLearned { model: model.key.clone(), refused, window });
            }
        }
        self.triggers.rescue.answered(&now.view, ending, size);
    }

    /// After one failure the summary goes on, since Pi's retry may pass beside it.
    fn after_collision(&mut self, now: &mut Now) {
        self.triggers.rescue.collided();
        let is_first = self.traffic.collided();
        if is_first {
            self.learn(now, Evidence::For(Trait::IsSerial));
        }
        if now.view.has_learnt(Trait::IsSerial) {
            now.say(Remark::Collided { model: now.view.model.key.clone() });
        }
        if !is_first || now.view.is_serial() {
            now.add(self.job.rest());
        }
    }

    fn after_run(&mut self, now: &mut Now) {
        now.add(self.triggers.rescue.run_ended(&now.view));
        now.add(self.triggers.requests.take_continuation());
        self.triggers.idleness.begin(&now.view);
        // With no UI the process is about to exit, and the summary would be thrown away.
        if now.view.facts.has_ui && !self.is_stopped {
            self.traffic.agent_is_done(&now.view);
            self.prepare_beside_agent(now);
        }
    }

    /// Ends all that is under way or pending. `/compact` may go on to use the summary.
    fn stop(&mut self, now: &mut Now, is_for_compaction: bool) {
        self.is_stopped = true;
        // Pi also aborts on its way out of a run that has ended by itself.
        self.may_delay_exit &= now.view.facts.idle;
        self.traffic.stop_watching();
        self.triggers.rescue.stopped();
        now.add(self.triggers.requests.run_stopped());
        let is_exiting = now.view.facts.idle && !now.view.facts.has_ui;
        if !is_for_compaction && !is_exiting && self.job.is_on_its_way(&now.view) {
            now.add(self.job.rest());
        }
        if let Some(attempt) = &self.attempt {
            if attempt.awaits_job() && !is_for_compaction {
                now.add(self.job.discard());
            }
            // Escape in Pi's compaction would stop only that, where a moment earlier it stopped the run.
            if matches!(attempt.gate, Gate::Turn { .. } | Gate::Request) && attempt.phase != Phase::Writing {
                now.act(Action::StopRun);
            }
            let is_taken_over = is_for_compaction && attempt.gate == Gate::Pause;
            self.give_up(now, if is_taken_over { Outcome::Withdrawn } else { Outcome::Cancelled });
        }
        if let Some(trigger) = self.triggers.explicit().filter(|_| self.attempt.is_none()) {
            self.begin_for(now, trigger, Gate::Held);
            self.finish(now, Outcome::Cancelled);
        }
    }

    fn learn(&mut self, now: &mut Now, evidence: Evidence) {
        self.learn_of(now, &now.view.model.key, evidence);
    }

    fn learn_of(&mut self, now: &mut Now, model: &str, evidence: Evidence) {
        self.lessons.learn(model, evidence);
        now.view.lessons = self.lessons.clone();
    }
}
