//! Collects what one step decides, and keeps the totals and what has been said.

use super::attempt::Ticket;
use super::backoff::Backoff;
use super::ladder::Writer;
use super::triggers::Triggers;
use crate::moment::{View, suited_tail};
use crate::protocol::{Action, Cause, Note, PromptFate, RowKind, Totals, Trigger};
use crate::reasons::{Effect, Origin, Outcome, Prospect, Quality, Remark, Why};
use crate::report::{self, Credit};
use std::collections::HashSet;

/// One step's view, and its effects so far.
pub struct Now<'a> {
    pub view: View<'a>,
    pub effects: Vec<Effect>,
    pub prompt: Option<PromptFate>,
}

impl<'a> Now<'a> {
    pub fn new(view: View<'a>) -> Self {
        Self { view, effects: Vec::new(), prompt: None }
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
const THRASHING: (u32, u32) = (3, 2);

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

    /// Counts a compaction that has landed, and returns its line if we started or wrote it.
    pub fn record(&mut self, view: &View, ticket: &Ticket, quality: &Quality) -> Option<Effect> {
        let (before, after, trigger) = (ticket.size_before, view.context.size, ticket.origin.trigger());
        let waited_until = ticket.handed.as_ref().map_or(view.facts.now, |handed| handed.at);
        let is_unattended = trigger == Trigger::Idle && !ticket.holds_prompt;
        let waited_ms = if is_unattended { 0.0 } else { waited_until - ticket.since };
        let freed = if ticket.goal.revision.is_some() { before - after } else { (before - after).max(0.0) };
        self.totals.freed = (self.totals.freed + freed).max(0.0);
        self.totals.waited_ms += waited_ms;
        let is_ours = view.history.summary_row()?.kind == RowKind::OwnCompaction;
        let line = report::Line { origin: ticket.origin, is_routine: ticket.is_routine, before, waited_ms };
        let text = report::line(view, &line, credit(view, ticket, quality).filter(|_| is_ours));
        let totals = self.totals(view);
        let note = Note { trigger, text, before: before.round(), after: after.round(), waited_ms, totals };
        (is_ours || matches!(ticket.origin, Origin::Own(_))).then_some(Effect::Do(Action::Record { note }))
    }

    /// Notices a compaction at nearly every turn that the user's own values explain.
    pub fn watch_pace(&mut self, view: &View, ticket: &Ticket, turn: u32) -> Option<Remark> {
        let is_quick = turn - std::mem::replace(&mut self.last_compacted_turn, turn) <= THRASHING.1;
        self.quick_in_a_row = if is_quick && !ticket.is_asked_for() { self.quick_in_a_row + 1 } else { 0 };
        let model = view.model;
        let is_chosen = model.default_keep_recent.is_none() || model.default_reserve.is_none();
        let is_cramped = view.context.resting_size(model.keep_recent) > 0.7 * model.pi_trigger().min(view.ceiling());
        let reserve = (model.window / 4.0 / 1000.0).round().max(1.0) * 1000.0;
        let keep = suited_tail(model.window - reserve, view.context.overhead);
        (self.quick_in_a_row >= THRASHING.0 && is_chosen && is_cramped).then_some(Remark::Thrashing { keep, reserve })
    }

    pub fn render(&mut self, effects: Vec<Effect>) -> (Vec<Action>, Vec<Why>) {
        let (mut actions, mut reasons) = (Vec::new(), Vec::new());
        for effect in effects {
            match effect {
                Effect::Do(mut action) => {
                    match &mut action {
                        Action::Bill { spending, .. } => self.totals.discarded_cost += spending.cost,
                        // A resume adds only the bills that follow the last line.
                        Action::Record { note } => note.totals.discarded_cost = self.totals.discarded_cost,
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
fn credit<'a>(view: &View, ticket: &'a Ticket, quality: &'a Quality) -> Option<Credit<'a>> {
    let handed = ticket.handed.as_ref()?;
    let model = handed.commit.model.as_deref();
    match (quality, &ticket.ladder.pi_failed) {
        (Quality::StandIn(failure), _) => Some(Credit::StandIn(failure)),
        (_, Some(failure)) => model.map(|model| Credit::AfterPi { model, failure }),
        _ if view.other_writer().is_some() && handed.writer == Some(Writer::SessionModel) => {
            model.map(Credit::SessionModel)
        }
        _ => None,
    }
}

/// What the user should hear of an outcome, beyond the answers to a switch and a request.
pub fn remark(
    view: &View,
    ticket: &Ticket,
    outcome: &Outcome,
    triggers: &Triggers,
    backoff: &mut Backoff,
) -> Option<Remark> {
    let origin = ticket.origin;
    let failed = |failure: &_, prospect| Remark::Failed { origin, failure: Clone::clone(failure), prospect };
    match (outcome, origin) {
        (Outcome::Compacted(Quality::Bad(fault)), _) => Some(Remark::BadSummaryLanded(*fault)),
        (_, Origin::Own(Trigger::Switch | Trigger::Request)) => None,
        (Outcome::Failed(failure), _) => {
            // Pi shows these as merely cancelled, or as done, so the cause must be told.
            let is_owed = matches!(origin, Origin::Pi(Cause::Manual) | Origin::Own(Trigger::Idle | Trigger::Redo));
            let prospect = backoff.next_notice();
            Some(failed(failure, if is_owed { Prospect::Unsaid } else { prospect? }))
        }
        (Outcome::FailedAhead(failure), _) => backoff.notice_of_streak().map(|prospect| failed(failure, prospect)),
        (Outcome::Cancelled, Origin::Own(Trigger::Idle | Trigger::Redo)) if !ticket.is_call => Some(Remark::Cancelled),
        (Outcome::TooLittle, Origin::Pi(Cause::Manual)) => Some(Remark::TooLittle),
        (Outcome::TooLittle, Origin::Own(Trigger::Threshold)) => triggers.thresholds.obstacle(view),
        (Outcome::TooLittle, Origin::Own(Trigger::Rescue)) if ticket.goal.is_refused => {
            Some(Remark::CannotFit { model: view.model.key.clone(), overhead: view.context.overhead })
        }
        _ => None,
    }
}
