//! Which trigger goes first when several are due, and what it aims for.

use super::super::attempt::Attempt;
use super::idle::Idleness;
use super::request::Requests;
use super::rescue::Rescue;
use super::switch::Switch;
use super::threshold::Thresholds;
use crate::arbiter::remedy::Remedy;
use crate::moment::{Goal, View};
use crate::protocol::Trigger;

#[derive(Debug, Default)]
pub struct Triggers {
    pub switch: Switch,
    pub requests: Requests,
    pub thresholds: Thresholds,
    pub idleness: Idleness,
    pub rescue: Rescue,
}

impl Triggers {
    /// Someone asked for it, so no back-off applies.
    pub fn explicit(&self) -> Option<Trigger> {
        self.switch.due().map(|_| Trigger::Switch).or(self.requests.is_due().then_some(Trigger::Request))
    }

    /// What the size of the context calls for.
    pub fn by_size(&self, view: &View) -> Option<Trigger> {
        let is_beyond_pi = self.rescue.is_beyond_pi(view);
        match self.thresholds.due(view) {
            _ if is_beyond_pi && view.is_full() => Some(Trigger::Rescue),
            Some(trigger) if view.may_begin(trigger) => Some(trigger),
            _ => is_beyond_pi.then_some(Trigger::Rescue),
        }
    }

    pub fn goal(&self, view: &View, trigger: Trigger) -> Goal {
        let is_refused = self.rescue.wants_to_settle() && !self.rescue.needs(Remedy::RepeatAlone);
        let mut goal = Goal { is_refused, ..Goal::new(view, trigger) };
        if trigger == Trigger::Rescue && !goal.is_refused {
            goal.threshold = Some(view.ceiling());
        }
        if trigger == Trigger::Switch
            && let Some((_, target)) = self.switch.due()
        {
            goal.target = target.clone();
        }
        goal
    }

    /// Gives an attempt the switch and the request that it serves. A switch also serves a request.
    pub fn entrust(&mut self, attempt: &mut Attempt) {
        let trigger = attempt.goal.trigger;
        attempt.switch_id = if trigger == Trigger::Switch { self.switch.due().map(|(id, _)| id) } else { None };
        if matches!(trigger, Trigger::Switch | Trigger::Request) {
            attempt.tool_call = attempt.tool_call.take().or_else(|| self.requests.take());
            attempt.goal.instructions = attempt.tool_call.as_ref().map(|request| request.instructions());
        }
    }

    pub fn still_wants(&self, view: &View, goal: &Goal, switch_id: Option<u32>) -> bool {
        let is_same_model = goal.target.key == view.model.key;
        match (switch_id, goal.trigger) {
            (Some(id), _) => is_same_model || self.switch.due().is_some_and(|(due, _)| due == id),
            // While a switch is being asked about, the model is about to be put back.
            _ if !is_same_model && self.switch.status().is_some() => true,
            (None, trigger) if trigger.is_optional() && !view.is_addressed => false,
            (None, Trigger::Threshold) => self.thresholds.due(view) == Some(Trigger::Threshold),
            (None, Trigger::Auto) => is_same_model && view.threshold().is_some_and(|own| own.trigger == Trigger::Auto),
            (None, Trigger::Rescue) => is_same_model,
            (None, _) => true,
        }
    }

    /// The session cannot go on without a compaction.
    pub fn must_compact(&self, view: &View) -> bool {
        view.settings.rescue && (self.rescue.needs(Remedy::Compact) || view.is_full())
    }
}
