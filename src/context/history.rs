//! A mirror of the current branch, measured from the provider's reported usage as it grows.
//!
//! An assistant message is as large as its reported output. The rest of the difference between two
//! consecutive prompts is shared among the messages between them, in proportion to Pi's estimates.

use super::calibration::{Calibration, is_plausible, is_plausible_output};
use crate::protocol::{Reply, Row, RowKind};
use std::collections::HashMap;

/// System prompts and tool schemas tokenize a little worse than Pi estimates.
const SYSTEM_RATIO: f64 = 1.25;
/// The error in guessing a message this large outweighs what a compaction adds to the overhead.
const LARGE_MESSAGE_TOKENS: f64 = 5000.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Counted {
    pub tokens: f64,
    pub model: usize,
}

/// A row as later edits have left it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub row: Row,
    pub estimate: f64,
    pub digest: f64,
    pub omitted: bool,
    /// Pi's estimate of all user messages before this entry.
    pub typed_before: f64,
    pub(super) counted: Option<Counted>,
}

/// The newest reported size of the whole context.
#[derive(Clone, Copy, Debug)]
pub(super) struct Anchor {
    pub index: usize,
    pub size: Counted,
    pub edited_since: bool,
}

/// What a prompt holds besides the summary and the messages, as seen in the first request after a compaction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Overhead {
    pub size: Counted,
    /// How much user text had been compacted by then. Some of it was in that prompt too.
    pub typed_before: f64,
}

/// A moment in the history, to ask later whether a summary begun then still holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Basis(usize);

#[derive(Clone, Debug, Default)]
pub struct History {
    entries: Vec<Entry>,
    by_id: HashMap<String, usize>,
    /// For every change other than an append, the first index that it touched.
    rewrites: Vec<usize>,
    typed: f64,
    pub(super) calibration: Calibration,
    pub(super) anchor: Option<Anchor>,
    pub(super) overhead: Option<Overhead>,
    pub(super) first_overhead: Option<f64>,
    pub(super) system_estimate: f64,
    pub(super) first_kept: usize,
    compaction: Option<usize>,
    size_before_compaction: Option<f64>,
    usage_did_not_fall: bool,
    has_foreign_compaction: bool,
}

impl History {
    /// Keeps the first `keep` rows and appends `rows`.
    pub fn sync(&mut self, keep: usize, rows: Vec<Row>) {
        assert!(keep <= self.len(), "the host and the core disagree about the branch");
        if keep < self.len() {
            let old = std::mem::take(self);
            old.entries.into_iter().take(keep).for_each(|entry| self.push(entry.row));
            self.has_foreign_compaction = old.has_foreign_compaction;
            self.rewrites = old.rewrites;
            self.rewrites.push(0);
        }
        rows.into_iter().for_each(|row| self.push(row));
    }

    pub fn push(&mut self, mut row: Row) {
        let index = self.len();
        row.reply = row.reply.filter(|reply| reply.prompt > 0.0 && (reply.prompt + reply.output).is_finite());
        let counted = row.reply.as_ref().and_then(|reply| self.measure(reply, row.estimate));
        match row.kind {
            RowKind::System => self.system_estimate = self.system_estimate.max(row.estimate),
            RowKind::Replacement | RowKind::Omission => self.edit(&row),
            kind if kind.is_compaction() => self.compact(&row),
            _ => {}
        }
        let (estimate, digest, typed_before) = (row.estimate, row.digest, self.typed);
        if row.kind == RowKind::User {
            self.typed += estimate;
        }
        self.by_id.insert(row.id.clone(), index);
        self.entries.push(Entry { row, estimate, digest, omitted: false, typed_before, counted });
    }

    fn compact(&mut self, row: &Row) {
        self.first_kept = row.target.as_deref().and_then(|id| self.index_of(id)).unwrap_or(self.len());
        self.compaction = Some(self.len());
        self.size_before_compaction = self.anchor.take().map(|anchor| anchor.size.tokens);
        self.usage_did_not_fall = false;
        self.has_foreign_compaction |= row.kind == RowKind::ForeignCompaction;
        self.rewrites.push(0);
    }

    fn edit(&mut self, row: &Row) {
        let Some(index) = row.target.as_deref().and_then(|id| self.index_of(id)) else { return };
        let model = self.anchor.map(|anchor| anchor.size.model);
        let before = self.tokens(index, model);
        let entry = &mut self.entries[index];
        (entry.estimate, entry.digest, entry.counted) = (row.estimate, row.digest, None);
        entry.omitted = row.kind == RowKind::Omission;
        let saved = before - self.tokens(index, model);
        if let Some(anchor) = self.anchor.as_mut().filter(|anchor| (self.first_kept..=anchor.index).contains(&index)) {
            anchor.size.tokens = (anchor.size.tokens - saved).max(0.0);
            anchor.edited_since = true;
        }
        self.rewrites.push(index);
    }

    /// Takes in a reply that is about to be appended, and returns its own size.
    fn measure(&mut self, reply: &Reply, estimate: f64) -> Option<Counted> {
        let model = self.calibration.number(&reply.model);
        match self.anchor {
            Some(anchor) if anchor.size.model == model && !anchor.edited_since => {
                self.share(anchor.index + 1, reply.prompt - anchor.size.tokens, model);
            }
            Some(_) => {}
            None => self.measure_overhead(reply.prompt, model),
        }
        let size = Counted { tokens: reply.prompt + reply.output, model };
        self.anchor = Some(Anchor { index: self.len(), size, edited_since: false });
        is_plausible_output(reply.output, estimate).then_some(Counted { tokens: reply.output, model })
    }

    fn measure_overhead(&mut self, prompt: f64, model: usize) {
        // A long first prompt in a dense script would otherwise pass for a huge system prompt.
        if self.compaction.is_none() && self.system_estimate > 0.0 && self.typed >= self.system_estimate / 2.0 {
            let after_system =
                self.entries.iter().position(|entry| entry.row.kind == RowKind::System).map_or(0, |at| at + 1);
            self.share(after_system, prompt - self.system_estimate * SYSTEM_RATIO, model);
        }
        self.usage_did_not_fall = self.size_before_compaction.is_some_and(|before| prompt >= before);
        let size_from = |from: usize| (from..self.len()).map(|index| self.tokens(index, Some(model))).sum::<f64>();
        let tokens = prompt - size_from(self.first_kept) - self.summary_tokens(Some(model));
        // So would a large result that no request had carried before the compaction.
        let unsent = self.entries.iter().rposition(|entry| entry.row.reply.is_some()).map_or(0, |index| index + 1);
        let (unsent, guess) = (unsent.max(self.first_kept), size_from(unsent.max(self.first_kept)));
        let known = self.overhead.map(|overhead| self.converted(overhead.size, Some(model)));
        if let Some(known) = known.filter(|known| guess > known.max(LARGE_MESSAGE_TOKENS)) {
            return self.share(unsent, guess + tokens - known, model);
        }
        self.overhead =
            Some(Overhead { size: Counted { tokens, model }, typed_before: self.typed_before(self.first_kept) });
        self.first_overhead.get_or_insert(tokens);
    }

    /// Shares `tokens` among the messages from index `from` on.
    fn share(&mut self, from: usize, tokens: f64, model: usize) {
        let mut sent: Vec<&mut Entry> = self.entries[from..].iter_mut().filter(|entry| entry.is_sent()).collect();
        let estimate: f64 = sent.iter().map(|entry| entry.estimate).sum();
        if estimate > 0.0 && is_plausible(tokens, estimate, sent.len()) {
            for entry in &mut sent {
                entry.counted = Some(Counted { tokens: tokens * entry.estimate / estimate, model });
            }
            self.calibration.learn(model, tokens, estimate);
        }
    }

    /// The real size of one entry for `model`. System messages count as overhead, since no compaction removes them.
    pub(super) fn tokens(&self, index: usize, model: Option<usize>) -> f64 {
        let entry = &self.entries[index];
        match entry.counted {
            _ if !entry.is_sent() || entry.row.kind == RowKind::System => 0.0,
            Some(counted) => self.converted(counted, model),
            None => entry.estimate * self.calibration.ratio(model),
        }
    }

    pub(super) fn converted(&self, counted: Counted, model: Option<usize>) -> f64 {
        counted.tokens
            * if Some(counted.model) == model { 1.0 } else { self.calibration.conversion(counted.model, model) }
    }

    pub(super) fn summary_tokens(&self, model: Option<usize>) -> f64 {
        self.compaction.map_or(0.0, |index| self.entries[index].estimate * self.calibration.ratio(model))
    }

    pub(super) fn typed_before(&self, index: usize) -> f64 {
        self.entries.get(index).map_or(self.typed, |entry| entry.typed_before)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    /// The index of the newest compaction.
    pub fn compaction(&self) -> Option<usize> {
        self.compaction
    }

    /// The entries appended after the newest compaction.
    pub fn since_compaction(&self) -> &[Entry] {
        &self.entries[self.compaction.map_or(0, |index| index + 1)..]
    }

    /// The newest reply and its index, if its prompt is still the start of the context.
    pub fn unedited_reply(&self) -> Option<(usize, &Reply)> {
        let anchor = self.anchor.filter(|anchor| !anchor.edited_since)?;
        Some((anchor.index, self.entries[anchor.index].row.reply.as_ref()?))
    }

    /// When the prompt cache was last read or written, as far as the branch shows.
    pub fn cache_touched_at(&self) -> Option<f64> {
        self.since_compaction().iter().rev().find_map(|entry| match &entry.row {
            Row { reply: Some(reply), .. } => Some(reply.started_at),
            row => (row.kind == RowKind::CacheRefresh).then_some(row.at),
        })
    }

    pub(super) fn reports_no_usage(&self) -> bool {
        self.first_overhead.is_none()
            && self.since_compaction().iter().any(|entry| entry.row.kind == RowKind::Assistant)
    }

    pub fn usage_did_not_fall(&self) -> bool {
        self.usage_did_not_fall
    }

    pub fn has_foreign_compaction(&self) -> bool {
        self.has_foreign_compaction
    }

    pub fn basis(&self) -> Basis {
        Basis(self.rewrites.len())
    }

    /// Whether everything before index `end` is as it was at `basis`.
    pub fn is_unchanged(&self, basis: Basis, end: usize) -> bool {
        self.rewrites[basis.0..].iter().all(|&touched| touched > 0 && touched >= end)
    }
}

impl Entry {
    /// Shell commands run with `!!` are messages that the model never sees. They have no digest.
    fn is_sent(&self) -> bool {
        let hidden = self.row.kind == RowKind::Aside && self.digest == 0.0;
        self.row.kind.is_message() && !self.omitted && !hidden
    }

    pub fn is_measured(&self) -> bool {
        self.counted.is_some()
    }
}
