//! The two places where Pi waits for us and takes a summary: a boundary, and its own `session_before_compact`.

use super::commit::Outcome;
use super::fit::pi_request_tokens;
use super::goal::Goal;
use super::job::Job;
use super::{Arbiter, Moment};
use crate::protocol::{Cause, Notice, Trigger, Verdict};
use crate::text::short;

#[derive(Debug)]
pub enum Place {
    /// The goal is chosen anew at each recheck, since a switch may be confirmed meanwhile.
    Boundary {
        settling: bool,
        run_goes_on: bool,
    },
    Hook {
        goal: Goal,
    },
}

#[derive(Debug)]
pub struct Gate {
    pub place: Place,
    pub since: f64,
    pub failure: Option<String>,
}

impl Arbiter {
    pub(super) fn wants_boundaries(&self, now: &Moment) -> bool {
        // A result that another extension enlarges is caught one boundary later.
        let size = now.context.size.max(self.upcoming_size);
        self.explicit_trigger().is_some()
            || self.gate.is_some()
            || self.refusal.is_open
            || (self.may_rescue(now) && size > self.lessons.ceiling(&now.facts.model))
            || self.threshold(now).is_some_and(|threshold| size > threshold.limit || threshold.is_due)
    }

    pub(super) fn at_boundary(
        &mut self,
        now: &mut Moment,
        settling: bool,
        run_goes_on: bool,
        aborted: bool,
    ) -> Verdict {
        if aborted {
            self.cancel_explicit(now);
            return Verdict::Pass;
        }
        self.open_gate(now, Place::Boundary { settling, run_goes_on })
    }

    fn boundary_trigger(&self, now: &Moment, settling: bool, run_goes_on: bool) -> Option<Trigger> {
        if self.refusal.is_open {
            // Pi tries its own recovery between the two boundaries.
            return (settling && self.owes_retry(now)).then_some(Trigger::Rescue);
        }
        if let Some(trigger) = self.explicit_trigger() {
            // A request that ends the run waits for Pi's own compaction, unless Pi would get there first without it.
            let pi_compacts_first = now.facts.compaction_enabled && now.context.size > now.facts.model.pi_trigger();
            return (run_goes_on || pi_compacts_first).then_some(trigger);
        }
        let is_stranded = self.backoff.allows_attempt() && self.is_stranded(now, now.context.size);
        self.due_trigger(now).or(is_stranded.then_some(Trigger::Rescue))
    }

    pub(super) fn in_pi_compaction(
        &mut self,
        now: &mut Moment,
        cause: Cause,
        first_kept_id: &str,
        instructions: Option<String>,
    ) -> Verdict {
        let Some(pi_cut) = self.history.index_of(first_kept_id) else { return Verdict::Pass };
        let own_trigger = self.call.as_mut().filter(|_| cause == Cause::Manual).and_then(|call| call.enter_hook());
        let is_ours = own_trigger.is_some();
        let mut goal =
            Goal { threshold: None, pi_cut: Some(pi_cut), ..self.goal(now, own_trigger.unwrap_or(Trigger::Rescue)) };
        goal.instructions = instructions.filter(|text| !text.trim().is_empty());
        self.refusal.pi_request = pi_request_tokens(&now.context, pi_cut, is_ours);
        let pi_can_succeed =
            self.lessons.might_accept(&now.facts.model, self.refusal.pi_request) && self.plan(&goal).fits(pi_cut);

        let is_prepared = is_ours && self.job.as_ref().is_some_and(|job| job.instructions == goal.instructions);
        let steps_in = match own_trigger {
            _ if self.history.has_foreign_compaction() && (pi_can_succeed || !self.lessons.pi_was_refused) => false,
            Some(trigger) => !pi_can_succeed || is_prepared || self.writes_own_summary(now, trigger),
            None => {
                !pi_can_succeed && self.settings.rescue && (cause == Cause::Manual || self.backoff.allows_attempt())
            }
        };
        if steps_in {
            if cause == Cause::Manual && matches!(own_trigger, None | Some(Trigger::Idle)) {
                self.backoff.owe_notice();
            }
            goal.pi_cut = goal.pi_cut.filter(|_| !is_prepared);
            return self.open_gate(now, Place::Hook { goal });
        }
        self.leave_to_pi(now, is_ours)
    }

    fn leave_to_pi(&mut self, now: &mut Moment, is_ours: bool) -> Verdict {
        if self.job.as_ref().is_some_and(Job::is_running) {
            self.discard_job(now);
        }
        if is_ours { Verdict::PassUnsplit } else { Verdict::Pass }
    }

    /// Pi takes the last handler's summary, so ours could displace another extension's. Offer it only for a reason.
    fn writes_own_summary(&self, now: &Moment, trigger: Trigger) -> bool {
        let is_configured = now.facts.summary_model.is_some() || self.cached_request(now).is_some();
        let needs_checking = matches!(trigger, Trigger::Threshold | Trigger::Auto) || self.backoff.has_ever_failed();
        is_configured || (self.settings.prepare && needs_checking)
    }

    fn open_gate(&mut self, now: &mut Moment, place: Place) -> Verdict {
        self.gate = Some(Gate { place, since: now.facts.now, failure: None });
        self.advance_gate(now)
    }

    pub(super) fn advance_gate(&mut self, now: &mut Moment) -> Verdict {
        let Some(gate) = self.gate.take() else { return Verdict::Pass };
        let goal = match &gate.place {
            Place::Hook { goal } => Some(goal.clone()),
            &Place::Boundary { settling, run_goes_on } => {
                let trigger = self.boundary_trigger(now, settling, run_goes_on);
                trigger.or(gate.failure.as_ref().map(|_| Trigger::Threshold)).map(|trigger| self.goal(now, trigger))
            }
        };
        let Some(goal) = goal else { return Verdict::Pass };
        if let Some(why) = gate.failure.clone() {
            return self.fail_gate(now, &gate, goal.trigger, why);
        }
        if let Some(cut) = self.ready_cut(&goal) {
            return self.hand_over(now, &gate, goal.trigger, cut);
        }
        let Some(cut) = self.plan(&goal).cut() else { return self.find_nothing(now, &gate, &goal) };
        if self.job.as_ref().is_some_and(|job| job.instructions != goal.instructions) {
            self.discard_job(now);
        }
        let may_wait =
            goal.trigger != Trigger::Auto || matches!(gate.place, Place::Hook { .. }) || self.auto_must_wait(now);
        self.gate = may_wait.then_some(gate);
        if !self.job.as_ref().is_some_and(Job::is_running) {
            self.summarize(now, cut.index, goal.instructions);
        }
        match &self.gate {
            None => Verdict::Pass,
            Some(Gate { failure: Some(_), .. }) => self.advance_gate(now),
            Some(_) => {
                let progress =
                    self.job.as_ref().and_then(Job::progress).map(|part| format!(", {part}")).unwrap_or_default();
                Verdict::Wait {
                    message: format!("Compacting {} tokens{progress}… (Esc to cancel)", short(now.context.size)),
                }
            }
        }
    }

    fn fail_gate(&mut self, now: &mut Moment, gate: &Gate, trigger: Trigger, why: String) -> Verdict {
        self.conclude(now, trigger, Outcome::Failed(why));
        match gate.place {
            Place::Boundary { .. } => Verdict::Pass,
            Place::Hook { .. } => {
                self.call.iter_mut().for_each(|call| call.is_concluded = true);
                Verdict::Cancel
            }
        }
    }

    fn find_nothing(&mut self, now: &mut Moment, gate: &Gate, goal: &Goal) -> Verdict {
        match (&gate.place, goal.trigger) {
            (Place::Hook { .. }, _) => return self.leave_to_pi(now, self.call.is_some()),
            (_, Trigger::Threshold) => self.explain_little_progress(now),
            (_, Trigger::Rescue) if self.refusal.is_open => now.notify(Notice::warning(format!(
                "Compacting cannot make this request fit {}: the system prompt and tools alone take about {} tokens. \
                 Choose a larger model, or load fewer tools and context files.",
                goal.target.key,
                short(now.context.overhead)
            ))),
            (_, trigger) => self.conclude(now, trigger, Outcome::TooLittle),
        }
        Verdict::Pass
    }

    pub(super) fn escape(&mut self, now: &mut Moment) -> Verdict {
        let Some(gate) = self.gate.take() else { return Verdict::Pass };
        self.discard_job(now);
        self.backoff.stop_here();
        match gate.place {
            Place::Boundary { .. } => {
                self.cancel_explicit(now);
                Verdict::Pass
            }
            Place::Hook { .. } => Verdict::Cancel,
        }
    }
}
