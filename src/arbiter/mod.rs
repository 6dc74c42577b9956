//! Routes events to the parts, and every compaction through the same steps to one exit, `finish`.
//! docs/architecture.md shows the route and lists its invariants, and `tests::sequences` checks them.

mod attempt;
mod backoff;
mod fold;
mod job;
mod output;
#[cfg(test)]
mod tests;
mod triggers;
mod writers;

use crate::limits::Limit;
use crate::log::Trace;
use crate::moment::{Cut, Evidence, Goal, Known, Lessons, Plan, View, pi_request_tokens};
use crate::protocol::{Action, Cause, Commit, CompactionEnding, Ending, Event, Facts, RowKind, Step, Totals};
use crate::protocol::{PromptFate, Trigger, Verdict};
use crate::reasons::{Effect, Failure, Origin, Outcome, Prospect, Remark, Why};
use crate::report::{self, Activity};
use crate::summary::judge;
use attempt::{Attempt, Handover, Site, Ticket};
use backoff::Backoff;
use job::{Job, Next, Progress};
use output::{Now, Output};
use triggers::{Idleness, Requests, Rescue, Switch, Thresholds};
use writers::Author;

#[derive(Debug, Default)]
pub struct Arbiter {
    attempt: Attempt,
    job: Job,
    backoff: Backoff,
    lessons: Lessons,

    switch: Switch,
    requests: Requests,
    thresholds: Thresholds,
    idleness: Idleness,
    rescue: Rescue,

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
        self.output.totals = totals;
    }

    pub fn activity(&self, view: &View) -> Activity {
        Activity {
            switch: self.switch.status(),
            is_requested: self.requests.is_due()
                || self.attempt.ticket().is_some_and(|ticket| ticket.request.is_some()),
            job: self.job.status(),
            retry_in_turns: self.backoff.turns_left(),
            idle_due_at: self.idleness.due_at(view),
            totals: self.output.totals,
        }
    }

    fn phase(&self) -> [&'static str; 2] {
        [(&self.attempt).into(), self.job.state().into()]
    }

    /// Takes in what happened on the branch since the last step.
    fn catch_up(&mut self, now: &mut Now, event: &Event) {
        if !matches!(event, Event::ModelChosen { .. }) {
            self.switch.drop_if_overruled(&now.view);
        }
        if self.job.is_stale(&now.view) {
            now.add(self.job.discard());
            self.job_failed(now, Failure::HistoryChanged);
        }
        let is_new = std::mem::replace(&mut self.last_compaction, now.view.history.compaction()) < self.last_compaction;
        match self.attempt.take() {
            Attempt::None if is_new && !matches!(event, Event::SessionStarted | Event::Navigated) => {
                self.finish(now, Ticket::bare(&now.view, Origin::Elsewhere), Outcome::Compacted(None));
            }
            // Pi does not know of a direct compaction, so it may start a run or one of its own.
            Attempt::Waiting { ticket, at: Site::Direct } if !now.view.facts.idle => {
                self.finish(now, ticket, Outcome::Withdrawn);
            }
            Attempt::Handed { ticket, at: at @ Site::Boundary { .. } } => self.confirm_draft(now, ticket, at, event),
            other => self.attempt = other,
        }
    }

    fn handle(&mut self, now: &mut Now, event: Event) -> Verdict {
        let view = &now.view;
        match event {
            Event::Boundary { aborted: true, .. } => self.run_stopped(now),
            Event::Boundary { has_compaction: Some(true), .. } => now.log(Why::AnotherExtensionCompacts),
            Event::Boundary { settling, run_goes_on, .. } => return self.at_boundary(now, settling, run_goes_on),
            Event::PiCompacting { cause, first_kept_id, instructions } => {
                return self.in_pi_hook(now, cause, &first_kept_id, instructions);
            }
            Event::Recheck => return self.advance(now),
            Event::Escaped => return self.escape(now),
            Event::CacheExpiring => {
                // A summary makes refreshes pointless: the context that they would keep warm is about to be replaced.
                self.cover_expiry(now);
                if self.idleness.is_covered(&now.view) && self.job.exists() {
                    return Verdict::Cancel;
                }
            }
            Event::SessionStarted => self.idleness.begin(view),
            Event::Prompted { is_continuation } => self.before_prompt(now, is_continuation == Some(true)),
            Event::RunStarted => self.idleness.end(),
            Event::TurnStarted => {
                self.thresholds.expect_size(0.0);
                self.prepare(now);
            }
            Event::Answered { ending, size, estimate } => {
                self.after_answer(now, ending, size.unwrap_or(view.context.size + estimate * view.context.ratio));
            }
            Event::ToolFinished { estimate } => {
                self.thresholds.expect_size(self.thresholds.upcoming_size(view) + estimate * view.context.ratio);
            }
            Event::Settled { aborted } => self.after_run(now, aborted),
            Event::Requested { instructions, continuation } => self.requests.add(instructions, continuation),
            Event::ModelChosen { outgoing, explicit } => now.add(self.switch.model_chosen(view, &outgoing, explicit)),
            Event::SwitchAnswered { switch_id, yes } => now.add(self.switch.answered(view, switch_id, yes)),
            Event::PiFinished { ending, text } => self.pi_finished(now, ending, text),
            Event::CallReturned { ending, error } => self.call_returned(now, ending, error),
            Event::PartReturned { part_id, model, ending, text, spending } => {
                let progress = self.job.returned(view, part_id, job::Answer { model, ending, text, spending });
                self.follow_job(now, progress);
            }
            Event::Navigated => {
                self.idleness.begin(view);
                now.add(self.job.discard());
            }
            Event::Tick => {}
            Event::Shutdown => {
                now.add(self.job.discard());
                now.add(self.switch.abandon());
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
        let progress = self.job.give_up_if_overdue(&now.view);
        self.follow_job(now, progress);
        self.withdraw_if_unwanted(now);
        self.serve_explicit(now);
        if self.idleness.prepare_at(&now.view).is_some_and(|at| now.view.facts.now >= at) {
            self.cover_expiry(now);
        }
        if self.idleness.fire(&now.view) && self.switch.status().is_none() && self.attempt.is_none() {
            let ticket = self.open_ticket(now, Trigger::Idle);
            self.call(now, ticket);
        }
        let progress = self.advance_direct(now);
        let has_ended = matches!(verdict, Verdict::Wait { .. }) && !matches!(self.attempt, Attempt::Waiting { .. });
        let verdict = if has_ended { self.dismissal() } else { verdict };

        let (view, activity) = (&now.view, self.activity(&now.view));
        let wakes =
            [self.job.deadline(view), self.switch.wake_at(view), activity.idle_due_at, self.idleness.prepare_at(view)];
        Step {
            verdict,
            progress,
            wake_at: wakes.into_iter().flatten().reduce(f64::min),
            status: report::footer(view, &activity),
            wants_boundaries: self.wants_boundaries(view),
            wants_requests: view.may_use_cache(),
            is_requested: activity.is_requested,
            calling: self.attempt.is_calling(),
            switching: self.switch.holds_user(view),
            ..Step::default()
        }
    }

    fn after_answer(&mut self, now: &mut Now, ending: Ending, size: f64) {
        self.thresholds.expect_size(size);
        if ending == Ending::Aborted {
            self.requests.run_stopped()
        } else {
            self.backoff.count_turn()
        }
        let Some(evidence) = self.rescue.answered(&now.view, ending, size) else { return };
        let refused = if let Evidence::AgentRefused { size, .. } = evidence { Some(size) } else { None };
        self.learn(now, evidence);
        let (view, model) = (&now.view, now.view.model);
        if let Some(refused) = refused.filter(|_| self.lessons.is_firm(&model.key) && view.may_rescue()) {
            now.say(Remark::LimitLearned { model: model.key.clone(), refused, window: model.window });
        }
    }

    fn after_run(&mut self, now: &mut Now, aborted: bool) {
        self.thresholds.expect_size(0.0);
        self.rescue = Rescue::default();
        self.idleness.begin(&now.view);
        if aborted {
            self.run_stopped(now);
        } else if now.view.facts.has_ui {
            // With no UI the process is about to exit, and the summary would be thrown away.
            self.prepare(now);
        }
    }

    fn run_stopped(&mut self, now: &mut Now) {
        self.requests.run_stopped();
        if let Some(trigger) = self.explicit_trigger() {
            let ticket = self.open_ticket(now, trigger);
            self.finish(now, ticket, Outcome::Cancelled);
        }
    }

    fn learn(&mut self, now: &mut Now, evidence: Evidence) {
        self.lessons.learn(evidence);
        now.view.lessons = self.lessons.clone();
    }
}

/// Cause: the triggers, by priority, at each place where a compaction can begin.
impl Arbiter {
    fn explicit_trigger(&self) -> Option<Trigger> {
        self.switch.due().map(|_| Trigger::Switch).or(self.requests.is_due().then_some(Trigger::Request))
    }

    fn own_trigger(&self, now: &mut Now) -> Option<Trigger> {
        let view = &now.view;
        let trigger = self.thresholds.due(view).or(self.rescue.is_stranded(view).then_some(Trigger::Rescue))?;
        if !self.backoff.allows_attempt() {
            now.log(Why::BackingOff { turns: self.backoff.turns_left() });
            return None;
        }
        Some(trigger)
    }

    fn open_ticket(&mut self, now: &mut Now, trigger: Trigger) -> Ticket {
        now.log(Why::Began(Origin::Own(trigger)));
        let mut ticket = Ticket::bare(&now.view, Origin::Own(trigger));
        self.aim(&now.view, &mut ticket, trigger);
        ticket
    }

    /// Sets the ticket's cause and goal. A switch also serves a request.
    fn aim(&mut self, view: &View, ticket: &mut Ticket, trigger: Trigger) {
        (ticket.origin, ticket.goal) = (Origin::Own(trigger), Goal::new(view, trigger));
        if trigger == Trigger::Rescue && !self.rescue.is_refused() {
            ticket.goal.threshold = Some(view.ceiling());
        }
        if let Some((id, target)) = self.switch.due().filter(|_| trigger == Trigger::Switch) {
            (ticket.switch_id, ticket.goal.target) = (Some(id), target.clone());
        }
        if matches!(trigger, Trigger::Switch | Trigger::Request) {
            ticket.request = ticket.request.take().or_else(|| self.requests.take());
            ticket.goal.instructions = ticket.request.as_ref().map(|request| request.instructions());
        }
    }

    fn wants_boundaries(&self, view: &View) -> bool {
        self.explicit_trigger().is_some()
            || matches!(self.attempt, Attempt::Waiting { .. })
            || self.rescue.is_refused()
            || (view.may_rescue() && self.thresholds.upcoming_size(view) > view.ceiling())
            || self.thresholds.may_be_due_soon(view)
    }

    fn boundary_trigger(&self, now: &mut Now, settling: bool, run_goes_on: bool) -> Option<Trigger> {
        let view = &now.view;
        if self.rescue.is_refused() {
            // Pi tries its own recovery between the two boundaries.
            return (settling && self.rescue.owes_retry(view) && self.backoff.allows_attempt())
                .then_some(Trigger::Rescue);
        }
        // A request that ends the run waits for Pi's own compaction, unless Pi would get there first without it.
        let pi_compacts_first = view.facts.compaction_enabled && view.context.size > view.facts.model.pi_trigger();
        match self.explicit_trigger() {
            Some(trigger) => (run_goes_on || pi_compacts_first).then_some(trigger),
            None => self.own_trigger(now),
        }
    }

    fn at_boundary(&mut self, now: &mut Now, settling: bool, run_goes_on: bool) -> Verdict {
        if !self.attempt.is_none() {
            now.log(Why::AnotherCompactionRuns);
            return Verdict::Pass;
        }
        let Some(trigger) = self.boundary_trigger(now, settling, run_goes_on) else { return Verdict::Pass };
        let ticket = self.open_ticket(now, trigger);
        self.write(now, ticket, Site::Boundary { settling, run_goes_on })
    }

    fn before_prompt(&mut self, now: &mut Now, is_continuation: bool) {
        if is_continuation && !self.requests.admits_continuation() {
            now.say(Remark::ContinuationDropped);
            return now.prompt = Some(PromptFate::Drop);
        }
        let is_cold = self.idleness.user_returned(&now.view);
        if self.attempt.is_none()
            && let Some(trigger) = self.prompt_trigger(now, is_cold)
        {
            let ticket = self.open_ticket(now, trigger);
            self.call(now, ticket);
        } else if self.attempt.site() != Some(Site::Direct) {
            // Pi queues prompts itself behind a compaction that it knows of.
            return;
        }
        now.prompt = self.attempt.hold_prompt().then_some(PromptFate::Hold);
    }

    fn prompt_trigger(&self, now: &mut Now, is_cold: bool) -> Option<Trigger> {
        let due = self.own_trigger(now);
        let trigger =
            due.or((is_cold && self.job.exists()).then_some(Trigger::Auto)).filter(|_| now.view.facts.idle)?;
        let view = &now.view;
        if due.is_some() && self.rescue.is_stranded(view) {
            return Some(Trigger::Rescue);
        }
        let (goal, can_hand_over) = (Goal::new(view, trigger), !view.history.has_foreign_compaction());
        let is_worthwhile = if self.can_put_off(view, trigger) {
            can_hand_over && self.plan(view, &goal).ready_cut().is_some()
        } else if can_hand_over && self.job.exists() {
            self.plan(view, &goal).cut().is_some()
        } else {
            // Pi cuts by its own estimates. Where that would free too little, the next boundary does better.
            view.pi_cut().is_some() && self.plan(view, &Goal { pi_cut: view.pi_cut(), ..goal }).cut().is_some()
        };
        is_worthwhile.then_some(trigger)
    }

    /// A switch or a request is served as soon as Pi is free.
    fn serve_explicit(&mut self, now: &mut Now) {
        let Some(trigger) = self.explicit_trigger().filter(|_| self.attempt.is_none()) else { return };
        if self.switch.fits_by_now(&now.view) && !self.requests.is_due() {
            let ticket = self.open_ticket(now, trigger);
            self.finish(now, ticket, Outcome::TooLittle);
        } else if now.view.facts.idle {
            let ticket = self.open_ticket(now, trigger);
            self.call(now, ticket);
        }
    }

    /// Stops a compaction for a switch that the user has since decided against.
    fn withdraw_if_unwanted(&mut self, now: &mut Now) {
        let (view, due) = (&now.view, self.switch.due().map(|(id, _)| id));
        let is_unwanted = |ticket: &Ticket| {
            ticket.switch_id.is_some_and(|id| Some(id) != due)
                && ticket.goal.target.key != view.model.key
                && ticket.landed(view).is_none()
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
        if now.view.pi_cut().is_some() {
            now.act(Action::Call { instructions: ticket.goal.instructions.clone() });
            self.attempt = Attempt::Called { ticket: Ticket { is_call: true, ..ticket } };
        } else if now.view.fits(&ticket.goal.target) {
            self.finish(now, ticket, Outcome::TooLittle);
        } else {
            self.attempt = Attempt::Waiting { ticket: Ticket { is_call: false, ..ticket }, at: Site::Direct };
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
                Ticket::bare(&now.view, Origin::Pi(cause))
            }
        };
        let view = &now.view;
        let pi_cut = view.history.index_of(first_kept_id).unwrap_or(0);
        let instructions = instructions.filter(|text| !text.trim().is_empty());
        ticket.goal = Goal { threshold: None, pi_cut: Some(pi_cut), instructions, ..ticket.goal };
        let request = pi_request_tokens(&view.context, pi_cut, ticket.is_call);
        let prospects = writers::Prospects {
            pi_can_succeed: view.fit(view.model).might_accept(request) && self.plan(view, &ticket.goal).fits(pi_cut),
            is_prepared: ticket.is_call && self.job.follows(&ticket.goal.instructions),
            may_attempt: self.backoff.allows_attempt(),
            has_ever_failed: self.backoff.has_ever_failed(),
        };
        let (author, why) = writers::choose(view, &ticket, &prospects);
        now.log(why);
        match author {
            Author::Pi => self.leave_to_pi(now, ticket),
            Author::We => {
                ticket.goal.pi_cut.take_if(|_| prospects.is_prepared);
                self.write(now, ticket, Site::Hook)
            }
        }
    }
}

/// Plan, Write and Commit.
impl Arbiter {
    fn plan<'g>(&self, view: &View, goal: &'g Goal) -> Plan<'g> {
        Plan::new(view, goal, self.job.prepared(&goal.instructions))
    }

    fn may_speculate(&self, view: &View) -> bool {
        view.settings.prepare && self.backoff.allows_speculation()
    }

    fn can_put_off(&self, view: &View, trigger: Trigger) -> bool {
        trigger == Trigger::Auto && self.may_speculate(view) && !self.thresholds.is_urgent(view)
    }

    /// Starts the summary in the background once the threshold is near.
    fn prepare(&mut self, now: &mut Now) {
        now.add(self.thresholds.complaint(&now.view).map(Effect::Say));
        let is_free = self.job.is_free() && self.attempt.is_none() && self.explicit_trigger().is_none();
        if is_free
            && self.may_speculate(&now.view)
            && self.backoff.allows_attempt()
            && let Some(cut) = self.thresholds.cut_ahead(&now.view)
        {
            now.log(Why::NearThreshold);
            self.start_job(now, cut, None);
        }
    }

    fn cover_expiry(&mut self, now: &mut Now) {
        let is_free = self.attempt.is_none() && self.backoff.allows_attempt() && self.may_speculate(&now.view);
        if self.idleness.cover_expiry(&now.view, is_free) {
            let goal = Goal::new(&now.view, Trigger::Auto);
            let plan = self.plan(&now.view, &goal);
            if let Some(cut) = plan.cut().filter(|_| plan.ready_cut().is_none()) {
                now.log(Why::CacheAboutToExpire);
                self.start_job(now, cut.index, None);
            }
        }
    }

    fn start_job(&mut self, now: &mut Now, cut: usize, instructions: Option<String>) {
        let progress = self.job.write(&now.view, cut, instructions);
        self.follow_job(now, progress);
    }

    fn follow_job(&mut self, now: &mut Now, Progress { effects, evidence, next }: Progress) {
        now.add(effects);
        if let Some(evidence) = evidence {
            self.learn(now, evidence);
        }
        match next {
            Next::Nothing => {}
            Next::Done { took_ms } => self.thresholds.summary_took(took_ms),
            Next::Failed(failure) => self.job_failed(now, failure),
            Next::Resume => match self.job.resume(&now.view) {
                Ok(request) => now.add([request]),
                Err(failure) => self.job_failed(now, failure),
            },
        }
    }

    fn job_failed(&mut self, now: &mut Now, failure: Failure) {
        match self.attempt.take() {
            Attempt::Waiting { ticket, at } => self.close(now, ticket, at, Outcome::Failed(failure)),
            other => {
                self.attempt = other;
                let trigger = now.view.threshold().map_or(Trigger::Threshold, |threshold| threshold.trigger);
                self.finish(now, Ticket::bare(&now.view, Origin::Own(trigger)), Outcome::FailedAhead(failure));
            }
        }
    }

    /// Answers a hook that is waiting.
    fn advance(&mut self, now: &mut Now) -> Verdict {
        match self.attempt.take() {
            Attempt::Waiting { mut ticket, at: at @ Site::Boundary { settling, run_goes_on } } => {
                // A switch may have been confirmed meanwhile, or the threshold changed.
                let trigger = match (self.boundary_trigger(now, settling, run_goes_on), &ticket.request) {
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

    /// Returns what to show while the summary is being written.
    fn advance_direct(&mut self, now: &mut Now) -> Option<String> {
        match self.attempt.take() {
            Attempt::Waiting { ticket, at: Site::Direct } => match self.write(now, ticket, Site::Direct) {
                Verdict::Wait { message } => return Some(message),
                Verdict::Commit { commit } => now.act(Action::Append { commit }),
                Verdict::Pass | Verdict::PassUnsplit | Verdict::Cancel => self.serve_explicit(now),
            },
            other => self.attempt = other,
        }
        None
    }

    /// Commits the summary if it is ready, and otherwise sees that it is being written.
    fn write(&mut self, now: &mut Now, ticket: Ticket, at: Site) -> Verdict {
        let plan = self.plan(&now.view, &ticket.goal);
        let (ready, wanted) = (plan.ready_cut(), plan.cut());
        if let Some(cut) = ready {
            return self.hand_over(now, ticket, at, cut);
        }
        let Some(cut) = wanted else {
            if at == Site::Hook {
                return self.leave_to_pi(now, ticket);
            }
            self.finish(now, ticket, Outcome::TooLittle);
            return Verdict::Pass;
        };
        let instructions = ticket.goal.instructions.clone();
        if matches!(at, Site::Boundary { .. }) && self.can_put_off(&now.view, ticket.goal.trigger) {
            self.finish(now, ticket, Outcome::Withdrawn);
        } else {
            self.attempt = Attempt::Waiting { ticket, at };
        }
        self.start_job(now, cut.index, instructions);
        match self.attempt {
            Attempt::Waiting { .. } => {
                Verdict::Wait { message: report::progress(now.view.context.size, self.job.status()) }
            }
            _ => self.dismissal(),
        }
    }

    fn leave_to_pi(&mut self, now: &mut Now, ticket: Ticket) -> Verdict {
        if self.job.is_writing() {
            now.add(self.job.discard());
        }
        let verdict = if ticket.is_call { Verdict::PassUnsplit } else { Verdict::Pass };
        let request = now.view.pi_cut().map_or(0.0, |cut| pi_request_tokens(&now.view.context, cut, ticket.is_call));
        self.attempt = Attempt::PiWriting { ticket, request };
        verdict
    }

    fn hand_over(&mut self, now: &mut Now, mut ticket: Ticket, at: Site, cut: Cut) -> Verdict {
        let Some(summary) = self.job.take_summary() else { return Verdict::Pass };
        let (view, at_boundary) = (&now.view, matches!(at, Site::Boundary { .. }));
        let commit = Commit {
            trigger: ticket.origin.trigger(),
            summary: summary.text,
            first_kept_id: view.history.entries().get(cut.index).map(|entry| entry.row.id.clone()),
            spending: summary.spending,
            retry: self.rescue.relieve() && at_boundary,
        };
        let shortened_to = cut.is_shortened.then(|| view.context.tail(cut.index));
        ticket.handed =
            Some(Handover { commit: commit.clone(), model: summary.model, at: view.facts.now, shortened_to });
        if at_boundary {
            // Pi reads its queue before it tells us anything more. The outcome is certain: see `confirm_draft`.
            self.answer_request(now, &mut ticket, &Outcome::Compacted(None));
        }
        self.attempt = Attempt::Handed { ticket, at };
        Verdict::Commit { commit }
    }

    /// Pi does not announce a draft, so look for ours on the branch. If a later extension dropped it, commit it another way.
    fn confirm_draft(&mut self, now: &mut Now, ticket: Ticket, at: Site, event: &Event) {
        if ticket.landed(&now.view).is_some() {
            return self.finish(now, ticket, Outcome::Compacted(None));
        }
        if !matches!(event, Event::TurnStarted | Event::Boundary { .. } | Event::Settled { .. }) {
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

/// The outcome, and the exit.
impl Arbiter {
    fn escape(&mut self, now: &mut Now) -> Verdict {
        match self.attempt.take() {
            Attempt::Waiting { ticket, at } => {
                now.add(self.job.discard());
                self.close(now, ticket, at, Outcome::Cancelled);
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
        if at == Site::Hook {
            self.attempt = Attempt::Closing { ticket, outcome };
        } else {
            self.finish(now, ticket, outcome);
        }
    }

    fn pi_finished(&mut self, now: &mut Now, ending: CompactionEnding, text: String) {
        let (ticket, outcome) = match self.attempt.take() {
            Attempt::PiWriting { ticket, request } => {
                if ending == CompactionEnding::TooLarge {
                    let model = now.view.model.key.clone();
                    self.learn(now, Evidence::SummaryRefused { model, size: request, was_pis: true });
                }
                let outcome = outcome_in_pi(&now.view, &ticket, ending, text);
                (ticket, outcome)
            }
            Attempt::Handed { ticket, at: Site::Hook } => {
                let outcome = outcome_in_pi(&now.view, &ticket, ending, text);
                (ticket, outcome)
            }
            Attempt::Closing { ticket, outcome } => match ticket.landed(&now.view) {
                Some(_) => (ticket, Outcome::Compacted(None)),
                None => (ticket, outcome),
            },
            // An extension ahead of ours cancelled it.
            Attempt::None if ending == CompactionEnding::Cancelled => {
                (Ticket::bare(&now.view, Origin::Elsewhere), Outcome::Cancelled)
            }
            other => return self.attempt = other,
        };
        if ticket.is_call {
            self.attempt = Attempt::Closing { ticket, outcome };
        } else {
            self.finish(now, ticket, outcome);
        }
    }

    fn call_returned(&mut self, now: &mut Now, ending: CompactionEnding, error: String) {
        let (ticket, outcome) = match self.attempt.take() {
            other if !other.is_calling() => return self.attempt = other,
            Attempt::Closing { ticket, outcome } => (ticket, outcome),
            Attempt::Called { ticket } | Attempt::PiWriting { ticket, .. } | Attempt::Handed { ticket, .. } => {
                let outcome = outcome_in_pi(&now.view, &ticket, ending, error);
                (ticket, outcome)
            }
            other @ (Attempt::None | Attempt::Waiting { .. }) => return self.attempt = other,
        };
        if matches!(outcome, Outcome::FailedInPi(Failure::TooLarge(_))) && !ticket.is_second_try && now.view.facts.idle
        {
            // The refusal has taught us the real limit, so this time we write the summary in parts.
            return self.call(now, Ticket { is_second_try: true, ..ticket });
        }
        self.finish(now, ticket, outcome);
    }

    /// The one exit. Nothing else moves the back-off or counts a compaction.
    fn finish(&mut self, now: &mut Now, mut ticket: Ticket, outcome: Outcome) {
        now.log(Why::Ended(ticket.origin, (&outcome).into()));
        self.backoff.record(&outcome);
        let is_compacted = matches!(outcome, Outcome::Compacted(_));
        if is_compacted {
            self.learn(now, Evidence::Compacted);
        }
        let was_used = is_compacted && ticket.landed(&now.view) == Some(RowKind::OwnCompaction);
        now.add(ticket.handed.as_ref().and_then(|handed| handed.settle(&now.view, was_used)));
        if is_compacted {
            now.add(self.output.record(&now.view, &ticket));
        }
        now.add(self.remark(&now.view, &ticket, &outcome).map(Effect::Say));

        let wants_another = |id| is_compacted && self.switch.wants_another(&now.view, id);
        let outcome = if ticket.switch_id.is_some_and(wants_another) { Outcome::Withdrawn } else { outcome };
        if let Some(id) = ticket.switch_id {
            now.add(self.switch.answer(&now.view, id, &outcome));
        }
        self.answer_request(now, &mut ticket, &outcome);
    }

    fn answer_request(&mut self, now: &mut Now, ticket: &mut Ticket, outcome: &Outcome) {
        if let Some(request) = ticket.request.take() {
            now.add(self.requests.answer(request, outcome));
        }
    }

    /// What the user should hear of an outcome, beyond the answers to a switch and a request.
    fn remark(&mut self, view: &View, ticket: &Ticket, outcome: &Outcome) -> Option<Remark> {
        let origin = ticket.origin;
        match (outcome, origin) {
            (Outcome::Compacted(fault), _) => fault.map(Remark::BadSummaryLanded),
            (_, Origin::Own(Trigger::Switch | Trigger::Request)) => None,
            (Outcome::Failed(failure), _) => {
                // Pi shows these as merely cancelled, so the cause must be told.
                let is_owed = matches!(origin, Origin::Pi(Cause::Manual) | Origin::Own(Trigger::Idle));
                let prospect = self.backoff.next_notice().or(is_owed.then_some(Prospect::Unsaid))?;
                Some(Remark::Failed { origin, failure: failure.clone(), prospect })
            }
            (Outcome::FailedInPi(Failure::TooLarge(_)), Origin::Pi(Cause::Manual)) => {
                view.settings.rescue.then_some(Remark::CompactAgain)
            }
            (Outcome::TooLittle, Origin::Own(Trigger::Threshold)) => self.thresholds.obstacle(view),
            (Outcome::TooLittle, Origin::Own(Trigger::Rescue)) if self.rescue.is_refused() => {
                Some(Remark::CannotFit { model: view.model.key.clone(), overhead: view.context.overhead })
            }
            _ => None,
        }
    }
}

/// `text` is the summary that landed, or Pi's error.
fn outcome_in_pi(view: &View, ticket: &Ticket, ending: CompactionEnding, text: String) -> Outcome {
    match (ticket.landed(view), ending) {
        (Some(RowKind::PiCompaction), CompactionEnding::Done) => Outcome::Compacted(judge::fault_in_pi_summary(&text)),
        (Some(_), _) => Outcome::Compacted(None),
        (None, CompactionEnding::Done) => Outcome::Failed(Failure::NotStored),
        (None, CompactionEnding::NothingToCut) => Outcome::TooLittle,
        (None, CompactionEnding::Cancelled) => Outcome::Cancelled,
        (None, CompactionEnding::TooLarge) => Outcome::FailedInPi(Failure::TooLarge(text)),
        (None, CompactionEnding::Failed) => Outcome::FailedInPi(Failure::Error(text)),
    }
}
