//! Compacting outside a run, through `ctx.compact()` and so through Pi's spinner and hooks.

use super::commit::{Attempt, Outcome};
use super::{Arbiter, Moment};
use crate::context::cut;
use crate::protocol::{Action, CompactionEnding, Trigger};

#[derive(Debug)]
pub struct Call {
    attempt: Attempt,
    /// The switch that it was started for. The user may have chosen another since.
    switch_id: Option<u32>,
    has_entered_hook: bool,
    is_second_try: bool,
    /// Our own summary failed inside the hook, and the user has been told.
    pub is_concluded: bool,
}

impl Call {
    /// The trigger, once: any later hook belongs to a compaction that someone else started.
    pub fn enter_hook(&mut self) -> Option<Trigger> {
        (!std::mem::replace(&mut self.has_entered_hook, true)).then_some(self.attempt.trigger)
    }
}

impl Arbiter {
    pub(super) fn begin_call(&mut self, now: &mut Moment, trigger: Trigger) {
        if self.call.is_some() {
            return;
        }
        let goal = self.goal(now, trigger);
        if cut::by_pi(&now.context, now.facts.model.keep_recent).is_none() {
            return self.conclude(now, trigger, Outcome::TooLittle);
        }
        self.call = Some(Call {
            attempt: self.attempt(now, trigger, now.facts.now),
            switch_id: self.switch.as_ref().map(|switch| switch.id),
            has_entered_hook: false,
            is_second_try: false,
            is_concluded: false,
        });
        now.actions.push(Action::Call { instructions: goal.instructions });
    }

    pub(super) fn call_returned(&mut self, now: &mut Moment, ending: CompactionEnding, error: &str) {
        let Some(call) = self.call.take() else { return };
        let mut trigger = call.attempt.trigger;
        if ending == CompactionEnding::Done && self.landed(call.attempt).is_some() {
            self.record(now, call.attempt, now.facts.now);
        }
        self.settle_handover(now, false);
        if ending == CompactionEnding::TooLarge && !call.is_second_try {
            // The refusal has taught us the real limit, so this time we write the summary in parts.
            self.begin_call(now, trigger);
            return self
                .call
                .iter_mut()
                .for_each(|second| (second.attempt, second.is_second_try) = (call.attempt, true));
        }
        let outcome = match ending {
            _ if call.is_concluded => return,
            CompactionEnding::Done => Outcome::Compacted,
            CompactionEnding::NothingToCut => Outcome::TooLittle,
            CompactionEnding::Cancelled => Outcome::Cancelled,
            CompactionEnding::TooLarge | CompactionEnding::Failed => {
                self.backoff.fail();
                Outcome::FailedInPi(error.to_owned())
            }
        };
        self.backoff.stop_here();
        if trigger == Trigger::Switch && call.switch_id != self.switch.as_ref().map(|switch| switch.id) {
            trigger = Trigger::Request;
        }
        self.conclude(now, trigger, outcome);
    }
}
