//! Keeps a run going when its request has failed, or would not fit, in a way that Pi will not fix.
//!
//! `remedy::next` chooses what to do. This file remembers what has been tried since the model last answered.

use crate::arbiter::remedy::{self, Circumstances, Remedy};
use crate::moment::{Evidence, Refusal, Trait, View};
use crate::protocol::{Action, Ending};
use crate::reasons::{Effect, Remark};

/// After this many prompts in a row have failed for no stated cause, the user hears that `/compact` may help.
const UNEXPLAINED_PROMPTS: u32 = 2;

/// The failures in a row on one model, over any number of runs.
#[derive(Debug, Default)]
struct Streak {
    model: String,
    last_ending: Ending,
    tried: Vec<Remedy>,
    unexplained_prompts: u32,
}

#[derive(Debug, Default)]
pub struct Rescue {
    streak: Streak,
    run: RunState,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum RunState {
    #[default]
    Sound,
    /// Its last request failed, and this is yet to be done about it.
    Needs(Remedy),
    /// The compaction that it needed has been made, so the request can go again.
    Compacted,
    /// The request is on its way again.
    Repeating,
    /// Its last request failed, and we have nothing to add to what Pi does.
    Failed,
    /// The compaction that it needed could not be made.
    Lost,
}

impl Rescue {
    /// What the agent's request teaches by how it ended.
    pub fn evidence(&self, view: &View, ending: Ending, stated_limit: Option<f64>) -> Vec<Evidence> {
        let size = view.size().high;
        match ending {
            Ending::Complete if self.is_trying_without_record(view) => {
                vec![Evidence::For(Trait::RefusesRecord), Evidence::Accepted(size)]
            }
            Ending::Complete => vec![Evidence::Accepted(size)],
            // A refusal above the ceiling is no news.
            Ending::TooLarge | Ending::TooHeavy if size <= view.ceiling() => {
                vec![Evidence::TooLarge(refusal(view, ending, stated_limit))]
            }
            _ => Vec::new(),
        }
    }

    /// Takes in how the agent's request ended, once its `evidence` has been learnt. `size` includes the answer.
    pub fn answered(&mut self, view: &View, ending: Ending, size: f64, was_beside_summary: bool) {
        if ending == Ending::Complete || self.streak.model != view.model.key {
            self.streak = Streak { model: view.model.key.clone(), ..Streak::default() };
        }
        // Pi omits a starved answer, so one inflated figure would cap every later one. A compaction voids that figure.
        let starved_at = size.max(view.history.size_by_last_figure().unwrap_or(0.0));
        let request = Circumstances {
            is_oversized: if ending == Ending::Starved { starved_at } else { view.size().high } > view.ceiling(),
            was_beside_summary,
            record_is_suspect: view.history.has_record()
                && !view.lessons.has_refused(&view.model.key)
                && !view.has_learnt(Trait::RefusesRecord),
            was_stopped_before: self.streak.last_ending == Ending::StoppedForContent,
            pi_has_cut: view.pi_cut().is_some(),
        };
        self.streak.last_ending = ending;
        self.run = match remedy::next(ending, request, &self.streak.tried) {
            Some(remedy) => RunState::Needs(remedy),
            None if matches!(ending, Ending::Complete | Ending::Starved) => RunState::Sound,
            None if matches!(ending, Ending::TooLarge | Ending::TooHeavy) => RunState::Lost,
            None => RunState::Failed,
        };
    }

    fn is_trying_without_record(&self, view: &View) -> bool {
        self.streak.tried.last() == Some(&Remedy::RepeatWithoutRecord)
            && self.streak.model == view.model.key
            && self.run == RunState::Repeating
    }

    pub fn withholds_record(&self, view: &View) -> bool {
        self.is_trying_without_record(view) || view.has_learnt(Trait::RefusesRecord)
    }

    pub fn needs(&self, remedy: Remedy) -> bool {
        self.run == RunState::Needs(remedy)
    }

    pub fn is_failing(&self) -> bool {
        self.run != RunState::Sound
    }

    /// The run must not end before we have been asked what to do.
    pub fn wants_to_settle(&self) -> bool {
        matches!(self.run, RunState::Needs(_) | RunState::Compacted)
    }

    pub fn owes_compaction(&self, view: &View) -> bool {
        self.needs(Remedy::Compact) && view.may_rescue()
    }

    /// Whether to send the request again as the run is about to end. Each remedy is given once.
    pub fn take_repeat(&mut self, view: &View) -> bool {
        match self.run {
            RunState::Needs(Remedy::Compact) => return false,
            RunState::Needs(remedy) if remedy == Remedy::RepeatAlone || view.may_rescue() => {
                self.streak.tried.push(remedy);
            }
            RunState::Compacted if view.may_rescue() => {}
            _ => return false,
        }
        self.run = RunState::Repeating;
        true
    }

    /// A compaction for this refusal has come to nothing, so no other is tried for it.
    pub fn give_up(&mut self) {
        self.run = RunState::Lost;
    }

    pub fn compacted(&mut self) {
        if self.needs(Remedy::Compact) {
            self.streak.tried.push(Remedy::Compact);
            self.run = RunState::Compacted;
        }
    }

    /// The next run starts afresh, except that the record is put to the test only once in a streak.
    pub fn reset_run(&mut self) {
        self.run = RunState::Sound;
        self.streak.tried.retain(|&remedy| remedy == Remedy::RepeatWithoutRecord);
    }

    pub fn run_ended(&mut self, view: &View) -> Vec<Effect> {
        let mut effects = Vec::new();
        // Pi takes a run for a success if it has omitted the failed answer, or if that was only cut short.
        if (self.wants_to_settle() || self.run == RunState::Lost) && !view.facts.has_ui && view.may_rescue() {
            effects.extend([Effect::Say(Remark::RunLost), Effect::Do(Action::FailRun)]);
        }
        let is_unexplained = self.is_failing() && matches!(self.streak.last_ending, Ending::Failed | Ending::Refused);
        self.streak.unexplained_prompts = if is_unexplained { self.streak.unexplained_prompts + 1 } else { 0 };
        if self.streak.unexplained_prompts == UNEXPLAINED_PROMPTS && view.pi_cut().is_some() {
            effects.push(Effect::Say(Remark::CompactMayHelp));
        }
        self.reset_run();
        effects
    }

    /// The next request would leave no room, and Pi sees no need to compact, or nothing to cut.
    pub fn is_beyond_pi(&self, view: &View) -> bool {
        let model = view.model;
        let fit = view.fit(view.model);
        let size = view.size().low;
        let knows_better = fit.limit.is_finite() || model.is_overdeclared();
        // With Pi's own values on a window that they suit, we wait for as long as stock Pi could go on.
        let is_as_stock = !knows_better && model.default_keep_recent == Some(model.keep_recent);
        let room = if is_as_stock { fit.last_token() } else { fit.ceiling() };
        let pi_would_not = (knows_better && size <= model.stock_trigger()) || view.pi_cut().is_none();
        view.may_rescue() && size > room && pi_would_not && !view.is_just_undone()
    }
}

fn refusal(view: &View, ending: Ending, stated_limit: Option<f64>) -> Refusal {
    let context = &view.context;
    let size = view.size().high;
    let last_reply = view.history.unedited_reply().filter(|(_, reply)| reply.model == view.model.key);
    let guessed: f64 = context.cells.iter().filter(|cell| !cell.is_measured).map(|cell| cell.tokens).sum();
    Refusal {
        size,
        accepted: last_reply.map_or(0.0, |(_, reply)| reply.prompt),
        // A figure that not even the system prompt would fit is a limit on something else.
        stated: stated_limit.filter(|&stated| stated > context.overhead),
        is_sure: ending == Ending::TooLarge && guessed < size / 2.0,
    }
}
