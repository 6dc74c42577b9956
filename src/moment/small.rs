//! Values that suit a small window, in place of Pi's defaults. Nothing is written to the settings.

use super::{Known, Lessons, Trait, View};
use crate::context::{Context, Fit};
use crate::limits::Limit;
use crate::protocol::{Facts, Model};

const SMALL_WINDOW: f64 = 64_000.0;
/// The tail's share of the room beside the system prompt. The summary and the record take about as much again.
const TAIL_SHARE: f64 = 0.25;
const LEAST_TAIL_TOKENS: f64 = 200.0;
const USEFUL_OUTPUT: f64 = 2048.0;
const OUTPUT_MARGIN: f64 = 512.0;
/// Code takes a third more tokens than Pi estimates.
const UNCOUNTED_ERROR: f64 = 1.0 / 3.0;

/// `keepRecentTokens` for a context that is compacted at `limit`.
pub fn suited_tail(limit: f64, overhead: f64) -> f64 {
    (((limit - overhead) * TAIL_SHARE / 100.0).round() * 100.0).max(LEAST_TAIL_TOKENS)
}

impl View<'_> {
    /// The cap on output that the agent's request can have, whatever Pi's margin leaves. On a small window our tools, or
    /// Pi's estimate after a compaction, would otherwise cut short an answer that stock Pi gives whole.
    pub fn least_output(&self) -> f64 {
        let context = &self.context;
        let window = self.fit(self.model).window();
        if !self.settings.rescue || window >= SMALL_WINDOW {
            return 0.0;
        }
        let is_counted = self.history.since_compaction().iter().any(|entry| entry.row.reply.is_some());
        let messages: f64 = context.cells.iter().filter(|cell| !cell.is_measured).map(|cell| cell.tokens).sum();
        let uncounted = messages + if is_counted { 0.0 } else { context.size.best - context.message_tokens() };
        (window - self.size().high - OUTPUT_MARGIN - uncounted * UNCOUNTED_ERROR).clamp(0.0, USEFUL_OUTPUT).floor()
    }
}

impl Known {
    /// Replaces the values that the user has not set.
    pub fn adapted(&self, lessons: &Lessons, mut facts: Facts) -> Facts {
        adapt(self, lessons, &mut facts.model);
        facts
    }
}

pub fn adapt(known: &Known, lessons: &Lessons, model: &mut Model) {
    if let Some(served) = model.served_window {
        model.window = served.min(*model.declared_window.get_or_insert(model.window));
    }
    let learnt =
        if lessons.has_learnt(&model.key, Trait::HasLimit) { lessons.limit(&model.key) } else { f64::INFINITY };
    if !known.settings.rescue {
        return;
    } else if model.window.min(learnt) >= SMALL_WINDOW {
        return make_room_for_record(known, model);
    }
    let overhead = Context::new(&known.history, &model.key, Default::default()).overhead;
    adapt_to(model, overhead, |model| match known.settings.limits.for_model(model) {
        Some((Limit::Tokens(limit), _)) => limit,
        _ => f64::INFINITY,
    });
    if model.default_keep_recent.is_some() {
        model.keep_recent = model.keep_recent.min(suited_tail(Fit { model, limit: learnt }.ceiling(), overhead));
    }
}

/// A record that took most of the room left to work in would make compactions far more frequent than in stock Pi.
fn make_room_for_record(known: &Known, model: &mut Model) {
    let (fixed, record) = known.history.fixed_sizes(&model.key);
    if model.default_keep_recent.is_some() && record > (model.pi_trigger() - fixed - model.keep_recent) / 2.0 {
        model.keep_recent -= record.min(model.keep_recent / 2.0).round();
    }
}

fn adapt_to(model: &mut Model, overhead: f64, threshold: impl FnOnce(&Model) -> f64) {
    if model.window >= SMALL_WINDOW {
        return;
    }
    let ceiling = Fit { model, limit: f64::INFINITY }.ceiling();
    if model.default_reserve.is_some() {
        model.reserve = model.window - ceiling;
    }
    if let Some(default) = model.default_keep_recent {
        // The tail follows the threshold, so it must not be what rules that out.
        model.keep_recent = LEAST_TAIL_TOKENS;
        model.keep_recent = suited_tail(threshold(model).min(ceiling).min(model.pi_trigger()), overhead).min(default);
    }
}
