//! Collects what one step decides, and keeps the totals and what has been said.

use super::attempt::Ticket;
use crate::moment::View;
use crate::protocol::{Action, Note, PromptFate, RowKind, Totals, Trigger};
use crate::reasons::{Effect, Origin, Remark, Why};
use crate::report;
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

#[derive(Debug, Default)]
pub struct Output {
    pub totals: Totals,
    said: HashSet<String>,
}

impl Output {
    /// Counts a compaction that has landed, and returns its line if we started or wrote it.
    pub fn record(&mut self, view: &View, ticket: &Ticket) -> Option<Effect> {
        let row = &view.history.entries()[view.history.compaction()?].row;
        let (before, after, trigger) = (ticket.size_before, view.context.size, ticket.origin.trigger());
        let waited_until = ticket.handed.as_ref().map_or(view.facts.now, |handed| handed.at);
        let waited_ms = if trigger == Trigger::Idle { 0.0 } else { waited_until - ticket.since };
        self.totals.compactions += 1.0;
        self.totals.freed += (before - after).max(0.0);
        self.totals.waited_ms += waited_ms;
        self.totals.used_cost += row.cost.unwrap_or(0.0);
        let is_ours = matches!(ticket.origin, Origin::Own(_)) || row.kind == RowKind::OwnCompaction;
        let text = report::line(view, trigger, before, waited_ms);
        let note = Note { trigger, text, before: before.round(), after: after.round(), waited_ms, totals: self.totals };
        is_ours.then_some(Effect::Do(Action::Record { note }))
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
