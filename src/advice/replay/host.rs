//! The host's part in a replay: it passes events to the arbiter, and performs the actions that cost something.

use super::{Replay, SUMMARY_MS};
use crate::economy::policy::MOST_LEAD_SHARE;
use crate::moment::{self};
use crate::protocol::{Action, Event, Verdict};

impl Replay<'_> {
    /// No summary is begun further ahead than this, so most turns need not pay for asking the arbiter.
    pub(super) fn is_near_a_limit(&self) -> bool {
        let model = &self.facts.model;
        let limit = moment::working_size(&self.known.settings, &Default::default(), model);
        self.awaited.is_some() || self.size >= (1.0 - MOST_LEAD_SHARE) * limit.min(model.pi_trigger())
    }

    pub(super) fn send_if_near(&mut self, event: Event) {
        if self.arbiter.is_some() && self.is_near_a_limit() {
            self.send(event);
        }
    }

    /// Returns once Pi is no longer held.
    pub(super) fn send(&mut self, event: Event) {
        self.step(event);
        while self.last_step.holds && self.wait_for_summary() {}
    }

    pub(super) fn step(&mut self, event: Event) -> Verdict {
        let Some(arbiter) = &mut self.arbiter else { return Verdict::Pass };
        let facts = self.known.adapted(arbiter.lessons(), self.facts.clone());
        self.last_step = arbiter.step(&self.known, &facts, event).0;
        let verdict = self.last_step.verdict.clone();
        for action in std::mem::take(&mut self.last_step.actions) {
            match action {
                Action::Summarize { part } => self.awaited = Some((self.summarize(&part), self.facts.now + SUMMARY_MS)),
                Action::Abort { .. } => self.awaited = None,
                Action::Compact { .. } => self.compact_with_us(self.facts.model.keep_recent),
                _ => {}
            }
        }
        verdict
    }

    /// Returns whether there was one.
    pub(super) fn wait_for_summary(&mut self) -> bool {
        let Some((answer, at)) = self.awaited.take() else { return false };
        self.wait_until(at);
        self.step(answer);
        true
    }

    pub(super) fn wait_until(&mut self, at: f64) {
        self.waited_ms += at - self.facts.now;
        self.facts.now = at;
    }
}
