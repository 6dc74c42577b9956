//! Starts the job ahead of need, and moves it on after each of its requests.
//!
//! A summary written in the background lets a later compaction commit at once. It is wasted money if it is never
//! used, so it starts only near a threshold, and not where summaries have been going stale or others write them.

use super::Arbiter;
use super::fold::Brief;
use super::job::Progress;
use super::output::Now;
use super::remedy::Remedy;
use super::writer::{CacheUse, Options};
use crate::context::cut;
use crate::moment::{Goal, MOST_LAG_TOKENS, Trait, View};
use crate::protocol::{RowKind, Trigger};
use crate::reasons::{Effect, Failure, Outcome, Why};

impl Arbiter {
    pub(super) fn may_speculate(&self, view: &View) -> bool {
        let would_be_wasted = self.asks_others_first(view)
            || view.has_learnt(Trait::GoesStale)
            || (self.was_voided_by_move && view.needs_cache());
        view.settings.prepare && !view.is_instant() && !would_be_wasted
    }

    fn is_free_to_speculate(&self, view: &View) -> bool {
        self.attempt.is_none()
            && view.may_work_unasked()
            && !self.is_stopped
            && !self.triggers.rescue.is_failing()
            && self.backoff.allows_attempt()
            && self.may_speculate(view)
    }

    /// A server that takes one request at a time is asked only in the gaps that `traffic` finds.
    pub(super) fn prepare_beside_agent(&mut self, now: &mut Now) {
        now.add(self.triggers.thresholds.complaint(&now.view).map(Effect::Say));
        if !now.view.is_serial() {
            self.prepare(now);
        }
    }

    /// Starts the summary in the background once the threshold is near.
    pub(super) fn prepare(&mut self, now: &mut Now) {
        let is_free = self.triggers.explicit().is_none() && self.is_free_to_speculate(&now.view);
        if is_free
            && let Some(cut) = self.triggers.thresholds.cut_ahead(&now.view)
            && self.job.is_free_for(&now.view, cut)
        {
            now.log(Why::NearThreshold);
            self.start_job(now, self.reach_ahead(&now.view, cut), Brief::default());
        }
    }

    /// A summary in the background reads a little past the cut that it is for, so that a burst does not leave it behind.
    fn reach_ahead(&self, view: &View, cut: usize) -> usize {
        let context = &view.context;
        let further = cut::at_most(context, context.tail(cut) - MOST_LAG_TOKENS).min(view.readable_end());
        // The user may try the last prompt again.
        let prompt = context.cells.iter().rfind(|cell| cell.is_visible() && cell.kind == RowKind::User);
        // A cached request ends before the last answer, and a few tokens more are not worth doing without it.
        let cached_end = view.cached_request().map(|(index, _)| index).filter(|&index| {
            view.needs_cache() || (view.prefers_cache(true) && context.tail(index) <= MOST_LAG_TOKENS / 2.0)
        });
        let stops = [prompt.map(|cell| cell.index), cached_end].into_iter().flatten().filter(|&stop| stop >= cut);
        stops.fold(further, usize::min).max(cut)
    }

    /// After a failure nobody waits for the next try, for as long as the agent has room to work.
    pub(super) fn retries_ahead(&self, view: &View) -> bool {
        let has_room = view.size().best <= view.fit(view.model).cached_room() && !self.triggers.must_compact(view);
        self.backoff.failure().is_some()
            && has_room
            && self.may_speculate(view)
            && !view.is_serial()
            && self.job.prepared(&Brief::default()).is_none()
    }

    pub(super) fn cover_expiry(&mut self, now: &mut Now) {
        if self.triggers.idleness.cover_expiry(&now.view, self.is_free_to_speculate(&now.view)) {
            now.log(Why::CacheAboutToExpire);
            self.write_for_auto(now);
        }
    }

    /// Starts the summary that `auto` would commit now, or brings it up to date.
    pub(super) fn write_for_auto(&mut self, now: &mut Now) {
        let goal = Goal::new(&now.view, Trigger::Auto);
        let plan = self.plan(&now.view, &goal);
        if plan.ready_cut().is_none()
            && let Some(cut) = plan.cut()
        {
            self.start_job(now, self.reach_ahead(&now.view, cut.index), Brief::default());
        }
    }

    pub(super) fn start_job(&mut self, now: &mut Now, cut: usize, brief: Brief) {
        let progress = self.job.write(&now.view, cut, brief);
        self.follow_job(now, progress);
    }

    /// A compaction that can wait does so for a summary that is beyond doubt.
    pub(super) fn keeps_doubt(&self, view: &View) -> bool {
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
            return now.add(self.job.rest());
        }
        // A local server would give up the agent's cached prefix for the standard request.
        if waiting.is_none()
            && now.view.model.is_local
            && let Some(failure) = self.job.failure_on_cache()
        {
            now.add(self.job.rest());
            return self.job_failed(now, failure);
        }
        let may_skip_model = waiting.is_some_and(|attempt| self.may_do_without_model(&now.view, &attempt.goal));
        let is_first_try = self.backoff.failure().is_none();
        let is_for_pi = waiting.is_some_and(|attempt| attempt.goal.trigger.is_pis());
        let cache = self.cache_use(&now.view, waiting.map(|attempt| attempt.goal.trigger));
        let is_typed = waiting.is_some_and(|attempt| attempt.goal.trigger.is_typed());
        let options = Options {
            cache,
            is_for_pi,
            is_typed,
            may_skip_model,
            second_try: is_first_try && is_for_pi,
            backs_up_doubtful: false,
        };
        match self.job.resume(&now.view, options) {
            Ok(request) => {
                self.backoff.note_request(self.job.is_on_cache());
                self.traffic.summary_sent(&now.view, self.attempt.is_none());
                now.add(request);
            }
            Err(failure) => self.job_failed(now, failure),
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

    /// A summary with no model is for a model that would answer if only the context were smaller.
    fn may_do_without_model(&self, view: &View, goal: &Goal) -> bool {
        let was_too_large = self.triggers.rescue.needs(Remedy::Compact) || self.job.was_too_large_for_session_model();
        let can_be_reached = view.history.contacts().has_answered(view.model) && !self.job.lacks_key();
        !goal.bypasses_pi()
            && goal.target.key == view.model.key
            && (was_too_large || can_be_reached)
            && self.triggers.must_compact(view)
    }

    pub(super) fn job_failed(&mut self, now: &mut Now, failure: Failure) {
        if self.attempt.as_ref().is_some_and(|attempt| attempt.awaits_job()) {
            return self.give_up(now, Outcome::Failed(failure));
        }
        let trigger = now.view.threshold().map_or(Trigger::Pi, |threshold| threshold.trigger);
        self.conclude(now, trigger, &Outcome::FailedAhead(failure), false);
    }
}
