//! Compacting on the outgoing model before a switch to one with a smaller window.
//!
//! Pi announces a switch only once it is made. So when the context would not fit the *target*, we switch back and
//! ask the user. On a yes, a compaction is due, the outgoing model writes it in one request, and the target is then
//! selected. A user who insists on the target gets it, as in stock Pi.

use crate::moment::View;
use crate::protocol::{Action, Ending, Model, RowKind};
use crate::reasons::{Effect, Outcome, Remark};
use crate::report::{self, SwitchStatus};

/// Step in when the context is within this much of the target's window.
const MARGIN_TOKENS: f64 = 16_384.0;
/// After this, choosing the target again goes through, whatever is pending.
const INSIST_AFTER_MS: f64 = 30_000.0;
/// Pi does not announce the end of everything that can keep it busy.
const POLL_MS: f64 = 250.0;

#[derive(Debug)]
struct Chosen {
    id: u32,
    target: Model,
    compaction_when_asked: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Consent {
    at: f64,
    /// Choosing the current model again fires no event, but it does add a model change to the branch.
    model_changes: usize,
    has_fallen_short: bool,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    None,
    Asking(Chosen),
    Confirmed(Chosen, Consent),
}

#[derive(Debug, Default)]
pub struct Switch {
    state: State,
    last_id: u32,
    /// The target of a switch whose compaction failed. The outgoing model may be the very reason to leave.
    unreached: Option<String>,
}

fn model_changes(view: &View) -> usize {
    view.history.entries().iter().filter(|entry| entry.row.kind == RowKind::ModelChange).count()
}

impl Switch {
    /// The id and target of a confirmed switch.
    pub fn due(&self) -> Option<(u32, &Model)> {
        let State::Confirmed(choice, _) = &self.state else { return None };
        Some((choice.id, &choice.target))
    }

    pub fn status(&self) -> Option<SwitchStatus> {
        match &self.state {
            State::None => None,
            State::Asking(choice) => Some(SwitchStatus::Asking(choice.target.key.clone())),
            State::Confirmed(choice, _) => Some(SwitchStatus::Confirmed(choice.target.key.clone())),
        }
    }

    pub fn is_recent(&self, view: &View) -> bool {
        match &self.state {
            State::None => false,
            State::Asking(_) => true,
            State::Confirmed(_, consent) => view.facts.now < consent.at + INSIST_AFTER_MS,
        }
    }

    pub fn wake_at(&self, view: &View) -> Option<f64> {
        self.due().map(|_| view.facts.now + POLL_MS)
    }

    /// The model in `view` has just replaced `outgoing`.
    pub fn model_chosen(&mut self, view: &View, outgoing: &Model, explicit: bool) -> Vec<Effect> {
        let target = view.model;
        let size = view.size().best;
        let is_recent = self.is_recent(view);
        let revert = Effect::Do(Action::RevertModel { model: outgoing.key.clone() });
        if let State::Confirmed(choice, consent) = &mut self.state
            && explicit
            && choice.target.key == target.key
        {
            if !is_recent {
                return self.abandon();
            }
            consent.model_changes = model_changes(view) + 1;
            let remark = Remark::SwitchUnderWay { from: outgoing.key.clone(), to: target.key.clone() };
            return vec![revert, Effect::Say(remark)];
        }
        let mut effects = self.abandon();
        let is_tight = target.window < outgoing.window
            && size >= (target.window - MARGIN_TOKENS).max(target.window / 2.0)
            && view.context.message_tokens() > 0.0;
        let insists = self.unreached.take().is_some_and(|key| key == target.key);
        // People also switch to get away from a model that fails, and that one can write no summary.
        let is_failing = view.history.last_failure(outgoing).is_some_and(Ending::is_failure);
        if explicit && !insists && !is_failing && view.facts.has_ui && is_tight {
            self.last_id += 1;
            let id = self.last_id;
            let compaction_when_asked = view.history.compaction();
            self.state = State::Asking(Chosen { id, target: target.clone(), compaction_when_asked });
            let (title, question) = report::switch_question(size, target, outgoing);
            effects.extend([revert, Effect::Do(Action::Ask { switch_id: id, title, question })]);
        }
        effects
    }

    pub fn answered(&mut self, view: &View, switch_id: u32, yes: Option<bool>) -> Option<Effect> {
        let model = view.model.key.clone();
        match std::mem::take(&mut self.state) {
            // A program that knows no dialogs gets the model that it chose, as in stock Pi.
            State::Asking(choice) if choice.id == switch_id && yes.is_none() => {
                Some(Effect::Do(Action::SetModel { model: choice.target.key }))
            }
            State::Asking(choice) if choice.id == switch_id && yes == Some(true) => {
                let to = choice.target.key.clone();
                let consent =
                    Consent { at: view.facts.now, model_changes: model_changes(view), has_fallen_short: false };
                self.state = State::Confirmed(choice, consent);
                Some(Effect::Say(Remark::SwitchConfirmed { from: model, to, is_running: !view.facts.idle }))
            }
            State::Asking(choice) if choice.id == switch_id => Some(Effect::Say(Remark::SwitchDeclined { model })),
            other => {
                self.state = other;
                None
            }
        }
    }

    pub fn abandon(&mut self) -> Vec<Effect> {
        let was_asking = matches!(std::mem::take(&mut self.state), State::Asking(_));
        was_asking.then_some(Effect::Do(Action::CloseQuestion)).into_iter().collect()
    }

    pub fn drop_if_overruled(&mut self, view: &View) {
        if matches!(&self.state, State::Confirmed(_, consent) if model_changes(view) > consent.model_changes) {
            self.state = State::None;
        }
    }

    /// Another compaction has done the work since the question was asked.
    pub fn fits_by_now(&self, view: &View) -> bool {
        matches!(&self.state, State::Confirmed(choice, _)
            if view.history.compaction() != choice.compaction_when_asked && view.fits(&choice.target))
    }

    /// Pi or another extension may have kept too much for the target. Then the switch stays due, once.
    pub fn wants_another(&mut self, view: &View, id: u32) -> bool {
        let State::Confirmed(choice, consent) = &mut self.state else { return false };
        let falls_short = choice.id == id && view.facts.idle && !view.fits(&choice.target);
        let is_first_time = !consent.has_fallen_short;
        consent.has_fallen_short |= falls_short;
        falls_short && is_first_time
    }

    pub fn answer(&mut self, view: &View, id: u32, outcome: &Outcome) -> Vec<Effect> {
        let Some((_, target)) = self.due().filter(|&(due, _)| due == id) else { return Vec::new() };
        let model = view.model.key.clone();
        let unreached = matches!(outcome, Outcome::Failed(_)).then(|| target.key.clone());
        let effects = match outcome {
            Outcome::Withdrawn => return Vec::new(),
            Outcome::Cancelled | Outcome::Vetoed => vec![Effect::Say(Remark::SwitchCancelled { model })],
            Outcome::Failed(failure) | Outcome::FailedAhead(failure) => {
                vec![Effect::Say(Remark::SwitchFailed { model, failure: failure.clone() })]
            }
            Outcome::Compacted(_) | Outcome::TooLittle => {
                let model = target.key.clone();
                let size = view.context_for(target).size.best;
                let exceeded_window = (!view.fits(target)).then_some(target.window);
                let set = Action::SetModel { model: model.clone() };
                vec![Effect::Do(set), Effect::Say(Remark::Switched { model, size, exceeded_window })]
            }
        };
        self.state = State::None;
        self.unreached = unreached;
        effects
    }
}
