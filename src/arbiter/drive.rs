//! The job's loop: sends its next request, takes in how that went, and fails the attempt when no writer is left.
//!
//! Every summary goes through here, whether an attempt waits for it or it is written ahead of need.

use super::Arbiter;
use super::attempt::Attempt;
use super::fold::Spec;
use super::job::Progress;
use super::output::Now;
use super::remedy::Remedy;
use super::writer::{CacheUse, Options};
use crate::moment::{Goal, View};
use crate::protocol::Trigger;
use crate::reasons::{Failure, Outcome};

impl Arbiter {
    pub(super) fn start_job(&mut self, now: &mut Now, cut: usize, spec: Spec) {
        let progress = self.job.aim_at(&now.view, cut, spec);
        self.follow_job(now, progress);
    }

    /// Whether a doubtful summary will do. It will, unless the compaction can wait.
    pub(super) fn accepts_doubtful(&self, view: &View) -> bool {
        let is_optional =
            self.attempt.as_ref().map_or(view.threshold().is_some(), |attempt| attempt.goal.trigger.is_optional());
        !is_optional || self.triggers.must_compact(view)
    }

    pub(super) fn follow_job(&mut self, now: &mut Now, Progress { effects, evidence, goes_on, took_ms }: Progress) {
        now.add(effects);
        if let Some((model, evidence)) = evidence {
            self.learn_of(now, &model, evidence);
        }
        if let Some(took_ms) = took_ms {
            self.triggers.thresholds.summary_took(took_ms);
        }
        if !goes_on {
            return;
        }
        let waiting = self.attempt.as_ref().filter(|attempt| attempt.awaits_job());
        let may_send = match waiting {
            Some(attempt) => now.view.is_addressed || !attempt.goal.trigger.is_optional(),
            None => now.view.is_addressed && !self.is_stopped && self.attempt.is_none(),
        };
        if !may_send {
            return now.add(self.job.abort_request());
        }
        // A local server would give up the agent's cached prefix for the standard request.
        if waiting.is_none()
            && now.view.model.is_local
            && let Some(failure) = self.job.failure_on_cache()
        {
            now.add(self.job.abort_request());
            return self.job_failed(now, failure);
        }
        let options = self.options_for(&now.view, waiting);
        match self.job.send_next(&now.view, options) {
            Ok(request) => {
                self.backoff.note_request(self.job.is_on_cache());
                self.traffic.summary_sent(&now.view, self.attempt.is_none());
                now.add(request);
            }
            Err(failure) => self.job_failed(now, failure),
        }
    }

    /// `waiting` is the attempt that waits for the summary, if one does.
    fn options_for(&self, view: &View, waiting: Option<&Attempt>) -> Options {
        let trigger = waiting.map(|attempt| attempt.goal.trigger);
        let is_for_pi = trigger.is_some_and(Trigger::is_pis);
        Options {
            cache: self.cache_use(view, trigger),
            is_for_pi,
            is_typed: trigger.is_some_and(Trigger::is_typed),
            may_skip_model: waiting.is_some_and(|attempt| self.may_do_without_model(view, &attempt.goal)),
            second_try: is_for_pi && self.backoff.failure().is_none(),
            appends_instant: false,
        }
    }

    /// `awaited_by` is the compaction that waits for the summary, if one does.
    fn cache_use(&self, view: &View, awaited_by: Option<Trigger>) -> CacheUse {
        match awaited_by {
            _ if view.needs_cache() => CacheUse::AtAnyCost,
            // A gateway may time out on any prompt that it has to read uncached.
            _ if self.backoff.fails_uncached() => CacheUse::AtAnyCost,
            Some(Trigger::Manual | Trigger::UpToHere) => CacheUse::IfCheaper,
            // A cached request reads the last prompt, so each retry of that would void it.
            None if self.was_voided_by_move => CacheUse::Never,
            _ if view.prefers_cache(awaited_by.is_none() && self.backoff.failure().is_none()) => CacheUse::IfCheaper,
            _ => CacheUse::Never,
        }
    }

    /// A summary with no model is for a model that would answer if only the context were smaller. In an outage
    /// it would cost the history and gain nothing.
    fn may_do_without_model(&self, view: &View, goal: &Goal) -> bool {
        let is_up = self.triggers.rescue.needs(Remedy::Compact) || self.job.has_reached_session_model();
        !goal.is_revision_or_handoff() && goal.target.key == view.model.key && is_up && self.triggers.must_compact(view)
    }

    pub(super) fn job_failed(&mut self, now: &mut Now, failure: Failure) {
        if self.attempt.as_ref().is_some_and(|attempt| attempt.awaits_job()) {
            return self.give_up(now, Outcome::Failed(failure));
        }
        let trigger = now.view.threshold().map_or(Trigger::Pi, |threshold| threshold.trigger);
        self.conclude(now, trigger, &Outcome::FailedAhead(failure), false);
    }
}
