//! Values that suit a small window, in place of Pi's defaults. Nothing is written to the settings.

use super::{Fit, Known, Lessons, Trait};
use crate::context::Context;
use crate::limits::Limit;
use crate::protocol::{Facts, Model};

const SMALL_WINDOW: f64 = 64_000.0;
/// The tail's share of the room beside the system prompt. The summary and the carry take about as much again.
const TAIL_SHARE: f64 = 0.25;
const LEAST_TAIL_TOKENS: f64 = 200.0;

/// `keepRecentTokens` for a context that is compacted at `limit`.
pub fn suited_tail(limit: f64, overhead: f64) -> f64 {
    (((limit - overhead) * TAIL_SHARE / 100.0).round() * 100.0).max(LEAST_TAIL_TOKENS)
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
    let learnt = if lessons.holds(&model.key, Trait::HasLimit) { lessons.limit(&model.key) } else { f64::INFINITY };
    if model.window.min(learnt) >= SMALL_WINDOW || !known.settings.rescue {
        return;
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

/// The same for any threshold, as a replay needs it.
pub fn adapt_to(model: &mut Model, overhead: f64, threshold: impl FnOnce(&Model) -> f64) {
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
