//! `/autocompact advise`: what recorded sessions would have cost under each policy.
//!
//! A `Recording` is a branch with its compactions undone. A `Replay` plays it to the real arbiter, in place of Pi and a
//! provider. A `Ledger` adds up the bills. This file sees to it that each request is billed once, however many branches
//! and forks hold it.

mod cache;
mod chart;
mod ledger;
mod policy;
mod recording;
mod replay;
mod report;
#[cfg(test)]
mod tests;

use crate::context::History;
use crate::protocol::{Model, PolicyCost, ReplaySettings, ReportOptions, Row};
use crate::settings::{IdleSettings, Settings};
use ledger::Ledger;
use policy::Assumptions;
use recording::Recording;
use std::collections::HashSet;

/// One session file.
#[derive(Clone, Debug)]
pub struct RecordedSession {
    pub rows: Vec<Row>,
    /// The index of each row's parent, or -1.
    pub parents: Vec<i32>,
    /// The models in the rows that Pi knows.
    pub models: Vec<Model>,
}

#[derive(Debug)]
pub struct Advice {
    replay: ReplaySettings,
    /// The user's own. Each policy replaces only the limits.
    settings: (Settings, IdleSettings),
    /// Dollars and evaluated tokens do not add up, so hosted models have the first and local ones the second.
    ledgers: [Ledger; 2],
    /// The start and size of every request billed so far. A fork repeats its parent's exactly.
    billed: HashSet<(u64, u64)>,
    /// The same for the rows that a record counts, failed requests and compactions among them.
    recorded: HashSet<(u64, u64)>,
}

impl Advice {
    pub fn new(replay: ReplaySettings, settings: (Settings, IdleSettings)) -> Self {
        let ledgers = [false, true].map(Ledger::new);
        Self { replay, settings, ledgers, billed: HashSet::new(), recorded: HashSet::new() }
    }

    /// Those of hosted models, unless only local ones were replayed.
    pub fn costs(&self) -> Vec<PolicyCost> {
        self.used_ledgers().next().unwrap_or(&self.ledgers[0]).costs()
    }

    /// None when no session held a request with reported usage.
    pub fn report(&self, options: &ReportOptions) -> Option<String> {
        let reports: Vec<String> = self.used_ledgers().map(|ledger| report::write(ledger, options)).collect();
        (!reports.is_empty()).then(|| reports.join("\n\n"))
    }

    /// What `auto` would have saved, unless that is nothing beside our defaults.
    pub fn hint(&self) -> Option<String> {
        let ledger = &self.ledgers[0];
        let auto = ledger.auto().total.cost;
        let stock = ledger.stock().total.cost;
        ledger.does_auto_save().then(|| crate::report::hint(&self.replay.fallback, auto, stock))
    }

    fn used_ledgers(&self) -> impl Iterator<Item = &Ledger> {
        self.ledgers.iter().filter(|ledger| ledger.recorded.requests > 0.0)
    }

    /// Replays every branch, newest first. The session counts as local if the model that answered last is.
    pub fn add(&mut self, session: &RecordedSession) {
        let fallback = self.replay.fallback.clone();
        let last_reply = session.rows.iter().rev().find_map(|row| row.reply.as_ref());
        let last_model = last_reply.and_then(|reply| session.models.iter().find(|model| model.key == reply.model));
        let last_model = last_model.unwrap_or(&fallback);
        let is_alike = |model: &&Model| model.is_local == last_model.is_local;
        let models: Vec<Model> = session.models.iter().filter(is_alike).cloned().collect();
        let assumptions = Assumptions {
            models: &models,
            fallback: Some(&fallback).filter(is_alike).unwrap_or(last_model),
            summary_model: self.replay.summary_model.as_ref(),
            settings: &self.settings.0,
            idle_settings: self.settings.1,
            cache_warming: self.replay.cache_warming,
        };

        let ledger = &mut self.ledgers[usize::from(last_model.is_local)];
        let billed_before = self.billed.len();
        for (leaf, row) in session.rows.iter().enumerate().rev() {
            if request_key(row).is_none_or(|key| self.billed.contains(&key)) {
                continue;
            }
            let path = session.branch(leaf);
            let is_billed = |row: &&Row| request_key(row).is_some_and(|key| self.billed.contains(&key));
            let billed_from = path.iter().rposition(is_billed).map_or(0, |index| index + 1);
            self.billed.extend(path[billed_from..].iter().filter_map(|row| request_key(row)));
            for reply in path[billed_from..].iter().filter_map(|row| row.reply.as_ref()) {
                ledger.note_request(reply, &assumptions);
            }
            let mut history = History::default();
            path.into_iter().for_each(|row| history.push(row.clone()));
            ledger.replay(&Recording::new(&history, billed_from), &assumptions);
        }
        ledger.sessions += usize::from(self.billed.len() > billed_before);
        for row in session.rows.iter().filter(|row| row.cost.is_some() || row.kind.is_compaction()) {
            if self.recorded.insert((row.at.to_bits(), (row.cost.unwrap_or(0.0) + row.estimate).to_bits())) {
                ledger.note_payment(row);
            }
        }
    }
}

impl RecordedSession {
    fn branch(&self, leaf: usize) -> Vec<&Row> {
        // A parent always comes before its child, so a damaged file cannot make this loop.
        let parent = |&index: &usize| usize::try_from(*self.parents.get(index)?).ok().filter(|&parent| parent < index);
        let mut path: Vec<&Row> = std::iter::successors(Some(leaf), parent).map(|index| &self.rows[index]).collect();
        path.reverse();
        path
    }
}

fn request_key(row: &Row) -> Option<(u64, u64)> {
    row.reply.as_ref().map(|reply| (reply.started_at.to_bits(), reply.prompt.to_bits()))
}
