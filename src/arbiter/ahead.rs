//! Starts the job ahead of need.
//!
//! A summary written in the background lets a later compaction commit at once. It is wasted money if it is never
//! used, so it starts only near a threshold, and not where summaries have been going stale or others write them.

use super::Arbiter;
use super::fold::Spec;
use super::output::Now;
use crate::context::cut;
use crate::moment::{Goal, MOST_LAG_TOKENS, Trait, View};
use crate::protocol::{RowKind, Trigger};
use crate::reasons::{Effect, Why};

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
            self.start_job(now, self.reach_ahead(&now.view, cut), Spec::PLAIN);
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
            && self.job.prepared(&Spec::PLAIN).is_none()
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
            self.start_job(now, self.reach_ahead(&now.view, cut.index), Spec::PLAIN);
        }
    }
}
