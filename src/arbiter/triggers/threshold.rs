//! Thresholds, fixed or `auto`: when one is due, and how far ahead to start its summary.
//!
//! A threshold is due once the context has passed it. So that nobody waits then, its summary starts a *lead* earlier:
//! as many tokens as the context may grow while a summary is written. Pi's own trigger gets a shorter lead, since
//! nobody has asked for that compaction and the session may end first.

use crate::context::cut;
use crate::economy::policy::{self, SUMMARY_MS};
use crate::limits::Limit;
use crate::moment::{Goal, MOST_LAG_TOKENS, Plan, Threshold, View};
use crate::protocol::Trigger;
use crate::reasons::Remark;

#[derive(Debug, Default)]
pub struct Thresholds {
    /// How long this session's summaries take.
    pace_ms: Option<f64>,
    /// With no setting, only the growth from this entry on counts.
    growth_from: usize,
    /// The model and its limit at the last step.
    last_seen: Option<(String, Option<Limit>)>,
}

impl Thresholds {
    /// Someone who tries one prompt again and again, or starts Pi anew for each, would pay for a summary each time.
    pub fn forget_growth(&mut self, view: &View) {
        self.growth_from = view.history.len();
    }

    /// A slow summary counts at once, and fast ones only by halves.
    pub fn summary_took(&mut self, ms: f64) {
        self.pace_ms = Some(self.pace_ms.map_or(ms, |known| ms.max(known.midpoint(ms))));
    }

    /// Whether the user has changed this model's limit since the last call.
    pub fn take_limit_change(&mut self, view: &View) -> bool {
        let last = self.last_seen.replace((view.model.key.clone(), view.limit()));
        last.is_some_and(|(model, limit)| model == view.model.key && limit != view.limit())
    }

    pub fn due(&self, view: &View) -> Option<Trigger> {
        let threshold = trusted(view)?;
        (view.size().best > threshold.limit || threshold.pays_already).then_some(threshold.trigger)
    }

    /// On a cold cache it can be cheaper to compact before the prompt than after it.
    pub fn is_due_first(&self, view: &View, is_under_way: bool) -> bool {
        trusted(view).is_some() && view.would_pay_twice(is_under_way)
    }

    /// Below its hard limit, `auto` can commit whenever the summary is ready.
    pub fn is_urgent(&self, view: &View) -> bool {
        view.threshold().is_some_and(|threshold| view.size().best > threshold.limit)
    }

    /// The cut for a summary in the background, once the threshold is near.
    pub fn cut_ahead(&self, view: &View) -> Option<usize> {
        let own = trusted(view).filter(|threshold| threshold.limit <= view.model.pi_trigger());
        let threshold = match own {
            Some(own) => own,
            // A program may exit at any turn, and nobody has asked us to spend its money ahead of need.
            None if !view.facts.has_ui => return None,
            None => local_ceiling(view).or_else(|| pi_trigger(view))?,
        };
        let context = &view.context;
        let keep = view.model.keep_recent;
        let resting = context.resting_size(keep);
        let commit_size = threshold.limit.max(resting + cut::least_gain(threshold.limit, resting));
        let distance = commit_size - context.size.best;
        let cut = if threshold.pays_already || distance <= 0.0 {
            Plan::new(view, &Goal::new(view, threshold.trigger), None).cut()?.index
        } else if distance <= self.lead(view, threshold).min(most_lead(view)) {
            // What arrives on the way to the threshold will be part of the tail, so the summary can reach that much further.
            cut::at_least(&context.cells, (keep - distance).max(1.0))?
        } else {
            return None;
        };
        (threshold.pays_already || context.replaced(cut) >= threshold.limit / 5.0).then_some(cut)
    }

    fn lead(&self, view: &View, threshold: Threshold) -> f64 {
        let context = &view.context;
        let span_ms = self.pace_ms.unwrap_or(SUMMARY_MS);
        match threshold.trigger {
            Trigger::Threshold | Trigger::Auto | Trigger::Rescue if view.facts.has_ui => {
                policy::lead(threshold.limit, context.peak_growth(span_ms), true)
            }
            _ => policy::lead(threshold.limit, context.usual_growth(span_ms, self.growth_from..context.end), false),
        }
    }

    /// What keeps the user's setting from working, before any attempt.
    pub fn complaint(&self, view: &View) -> Option<Remark> {
        let is_misreported = view.history.usage_did_not_fall() && self.is_urgent(view);
        is_misreported.then(|| self.obstacle(view)).flatten()
    }

    /// Why a fixed threshold finds too little to free. None if one large message is in the way, which will pass.
    pub fn obstacle(&self, view: &View) -> Option<Remark> {
        let Threshold { limit, trigger: Trigger::Threshold, .. } = view.threshold()? else { return None };
        let overhead = view.context.overhead;
        let keep = view.model.keep_recent;
        let resting = view.context.resting_size(keep);
        let highest = (view.ceiling().min(view.model.pi_trigger()) / 1000.0).floor() * 1000.0;
        let higher = ((2.0 * resting.max(limit) / 10_000.0).ceil() * 10_000.0).min(highest);
        let higher = (0.8 * higher > resting.max(limit)).then_some(higher);
        if view.history.usage_did_not_fall() {
            return Some(Remark::UsageDidNotFall { limit, higher });
        }
        (resting > 0.8 * limit).then_some(Remark::LittleToFree { limit, higher, overhead, keep })
    }
}

/// Begun any further ahead, a summary would be too far behind once the last turn has passed the threshold.
fn most_lead(view: &View) -> f64 {
    view.model.keep_recent.max(MOST_LAG_TOKENS / 2.0) - view.context.tail(view.readable_end())
}

/// With no threshold below it, a summary is prepared for Pi's own trigger.
fn pi_trigger(view: &View) -> Option<Threshold> {
    let is_wanted = !view.model.is_local && view.may_compact() && view.context.is_reported && !view.is_just_undone();
    let limit = view.model.pi_trigger();
    (is_wanted && limit.is_finite() && !view.history.usage_did_not_fall()).then_some(Threshold {
        trigger: Trigger::Pi,
        limit,
        pays_already: false,
    })
}

/// A local model's spare time is free, so it prepares even for a compaction that only the window asks for.
fn local_ceiling(view: &View) -> Option<Threshold> {
    let is_wanted = view.model.is_local && view.may_rescue() && view.limit() != Some(Limit::Off);
    let limit = view.ceiling().min(view.model.pi_trigger());
    (is_wanted && view.shares_provider() && view.context.is_reported).then_some(Threshold {
        trigger: Trigger::Rescue,
        limit,
        pays_already: false,
    })
}

/// The threshold, if the size can be trusted. A provider whose usage did not fall after a compaction may be
/// misreporting it, so then only what was really added counts.
fn trusted(view: &View) -> Option<Threshold> {
    let messages = || view.history.since_compaction().iter().filter(|entry| entry.row.kind.is_message());
    let is_misreported = |limit: f64| {
        view.history.usage_did_not_fall() && messages().map(|entry| entry.estimate).sum::<f64>() < limit / 5.0
    };
    view.threshold()
        .filter(|threshold| view.context.is_reported && !is_misreported(threshold.limit) && !view.is_just_undone())
}
