//! The projected context in one model's tokens: the one measure behind every decision.

use super::budget::Said;
use super::history::Anchor;
use super::{Base, Entry, History, Size, cut};
use crate::protocol::{Budget, ReasoningRule, RowKind};

/// Summaries of real sessions run to about this size.
pub const TYPICAL_SUMMARY_TOKENS: f64 = 3000.0;
/// A summary of little text is about a fifth as long as that text.
const SUMMARY_SHARE: f64 = 0.2;
/// No text is denser than this many tokens per UTF-16 unit. A higher figure is hidden reasoning.
const MAX_TOKENS_PER_UNIT: f64 = 2.0;
const GIANT_WINDOWS: f64 = 4.0;

/// One entry of the projected context.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    /// Its index in the history.
    pub index: usize,
    pub kind: RowKind,
    pub omitted: bool,
    /// The history index of an edit's target.
    pub target: Option<usize>,
    pub at: f64,
    pub estimate: f64,
    pub tokens: f64,
    pub is_measured: bool,
    /// Its length in a standard summary request, in UTF-16 units and in tokens.
    pub digest: f64,
    pub digest_tokens: f64,
    /// How many units a summary reads at each end, if not all.
    pub ends: Option<f64>,
    /// The tokens of this cell and all later ones.
    pub tail: f64,
    said_before: Said,
}

#[derive(Clone, Debug)]
pub struct Context {
    pub cells: Vec<Cell>,
    /// The summary that the context starts with.
    pub summary: Option<Cell>,
    /// The history index past the last cell. A cut there keeps nothing.
    pub end: usize,
    pub size: Size,
    /// False between a compaction and the next reported usage, when `size` is our own prediction.
    /// With a provider that never reports usage, it is false only until the next answer.
    pub is_reported: bool,
    /// The system prompt and the tools.
    pub overhead: f64,
    /// Real tokens per estimated one.
    pub ratio: f64,
    /// Reasoning that is in the prompt now, but would not outlast a compaction.
    passing_reasoning: f64,
    budget: Budget,
    /// What the last record held beyond our estimate of its conversation.
    record_besides: f64,
    said: Said,
}

impl Cell {
    fn new(history: &History, index: usize, tokens: f64) -> Self {
        let entry = &history.entries()[index];
        let density = (tokens / (entry.estimate * 4.0).max(entry.digest).max(1.0)).clamp(0.25, MAX_TOKENS_PER_UNIT);
        Self {
            index,
            kind: entry.row.kind,
            omitted: entry.omitted,
            target: entry.row.target.as_deref().and_then(|id| history.index_of(id)),
            at: entry.row.at,
            estimate: entry.estimate,
            tokens,
            is_measured: entry.is_measured(),
            digest: entry.digest,
            digest_tokens: entry.digest * density,
            ends: None,
            tail: 0.0,
            said_before: history.said_before(index),
        }
    }

    pub fn is_visible(&self) -> bool {
        self.kind.is_message() && !self.omitted
    }
}

impl Context {
    /// `budget` bounds what stands beside a summary.
    pub fn new(history: &History, model: &str, budget: Budget) -> Self {
        let base = Base { summary: history.compaction(), first_kept: history.first_kept };
        let mut context = Self::from_base(history, model, budget, base);
        let model = history.calibration.find(model);
        // Another model's figure counts only until this one has its own.
        let counts = |anchor: &Anchor| Some(anchor.size.model) == model || !history.calibration.knows(model);
        let by_rows = context.size.best;
        let reported = |anchor: Anchor| history.anchored(anchor, model) + context.tail(anchor.index + 1);
        let best = history.anchor.filter(counts).map_or(by_rows, reported);
        context.size = Size { low: best - context.overestimate(), best, high: best.max(by_rows) };
        context
    }

    /// The context as it would be if it started at `base`.
    pub fn from_base(history: &History, model: &str, budget: Budget, base: Base) -> Self {
        let own = history.calibration.find(model);
        let model = own.or(history.anchor.map(|anchor| anchor.size.model));
        // Pi moves the newest compaction to the front, and folds the system messages before it into it.
        let is_projected = |&index: &usize| match history.compaction() {
            Some(compaction) if index < compaction => history.entries()[index].row.kind != RowKind::System,
            compaction => compaction != Some(index),
        };
        let last_message = history.entries().iter().rev().find(|entry| entry.is_sent());
        let user_speaks_next = last_message.is_none_or(|entry| entry.row.kind != RowKind::ToolResult);
        let mut passing_reasoning = 0.0;
        let mut cells = Vec::with_capacity(history.len() - base.first_kept);
        for index in (base.first_kept..history.len()).filter(is_projected) {
            let entry = &history.entries()[index];
            let reasoning = history.reasoning(index, own);
            let is_passing = reasoning > 0.0
                && (entry.follows(ReasoningRule::Bound)
                    || (user_speaks_next && entry.follows(ReasoningRule::UntilUserText)));
            passing_reasoning += if is_passing { reasoning } else { 0.0 };
            cells.push(Cell::new(
                history,
                index,
                history.tokens(index, model) + if is_passing { 0.0 } else { reasoning },
            ));
        }
        let mut context = Self { passing_reasoning, ..Self::of(history, cells, model, budget) };
        let summary = |index: usize| Cell::new(history, index, history.entries()[index].guess() * context.ratio);
        context.summary = base.summary.map(summary);
        context.overhead = context.overhead.max(history.overhead(model).unwrap_or(0.0));
        let beyond_estimate = history.record.size - budget.conversation(history.record.compacted);
        context.record_besides = base.summary.map_or(0.0, |_| beyond_estimate * context.ratio);
        context.size = Size::exactly(context.size_by_rows());
        context
    }

    /// A message of more than four windows is read only at its ends, which together take a window.
    pub fn clip_giants(&mut self, window: f64) {
        for cell in self.cells.iter_mut().filter(|cell| cell.digest_tokens > GIANT_WINDOWS * window) {
            cell.ends = Some((cell.digest * window / cell.digest_tokens / 2.0).floor());
        }
    }

    /// The whole branch as if it had never been compacted, each message as the model of its day counted it.
    pub fn uncompacted(history: &History) -> Self {
        let cell = |(index, entry): (usize, &Entry)| {
            let model = entry.counted.map(|counted| counted.model);
            Cell::new(history, index, history.tokens(index, model) + history.reasoning(index, model))
        };
        let mut context =
            Self::of(history, history.entries().iter().enumerate().map(cell).collect(), None, Budget::default());
        context.overhead = context.overhead.max(history.first_overhead.unwrap_or(0.0));
        context.size = Size::exactly(context.size_by_rows());
        context
    }

    fn of(history: &History, mut cells: Vec<Cell>, model: Option<usize>, budget: Budget) -> Self {
        cells.iter_mut().rfold(0.0, |later, cell| {
            cell.tail = later + cell.tokens;
            cell.tail
        });
        Self {
            cells,
            summary: None,
            end: history.len(),
            size: Size::default(),
            is_reported: history.anchor.is_some() || history.compaction().is_none() || history.reports_no_usage(),
            overhead: history.system_estimate,
            ratio: history.calibration.ratio(model),
            passing_reasoning: 0.0,
            record_besides: 0.0,
            budget,
            said: history.said_before(history.len()),
        }
    }

    /// The messages before `cut`, compacted ones included.
    pub fn said_before(&self, cut: usize) -> Said {
        self.cells.get(self.position(cut)).map_or(self.said, |cell| cell.said_before)
    }

    /// The position of the first cell that a cut at history index `cut` keeps.
    pub fn position(&self, cut: usize) -> usize {
        self.cells.partition_point(|cell| cell.index < cut)
    }

    pub fn tail(&self, cut: usize) -> f64 {
        self.cells.get(self.position(cut)).map_or(0.0, |cell| cell.tail)
    }

    /// All the messages, without the summary and the system prompt.
    pub fn message_tokens(&self) -> f64 {
        self.tail(0)
    }

    pub fn summary_tokens(&self) -> f64 {
        self.summary.map_or(0.0, |cell| cell.tokens)
    }

    /// The tokens that a summary at `cut` stands in for.
    pub fn replaced(&self, cut: usize) -> f64 {
        // In any other order, rounding can make a cut that removes nothing look like a gain.
        self.summary_tokens() + (self.message_tokens() - self.tail(cut))
    }

    pub fn expected_summary(&self, cut: usize) -> f64 {
        (self.replaced(cut) * SUMMARY_SHARE).min(TYPICAL_SUMMARY_TOKENS).max(self.summary_tokens())
    }

    pub fn record(&self, cut: usize) -> f64 {
        (self.budget.conversation(self.said_before(cut)) * self.ratio + self.record_besides)
            .clamp(0.0, self.budget.total)
    }

    /// The same with no record to go by, if the identifiers take all of their room.
    pub fn full_record(&self, cut: usize) -> f64 {
        (self.budget.conversation(self.said_before(cut)) * self.ratio + self.budget.names).min(self.budget.total)
    }

    /// How far Pi's estimate lies below ours, for what the model has not answered yet.
    fn overestimate(&self) -> f64 {
        let unanswered = &self.cells[self.position(cut::before_unanswered(self, false))..];
        unanswered.iter().filter(|cell| !cell.is_measured).map(|cell| (cell.tokens - cell.estimate).max(0.0)).sum()
    }

    pub fn size_after(&self, cut: usize, summary: f64) -> f64 {
        self.overhead + summary + self.record(cut) + self.tail(cut)
    }

    /// The size as the sum of its parts. A provider that misreports usage cannot inflate what this frees.
    pub fn size_by_rows(&self) -> f64 {
        self.size_after(0, self.summary_tokens()) + self.passing_reasoning
    }

    pub fn freed(&self, cut: usize, summary: f64) -> f64 {
        self.size_by_rows() - self.size_after(cut, summary)
    }

    /// The size that compacting returns to, whenever it happens.
    pub fn resting_size(&self, keep_recent: f64) -> f64 {
        self.size_after(self.end, self.expected_summary(self.end)) + keep_recent
    }
}
