//! One state machine for every trigger. It owns one summary job and at most one commit.
//! docs/architecture.md lists its invariants, and `tests::sequences` checks them.

mod backoff;
mod call;
mod command;
mod commit;
mod fit;
mod gate;
mod goal;
mod idle;
mod job;
mod report;
mod request;
mod switch;
#[cfg(test)]
mod tests;
mod threshold;

use crate::context::{Context, History};
use crate::protocol::{Action, Ending, Event, Facts, Model, Notice, Step, Totals, Verdict};
use crate::settings::{IdleSettings, Settings};
pub use command::{Command, Completion, completions};
use std::collections::HashSet;

#[derive(Debug, Default)]
pub struct Arbiter {
    pub history: History,
    pub settings: Settings,
    pub idle_settings: IdleSettings,
    pub totals: Totals,

    job: Option<job::Job>,
    gate: Option<gate::Gate>,
    call: Option<call::Call>,
    handover: Option<commit::Handover>,

    request: Option<request::Request>,
    switch: Option<switch::Switch>,
    rest: Option<idle::Rest>,
    refusal: fit::Refusal,

    backoff: backoff::Backoff,
    lessons: fit::Lessons,
    pace: threshold::Pace,
    /// The context with this turn's messages, which reach the history only after their events.
    upcoming_size: f64,
    already_said: HashSet<String>,
    last_id: u32,
    closed: bool,
}

/// One step's facts, the context as they size it, and the actions decided so far.
struct Moment<'a> {
    facts: &'a Facts,
    context: Context,
    actions: Vec<Action>,
}

impl Moment<'_> {
    fn notify(&mut self, notice: Notice) {
        self.actions.push(Action::Notify { notice });
    }
}

impl Arbiter {
    pub fn step(&mut self, facts: &Facts, event: Event) -> Step {
        let mut now = self.moment(facts);
        if self.closed {
            return Step::default();
        }
        self.confirm_handover(&mut now, &event);
        self.yield_direct_call(&now);
        self.drop_stale_job(&mut now);
        let verdict = self.handle(&mut now, event);
        if self.closed {
            return Step { actions: now.actions, ..Step::default() };
        }
        self.tend_job(&mut now);
        self.tend_switch(&mut now);
        self.tend_rest(&mut now);
        let progress = self.tend_direct_call(&mut now);
        Step {
            verdict,
            progress,
            wake_at: [self.job_deadline(facts), self.switch_wake(facts), self.rest_wake(&now)]
                .into_iter()
                .flatten()
                .reduce(f64::min),
            status: self.status(&now),
            wants_boundaries: self.wants_boundaries(&now),
            wants_requests: self.may_use_cache(&facts.model),
            is_requested: self.request.is_some(),
            calling: self.call.is_some(),
            switching: self.switch.as_ref().is_some_and(|switch| switch.holds_user(facts.now)),
            actions: now.actions,
        }
    }

    fn handle(&mut self, now: &mut Moment, event: Event) -> Verdict {
        match event {
            Event::Boundary { settling, run_goes_on, aborted } => {
                return self.at_boundary(now, settling, run_goes_on, aborted);
            }
            Event::PiCompacting { cause, first_kept_id, instructions } => {
                return self.in_pi_compaction(now, cause, &first_kept_id, instructions);
            }
            Event::Recheck => return self.advance_gate(now),
            Event::Escaped => return self.escape(now),
            Event::CacheExpiring => return self.before_cache_refresh(now),
            Event::SessionStarted => self.start_rest(now),
            Event::Prompted => self.before_prompt(now),
            Event::RunStarted => self.rest = None,
            Event::TurnStarted => self.before_turn(now),
            Event::Answered { ending, size, estimate } => {
                self.after_answer(now, ending, size.unwrap_or(now.context.size + estimate * now.context.ratio))
            }
            Event::ToolFinished { estimate } => {
                self.upcoming_size = self.upcoming_size.max(now.context.size) + estimate * now.context.ratio;
            }
            Event::Settled { aborted } => self.after_run(now, aborted),
            Event::Requested { instructions, continuation } => {
                self.request.get_or_insert_default().add(instructions, continuation)
            }
            Event::ModelChosen { outgoing, explicit } => self.model_chosen(now, &outgoing, explicit),
            Event::SwitchAnswered { switch_id, yes } => self.switch_answered(now, switch_id, yes),
            Event::PiFinished { ending, text } => self.pi_finished(now, ending, &text),
            Event::CallReturned { ending, error } => self.call_returned(now, ending, &error),
            Event::PartReturned { part_id, model, ending, text, spending } => {
                self.part_returned(now, part_id, job::Answer { model, ending, text, spending });
            }
            Event::Navigated => {
                self.discard_job(now);
                self.start_rest(now);
            }
            Event::Tick => {}
            Event::Shutdown => {
                self.discard_job(now);
                self.drop_switch(now);
                self.closed = true;
            }
        }
        Verdict::Pass
    }

    fn before_turn(&mut self, now: &mut Moment) {
        self.upcoming_size = 0.0;
        self.prepare(now);
    }

    fn after_answer(&mut self, now: &mut Moment, ending: Ending, size: f64) {
        self.upcoming_size = size;
        if ending != Ending::Aborted {
            self.backoff.count_turn();
        }
        self.note_ending(now, ending, size);
    }

    fn after_run(&mut self, now: &mut Moment, aborted: bool) {
        self.upcoming_size = 0.0;
        self.refusal = fit::Refusal::default();
        self.start_rest(now);
        if aborted {
            self.cancel_explicit(now);
        } else if let Some(trigger) = self.explicit_trigger() {
            self.begin_call(now, trigger);
        } else if now.facts.has_ui {
            // With no UI the process is about to exit, and the summary would be thrown away.
            self.prepare(now);
        }
    }

    fn moment<'a>(&self, facts: &'a Facts) -> Moment<'a> {
        Moment { facts, context: self.context_for(&facts.model), actions: Vec::new() }
    }

    fn context_for(&self, model: &Model) -> Context {
        Context::new(&self.history, &model.key, self.words_budget(model))
    }

    fn next_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    /// True the first time for each `topic`.
    pub fn is_news(&mut self, topic: &str) -> bool {
        self.already_said.insert(topic.to_owned())
    }

    fn warn_once(&mut self, now: &mut Moment, topic: &str, text: String) {
        if self.is_news(topic) {
            now.notify(Notice::warning(text));
        }
    }
}
