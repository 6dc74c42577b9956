//! Takes an attempt from its first phase, through Pi's compaction, to the one exit.
//!
//! Pi stores an ordinary compaction. Once the job has a summary, we ask Pi to compact. Pi then asks every extension for
//! a summary, and we hand ours over if no other has one. So their hooks run just as in stock Pi. We store a revision or a
//! handoff ourselves, unless `/compact` has begun it.

use super::Arbiter;
use super::attempt::{Attempt, Phase, Waiter};
use super::fold::Spec;
use super::job::write_off;
use super::output::{self, Now};
use crate::moment::{Evidence, Goal, Plan, Trait, View};
use crate::protocol::{Action, Cause, Handover, Offer, Revision, RowKind, Trigger, Verdict};
use crate::reasons::{Effect, Failure, Outcome, Why};

/// The status shows tenths of a second.
const LEAST_NOTED_WAIT_MS: f64 = 50.0;

impl Arbiter {
    pub(super) fn plan<'g>(&self, view: &'g View, goal: &'g Goal) -> Plan<'g> {
        Plan::new(view, goal, self.job.prepared(&Spec::of(goal)))
    }

    /// A summary that we wrote before asking would be paid for and not used, or hold what they would have redacted.
    pub(super) fn asks_others_first(&self, view: &View) -> bool {
        let wrote_last = view.history.summary_row().is_some_and(|row| row.kind == RowKind::ForeignCompaction);
        let may_write = wrote_last
            || view.facts.others_write
            || self.was_replaced
            || self.backoff.was_vetoed()
            || !view.settings.prepare;
        view.facts.others_listen && !view.is_instant() && (may_write || view.facts.has_unwatched_filter)
    }

    /// Moves the attempt on as far as it can go without hearing from anyone.
    pub(super) fn advance(&mut self, now: &mut Now) {
        self.reconsider(now);
        self.leave_bad_job(now);
        let Some(attempt) = self.attempt.as_ref().filter(|attempt| attempt.awaits_job()) else { return };
        let view = &now.view;
        let goal = &attempt.goal;
        let plan = self.plan(view, goal);
        let Some(wanted) = plan.cut() else { return self.give_up(now, Outcome::TooLittle) };
        let ready = if attempt.needs_summary() { plan.ready_cut() } else { Some(wanted) };
        let is_before_pi = attempt.phase == Phase::Writing && !goal.is_revision_or_handoff();
        let writes_in_pi = self.asks_others_first(view) || (attempt.waiter == Waiter::Nobody && !view.settings.prepare);
        let is_about_to_store = ready.is_some() || writes_in_pi;
        if attempt.waiter == Waiter::Nobody
            && is_before_pi
            && (is_about_to_store || view.facts.is_overtaken)
            && let Some(why) = self.reason_to_wait(view, writes_in_pi)
        {
            now.log(why);
            self.triggers.idleness.put_off();
            return self.finish(now, Outcome::Withdrawn);
        }
        let Some(attempt) = self.attempt.as_mut() else { return };
        match ready {
            _ if is_before_pi && (ready.is_some() || writes_in_pi) => {
                attempt.phase = Phase::StartingPi;
                now.act(Action::Compact {
                    is_overflow: attempt.goal.is_refused,
                    is_unattended: attempt.waiter == Waiter::Nobody,
                });
            }
            Some(cut) if attempt.goal.trigger == Trigger::Handoff => {
                attempt.phase = Phase::Reviewing { since: view.facts.now, basis: view.history.basis() };
                attempt.summary = self.job.take_summary().map(|brief| (brief, cut));
                let text = attempt.summary.as_ref().map(|(brief, _)| brief.text.clone()).unwrap_or_default();
                now.act(Action::Review { text });
            }
            Some(cut) => {
                let is_in_pi = attempt.phase == Phase::WritingInPi;
                let last_read_id = self.job.last_read_id(view);
                let summary = attempt.needs_summary().then(|| self.job.take_summary()).flatten();
                let commit = attempt.hand_over(view, cut, summary, last_read_id);
                if commit.revision.is_some() && !is_in_pi {
                    now.act(Action::Append { commit });
                }
            }
            None => {
                let spec = Spec::of(&attempt.goal);
                self.start_job(now, wanted.index, spec);
            }
        }
    }

    /// Why an idle compaction must wait for the user's return. A listener's dialog would swallow their next prompt.
    fn reason_to_wait(&self, view: &View, writes_in_pi: bool) -> Option<Why> {
        let may_ask =
            view.facts.has_terminal && view.facts.others_listen && (!writes_in_pi || self.backoff.was_vetoed());
        if view.facts.would_change_resume {
            Some(Why::AnotherTerminalIsAhead)
        } else if view.facts.is_shell_running {
            Some(Why::ShellIsRunning)
        } else {
            may_ask.then_some(Why::ListenerMayAsk)
        }
    }

    /// A request that sends only keep-alives holds nobody who can do without it. One from before the attempt is sent anew.
    fn leave_bad_job(&mut self, now: &mut Now) {
        let Some(attempt) = self.attempt.as_ref().filter(|attempt| attempt.awaits_job()) else { return };
        let trigger = attempt.goal.trigger;
        let must_compact = self.triggers.must_compact(&now.view);
        if !self.accepts_doubtful(&now.view)
            && let Some(doubt) = self.job.doubt()
        {
            return self.give_up(now, Outcome::Failed(doubt));
        }
        if !self.job.is_stalled(&now.view) {
            return;
        }
        match self.job.sent_at() {
            Some(sent) if sent < attempt.since && (must_compact || trigger.is_asked_for()) => {
                now.add(self.job.abort_request())
            }
            Some(_) if !must_compact && !trigger.is_typed() => {
                self.give_up(now, Outcome::Failed(Failure::Stalled));
            }
            _ => {}
        }
    }

    /// Since it began, the user may have confirmed a switch, called one off, come back, or changed the threshold.
    fn reconsider(&mut self, now: &mut Now) {
        let Some(attempt) = self.attempt.as_mut().filter(|attempt| !attempt.goal.is_revision_or_handoff()) else {
            return;
        };
        let view = &now.view;
        let triggers = &mut self.triggers;
        let may_turn = attempt.phase == Phase::Writing && attempt.waiter != Waiter::NextRequest;
        if may_turn && triggers.switch.due().is_some_and(|(id, _)| Some(id) != attempt.switch_id) {
            attempt.goal = triggers.goal(view, Trigger::Switch);
            attempt.waiter = if attempt.waiter == Waiter::Nobody { Waiter::Caller } else { attempt.waiter };
            triggers.entrust(attempt);
        }
        if attempt.landed(view).is_some() || triggers.still_wants(view, &attempt.goal, attempt.switch_id) {
            return;
        }
        if attempt.awaits_job() {
            if attempt.switch_id.is_some() {
                now.add(self.job.discard());
            }
            self.give_up(now, Outcome::Withdrawn);
        } else if matches!(attempt.phase, Phase::StartingPi | Phase::Asking) && attempt.tool_call.is_none() {
            attempt.give_up_in_pi(Outcome::Withdrawn);
            now.act(Action::StopPi);
        }
    }

    /// Names the cut that other extensions are to see, unless it is over already.
    pub(super) fn pi_began(
        &mut self,
        now: &mut Now,
        cause: Cause,
        pi_cut: &str,
        instructions: Option<String>,
    ) -> Verdict {
        let is_ours = cause != Cause::Manual && self.attempt.as_ref().is_some_and(|attempt| attempt.has_reached_pi());
        if !is_ours {
            self.finish(now, Outcome::Withdrawn);
            let trigger = match cause {
                Cause::Manual => Trigger::Manual,
                Cause::Threshold => Trigger::Pi,
                Cause::Overflow => Trigger::Overflow,
            };
            // Someone who changes the model and then types /compact wants that model's summary.
            if cause == Cause::Manual && self.job.is_by_former_model(&now.view) {
                now.add(self.job.discard());
            }
            let instructions = instructions.filter(|text| !text.trim().is_empty());
            if cause == Cause::Manual && instructions.is_some() && now.view.is_just_compacted_for_idleness() {
                return self.rewrite_in_pi(now, instructions);
            }
            let fallback_cut = now.view.history.index_of(pi_cut);
            self.begin(now, Goal { instructions, fallback_cut, ..self.goal_in_pi(&now.view, trigger) }, Waiter::Caller);
        }
        let Some(attempt) = &self.attempt else { return Verdict::Pass };
        let view = &now.view;
        let goal = &attempt.goal;
        let plan = self.plan(view, goal);
        let cut = plan.ready_cut().or_else(|| plan.cut()).map(|cut| cut.index);
        let cut = if self.leaves_to_pi(view, goal) { goal.fallback_cut } else { cut };
        let verdict = cut.map_or(Verdict::Pass, |cut| Verdict::Cut {
            size: attempt.size_before.round(),
            first_kept_id: view.history.entries().get(cut).map(|entry| entry.row.id.clone()),
            instructions: goal.instructions.clone(),
        });
        match self.attempt.as_mut() {
            Some(Attempt { phase: Phase::Handed(..), .. }) | None => return Verdict::Pass,
            Some(attempt) if cut.is_none() => attempt.give_up_in_pi(Outcome::TooLittle),
            Some(attempt) => attempt.phase = Phase::Asking,
        }
        verdict
    }

    /// Like a redo it keeps the cut in force, so no other extension is asked.
    fn rewrite_in_pi(&mut self, now: &mut Now, instructions: Option<String>) -> Verdict {
        let goal = Goal { instructions, revision: Some(Revision::Rewrite), ..Goal::new(&now.view, Trigger::Manual) };
        self.begin(now, goal, Waiter::Caller);
        if let Some(attempt) = &mut self.attempt {
            attempt.phase = Phase::WritingInPi;
        }
        Verdict::Pass
    }

    /// With rescue off, Pi's own compactions are written as in stock Pi.
    fn leaves_to_pi(&self, view: &View, goal: &Goal) -> bool {
        goal.trigger.is_pis() && !view.settings.rescue && !view.is_instant() && !self.job.follows(&Spec::of(goal))
    }

    pub(super) fn others_answered(&mut self, now: &mut Now, offer: Offer) {
        let view = &now.view;
        let leaves_to_pi = self.attempt.as_ref().is_some_and(|attempt| self.leaves_to_pi(view, &attempt.goal));
        let Some(attempt) = self.attempt.as_mut().filter(|attempt| attempt.phase == Phase::Asking) else { return };
        self.was_replaced |= offer == Offer::Amendment || (offer == Offer::Summary && self.job.exists());
        attempt.phase = match offer {
            Offer::Veto => Phase::Handed(Handover::Theirs, Some(Outcome::Vetoed)),
            Offer::Summary if !view.is_instant() => Phase::Handed(Handover::Theirs, None),
            Offer::Amendment if !view.is_instant() => Phase::Handed(Handover::Pi, None),
            Offer::Blank if leaves_to_pi => Phase::Handed(Handover::Theirs, None),
            _ if leaves_to_pi => Phase::Handed(Handover::Pi, None),
            _ => Phase::WritingInPi,
        };
        let others_write = match offer {
            Offer::Summary | Offer::Amendment => true,
            // Some write every summary but that of `/compact`.
            Offer::Nothing if attempt.goal.trigger != Trigger::Manual => false,
            _ => view.facts.others_write,
        };
        if others_write != view.facts.others_write {
            now.act(Action::Remember { others_write });
        }
    }

    /// Inside Pi's compaction, the exit comes when Pi has left it.
    pub(super) fn give_up(&mut self, now: &mut Now, outcome: Outcome) {
        match self.attempt.as_mut() {
            Some(Attempt { phase: Phase::Writing | Phase::Reviewing { .. }, .. }) => self.finish(now, outcome),
            Some(Attempt { phase: Phase::Handed(..), .. }) | None => {}
            Some(attempt) => attempt.give_up_in_pi(outcome),
        }
    }

    /// After any compaction, also one that another extension stored by itself.
    pub(super) fn start_afresh(&mut self, now: &mut Now) {
        self.triggers.rescue.compacted();
        self.learn(now, Evidence::Against(Trait::RefusesRecord));
        self.traffic.compacted();
        self.was_voided_by_move = false;
    }

    /// A switch or a call of the tool is answered only in `finish`. So this opens an attempt and ends it, without Pi.
    pub(super) fn answer_pending(&mut self, now: &mut Now, trigger: Trigger, outcome: Outcome) {
        self.begin_for(now, trigger, Waiter::Caller);
        self.finish(now, outcome);
    }

    /// The one exit.
    pub(super) fn finish(&mut self, now: &mut Now, outcome: Outcome) {
        let Some(mut attempt) = self.attempt.take() else { return };
        let is_compacted = matches!(outcome, Outcome::Compacted(_));
        let landed = attempt.landed(&now.view);
        if is_compacted || self.job.has_no_model() {
            now.add(self.job.discard());
        }
        if landed != Some(RowKind::OwnCompaction)
            && let Some((unused, _)) = attempt.summary.take()
        {
            now.add(write_off(unused.model, unused.spending));
        }
        self.conclude(now, attempt.goal.trigger, &outcome, attempt.has_reached_pi());
        if is_compacted {
            now.add(self.output.note_compaction(&now.view, &attempt, self.backoff.turn()));
        } else if attempt.waiter == Waiter::NextRequest && attempt.goal.is_refused {
            self.triggers.rescue.give_up();
        }
        let ms = now.view.facts.now - attempt.since;
        if matches!(outcome, Outcome::Failed(_)) && attempt.waiter != Waiter::Nobody && ms >= LEAST_NOTED_WAIT_MS {
            now.act(Action::Waited { ms });
        }

        let switch = &mut self.triggers.switch;
        let wants_another = attempt.switch_id.is_some_and(|id| is_compacted && switch.wants_another(&now.view, id));
        let outcome = if wants_another { Outcome::Withdrawn } else { outcome };
        if let Some(id) = attempt.switch_id {
            now.add(switch.answer(&now.view, id, &outcome));
        }
        if let Some(request) = attempt.tool_call {
            now.add(self.triggers.requests.answer(request, &outcome));
        }
    }

    /// What follows from the outcome of an attempt, or of a job that failed ahead of need.
    pub(super) fn conclude(&mut self, now: &mut Now, trigger: Trigger, outcome: &Outcome, was_in_pi: bool) {
        now.log(Why::Ended(trigger, outcome.into()));
        self.backoff.note_outcome(outcome, was_in_pi);
        self.backoff.note_try(now.view.is_short_of_room());
        if matches!(outcome, Outcome::Compacted(_)) {
            self.start_afresh(now);
        }
        let remark = output::remark(&now.view, trigger, outcome, was_in_pi, &self.triggers, &mut self.backoff);
        now.add(remark.map(Effect::Say));
    }
}
