//! Routes events to the parts, and every compaction through the same steps to one exit, `finish`.
//! docs/architecture.md shows the route and lists its invariants, and `tests::sequences` checks them.

mod attempt;
mod backoff;
mod fold;
mod job;
mod ladder;
mod output;
#[cfg(test)]
mod tests;
mod traffic;
mod triggers;
mod writers;

use crate::limits::Limit;
use crate::log::Trace;
use crate::moment::{Cut, Evidence, Goal, Known, Lessons, Plan, View, pi_request_tokens};
use crate::protocol::{Action, Cause, Commit, CompactionEnding, Ending, Event, Facts, RowKind, Step, Totals};
use crate::protocol::{PromptFate, Revision, Trigger, Verdict};
use crate::reasons::{Effect, Failure, Origin, Outcome, Quality, Remark, Why};
use crate::report::{self, Activity};
use crate::summary::judge::Fault;
use attempt::{Attempt, Site, Ticket};
use backoff::Backoff;
use fold::Brief;
use job::{Job, Next, Progress};
use ladder::{Rung, Writer};
use output::{Now, Output};
use traffic::Traffic;
use triggers::{Triggers, rescue, revision};
use writers::{Author, Fallback, Prospects};

#[derive(Debug, Default)]
pub struct Arbiter {
    triggers: Triggers,
    attempt: Attempt,
    job: Job,
    backoff: Backoff,
    traffic: Traffic,
    lessons: Lessons,
    output: Output,
    /// The newest compaction at the last step, to notice one that no hook announced.
    last_compaction: Option<usize>,
    is_closed: bool,
}

/// Events in, steps out.
impl Arbiter {
    pub fn step(&mut self, known: &Known, facts: &Facts, event: Event) -> (Step, Trace) {
        if self.is_closed {
            return Default::default();
        }
        let now = &mut Now::new(self.view(known, facts));
        let before = self.phase();
        self.catch_up(now, &event);
        let verdict = self.handle(now, event);
        let step = if self.is_closed { Step::default() } else { self.tend(now, verdict) };
        let (actions, reasons) = self.output.render(std::mem::take(&mut now.effects));
        let trace = Trace { size: now.view.context.size, before, after: self.phase(), reasons };
        (Step { actions, prompt: now.prompt, ..step }, trace)
    }

    pub fn view<'a>(&self, known: &'a Known, facts: &'a Facts) -> View<'a> {
        View::new(known, facts, self.lessons.clone())
    }

    pub fn lessons(&self) -> &Lessons {
        &self.lessons
    }

    pub fn resume_totals(&mut self, totals: Totals) {
        self.output.resume(totals);
    }

    pub fn activity(&self, view: &View) -> Activity {
        Activity {
            switch: self.triggers.switch.status(),
            is_requested: self.triggers.requests.is_due()
                || self.attempt.ticket().is_some_and(|ticket| ticket.request.is_some()),
            job: self.job.status(),
            retry_in_turns: self.backoff.turns_left(),
            trouble: self.backoff.failure().cloned(),
            idle_due_at: self.triggers.idleness.due_at(view),
            totals: self.output.totals(view),
        }
    }

    fn phase(&self) -> [&'static str; 2] {
        [(&self.attempt).into(), self.job.state().into()]
    }

    /// Takes in what happened on the branch since the last step.
    fn catch_up(&mut self, now: &mut Now, event: &Event) {
        if !matches!(event, Event::ModelChosen { .. }) {
            self.triggers.switch.drop_if_overruled(&now.view);
        }
        let model = now.view.model;
        if let Some(limit) = now.view.truncated_at().filter(|&limit| limit < self.lessons.limit(&model.key)) {
            self.learn(now, Evidence::Truncated { model: model.key.clone(), limit });
            now.say(Remark::Truncated { model: model.key.clone(), limit, window: model.window });
        }
        let is_new = std::mem::replace(&mut self.last_compaction, now.view.history.compaction()) < self.last_compaction;
        let has_moved = matches!(event, Event::SessionStarted | Event::Navigated { .. });
        let is_attended = matches!(event, Event::Prompted { .. }) || !now.view.facts.idle;
        match self.attempt.take() {
            Attempt::None if is_new && !has_moved => {
                self.finish(now, Ticket::bare(&now.view, Origin::Elsewhere), Outcome::Compacted(Quality::Sound));
            }
            Attempt::Waiting { ticket, at: at @ (Site::Pause | Site::Direct) }
                if has_moved || (at == Site::Pause && is_attended) =>
            {
                if self.triggers.thresholds.cut_ahead(&now.view).is_none() {
                    now.add(self.job.discard());
                }
                self.close(now, ticket, at, Outcome::Withdrawn);
            }
            Attempt::Handed { ticket, at: at @ (Site::Boundary { .. } | Site::Direct) } => {
                self.confirm(now, ticket, at, event);
            }
            other => self.attempt = other,
        }
        if self.job.is_stale(&now.view) {
            now.add(self.job.discard());
            self.job_failed(now, Failure::HistoryChanged);
        }
        if !matches!(event, Event::PartReturned { .. } | Event::Shutdown) {
            let progress = self.job.give_up_if_overdue(&now.view);
            self.follow_job(now, progress);
        }
    }

    fn handle(&mut self, now: &mut Now, event: Event) -> Verdict {
        let (view, Triggers { switch, requests, thresholds, idleness, .. }) = (&now.view, &mut self.triggers);
        match event {
            Event::Boundary { aborted: true, .. } => self.run_stopped(now),
            Event::Boundary { has_compaction: Some(true), .. } => now.log(Why::AnotherExtensionCompacts),
            Event::Boundary { settling, run_goes_on, .. } => return self.at_boundary(now, settling, run_goes_on),
            Event::PiCompacting { cause, first_kept_id, instructions } => {
                return self.in_pi_hook(now, cause, &first_kept_id, instructions);
            }
            Event::Recheck => return self.advance(now),
            Event::Escaped => return self.escape(now),
            Event::Revised { revision, text } => return self.revise(now, revision, text),
            Event::CacheExpiring => {
                // A summary makes refreshes pointless: the context that they would keep warm is about to be replaced.
                self.cover_expiry(now);
                if self.triggers.idleness.is_covered(&now.view) && self.job.exists() {
                    return Verdict::Cancel;
                }
            }
            Event::SessionStarted => idleness.begin(view),
            Event::Prompted { is_continuation, estimate } => {
                self.before_prompt(now, is_continuation == Some(true), estimate.unwrap_or(0.0));
            }
            Event::RunStarted => idleness.end(),
            Event::TurnStarted { fault } => self.before_request(now, fault),
            Event::Answered { ending, size, estimate, stated_limit } => {
                let size = size.unwrap_or(view.context.size + estimate * view.context.ratio);
                self.after_answer(now, ending, size, stated_limit);
            }
            Event::ToolFinished { estimate } => {
                thresholds.expect_size(thresholds.upcoming_size(view) + estimate * view.context.ratio);
            }
            Event::Settled { aborted } => self.after_run(now, aborted),
            Event::Requested { instructions, continuation } => requests.add(instructions, continuation),
            Event::ModelChosen { outgoing, explicit } => now.add(switch.model_chosen(view, &outgoing, explicit)),
            Event::SwitchAnswered { switch_id, yes } => now.add(switch.answered(view, switch_id, yes)),
            Event::PiFinished { ending, text, fault, was_stopped } => {
                self.pi_finished(now, ending, text, fault, was_stopped == Some(true));
            }
            Event::CallReturned { ending, error } => self.call_returned(now, ending, error),
            Event::PartReturned { part_id, model, ending, text, spending, fault } => {
                let progress = self.job.returned(view, part_id, job::Answer { model, ending, text, spending, fault });
                self.follow_job(now, progress);
            }
            Event::Navigated { totals } => {
                idleness.begin(view);
                totals.into_iter().for_each(|totals| self.output.resume(totals));
                now.add(self.job.discard());
            }
            Event::Tick => {}
            Event::Shutdown => {
                now.add(switch.abandon());
                now.add(self.job.discard());
                if let Some(ticket) = self.attempt.take().into_ticket() {
                    self.finish(now, ticket, Outcome::Withdrawn);
                }
                self.is_closed = true;
            }
        }
        Verdict::Pass
    }

    /// Does what has become due, whatever the event was, and describes the result.
    fn tend(&mut self, now: &mut Now, verdict: Verdict) -> Step {
        if now.view.limit() == Some(Limit::Off) && self.attempt.is_none() && self.job.is_writing() {
            now.add(self.job.discard());
        }
        self.withdraw_if_unwanted(now);
        self.serve_explicit(now);
        let is_new_limit = self.triggers.thresholds.was_changed(&now.view) && now.view.facts.idle;
        if self.traffic.take_gap(&now.view) || (is_new_limit && now.view.facts.has_ui) {
            self.prepare(now);
        }
        if self.triggers.idleness.prepare_at(&now.view).is_some_and(|at| now.view.facts.now >= at) {
            self.cover_expiry(now);
        }
        if self.triggers.idleness.fire(&now.view) && self.triggers.switch.status().is_none() && self.attempt.is_none() {
            self.compact_in_pause(now);
        }
        let progress = self.advance_unhooked(now);
        let is_in_hook = matches!(self.attempt, Attempt::Waiting { at: Site::Hook | Site::Boundary { .. }, .. });
        let verdict = if matches!(verdict, Verdict::Wait { .. }) && !is_in_hook { self.dismissal() } else { verdict };

        let (view, activity, triggers) = (&now.view, self.activity(&now.view), &self.triggers);
        let wakes = [
            self.job.deadline(view),
            triggers.switch.wake_at(view),
            activity.idle_due_at,
            triggers.idleness.prepare_at(view),
            self.traffic.gap_at(view),
        ];
        Step {
            verdict,
            progress,
            wake_at: wakes.into_iter().flatten().reduce(f64::min),
            status: report::footer(view, &activity),
            wants_boundaries: matches!(self.attempt, Attempt::Waiting { .. }) || triggers.wants_boundaries(view),
            wants_requests: view.may_use_cache(),
            is_requested: activity.is_requested,
            calling: self.attempt.is_calling(),
            is_storing: (self.attempt.site() == Some(Site::Direct)).then_some(true),
            switching: triggers.switch.holds_user(view),
            ..Step::default()
        }
    }

    fn after_answer(&mut self, now: &mut Now, ending: Ending, size: f64, stated_limit: Option<f64>) {
        let model = now.view.model;
        self.triggers.thresholds.expect_size(size);
        if ending == Ending::Aborted {
            self.triggers.requests.run_stopped()
        } else {
            self.backoff.count_turn()
        }
        let has_failed = !matches!(ending, Ending::Complete | Ending::Starved | Ending::Aborted);
        let is_oversized = ending == Ending::TooLarge && now.view.weight() > now.view.ceiling();
        if self.traffic.agent_is_done(&now.view) && has_failed && !is_oversized && !self.lessons.is_serial(&model.key) {
            now.add(self.job.give_way());
            self.learn(now, Evidence::Collided { model: model.key.clone() });
            now.say(Remark::Collided { model: model.key.clone() });
            return self.triggers.rescue.collided();
        }
        if let Some(evidence) = rescue::evidence(&now.view, ending, stated_limit) {
            self.learn(now, evidence);
            if has_failed && self.lessons.is_firm(&model.key) && now.view.may_rescue() {
                let (refused, window) = (now.view.weight(), model.window);
                now.say(Remark::LimitLearned { model: model.key.clone(), refused, window });
            }
        }
        now.add(self.triggers.rescue.answered(&now.view, ending, size).map(Effect::Say));
    }

    fn after_run(&mut self, now: &mut Now, aborted: bool) {
        self.triggers.thresholds.expect_size(0.0);
        now.add(self.triggers.rescue.run_ended(&now.view, aborted));
        self.triggers.idleness.begin(&now.view);
        if aborted {
            self.traffic.stop_watching();
            self.run_stopped(now);
        } else if now.view.facts.has_ui {
            // With no UI the process is about to exit, and the summary would be thrown away.
            self.traffic.agent_is_done(&now.view);
            self.prepare_beside_agent(now);
        }
    }

    fn run_stopped(&mut self, now: &mut Now) {
        self.triggers.requests.run_stopped();
        if let Some(trigger) = self.triggers.explicit() {
            let ticket = self.open_ticket(now, trigger);
            self.finish(now, ticket, Outcome::Cancelled);
        }
    }

    fn learn(&mut self, now: &mut Now, evidence: Evidence) {
        self.lessons.learn(evidence);
        now.view.lessons = self.lessons.clone();
    }
}

/// Cause: each place where a compaction can begin.
impl Arbiter {
    /// The back-off holds for whatever nobody asked for, unless the session cannot go on.
    fn allowed(&self, now: &mut Now, trigger: Option<Trigger>) -> Option<Trigger> {
        let is_last_resort = self.triggers.is_cornered(&now.view) && self.backoff.allows_last_resort();
        let is_asked_for = matches!(trigger?, Trigger::Switch | Trigger::Request);
        if is_asked_for || is_last_resort || self.backoff.allows_attempt() {
            return trigger;
        }
        now.log(Why::BackingOff);
        None
    }

    fn open_ticket(&mut self, now: &mut Now, trigger: Trigger) -> Ticket {
        now.log(Why::Began(Origin::Own(trigger)));
        let mut ticket = Ticket::bare(&now.view, Origin::Own(trigger));
        self.aim(&now.view, &mut ticket, trigger);
        self.skip_what_just_failed(&now.view, &mut ticket);
        ticket
    }

    /// Sets the ticket's cause and goal. A switch also serves a request.
    fn aim(&mut self, view: &View, ticket: &mut Ticket, trigger: Trigger) {
        (ticket.origin, ticket.goal) = (Origin::Own(trigger), self.triggers.goal(view, trigger));
        if trigger == Trigger::Switch {
            ticket.switch_id = self.triggers.switch.due().map(|(id, _)| id);
        }
        if matches!(trigger, Trigger::Switch | Trigger::Request) {
            ticket.request = ticket.request.take().or_else(|| self.triggers.requests.take());
            ticket.goal.instructions = ticket.request.as_ref().map(|request| request.instructions());
        }
    }

    fn skip_what_just_failed(&self, view: &View, ticket: &mut Ticket) {
        if let Some(failure) = self.backoff.fresh_failure()
            && self.triggers.is_cornered(view)
            && !ticket.is_asked_for()
            && (matches!(ticket.origin, Origin::Own(_)) || self.backoff.pi_is_failing())
        {
            (ticket.ladder.we_failed, ticket.ladder.rung.writer) = (Some(failure.clone()), Writer::NoModel);
        }
    }

    fn at_boundary(&mut self, now: &mut Now, settling: bool, run_goes_on: bool) -> Verdict {
        if !self.attempt.is_none() {
            now.log(Why::AnotherCompactionRuns);
            return Verdict::Pass;
        }
        if settling && self.triggers.rescue.take_repeat(&now.view) {
            return Verdict::Retry;
        }
        let trigger = self.triggers.at_boundary(&now.view, settling, run_goes_on);
        let Some(trigger) = self.allowed(now, trigger) else { return Verdict::Pass };
        let ticket = self.open_ticket(now, trigger);
        self.write(now, ticket, Site::Boundary { settling, run_goes_on })
    }

    fn before_prompt(&mut self, now: &mut Now, is_continuation: bool, estimate: f64) {
        if is_continuation && !self.triggers.requests.admits_continuation() {
            now.say(Remark::ContinuationDropped);
            return now.prompt = Some(PromptFate::Drop);
        }
        let is_owed = self.triggers.idleness.is_owed(&now.view);
        let is_covered = self.triggers.idleness.user_returned(&now.view);
        self.traffic.stop_watching();
        // A prompt is held only for Pi's own compaction, where the user can stop it. `before_request` does the rest.
        if !self.attempt.is_none() || !now.view.facts.idle || now.view.pi_cut().is_none() {
            return;
        }
        let for_room = self.allowed(now, rescue::must_make_room(&now.view, estimate).then_some(Trigger::Rescue));
        if let Some(trigger) = self.prompt_trigger(now, is_covered).or(for_room).or(is_owed.then_some(Trigger::Idle)) {
            let ticket = self.open_ticket(now, trigger);
            self.call(now, Ticket { holds_prompt: true, ..ticket });
            now.prompt = Some(PromptFate::Hold);
        }
    }

    /// `is_covered`: the cache has expired with a summary prepared for that.
    fn prompt_trigger(&self, now: &mut Now, is_covered: bool) -> Option<Trigger> {
        let is_first = self.triggers.thresholds.is_due_first(&now.view, self.job.is_writing());
        let due = self.allowed(now, self.triggers.by_size(&now.view).or(is_first.then_some(Trigger::Auto)));
        let view = &now.view;
        let trigger = match due {
            Some(_) if self.triggers.rescue.is_stranded(view) => Trigger::Rescue,
            due => due.or((is_covered && self.job.exists()).then_some(Trigger::Auto))?,
        };
        let (goal, can_hand_over) = (self.triggers.goal(view, trigger), !view.history.has_foreign_compaction());
        let is_worthwhile = if self.can_put_off(view, trigger) && !is_first {
            can_hand_over && self.plan(view, &goal).ready_cut().is_some()
        } else if (can_hand_over && self.job.exists()) || view.has_own_tail() {
            self.plan(view, &goal).cut().is_some()
        } else {
            // Pi cuts by its own estimates. Where that would free too little, the next boundary does better.
            self.plan(view, &Goal { pi_cut: view.pi_cut(), ..goal }).cut().is_some()
        };
        is_worthwhile.then_some(trigger)
    }

    /// The last moment before the agent's request. `fault` is that of the summary in force.
    fn before_request(&mut self, now: &mut Now, fault: Option<Fault>) {
        self.triggers.thresholds.expect_size(0.0);
        self.triggers.rescue.request_sent();
        if self.attempt.is_none() {
            let is_stranded = self.triggers.rescue.is_stranded(&now.view);
            if let Some(fault) =
                fault.filter(|_| now.view.settings.rescue && now.view.history.lineage().top().is_some())
            {
                let mut ticket = self.open_ticket(now, Trigger::Repair);
                ticket.turn_to_repair(&now.view, fault);
                self.attempt = Attempt::Waiting { ticket, at: Site::Direct };
            } else if let Some(trigger) = self.allowed(now, is_stranded.then_some(Trigger::Rescue)) {
                self.attempt = Attempt::Waiting { ticket: self.open_ticket(now, trigger), at: Site::Direct };
                self.advance_unhooked(now);
            }
        }
        // A request that is held up for the summary does not run beside it.
        if self.traffic.agent_asks(&now.view, self.job.is_writing() && self.attempt.is_none()) {
            now.log(Why::ServerIsBusy);
            now.add(self.job.give_way());
        }
        if now.view.cache_is_about_to_warm() {
            return now.log(Why::CacheIsCold);
        }
        self.prepare_beside_agent(now);
    }

    fn compact_in_pause(&mut self, now: &mut Now) {
        if now.view.facts.is_shadowed == Some(true) {
            now.log(Why::AnotherTerminalIsAhead);
            return self.triggers.idleness.put_off();
        }
        let ticket = self.open_ticket(now, Trigger::Idle);
        let view = &now.view;
        if view.pi_cut().is_some() && view.settings.prepare && !view.history.has_foreign_compaction() {
            self.attempt = Attempt::Waiting { ticket, at: Site::Pause };
        } else {
            self.call(now, ticket);
        }
    }

    fn revise(&mut self, now: &mut Now, revision: Revision, text: Option<String>) -> Verdict {
        match revision::goal(&now.view, revision, text, !self.attempt.is_none()) {
            Ok(Goal { revision: Some(Revision::Edit), instructions: None, .. }) => {}
            Ok(goal) => {
                let ticket = Ticket { goal: goal.clone(), ..self.open_ticket(now, goal.trigger) };
                now.add(self.job.discard());
                self.attempt = Attempt::Waiting { ticket, at: Site::Direct };
            }
            Err(remark) => {
                now.say(remark);
                return Verdict::Cancel;
            }
        }
        Verdict::Pass
    }

    /// A switch or a request is served as soon as Pi is free.
    fn serve_explicit(&mut self, now: &mut Now) {
        let Some(trigger) = self.triggers.explicit().filter(|_| self.attempt.is_none()) else { return };
        if self.triggers.switch.fits_by_now(&now.view) && !self.triggers.requests.is_due() {
            let ticket = self.open_ticket(now, trigger);
            self.finish(now, ticket, Outcome::TooLittle);
        } else if now.view.facts.idle {
            let ticket = self.open_ticket(now, trigger);
            self.call(now, ticket);
        }
    }

    /// Stops a compaction for a switch or a threshold that the user has since decided against.
    fn withdraw_if_unwanted(&mut self, now: &mut Now) {
        let (view, triggers) = (&now.view, &self.triggers);
        let is_unwanted = |ticket: &Ticket| {
            let is_begun = ticket.landed(view).is_some() || ticket.ladder.is_repair;
            !is_begun
                && (ticket.is_call || ticket.switch_id.is_some())
                && !triggers.still_wants(view, &ticket.goal, ticket.switch_id)
        };
        match self.attempt.take() {
            Attempt::Waiting { ticket, at } if is_unwanted(&ticket) => {
                now.add(self.job.discard());
                self.close(now, ticket, at, Outcome::Withdrawn);
            }
            Attempt::PiWriting { ticket, .. } if is_unwanted(&ticket) && ticket.request.is_none() => {
                now.act(Action::StopPi);
                self.attempt = Attempt::Closing { ticket, outcome: Outcome::Withdrawn };
            }
            other => self.attempt = other,
        }
    }

    /// Compacts outside a run, through Pi wherever it sees something to cut.
    fn call(&mut self, now: &mut Now, ticket: Ticket) {
        let (view, target) = (&now.view, &ticket.goal.target);
        if view.pi_cut().is_some() {
            now.act(Action::Call { instructions: ticket.goal.instructions.clone() });
            self.attempt = Attempt::Called { ticket: Ticket { is_call: true, ..ticket } };
        } else if view.fits(target) && target.keep_recent >= target.stock_keep_recent() {
            self.finish(now, ticket, Outcome::TooLittle);
        } else {
            let at = if ticket.goal.trigger == Trigger::Idle { Site::Pause } else { Site::Direct };
            self.attempt = Attempt::Waiting { ticket, at };
        }
    }

    fn in_pi_hook(
        &mut self,
        now: &mut Now,
        cause: Cause,
        first_kept_id: &str,
        instructions: Option<String>,
    ) -> Verdict {
        let mut ticket = match self.attempt.take() {
            Attempt::Called { ticket } if cause == Cause::Manual => ticket,
            Attempt::Handed { ticket, at: Site::Boundary { .. } } => return self.hand_again(now, ticket, Site::Hook),
            earlier => {
                if let Some(ticket) = earlier.into_ticket() {
                    self.finish(now, ticket, Outcome::Withdrawn);
                }
                now.log(Why::Began(Origin::Pi(cause)));
                let goal = self.triggers.goal(&now.view, Trigger::Rescue);
                let mut ticket = Ticket { goal, ..Ticket::bare(&now.view, Origin::Pi(cause)) };
                self.skip_what_just_failed(&now.view, &mut ticket);
                ticket
            }
        };
        let view = &now.view;
        let pi_cut = view.history.index_of(first_kept_id).unwrap_or(0);
        ticket.enter_pi(pi_cut, instructions);
        let plan = self.plan(view, &ticket.goal);
        let prospects = self.prospects(view, &ticket);
        let (author, why) = writers::choose(view, &ticket, &plan, pi_cut, &prospects);
        now.log(why);
        ticket.is_routine = why == Why::OwnSummaryPreferred;
        match author {
            Author::Pi(cut) => self.leave_to_pi(now, ticket, cut),
            Author::We => {
                ticket.goal.pi_cut.take_if(|_| prospects.is_prepared);
                self.write(now, ticket, Site::Hook)
            }
            Author::Nobody => {
                if cause == Cause::Overflow {
                    self.triggers.rescue.compaction_declined();
                }
                self.close(now, ticket, Site::Hook, Outcome::Withdrawn);
                Verdict::Cancel
            }
        }
    }
}

/// Plan, Write and Commit.
impl Arbiter {
    fn plan<'g>(&self, view: &View, goal: &'g Goal) -> Plan<'g> {
        Plan::new(view, goal, self.job.prepared(&Brief::of(goal)))
    }

    fn prospects(&self, view: &View, ticket: &Ticket) -> Prospects {
        Prospects {
            is_prepared: self.job.follows(&Brief::of(&ticket.goal)),
            may_attempt: self.backoff.allows_attempt(),
            pi_is_failing: self.backoff.pi_is_failing() && self.backoff.turns_left() > 0,
            pi_has_ever_failed: self.backoff.pi_has_ever_failed(),
            has_ever_failed: self.backoff.has_ever_failed(),
            is_cornered: self.triggers.is_cornered(view),
            need: self.triggers.rescue.need(),
        }
    }

    fn may_speculate(&self, view: &View) -> bool {
        view.settings.prepare && !view.is_instant() && self.backoff.allows_speculation()
    }

    fn can_put_off(&self, view: &View, trigger: Trigger) -> bool {
        trigger == Trigger::Auto && self.may_speculate(view) && !self.triggers.thresholds.is_urgent(view)
    }

    /// A server that takes one request at a time is asked only in the gaps that `traffic` finds.
    fn prepare_beside_agent(&mut self, now: &mut Now) {
        now.add(self.triggers.thresholds.complaint(&now.view).map(Effect::Say));
        if !now.view.is_serial() {
            self.prepare(now);
        }
    }

    /// Starts the summary in the background once the threshold is near.
    fn prepare(&mut self, now: &mut Now) {
        let is_free = self.job.is_free() && self.attempt.is_none() && self.triggers.explicit().is_none();
        if is_free
            && self.may_speculate(&now.view)
            && self.backoff.allows_attempt()
            && let Some(cut) = self.triggers.thresholds.cut_ahead(&now.view)
        {
            now.log(Why::NearThreshold);
            self.start_job(now, cut, Brief::default(), Rung::default());
        }
    }

    fn cover_expiry(&mut self, now: &mut Now) {
        let is_free = self.attempt.is_none() && self.backoff.allows_attempt() && self.may_speculate(&now.view);
        if self.triggers.idleness.cover_expiry(&now.view, is_free) {
            let goal = Goal::new(&now.view, Trigger::Auto);
            let plan = self.plan(&now.view, &goal);
            if let Some(cut) = plan.cut().filter(|_| plan.ready_cut().is_none()) {
                now.log(Why::CacheAboutToExpire);
                self.start_job(now, cut.index, Brief::default(), Rung::default());
            }
        }
    }

    fn start_job(&mut self, now: &mut Now, cut: usize, brief: Brief, rung: Rung) {
        let progress = self.job.write(&now.view, cut, brief, rung);
        self.follow_job(now, progress);
    }

    fn follow_job(&mut self, now: &mut Now, Progress { effects, evidence, next }: Progress) {
        now.add(effects);
        if let Some(evidence) = evidence {
            self.learn(now, evidence);
        }
        match next {
            Next::Nothing => {}
            Next::Done { took_ms } => self.triggers.thresholds.summary_took(took_ms),
            Next::Failed(failure) => self.job_failed(now, failure),
            Next::Resume => match self.job.resume(&now.view) {
                Ok(request) => {
                    self.traffic.summary_sent(&now.view, self.attempt.is_none());
                    now.add([request]);
                }
                Err(failure) => self.job_failed(now, failure),
            },
        }
    }

    fn job_failed(&mut self, now: &mut Now, failure: Failure) {
        match self.attempt.take() {
            Attempt::Waiting { mut ticket, at } => {
                ticket.ladder.we_failed = Some(failure.clone());
                self.fall_back(now, ticket, at, 0.0, Outcome::Failed(failure));
            }
            other => {
                self.attempt = other;
                let trigger = now.view.threshold().map_or(Trigger::Threshold, |threshold| threshold.trigger);
                self.finish(now, Ticket::bare(&now.view, Origin::Own(trigger)), Outcome::FailedAhead(failure));
            }
        }
    }

    /// Goes one step down the ladder, or ends with `outcome`. `request` is the size of Pi's, if that failed.
    fn fall_back(&mut self, now: &mut Now, mut ticket: Ticket, at: Site, request: f64, outcome: Outcome) {
        let prospects = self.prospects(&now.view, &ticket);
        let Some(fallback) = writers::fall_back(&now.view, &ticket, at, request, &prospects) else {
            return self.close(now, ticket, at, outcome);
        };
        now.log(Why::FellBack(fallback.into()));
        ticket.is_routine = false;
        match fallback {
            Fallback::Own(rung) => ticket.ladder.rung = rung,
            Fallback::Pi => ticket.ladder.is_for_pi = true,
            Fallback::Restore => ticket.goal.revision = Some(Revision::Restore),
            Fallback::NoModel => ticket.ladder.rung.writer = Writer::NoModel,
        }
        self.attempt = Attempt::Waiting { ticket, at };
    }

    /// Answers a hook that is waiting.
    fn advance(&mut self, now: &mut Now) -> Verdict {
        match self.attempt.take() {
            Attempt::Waiting { mut ticket, at: at @ Site::Boundary { settling, run_goes_on } } => {
                // A switch may have been confirmed meanwhile, or the threshold changed.
                let trigger = match (self.triggers.at_boundary(&now.view, settling, run_goes_on), &ticket.request) {
                    (Some(Trigger::Switch), _) => Some(Trigger::Switch),
                    (_, Some(_)) => Some(ticket.goal.trigger),
                    (trigger, None) => trigger,
                };
                let Some(trigger) = trigger else {
                    self.finish(now, ticket, Outcome::Withdrawn);
                    return Verdict::Pass;
                };
                self.aim(&now.view, &mut ticket, trigger);
                self.write(now, ticket, at)
            }
            Attempt::Waiting { ticket, at: Site::Hook } => self.write(now, ticket, Site::Hook),
            other => {
                self.attempt = other;
                self.dismissal()
            }
        }
    }

    /// Moves on a wait that no hook asks about. Returns what to show while the summary is being written.
    fn advance_unhooked(&mut self, now: &mut Now) -> Option<String> {
        loop {
            match self.attempt.take() {
                Attempt::Waiting { ticket, at: at @ (Site::Direct | Site::Pause) } => match self.write(now, ticket, at)
                {
                    Verdict::Wait { message } => return Some(message),
                    Verdict::Commit { commit } => now.act(Action::Append { commit }),
                    _ => self.serve_explicit(now),
                },
                other => {
                    self.attempt = other;
                    return None;
                }
            }
        }
    }

    /// Commits the summary if it is ready, and otherwise sees that it is being written.
    fn write(&mut self, now: &mut Now, ticket: Ticket, at: Site) -> Verdict {
        let plan = self.plan(&now.view, &ticket.goal);
        let wanted = plan.cut();
        let ready = if ticket.needs_summary() { plan.ready_cut() } else { wanted };
        match (ready, wanted) {
            _ if ticket.ladder.is_for_pi && at == Site::Hook => return self.leave_to_pi(now, ticket, None),
            _ if ticket.ladder.is_for_pi => self.call(now, ticket),
            (Some(_), _) if at == Site::Pause && now.view.facts.is_shadowed == Some(true) => {
                self.triggers.idleness.put_off();
                self.finish(now, ticket, Outcome::Withdrawn);
            }
            (Some(_), _) if at == Site::Pause && now.view.pi_cut().is_some() => self.call(now, ticket),
            (Some(cut), _) if at == Site::Pause => return self.hand_over(now, ticket, Site::Direct, cut),
            (Some(cut), _) => return self.hand_over(now, ticket, at, cut),
            (None, None) if at == Site::Hook && ticket.ladder.failure().is_none() && !now.view.is_instant() => {
                return self.leave_to_pi(now, ticket, None);
            }
            (None, None) => {
                let outcome = ticket.ladder.failure().cloned().map_or(Outcome::TooLittle, Outcome::Failed);
                self.close(now, ticket, at, outcome);
            }
            (None, Some(cut)) => return self.await_summary(now, ticket, at, cut),
        }
        self.dismissal()
    }

    fn await_summary(&mut self, now: &mut Now, ticket: Ticket, at: Site, cut: Cut) -> Verdict {
        let (brief, ladder) = (Brief::of(&ticket.goal), ticket.ladder.clone());
        if matches!(at, Site::Boundary { .. }) && self.can_put_off(&now.view, ticket.goal.trigger) {
            self.finish(now, ticket, Outcome::Withdrawn);
            if now.view.is_serial() {
                return Verdict::Pass;
            }
        } else {
            self.attempt = Attempt::Waiting { ticket, at };
        }
        self.start_job(now, cut.index, brief, ladder.rung);
        match self.attempt.take() {
            // It failed before it could send anything, and has gone a step down the ladder.
            Attempt::Waiting { ticket, at } if ticket.ladder != ladder => self.write(now, ticket, at),
            waiting @ Attempt::Waiting { .. } => {
                self.attempt = waiting;
                Verdict::Wait { message: at.progress(now.view.context.size, self.job.status()) }
            }
            other => {
                self.attempt = other;
                self.dismissal()
            }
        }
    }

    /// `cut` takes the place of Pi's own.
    fn leave_to_pi(&mut self, now: &mut Now, ticket: Ticket, cut: Option<usize>) -> Verdict {
        if self.job.is_writing() {
            now.add(self.job.discard());
        }
        let view = &now.view;
        let verdict = match cut {
            Some(index) => Verdict::PassAt { first_kept_id: view.history.entries()[index].row.id.clone() },
            None if ticket.is_call => Verdict::PassUnsplit,
            None => Verdict::Pass,
        };
        let request =
            cut.or(view.pi_cut()).map_or(0.0, |cut| pi_request_tokens(&view.context, cut, verdict != Verdict::Pass));
        self.attempt = Attempt::PiWriting { ticket, request };
        verdict
    }

    fn hand_over(&mut self, now: &mut Now, mut ticket: Ticket, at: Site, cut: Cut) -> Verdict {
        let summary = ticket.needs_summary().then(|| self.job.take_summary()).flatten();
        let at_boundary = matches!(at, Site::Boundary { .. });
        let commit = ticket.hand_over(&now.view, cut, summary, at_boundary && self.triggers.rescue.is_refused());
        if at_boundary {
            // Pi reads its queue before it tells us anything more. The outcome is certain: see `confirm`.
            self.answer_request(now, &mut ticket, &Outcome::Compacted(Quality::Sound));
        }
        self.attempt = Attempt::Handed { ticket, at };
        Verdict::Commit { commit }
    }

    /// Pi announces neither a draft nor what the host stores, so look for it on the branch.
    /// If a later extension dropped the draft, commit it another way.
    fn confirm(&mut self, now: &mut Now, ticket: Ticket, at: Site, event: &Event) {
        if ticket.landed(&now.view).is_some() {
            let outcome = ticket.success();
            return self.close(now, ticket, at, outcome);
        }
        if at == Site::Direct {
            return self.close(now, ticket, at, Outcome::Failed(Failure::NotStored));
        }
        if !matches!(event, Event::TurnStarted { .. } | Event::Boundary { .. } | Event::Settled { .. }) {
            return self.attempt = Attempt::Handed { ticket, at };
        }
        if let Verdict::Commit { commit } = self.hand_again(now, ticket, Site::Direct) {
            now.act(Action::Append { commit });
        }
    }

    fn hand_again(&mut self, now: &mut Now, ticket: Ticket, at: Site) -> Verdict {
        now.log(Why::DraftDropped);
        let commit = ticket.handed.as_ref().map(|handed| Commit { retry: false, ..handed.commit.clone() });
        self.attempt = Attempt::Handed { ticket, at };
        commit.map_or(Verdict::Pass, |commit| Verdict::Commit { commit })
    }
}

/// Judge, and the exit.
impl Arbiter {
    fn escape(&mut self, now: &mut Now) -> Verdict {
        match self.attempt.take() {
            Attempt::Waiting { ticket, at } => {
                now.add(self.job.discard());
                self.close(now, Ticket { was_stopped: true, ..ticket }, at, Outcome::Cancelled);
            }
            other => self.attempt = other,
        }
        self.dismissal()
    }

    /// What to tell a hook for which no summary is coming.
    fn dismissal(&self) -> Verdict {
        if matches!(self.attempt, Attempt::Closing { .. }) { Verdict::Cancel } else { Verdict::Pass }
    }

    /// Ends a wait. Inside Pi's compaction, the exit comes when Pi has left it.
    fn close(&mut self, now: &mut Now, ticket: Ticket, at: Site, outcome: Outcome) {
        if at == Site::Hook || ticket.is_call {
            self.attempt = Attempt::Closing { ticket, outcome };
        } else {
            self.finish(now, ticket, outcome);
        }
    }

    /// What Pi wrote is judged once it has landed. If it is bad, or Pi failed, the same ticket goes on.
    fn pi_finished(
        &mut self,
        now: &mut Now,
        ending: CompactionEnding,
        text: String,
        fault: Option<Fault>,
        was_stopped: bool,
    ) {
        let (mut ticket, request, known) = match self.attempt.take() {
            Attempt::PiWriting { ticket, request } => (ticket, request, None),
            Attempt::Handed { ticket, at: Site::Hook } => (ticket, 0.0, None),
            Attempt::Closing { ticket, outcome } => (ticket, 0.0, Some(outcome)),
            // An extension ahead of ours cancelled it.
            Attempt::None if ending == CompactionEnding::Cancelled => {
                (Ticket::bare(&now.view, Origin::Elsewhere), 0.0, None)
            }
            // Pi's default tail is all that a small window holds, so /compact calls no hook.
            Attempt::None if ending == CompactionEnding::NothingToCut && now.view.has_own_tail() => {
                let ticket = Ticket { is_routine: true, ..Ticket::bare(&now.view, Origin::Pi(Cause::Manual)) };
                let has_cut = self.plan(&now.view, &ticket.goal).cut().is_some();
                return self.attempt =
                    if has_cut { Attempt::Waiting { ticket, at: Site::Direct } } else { Attempt::None };
            }
            other => return self.attempt = other,
        };
        ticket.was_stopped |= was_stopped;
        let known = known.filter(|_| ticket.was_stopped || ticket.landed(&now.view).is_none());
        let outcome = known.unwrap_or_else(|| ticket.outcome_in_pi(&now.view, ending, text, fault));
        match &outcome {
            Outcome::Compacted(Quality::Bad(fault)) if now.view.settings.rescue => {
                now.add(ticket.handed.take().map(|handed| handed.settle(false)).unwrap_or_default());
                ticket.turn_to_repair(&now.view, *fault);
            }
            Outcome::FailedInPi(failure) if ticket.handed.is_none() => {
                if let Some(evidence) = ladder::evidence(&now.view, &now.view.model.key, failure, request) {
                    self.learn(now, evidence);
                }
                (ticket.ladder.pi_failed, ticket.ladder.is_for_pi) = (Some(failure.clone()), false);
            }
            _ => return self.close(now, ticket, Site::Direct, outcome),
        }
        self.fall_back(now, ticket, Site::Direct, request, outcome);
    }

    fn call_returned(&mut self, now: &mut Now, ending: CompactionEnding, error: String) {
        match self.attempt.take() {
            other if !other.ticket().is_some_and(|ticket| ticket.is_call) => self.attempt = other,
            Attempt::Closing { ticket, outcome } => self.finish(now, ticket, outcome),
            Attempt::Waiting { ticket, at } => {
                self.attempt = Attempt::Waiting { ticket: Ticket { is_call: false, ..ticket }, at };
            }
            other => {
                let Some(ticket) = other.into_ticket() else { return };
                let landed = ticket.landed(&now.view).map(|_| ticket.success());
                let outcome = landed.unwrap_or_else(|| ticket.outcome_in_pi(&now.view, ending, error, None));
                self.finish(now, ticket, outcome);
            }
        }
    }

    /// The one exit. Nothing else moves the back-off or counts a compaction.
    fn finish(&mut self, now: &mut Now, mut ticket: Ticket, outcome: Outcome) {
        now.log(Why::Ended(ticket.origin, (&outcome).into()));
        self.backoff.record(&outcome, ticket.ladder.pi_failed.is_some());
        let was_used = ticket.landed(&now.view) == Some(RowKind::OwnCompaction);
        now.add(ticket.handed.as_ref().map(|handed| handed.settle(was_used)).unwrap_or_default());
        if let Outcome::Compacted(quality) = &outcome {
            self.triggers.rescue.compacted();
            self.traffic.compacted();
            now.add(self.output.record(&now.view, &ticket, quality));
            now.add(self.output.watch_pace(&now.view, &ticket, self.backoff.turn()).map(Effect::Say));
        }
        now.add(output::remark(&now.view, &ticket, &outcome, &self.triggers, &mut self.backoff).map(Effect::Say));
        if ticket.holds_prompt && ticket.was_stopped && outcome == Outcome::Cancelled {
            now.act(Action::ReturnPrompts);
        }

        let (switch, is_compacted) = (&mut self.triggers.switch, matches!(outcome, Outcome::Compacted(_)));
        let wants_another = ticket.switch_id.is_some_and(|id| is_compacted && switch.wants_another(&now.view, id));
        let outcome = if wants_another { Outcome::Withdrawn } else { outcome };
        if let Some(id) = ticket.switch_id {
            now.add(switch.answer(&now.view, id, &outcome));
        }
        self.answer_request(now, &mut ticket, &outcome);
    }

    fn answer_request(&mut self, now: &mut Now, ticket: &mut Ticket, outcome: &Outcome) {
        if let Some(request) = ticket.request.take() {
            now.add(self.triggers.requests.answer(request, outcome));
        }
    }
}
