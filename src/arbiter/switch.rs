//! Compacting on the outgoing model before a switch to one with a smaller window.

use super::commit::{Outcome, sentence};
use super::{Arbiter, Moment};
use crate::protocol::{Action, Facts, Level, Model, Notice, RowKind, Trigger};
use crate::text::grouped;

/// Step in when the context is within this much of the target's window.
const MARGIN_TOKENS: f64 = 16_384.0;
/// After this, choosing the target again goes through, whatever is pending.
const HOLD_MS: f64 = 30_000.0;
/// Pi does not announce the end of everything that can keep it busy.
const POLL_MS: f64 = 250.0;

#[derive(Clone, Copy, Debug)]
struct Consent {
    at: f64,
    /// Choosing the current model again fires no event, but it does add a model change to the branch.
    model_changes: usize,
}

#[derive(Debug)]
pub struct Switch {
    pub id: u32,
    target: Model,
    compaction_when_asked: Option<usize>,
    consent: Option<Consent>,
}

impl Switch {
    pub fn holds_user(&self, now: f64) -> bool {
        self.consent.is_none_or(|consent| now < consent.at + HOLD_MS)
    }

    pub fn describe(&self) -> String {
        format!("{} {}", if self.consent.is_some() { "switching to" } else { "asking about" }, self.target.key)
    }
}

impl Arbiter {
    /// The model of a confirmed switch.
    pub(super) fn switch_target(&self) -> Option<&Model> {
        self.switch.as_ref().filter(|switch| switch.consent.is_some()).map(|switch| &switch.target)
    }

    fn model_changes(&self) -> usize {
        self.history.entries().iter().filter(|entry| entry.row.kind == RowKind::ModelChange).count()
    }

    pub(super) fn model_chosen(&mut self, now: &mut Moment, outgoing: &Model, explicit: bool) {
        let target = &now.facts.model;
        let model_changes = self.model_changes();
        if let Some(switch) = self.switch.as_mut().filter(|switch| explicit && switch.target.key == target.key)
            && let Some(consent) = switch.consent
        {
            if !switch.holds_user(now.facts.now) {
                return self.drop_switch(now);
            }
            switch.consent = Some(Consent { model_changes: model_changes + 1, ..consent });
            now.actions.push(Action::RevertModel { model: outgoing.key.clone() });
            return now.notify(Notice::info(format!(
                "Still compacting on {}. The switch to {} follows.",
                outgoing.key, target.key
            )));
        }
        self.drop_switch(now);
        let size = now.context.size;
        let is_tight =
            target.window < outgoing.window && size >= target.window - MARGIN_TOKENS && now.context.tail(0) > 0.0;
        if !(explicit && now.facts.has_ui && is_tight) {
            return;
        }
        let id = self.next_id();
        self.switch = Some(Switch {
            id,
            target: target.clone(),
            compaction_when_asked: self.history.compaction(),
            consent: None,
        });
        let question = format!(
            "The context is {} tokens. {} has a window of {}, and {} has {}.\nYes: compact on {3}, then switch. No: stay on {3}.",
            grouped(size),
            target.key,
            grouped(target.window),
            outgoing.key,
            grouped(outgoing.window),
        );
        now.actions.push(Action::RevertModel { model: outgoing.key.clone() });
        now.actions.push(Action::Ask { switch_id: id, title: "Compact before switching models?".into(), question });
    }

    pub(super) fn switch_answered(&mut self, now: &mut Moment, switch_id: u32, yes: bool) {
        let consent = Consent { at: now.facts.now, model_changes: self.model_changes() };
        let Some(switch) = self.switch.as_mut().filter(|switch| switch.id == switch_id && switch.consent.is_none())
        else {
            return;
        };
        let (current, target) = (&now.facts.model.key, switch.target.key.clone());
        if yes {
            switch.consent = Some(consent);
            let when = if now.facts.idle { "" } else { " at the next pause" };
            now.notify(Notice::info(format!("Compacting on {current}{when}, then switching to {target}.")));
        } else {
            self.switch = None;
            now.notify(Notice::info(format!("Staying on {current}.")));
        }
    }

    pub(super) fn drop_switch(&mut self, now: &mut Moment) {
        if self.switch.take().is_some_and(|switch| switch.consent.is_none()) {
            now.actions.push(Action::CloseQuestion);
        }
    }

    fn is_overruled(&self) -> bool {
        let consent = self.switch.as_ref().and_then(|switch| switch.consent);
        consent.is_some_and(|consent| self.model_changes() > consent.model_changes)
    }

    pub(super) fn tend_switch(&mut self, now: &mut Moment) {
        if self.is_overruled() {
            self.switch = None;
        }
        let is_free = self.call.is_none() && self.gate.is_none() && self.handover.is_none();
        let Some((switch, target)) = self.switch.as_ref().zip(self.switch_target()).filter(|_| is_free) else { return };
        let fits_by_now = self.history.compaction() != switch.compaction_when_asked && self.fits_now(target);
        if fits_by_now && self.request.is_none() {
            self.finish_switch(now, &Outcome::Compacted);
        } else if now.facts.idle {
            self.begin_call(now, Trigger::Switch);
        }
    }

    pub(super) fn switch_wake(&self, facts: &Facts) -> Option<f64> {
        self.switch_target().map(|_| facts.now + POLL_MS)
    }

    pub(super) fn finish_switch(&mut self, now: &mut Moment, outcome: &Outcome) {
        let is_overruled = self.is_overruled();
        let Some(Switch { target, .. }) =
            self.switch.take_if(|switch| switch.consent.is_some()).filter(|_| !is_overruled)
        else {
            return;
        };
        let current = &now.facts.model.key;
        match outcome {
            Outcome::Cancelled => now.notify(Notice::info(format!("Compaction cancelled. Staying on {current}."))),
            Outcome::Failed(why) | Outcome::FailedInPi(why) => {
                let text = format!("Staying on {current}, because the compaction failed: {}.", sentence(why));
                now.notify(Notice { level: Level::Error, text });
            }
            Outcome::Compacted | Outcome::TooLittle => {
                let size = self.context_for(&target).size;
                let switched = format!("Switched to {} with {} tokens of context", target.key, grouped(size));
                now.actions.push(Action::SetModel { model: target.key.clone() });
                now.notify(if self.fits_now(&target) {
                    Notice::info(format!("{switched}."))
                } else {
                    Notice::warning(format!(
                        "{switched}, which still does not fit its window of {} with room to answer. Requests may be refused.",
                        grouped(target.window)
                    ))
                });
            }
        }
    }
}
