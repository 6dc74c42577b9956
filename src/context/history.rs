//! A mirror of the current branch. `usage` measures it as it grows.

use super::budget::Said;
use super::calibration::Calibration;
use super::contacts::Contacts;
use super::lineage::{Base, Lineage, Soundness};
use crate::protocol::{Ending, Model, ReasoningRule, Reply, Row, RowKind};
use rustc_hash::FxHashMap;

/// Another extension's summary is a placeholder if it is this short, and this many times shorter than what it replaced.
const PLACEHOLDER_TOKENS: f64 = 250.0;
const PLACEHOLDER_RATIO: f64 = 100.0;

/// A filter that goes back to earlier messages more often than this prunes them as they age. It would void every summary.
const HIDINGS_OF_A_PRUNER: usize = 3;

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
    pub said_before: Said,
    /// Without its reasoning.
    pub(super) counted: Option<Counted>,
    pub(super) reasoning: f64,
}

/// The newest reported size of the whole context.
#[derive(Clone, Copy, Debug)]
pub(super) struct Anchor {
    pub index: usize,
    pub size: Counted,
    pub edited_since: bool,
}

/// What last stood beside a summary, in the units of `Entry::guess`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RecordSize {
    pub size: f64,
    /// What had been compacted by then.
    pub compacted: Said,
    /// The host has measured it, for the compaction in force.
    pub is_known: bool,
}

/// A moment in the history, to ask later whether a summary begun then still holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Basis(usize);

#[derive(Clone, Debug, Default)]
pub struct History {
    pub(super) entries: Vec<Entry>,
    by_id: FxHashMap<String, usize>,
    /// For every change other than an append, the first index that it touched.
    rewrites: Vec<usize>,
    /// How often a filter has hidden something that an earlier request had held.
    late_hidings: usize,
    said: Said,
    pub(super) calibration: Calibration,
    pub(super) anchor: Option<Anchor>,
    /// What a prompt holds besides the summary, the record and the messages.
    pub(super) newest_overhead: Option<Counted>,
    pub(super) first_overhead: Option<f64>,
    pub(super) system_estimate: f64,
    pub(super) first_kept: usize,
    compaction: Option<usize>,
    lineage: Lineage,
    compactions: usize,
    summaries_cost: f64,
    run_start: usize,
    /// A reply whose usage awaits a second figure.
    pub(super) unconfirmed: Option<usize>,
    pub(super) size_before_compaction: Option<f64>,
    pub(super) usage_did_not_fall: bool,
    pub(super) record: RecordSize,
    contacts: Contacts,
}

impl History {
    /// Keeps the first `keep` rows and appends `rows`.
    pub fn sync(&mut self, keep: usize, rows: Vec<Row>) {
        assert!(keep <= self.len(), "the host and the core disagree about the branch");
        if keep < self.len() {
            let old = std::mem::take(self);
            let touched = |entry: &Entry| match entry.row.target.as_deref() {
                _ if entry.row.kind == RowKind::Hiding => None,
                _ if entry.row.kind.is_compaction() => Some(0),
                target => old.index_of(target?),
            };
            let first_touched = old.entries[keep..].iter().filter_map(touched).fold(keep, usize::min);
            old.entries.into_iter().take(keep).for_each(|entry| self.push(entry.row));
            self.rewrites = old.rewrites;
            self.rewrites.push(first_touched);
        }
        rows.into_iter().for_each(|row| self.push(row));
    }

    pub fn push(&mut self, mut row: Row) {
        let index = self.len();
        row.reply = row.reply.filter(|reply| reply.prompt > 0.0 && (reply.prompt + reply.output).is_finite());
        match row.kind {
            RowKind::System => self.system_estimate = self.system_estimate.max(row.estimate),
            RowKind::Replacement | RowKind::Omission => self.edit(&row),
            RowKind::Hiding => self.hide(&row),
            RowKind::FreshStart => self.lineage.start_afresh(),
            kind if kind.is_compaction() => self.compact(&row),
            kind if kind.starts_run() && row.digest > 0.0 => {
                let turn = self.run_start.max(self.first_kept)..index;
                self.run_start = index;
                self.drop_reasoning(turn, |entry| entry.follows(ReasoningRule::UntilUserText));
            }
            _ => {}
        }
        let estimate = row.estimate;
        let digest = row.digest;
        let said_before = self.said;
        let reply = row.reply.clone();
        self.said.add(&row);
        self.contacts.note(&row);
        self.by_id.insert(row.id.clone(), index);
        self.entries.push(Entry { row, estimate, digest, omitted: false, said_before, counted: None, reasoning: 0.0 });
        if let Some(reply) = reply {
            self.weigh(index, &reply);
        }
    }

    fn compact(&mut self, row: &Row) {
        let index = self.len();
        let was_kept = self.first_kept;
        self.drop_reasoning(was_kept..index, |entry| entry.follows(ReasoningRule::Bound));
        self.first_kept = row.target.as_deref().and_then(|id| self.index_of(id)).unwrap_or(index);
        let replaced: f64 = (was_kept..self.first_kept).map(|index| self.entries[index].estimate).sum();
        let is_placeholder = row.kind == RowKind::ForeignCompaction
            && row.estimate <= PLACEHOLDER_TOKENS
            && row.estimate * PLACEHOLDER_RATIO < replaced;
        // Pi builds on whatever is in force.
        let inherits = row.kind == RowKind::PiCompaction && self.lineage.is_provisional();
        let soundness = match row.is_provisional == Some(true) || is_placeholder || inherits || row.digest == 0.0 {
            true if row.is_doubtful == Some(true) => Soundness::Doubtful,
            true => Soundness::StandIn,
            false => Soundness::Sound,
        };
        self.lineage.push(Base { summary: Some(index), first_kept: self.first_kept }, row, soundness);
        self.compaction = Some(index);
        self.compactions += usize::from(row.revision.is_none());
        self.summaries_cost += row.cost.unwrap_or(0.0);
        // Only a new cut is meant to make the context smaller.
        let size_before = self.anchor.take().map(|anchor| anchor.size.tokens);
        self.size_before_compaction = if row.revision.is_none() { size_before } else { None };
        self.usage_did_not_fall = false;
        self.unconfirmed = None;
        self.record.is_known = false;
        self.rewrites.push(0);
    }

    fn edit(&mut self, row: &Row) {
        let Some(index) = row.target.as_deref().and_then(|id| self.index_of(id)) else { return };
        let model = self.anchor.map(|anchor| anchor.size.model);
        let before = self.tokens(index, model) + self.reasoning(index, model);
        let entry = &mut self.entries[index];
        entry.estimate = row.estimate;
        entry.digest = row.digest;
        entry.counted = None;
        entry.reasoning = 0.0;
        entry.omitted = row.kind == RowKind::Omission;
        let saved = before - self.tokens(index, model);
        if let Some(anchor) = self.anchor.as_mut().filter(|anchor| (self.first_kept..=anchor.index).contains(&index)) {
            anchor.size.tokens = (anchor.size.tokens - saved).max(0.0);
            anchor.edited_since = true;
        }
        self.rewrites.push(index);
    }

    fn hide(&mut self, row: &Row) {
        let Some(index) = row.target.as_deref().and_then(|id| self.index_of(id)) else { return };
        let was_sent = self.anchor.is_some_and(|anchor| index < anchor.index);
        self.late_hidings += usize::from(was_sent);
        if !was_sent || self.late_hidings <= HIDINGS_OF_A_PRUNER {
            self.rewrites.push(index);
        }
    }

    /// The reasoning of one entry that is still in `model`'s prompts. No model gets another's.
    pub(super) fn reasoning(&self, index: usize, model: Option<usize>) -> f64 {
        let entry = &self.entries[index];
        if entry.counted.is_some_and(|counted| Some(counted.model) == model) { entry.reasoning } else { 0.0 }
    }

    /// The anchor's size as `model` would count it.
    pub(super) fn anchored(&self, anchor: Anchor, model: Option<usize>) -> f64 {
        if Some(anchor.size.model) == model {
            return anchor.size.tokens;
        }
        let reasoning = |model| (self.first_kept..=anchor.index).map(|index| self.reasoning(index, model)).sum::<f64>();
        let tokens = (anchor.size.tokens - reasoning(Some(anchor.size.model))).max(0.0);
        self.converted(Counted { tokens, ..anchor.size }, model) + reasoning(model)
    }

    /// The real size of one entry for `model`. System messages count as overhead, since no compaction removes them.
    pub(super) fn tokens(&self, index: usize, model: Option<usize>) -> f64 {
        let entry = &self.entries[index];
        match entry.counted {
            _ if !entry.is_sent() || entry.row.kind == RowKind::System => 0.0,
            Some(counted) if Some(counted.model) == model || !self.calibration.knows(model) => counted.tokens,
            _ => entry.guess() * self.calibration.ratio(model),
        }
    }

    pub(super) fn converted(&self, counted: Counted, model: Option<usize>) -> f64 {
        counted.tokens
            * if Some(counted.model) == model { 1.0 } else { self.calibration.conversion(counted.model, model) }
    }

    /// The model's own figure, or else the newest.
    pub(super) fn overhead(&self, model: Option<usize>) -> Option<f64> {
        self.calibration.overhead(model).or(self.newest_overhead.map(|newest| self.converted(newest, model)))
    }

    pub(super) fn summary_tokens(&self, model: Option<usize>) -> f64 {
        self.compaction.map_or(0.0, |index| self.entries[index].guess() * self.calibration.ratio(model))
    }

    /// Since the record's start.
    pub(super) fn said_before(&self, index: usize) -> Said {
        let before = |index: usize| self.entries.get(index).map_or(self.said, |entry| entry.said_before);
        before(index).since(before(self.lineage.fresh_start()))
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

    /// The index past the newest message.
    pub fn end_of_messages(&self) -> usize {
        self.entries.iter().rposition(|entry| entry.row.kind.is_message()).map_or(0, |index| index + 1)
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    /// The index of the newest compaction.
    pub fn compaction(&self) -> Option<usize> {
        self.compaction
    }

    pub fn contacts(&self) -> &Contacts {
        &self.contacts
    }

    /// How the newest request failed, if it went to `model`.
    pub fn last_failure(&self, model: &Model) -> Option<Ending> {
        let row = &self.entries.iter().rfind(|entry| entry.row.kind == RowKind::Assistant)?.row;
        row.failure.filter(|_| model.is_router == Some(true) || row.model.as_ref() == Some(&model.key))
    }

    pub fn lineage(&self) -> &Lineage {
        &self.lineage
    }

    /// The oldest entry that the context, an undo or a summary written anew would hold.
    pub fn reach(&self) -> usize {
        let bases = [self.lineage.beneath(), self.lineage.sound(true)];
        bases.into_iter().map(|base| base.first_kept).fold(self.first_kept, usize::min)
    }

    /// The row of the newest compaction.
    pub fn summary_row(&self) -> Option<&Row> {
        self.compaction.map(|index| &self.entries[index].row)
    }

    /// How many compactions the branch holds, revisions apart, and what all its summaries cost.
    pub fn tally(&self) -> (usize, f64) {
        (self.compactions, self.summaries_cost)
    }

    pub fn set_record_size(&mut self, size: f64) {
        self.record = RecordSize { size, compacted: self.said_before(self.first_kept), is_known: true };
    }

    pub fn has_record(&self) -> bool {
        self.compaction.is_some() && self.record.size > 0.0
    }

    /// What a context holds besides its messages: the system prompt with the summary, and the record.
    pub fn fixed_sizes(&self, model: &str) -> (f64, f64) {
        let model = self.calibration.find(model);
        let overhead = self.overhead(model).unwrap_or(self.system_estimate);
        (overhead + self.summary_tokens(model), self.record.size * self.calibration.ratio(model))
    }

    /// A server that never says so may have a cache all the same.
    pub fn reports_cached_tokens(&self, model: &str) -> bool {
        let mut replies = self.entries.iter().rev().filter_map(|entry| entry.row.reply.as_ref());
        replies.any(|reply| reply.cached > 0.0 && reply.model == model)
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

    /// The size by which Pi caps an answer: the newest figure in the context, believed or not, and an estimate of the rest.
    pub fn size_by_last_figure(&self) -> Option<f64> {
        let mut later = 0.0;
        for entry in self.since_compaction().iter().rev().filter(|entry| entry.is_sent()) {
            match &entry.row.reply {
                Some(reply) => return Some(reply.prompt + reply.output + later),
                None => later += entry.estimate,
            }
        }
        None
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
            && self.unconfirmed.is_none()
            && self.since_compaction().iter().any(|entry| entry.row.kind == RowKind::Assistant)
    }

    pub fn usage_did_not_fall(&self) -> bool {
        self.usage_did_not_fall
    }

    /// Whether no entry after `row` compacts, or edits anything before `end`.
    pub fn is_untouched_since(&self, row: usize, end: usize) -> bool {
        let edits_before_end =
            |row: &Row| row.target.as_deref().and_then(|id| self.index_of(id)).is_some_and(|target| target < end);
        !self.entries.iter().skip(row).any(|entry| entry.row.kind.is_compaction() || edits_before_end(&entry.row))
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
    /// Pi's estimate, by bytes instead of characters. One ratio to real tokens then suits every script.
    pub fn guess(&self) -> f64 {
        self.estimate * self.row.density.unwrap_or(1.0)
    }

    /// Shell commands run with `!!` are messages that the model never sees. They have no digest.
    pub(super) fn is_sent(&self) -> bool {
        let hidden = self.row.kind == RowKind::Aside && self.digest == 0.0;
        self.row.kind.is_message() && !self.omitted && !hidden
    }

    pub fn follows(&self, rule: ReasoningRule) -> bool {
        self.row.reply.as_ref().is_some_and(|reply| reply.reasoning_rule == Some(rule))
    }

    pub fn is_measured(&self) -> bool {
        self.counted.is_some()
    }
}
