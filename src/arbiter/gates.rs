//! Each place where a compaction of ours can begin.

use super::Arbiter;
use super::attempt::{Attempt, Waiter};
use super::output::Now;
use super::remedy::Remedy;
use crate::moment::{Goal, View};
use crate::protocol::{RowKind, Trigger, Verdict};
use crate::reasons::{Outcome, Remark, Why};

impl Arbiter {
    /// The back-off holds for whatever nobody asked for, unless the session cannot go on.
    fn allowed(&self, now: &mut Now, trigger: Option<Trigger>) -> Option<Trigger> {
        let trigger = trigger?;
        if self.attempt.is_some() || !now.view.may_begin(trigger) {
            return None;
        }
        let is_last_resort = self.triggers.must_compact(&now.view) && self.backoff.allows_last_resort();
        let may_try = !self.is_stopped && self.backoff.allows_attempt() && !self.job.is_stalled(&now.view);
        if trigger.is_asked_for() || is_last_resort || may_try {
            return Some(trigger);
        }
        now.log(Why::BackingOff);
        None
    }

    pub(super) fn begin(&mut self, now: &mut Now, goal: Goal, waiter: Waiter) {
        now.log(Why::Began(goal.trigger));
        if goal.trigger.is_asked_for() || goal.trigger == Trigger::Idle {
            self.job.forget_failures();
        }
        let mut attempt = Attempt::new(&now.view, goal, waiter);
        self.triggers.entrust(&mut attempt);
        self.attempt = Some(attempt);
    }

    pub(super) fn begin_for(&mut self, now: &mut Now, trigger: Trigger, waiter: Waiter) {
        self.begin(now, self.triggers.goal(&now.view, trigger), waiter);
    }

    /// Below its hard limit, `auto` makes nobody wait for a summary.
    fn is_put_off(&self, view: &View, trigger: Trigger) -> bool {
        if matches!(trigger, Trigger::Threshold | Trigger::Auto) && self.retries_ahead(view) {
            return true;
        }
        trigger == Trigger::Auto
            && self.may_speculate(view)
            && !self.triggers.thresholds.is_urgent(view)
            && self.plan(view, &self.triggers.goal(view, trigger)).ready_cut().is_none()
    }

    /// Pi shows, prints and copies an answer only while it is in the context, so such a compaction waits for a prompt.
    pub(super) fn takes_fresh_answer(&self, view: &View, goal: impl FnOnce() -> Goal) -> bool {
        let last_answer = view.context.cells.iter().rfind(|cell| cell.is_visible() && cell.kind == RowKind::Assistant);
        self.is_answer_fresh
            && last_answer
                .is_some_and(|answer| self.plan(view, &goal()).cut().is_some_and(|cut| cut.index > answer.index))
    }

    pub(super) fn after_turn(&mut self, now: &mut Now, run_goes_on: bool) {
        // Pi tries its own recovery first.
        if self.triggers.rescue.wants_to_settle() {
            return;
        }
        // A program without a UI may be about to exit, and its next prompt can make room.
        let is_needed_now = run_goes_on || now.view.facts.has_ui;
        let trigger = match self.triggers.explicit() {
            None if is_needed_now => self
                .triggers
                .by_size(&now.view)
                .filter(|&trigger| !self.takes_fresh_answer(&now.view, || self.triggers.goal(&now.view, trigger))),
            explicit => explicit,
        };
        match self.allowed(now, trigger) {
            Some(trigger) if !self.is_put_off(&now.view, trigger) => self.begin_for(now, trigger, Waiter::Run),
            Some(Trigger::Auto) if !now.view.is_serial() => self.write_for_auto(now),
            _ => {}
        }
    }

    pub(super) fn before_prompt(&mut self, now: &mut Now) {
        let trigger = self.due_before_prompt(now);
        self.triggers.idleness.user_returned(&now.view);
        self.traffic.stop_watching();
        if let Some(trigger) = trigger {
            self.begin_for(now, trigger, Waiter::Caller);
        }
    }

    /// The first of these that applies: the size, a cache that has gone cold, and an idle compaction that had to wait.
    fn due_before_prompt(&self, now: &mut Now) -> Option<Trigger> {
        let pays_first = self.triggers.thresholds.is_due_first(&now.view, self.job.is_writing());
        let by_size = match self.triggers.by_size(&now.view) {
            // A server's window is confirmed only as the run starts, and `before_request` comes after that.
            Some(Trigger::Rescue) if now.view.model.is_overdeclared() => None,
            due => due.or(pays_first.then_some(Trigger::Auto)),
        };
        // Without a UI the process may end with this run, and a summary in the background with it.
        let must_wait = pays_first || !now.view.facts.has_ui;
        if let Some(trigger) = self.allowed(now, by_size)
            && (must_wait || !self.is_put_off(&now.view, trigger))
        {
            return Some(trigger);
        }
        if self.attempt.is_some() || self.backoff.is_blocked_this_turn() {
            return None;
        }
        let idleness = &self.triggers.idleness;
        if idleness.has_summary_for_cold_cache(&now.view)
            && self.job.exists()
            && !self.is_put_off(&now.view, Trigger::Auto)
        {
            return Some(Trigger::Auto);
        }
        idleness.is_owed(&now.view).then_some(Trigger::Idle)
    }

    pub(super) fn make_room(&mut self, now: &mut Now) {
        let rescue = &self.triggers.rescue;
        let is_doomed = rescue.owes_compaction(&now.view) || rescue.is_beyond_pi(&now.view);
        if let Some(trigger) = self.allowed(now, is_doomed.then_some(Trigger::Rescue)) {
            self.begin_for(now, trigger, Waiter::NextRequest);
        }
    }

    pub(super) fn before_request(&mut self, now: &mut Now) {
        self.make_room(now);
        // A request that is held up for the summary does not run beside it.
        if self.traffic.agent_asks(&now.view, self.job.is_writing() && self.attempt.is_none()) {
            now.log(Why::ServerIsBusy);
            now.add(self.job.abort_request());
        }
        if now.view.cache_is_about_to_warm() {
            return now.log(Why::CacheIsCold);
        }
        self.prepare_beside_agent(now);
    }

    /// A request that needs a compaction is repeated too. It gets one in `before_request`, where the user can stop it.
    pub(super) fn before_settling(&mut self, now: &mut Now) -> Verdict {
        if self.triggers.rescue.needs(Remedy::RepeatAlone) {
            now.add(self.job.abort_request());
        }
        if self.triggers.rescue.take_repeat(&now.view) {
            return Verdict::Retry;
        }
        let is_owed = self.triggers.rescue.owes_compaction(&now.view);
        let Some(trigger) = self.allowed(now, is_owed.then_some(Trigger::Rescue)) else { return Verdict::Pass };
        if self.plan(&now.view, &self.triggers.goal(&now.view, trigger)).cut().is_some() {
            return Verdict::Retry;
        }
        now.say(Remark::CannotFit { model: now.view.model.key.clone(), overhead: now.view.context.overhead });
        Verdict::Pass
    }

    pub(super) fn in_pause(&mut self, now: &mut Now) {
        if !self.triggers.idleness.take_due(&now.view)
            || self.triggers.switch.status().is_some()
            || self.attempt.is_some()
        {
            return;
        }
        if !self.backoff.is_blocked_this_turn() {
            self.begin_for(now, Trigger::Idle, Waiter::Nobody);
        }
    }

    /// A switch or a request is served as soon as Pi is free.
    pub(super) fn serve_explicit(&mut self, now: &mut Now) {
        let Some(trigger) = self.triggers.explicit() else { return };
        if self.triggers.switch.fits_by_now(&now.view) && !self.triggers.requests.is_due() {
            self.answer_pending(now, trigger, Outcome::TooLittle);
        } else if now.view.facts.idle {
            self.begin_for(now, trigger, Waiter::Caller);
        }
    }
}
