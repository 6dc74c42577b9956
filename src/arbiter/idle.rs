//! The time between runs: idle compaction, and `auto`'s summary ahead of the cache's expiry.

use super::{Arbiter, Moment};
use crate::context::cut;
use crate::protocol::{Model, RowKind, Trigger, Verdict};

/// Summarize at this share of the cache's lifetime, just ahead of Pi's own refresh at 90%.
const EXPIRY_SHARE: f64 = 0.85;

/// One idle period. Each of its two acts happens at most once.
#[derive(Debug)]
pub struct Rest {
    since: f64,
    may_compact: bool,
    may_prepare: bool,
}

impl Arbiter {
    pub(super) fn start_rest(&mut self, now: &Moment) {
        self.rest = Some(Rest { since: now.facts.now, may_compact: true, may_prepare: true });
    }

    /// `5 min`
    pub(super) fn idle_delay(&self, model: &Model) -> String {
        format!("{} min", (self.idle_settings.minutes(model) * 1e4).round() / 1e4)
    }

    pub(super) fn idle_due_at(&self, now: &Moment) -> Option<f64> {
        let rest = self
            .rest
            .as_ref()
            .filter(|rest| rest.may_compact && self.idle_settings.is_on(now.facts.compaction_enabled))?;
        let since_reply = self.history.entries().iter().rev().take_while(|entry| entry.row.kind != RowKind::Assistant);
        let refreshes = since_reply.filter(|entry| entry.row.kind == RowKind::CacheRefresh).map(|entry| entry.row.at);
        Some(refreshes.fold(rest.since, f64::max) + self.idle_settings.minutes(&now.facts.model) * 60_000.0)
    }

    /// When to summarize ahead of the cache's expiry, and when that expiry is.
    fn expiry(&self, now: &Moment) -> Option<(f64, f64)> {
        self.rest.as_ref().filter(|rest| rest.may_prepare && now.facts.has_ui)?;
        self.threshold(now).filter(|threshold| threshold.trigger == Trigger::Auto && self.may_speculate())?;
        let (touched_at, lifetime) = self.history.cache_touched_at().zip(now.facts.model.cache_lifetime_ms)?;
        Some((touched_at + lifetime * EXPIRY_SHARE, touched_at + lifetime))
    }

    pub(super) fn rest_wake(&self, now: &Moment) -> Option<f64> {
        self.idle_due_at(now).into_iter().chain(self.expiry(now).map(|(at, _)| at)).reduce(f64::min)
    }

    pub(super) fn tend_rest(&mut self, now: &mut Moment) {
        if self.expiry(now).is_some_and(|(at, _)| now.facts.now >= at) {
            self.prepare_for_expiry(now);
        }
        if self.idle_due_at(now).is_some_and(|due_at| now.facts.now >= due_at) {
            self.rest.iter_mut().for_each(|rest| rest.may_compact = false);
            let is_undisturbed = now.facts.idle && !now.facts.has_queued_messages && self.switch.is_none();
            if is_undisturbed && now.context.is_reported && now.context.size >= self.idle_settings.token_threshold {
                self.begin_call(now, Trigger::Idle);
            }
        }
    }

    /// A summary makes further refreshes pointless: the context that they would keep warm is about to be replaced.
    pub(super) fn before_cache_refresh(&mut self, now: &mut Moment) -> Verdict {
        self.prepare_for_expiry(now);
        let is_covered = self.rest.is_some() && self.job.as_ref().is_some_and(|job| job.cache_expires_at.is_some());
        if is_covered { Verdict::Cancel } else { Verdict::Pass }
    }

    fn prepare_for_expiry(&mut self, now: &mut Moment) {
        let Some((_, expires_at)) = self.expiry(now) else { return };
        self.rest.iter_mut().for_each(|rest| rest.may_prepare = false);
        let (context, keep) = (&now.context, now.facts.model.keep_recent);
        // The user's return commits through Pi, which must see something to cut.
        let can_commit = cut::by_pi(context, keep).is_some() && !self.history.has_foreign_compaction();
        let is_timely =
            now.facts.idle && self.call.is_none() && now.facts.now < expires_at && self.backoff.allows_attempt();
        if !(can_commit && is_timely && context.is_reported && self.outlook(now).pays_before_expiry()) {
            return;
        }
        let goal = self.goal(now, Trigger::Auto);
        let is_in_hand = self.job.as_ref().is_some_and(|job| job.is_running()) || self.ready_cut(&goal).is_some();
        if let Some(cut) = self.plan(&goal).cut().filter(|_| !is_in_hand) {
            self.summarize(now, cut.index, None);
        }
        self.job.iter_mut().for_each(|job| job.cache_expires_at = Some(expires_at));
    }
}
