//! The arbiter's state, as the host and the status need it.

use super::Arbiter;
use super::attempt::{Attempt, Phase, Waiter};
use crate::moment::View;
use crate::protocol::Step;
use crate::report::{self, Activity, JobStatus, SwitchStatus};

impl Arbiter {
    pub fn activity(&self, view: &View) -> Activity {
        let is_serving_request = self.attempt.as_ref().is_some_and(|attempt| attempt.tool_call.is_some());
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

    pub(super) fn describe(&self, view: &View) -> Step {
        let activity = self.activity(view);
        let triggers = &self.triggers;
        let wakes = [
            self.job.stalls_at(view).filter(|&at| at > view.facts.now && at.is_finite()),
            triggers.switch.wake_at(view),
            activity.idle_due_at,
            triggers.idleness.prepare_at(view),
            self.traffic.gap_at(view),
        ];
        let (progress, handover) = match self.attempt.as_ref().map(|attempt| (&attempt.phase, attempt.waiter)) {
            Some((Phase::Writing, Waiter::Nobody)) => (Some(report::PAUSE_PROGRESS.into()), None),
            // Pi's spinner says enough, unless there are parts to count.
            Some((Phase::WritingInPi, _)) if matches!(activity.job, Some(JobStatus::Writing { parts: 1, .. })) => {
                (None, None)
            }
            Some((Phase::Writing | Phase::WritingInPi, _)) => {
                (Some(report::progress(view.size().best, activity.job)), None)
            }
            Some((Phase::Handed(handover, _), _)) => (None, Some(handover.clone())),
            Some((Phase::Reviewing { .. } | Phase::StartingPi | Phase::Asking, _)) | None => (None, None),
        };
        Step {
            progress,
            handover,
            holds: self.attempt.as_ref().is_some_and(Attempt::holds_pi),
            wake_at: wakes.into_iter().flatten().reduce(f64::min),
            status: report::footer(view, &activity),
            withholds_record: triggers.rescue.withholds_record(view),
            is_requested: activity.is_requested,
            is_asking: matches!(activity.switch, Some(SwitchStatus::Asking(_))),
            switching: triggers.switch.is_recent(view),
            ..Step::default()
        }
    }
}
