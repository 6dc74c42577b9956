//! Compacting outside a run, through `ctx.compact()` wherever Pi sees something to cut.

use super::commit::{Attempt, Outcome};
use super::gate::{Gate, Place};
use super::{Arbiter, Moment};
use crate::context::cut;
use crate::protocol::{Action, CompactionEnding, Trigger, Verdict};

#[derive(Debug)]
pub struct Call {
    attempt: Attempt,
    /// The switch that it was started for. The user may have chosen another since.
    switch_id: Option<u32>,
    has_entered_hook: bool,
    /// The context does not fit, yet Pi sees nothing to cut and would call no hook. We hold the gate ourselves.
    is_direct: bool,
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
        let is_direct = cut::by_pi(&now.context, now.facts.model.keep_recent).is_none();
        if is_direct && self.fits_now(&goal.target) {
            return self.conclude(now, trigger, Outcome::TooLittle);
        }
        self.call = Some(Call {
            attempt: self.attempt(now, trigger, now.facts.now),
            switch_id: self.switch.as_ref().map(|switch| switch.id),
            has_entered_hook: false,
            is_direct,
            is_second_try: false,
            is_concluded: false,
        });
        if is_direct {
            self.gate = Some(Gate { place: Place::Hook { goal }, since: now.facts.now, failure: None });
        } else {
            now.actions.push(Action::Call { instructions: goal.instructions });
        }
    }

    fn awaits_direct_summary(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.is_direct) && self.handover.is_none()
    }

    /// Pi does not know of a direct call, so it may start a run or a compaction. The trigger then waits for that.
    pub(super) fn yield_direct_call(&mut self, now: &Moment) {
        if self.awaits_direct_summary() && !now.facts.idle {
            (self.call, self.gate) = (None, None);
        }
    }

    /// Returns what to show while the summary is being written.
    pub(super) fn tend_direct_call(&mut self, now: &mut Moment) -> Option<String> {
        if !self.awaits_direct_summary() {
            return None;
        }
        let ending = if self.gate.is_some() { CompactionEnding::NothingToCut } else { CompactionEnding::Cancelled };
        match self.advance_gate(now) {
            Verdict::Wait { message } => return Some(message),
            Verdict::Commit { commit } => now.actions.push(Action::Append { commit }),
            Verdict::Pass | Verdict::PassUnsplit | Verdict::Cancel => self.call_returned(now, ending, ""),
        }
        None
    }

    pub(super) fn call_returned(&mut self, now: &mut Moment, ending: CompactionEnding, error: &str) {
        let Some(call) = self.call.take() else { return };
        let mut trigger = call.attempt.trigger;
        if ending == CompactionEnding::Done && self.landed(call.attempt).is_some() {
            self.record(now, call.attempt, now.facts.now);
        }
        self.settle_handover(now, false);
        let falls_short = ending == CompactionEnding::Done
            && trigger == Trigger::Switch
            && self.switch_target().is_some_and(|target| !self.fits_now(target));
        if falls_short && !call.is_second_try {
            // Pi or another extension wrote the summary, and kept too much for the target.
            self.begin_call(now, trigger);
            return self.call.iter_mut().for_each(|second| second.is_second_try = true);
        }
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
