//! What follows from how the agent's request or run has ended.

use super::Arbiter;
use super::attempt::Waiter;
use super::output::Now;
use crate::moment::{Evidence, Trait};
use crate::protocol::{Action, Ending};
use crate::reasons::{Outcome, Remark};

impl Arbiter {
    pub(super) fn after_answer(&mut self, now: &mut Now, ending: Ending, size: f64, stated_limit: Option<f64>) {
        if ending == Ending::Aborted {
            return self.stop(now, false);
        }
        self.is_stopped = false;
        self.backoff.count_turn();
        self.job.forget_failures();
        let was_beside_summary = self.traffic.agent_is_done(&now.view);
        let is_oversized = ending == Ending::TooLarge && now.view.size().high > now.view.ceiling();
        if was_beside_summary && ending.is_failure() && !is_oversized {
            self.after_collision(now);
        } else {
            if was_beside_summary && !ending.is_failure() {
                self.learn(now, Evidence::Against(Trait::IsSerial));
            }
            self.learn_from_answer(now, ending, stated_limit);
        }
        self.triggers.rescue.answered(&now.view, ending, size, was_beside_summary);
    }

    fn learn_from_answer(&mut self, now: &mut Now, ending: Ending, stated_limit: Option<f64>) {
        let model = now.view.model;
        for evidence in self.triggers.rescue.evidence(&now.view, ending, stated_limit) {
            self.learn(now, evidence);
            if ending.is_failure() && now.view.has_learnt(Trait::HasLimit) && now.view.may_rescue() {
                let refused = now.view.size().high;
                let window = model.window;
                now.say(Remark::LimitLearned { model: model.key.clone(), refused, window });
            }
        }
        if now.view.has_learnt(Trait::RefusesRecord) {
            now.say(Remark::RecordRefused { model: model.key.clone() });
        }
    }

    /// After one failure the summary goes on, since Pi's retry may pass beside it.
    fn after_collision(&mut self, now: &mut Now) {
        let is_first = self.traffic.collided();
        if is_first {
            self.learn(now, Evidence::For(Trait::IsSerial));
        }
        if now.view.has_learnt(Trait::IsSerial) {
            now.say(Remark::Collided { model: now.view.model.key.clone() });
        }
        if !is_first || now.view.is_serial() {
            now.add(self.job.abort_request());
        }
    }

    pub(super) fn after_run(&mut self, now: &mut Now) {
        let has_failed = self.triggers.rescue.is_failing();
        now.add(self.triggers.rescue.run_ended(&now.view));
        self.triggers.idleness.begin(&now.view);
        // With no UI the process is about to exit, and the summary would be thrown away.
        if now.view.facts.has_ui && !self.is_stopped {
            self.traffic.agent_is_done(&now.view);
            if !has_failed {
                self.prepare_beside_agent(now);
            }
        }
    }

    /// Ends all that is under way or pending. `/compact` may go on to use the summary.
    pub(super) fn stop(&mut self, now: &mut Now, is_for_compaction: bool) {
        let was_stopped = self.is_stopped;
        self.is_stopped = true;
        self.traffic.stop_watching();
        self.triggers.rescue.reset_run();
        let is_exiting = now.view.facts.idle && !now.view.facts.has_ui;
        if !is_for_compaction && !is_exiting && self.job.is_on_its_way(&now.view) {
            now.add(self.job.abort_request());
        }
        if let Some(attempt) = &self.attempt {
            if attempt.awaits_job() && !is_for_compaction {
                now.add(self.job.discard());
            }
            // Escape in Pi's compaction would stop only that, where a moment earlier it stopped the run.
            // Stopping the run comes back here as one more stop.
            let is_in_run = matches!(attempt.waiter, Waiter::Run | Waiter::NextRequest);
            if is_in_run && attempt.has_reached_pi() && !was_stopped {
                now.act(Action::StopRun);
            }
            let is_taken_over = is_for_compaction && attempt.waiter == Waiter::Nobody;
            self.give_up(now, if is_taken_over { Outcome::Withdrawn } else { Outcome::Cancelled });
        }
        if self.attempt.is_none()
            && let Some(trigger) = self.triggers.explicit()
        {
            self.answer_pending(now, trigger, Outcome::Cancelled);
        }
    }
}
