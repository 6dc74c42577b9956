//! Collects what one step decides, and keeps the totals and what has been said.

use super::attempt::{Attempt, Waiter};
use super::backoff::Backoff;
use super::fold::Summary;
use super::triggers::Triggers;
use super::writer::Writer;
use crate::moment::{View, suited_tail};
use crate::protocol::{Action, Note, Totals, Trigger};
use crate::reasons::{Effect, Outcome, Quality, Remark, Retries, Why};
use crate::report::{self, Credit};
use std::collections::HashSet;

/// One step's view, and its effects so far.
pub struct Now<'a> {
    pub view: View<'a>,
    pub effects: Vec<Effect>,
}

impl<'a> Now<'a> {
    pub fn new(view: View<'a>) -> Self {
        Self { view, effects: Vec::new() }
    }

    pub fn add(&mut self, effects: impl IntoIterator<Item = Effect>) {
        self.effects.extend(effects);
    }

    pub fn act(&mut self, action: Action) {
        self.effects.push(Effect::Do(action));
    }

    pub fn say(&mut self, remark: Remark) {
        self.effects.push(Effect::Say(remark));
    }

    pub fn log(&mut self, why: Why) {
        self.effects.push(Effect::Log(why));
    }
}

/// This many compactions in a row, each within that many turns of the last, are worth a word.
const THRASHING_COMPACTIONS: u32 = 3;
const THRASHING_TURNS: u32 = 2;

#[derive(Debug, Default)]
pub struct Output {
    totals: Totals,
    said: HashSet<String>,
    last_compacted_turn: u32,
    quick_in_a_row: u32,
}

impl Output {
    pub fn resume(&mut self, totals: Totals) {
        self.totals = totals;
    }

    /// The branch itself tells how many compactions it holds, whoever made them.
    pub fn totals(&self, view: &View) -> Totals {
        let (compactions, used_cost) = view.history.tally();
        Totals { compactions: compactions as f64, used_cost: used_cost.max(self.totals.used_cost), ..self.totals }
    }

    /// Counts a compaction that has landed, and returns its line with what else there is to say of it.
    pub fn note_compaction(&mut self, view: &View, attempt: &Attempt, turn: u32) -> Vec<Effect> {
        let before = attempt.size_before;
        let after = view.size().best;
        let trigger = attempt.goal.trigger;
        let waited_ms = if attempt.waiter == Waiter::Nobody { 0.0 } else { view.facts.now - attempt.since };
        let freed = if attempt.goal.revision.is_some() { before - after } else { (before - after).max(0.0) };
        self.totals.freed = (self.totals.freed + freed).max(0.0);
        self.totals.waited_ms += waited_ms;
        let (summary, cut) = attempt.summary.as_ref().map(|(summary, cut)| (summary, cut)).unzip();
        let text = report::line(
            view,
            &report::Landing { trigger, before, waited_ms },
            summary.and_then(|ours| credit(view, ours)),
        );
        let note =
            Note { trigger, text, before: before.round(), after: after.round(), waited_ms, totals: self.totals(view) };
        let kept_less = cut.filter(|cut| cut.is_shortened && !view.has_own_tail());
        let remarks = [
            kept_less.map(|_| Remark::KeptLess { model: view.model.key.clone(), kept: view.context.message_tokens() }),
            summary.filter(|summary| summary.is_clipped).map(|_| Remark::Clipped),
            self.watch_pace(view, trigger, turn),
        ];
        [Effect::Do(Action::Note { note })].into_iter().chain(remarks.into_iter().flatten().map(Effect::Say)).collect()
    }

    /// Notices a compaction at nearly every turn that the user's own values explain.
    fn watch_pace(&mut self, view: &View, trigger: Trigger, turn: u32) -> Option<Remark> {
        let is_quick = turn - self.last_compacted_turn <= THRASHING_TURNS;
        self.last_compacted_turn = turn;
        self.quick_in_a_row = if is_quick && !trigger.is_asked_for() { self.quick_in_a_row + 1 } else { 0 };
        let model = view.model;
        let is_chosen = model.default_keep_recent.is_none() || model.default_reserve.is_none();
        let has_little_room =
            view.context.resting_size(model.keep_recent) > 0.7 * model.pi_trigger().min(view.ceiling());
        let reserve = (model.window / 4.0 / 1000.0).round().max(1.0) * 1000.0;
        let keep = suited_tail(model.window - reserve, view.context.overhead);
        (self.quick_in_a_row >= THRASHING_COMPACTIONS && is_chosen && has_little_room)
            .then_some(Remark::Thrashing { keep, reserve })
    }

    pub fn render(&mut self, effects: Vec<Effect>) -> (Vec<Action>, Vec<Why>) {
        let mut actions = Vec::new();
        let mut reasons = Vec::new();
        for effect in effects {
            match effect {
                Effect::Do(mut action) => {
                    match &mut action {
                        Action::Bill { spending, .. } => self.totals.discarded_cost += spending.cost,
                        Action::Waited { ms } => self.totals.waited_ms += *ms,
                        // A resume adds only the bills that follow the last line.
                        Action::Note { note } => note.totals.discarded_cost = self.totals.discarded_cost,
                        _ => {}
                    }
                    actions.push(action);
                }
                Effect::Say(remark) if remark.topic().is_none_or(|topic| self.said.insert(topic)) => {
                    reasons.push(Why::Said((&remark).into()));
                    actions.push(Action::Notify { notice: report::notice(&remark) });
                }
                Effect::Say(_) => {}
                Effect::Log(why) => reasons.push(why),
            }
        }
        (actions, reasons)
    }
}

/// Who wrote our summary, if that was a fallback.
fn credit<'a>(view: &View, summary: &'a Summary) -> Option<Credit<'a>> {
    let took_over = view.other_writer().is_some() && summary.writer == Writer::SessionModel;
    let stand_in = summary.stands_in.as_ref().map(Credit::StandIn);
    stand_in.or(summary.doubt.map(Credit::Doubtful)).or(took_over.then_some(Credit::SessionModel(&summary.model)))
}

/// What the user should hear of an outcome, beyond what Pi shows and the answers to a switch and a request.
pub fn remark(
    view: &View,
    trigger: Trigger,
    outcome: &Outcome,
    was_in_pi: bool,
    triggers: &Triggers,
    backoff: &mut Backoff,
) -> Option<Remark> {
    let failed = |failure: &_, retries| Remark::Failed { trigger, failure: Clone::clone(failure), retries };
    match (outcome, trigger) {
        (Outcome::Compacted(Quality::Bad(fault)), _) => Some(Remark::BadSummaryLanded(*fault)),
        (_, Trigger::Switch | Trigger::Request | Trigger::Manual) => None,
        (Outcome::Failed(_), _) if trigger.is_pis() && !view.settings.rescue => None,
        (Outcome::Failed(failure), _) if trigger == Trigger::Idle || trigger.is_typed() => {
            Some(failed(failure, Retries::Unsaid))
        }
        (Outcome::Failed(failure), _) => Some(failed(failure, backoff.next_notice()?)),
        (Outcome::FailedAhead(failure), _) => Some(failed(failure, backoff.notice_of_streak()?)),
        (Outcome::Vetoed, _) if !trigger.is_pis() => Some(Remark::Vetoed),
        (Outcome::Cancelled, Trigger::Handoff) => Some(Remark::HandoffCalledOff),
        (Outcome::TooLittle, Trigger::UpToHere) => Some(Remark::TooLittle),
        (Outcome::Cancelled, Trigger::Idle | Trigger::Redo | Trigger::UpToHere) if !was_in_pi => {
            Some(Remark::Cancelled)
        }
        (Outcome::TooLittle, Trigger::Threshold) => triggers.thresholds.obstacle(view),
        _ => None,
    }
}
