//! Thresholds, fixed or `auto`: when one is due, and how far ahead to start its summary.

use super::goal::Goal;
use super::{Arbiter, Moment};
use crate::context::{chunks, cut};
use crate::economy::Prices;
use crate::economy::policy::{self, Meter, Outlook};
use crate::limits::Limit;
use crate::protocol::{Model, Trigger};
use crate::summary::user_words;
use crate::text::{grouped, short};

/// Real summaries take 20 seconds to 3 minutes.
const FIRST_GUESS_MS: f64 = 90_000.0;
/// Start this many times the fastest recent growth over one summary's duration ahead.
const LEAD_FACTOR: f64 = 1.5;
/// The lead as a share of the threshold. The least allows for a burst; the most keeps speculation near the threshold.
const LEAD_SHARE: (f64, f64) = (0.15, 0.3);
/// One burst of file reads is about this large, whatever the threshold.
const BURST_TOKENS: f64 = 30_000.0;

/// How long this session's summaries take.
#[derive(Debug, Default)]
pub struct Pace(Option<f64>);

impl Pace {
    /// A slow summary counts at once, and fast ones only by halves.
    pub fn record(&mut self, took_ms: f64) {
        self.0 = Some(self.0.map_or(took_ms, |known| took_ms.max(known.midpoint(took_ms))));
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    pub trigger: Trigger,
    /// Above this size the agent waits for a summary.
    pub limit: f64,
    /// `auto` finds that compacting pays already.
    pub is_due: bool,
}

impl Arbiter {
    pub(super) fn threshold(&self, now: &Moment) -> Option<Threshold> {
        let (limit, _) = self.settings.limits.for_model(&now.facts.model).filter(|_| now.facts.compaction_enabled)?;
        match limit {
            Limit::Off => None,
            Limit::Tokens(limit) => Some(Threshold { trigger: Trigger::Threshold, limit, is_due: false }),
            Limit::Auto => {
                let outlook = self.outlook(now);
                Some(Threshold { trigger: Trigger::Auto, limit: outlook.hard_limit(), is_due: outlook.is_due() })
            }
        }
    }

    pub(super) fn outlook<'a>(&self, now: &Moment<'a>) -> Outlook<'a> {
        let (model, context) = (&now.facts.model, &now.context);
        let mut meter = Meter::default();
        for reply in self.history.since_compaction().iter().filter_map(|entry| entry.row.reply.as_ref()) {
            meter.record(&Prices::of(model), reply.prompt, reply.cached);
        }
        let cut = cut::at_least(&context.cells, model.keep_recent).unwrap_or(0);
        let tail = context.tail(cut).max(model.keep_recent);
        Outlook {
            model,
            writer: now.facts.summary_model.as_ref().unwrap_or(model),
            meter,
            size: context.size,
            resting: context.resting_size(tail),
            digest: context.summary_tokens() + chunks::digest_tokens(context, 0, cut),
            summary: context.expected_summary(context.end),
            can_use_cache: self.cached_request(now).is_some(),
        }
    }

    /// The most tokens of the user's own words to show beside a summary.
    pub fn words_budget(&self, model: &Model) -> f64 {
        let limit = match self.settings.limits.for_model(model) {
            Some((Limit::Tokens(tokens), _)) => tokens,
            Some((Limit::Auto, _)) => policy::floor(model),
            Some((Limit::Off, _)) | None => model.window,
        };
        user_words::budget(self.settings.keep_user_tokens, limit.min(self.lessons.window(model)))
    }

    pub(super) fn may_speculate(&self) -> bool {
        self.settings.prepare && self.backoff.allows_speculation()
    }

    /// A provider whose usage did not fall after a compaction may be misreporting it. Count only what was really added.
    fn is_held(&self, limit: f64) -> bool {
        let added = || {
            self.history
                .since_compaction()
                .iter()
                .filter(|entry| entry.row.kind.is_message())
                .map(|entry| entry.estimate)
        };
        self.history.usage_did_not_fall() && added().sum::<f64>() < limit / 5.0
    }

    fn may_attempt(&self, now: &Moment, threshold: Threshold) -> bool {
        now.context.is_reported && self.backoff.allows_attempt() && !self.is_held(threshold.limit)
    }

    pub(super) fn due_trigger(&self, now: &Moment) -> Option<Trigger> {
        let threshold = self.threshold(now).filter(|&threshold| self.may_attempt(now, threshold))?;
        (now.context.size > threshold.limit || threshold.is_due).then_some(threshold.trigger)
    }

    pub(super) fn auto_must_wait(&self, now: &Moment) -> bool {
        !self.may_speculate() || self.threshold(now).is_some_and(|threshold| now.context.size > threshold.limit)
    }

    /// Starts the summary in the background once the threshold is near.
    pub(super) fn prepare(&mut self, now: &mut Moment) {
        if let Some(skipped) = self.settings.limits.skipped(&now.facts.model) {
            self.warn_once(now, &skipped.clone(), skipped);
        }
        let Some(threshold) = self.threshold(now) else { return };
        if self.history.usage_did_not_fall() && now.context.size > threshold.limit {
            self.explain_little_progress(now);
        }
        let is_free = self
            .job
            .as_ref()
            .is_none_or(|job| !job.is_running() && job.ready().is_none() && job.instructions.is_none());
        let pi_comes_first = threshold.limit > now.facts.model.pi_trigger();
        if !is_free
            || pi_comes_first
            || self.explicit_trigger().is_some()
            || !self.may_speculate()
            || !self.may_attempt(now, threshold)
        {
            return;
        }
        let (context, keep) = (&now.context, now.facts.model.keep_recent);
        let resting = context.resting_size(keep);
        let commit_size = threshold.limit.max(resting + cut::least_gain(threshold.limit, resting));
        let distance = commit_size - context.size;
        let cut = if threshold.is_due || distance <= 0.0 {
            self.plan(&self.goal(now, threshold.trigger)).cut().map(|cut| cut.index)
        } else {
            // What arrives on the way to the threshold will be part of the tail, so the summary can reach that much further.
            (distance <= self.lead(now, threshold.limit))
                .then(|| cut::at_least(&context.cells, (keep - distance).max(1.0)))
                .flatten()
        };
        if let Some(cut) = cut.filter(|&cut| threshold.is_due || context.replaced(cut) >= threshold.limit / 5.0) {
            self.summarize(now, cut, None);
        }
    }

    fn lead(&self, now: &Moment, limit: f64) -> f64 {
        let needed = LEAD_FACTOR * now.context.peak_growth(self.pace.0.unwrap_or(FIRST_GUESS_MS));
        needed.max((LEAD_SHARE.0 * limit).min(BURST_TOKENS)).min((LEAD_SHARE.1 * limit).min(2.0 * BURST_TOKENS))
    }

    pub(super) fn before_prompt(&mut self, now: &mut Moment) {
        self.start_rest(now);
        if now.facts.idle && self.backoff.allows_attempt() && self.is_stranded(now, now.context.size) {
            return self.begin_call(now, Trigger::Rescue);
        }
        let expires_at = self.job.as_mut().and_then(|job| job.cache_expires_at.take());
        let is_cold = expires_at.is_some_and(|at| now.facts.now >= at) && self.threshold(now).is_some();
        let Some(trigger) = self.due_trigger(now).or(is_cold.then_some(Trigger::Auto)).filter(|_| now.facts.idle)
        else {
            return;
        };
        let goal = self.goal(now, trigger);
        let can_hand_over = !self.history.has_foreign_compaction();
        let is_worthwhile = if trigger == Trigger::Auto && !self.auto_must_wait(now) {
            can_hand_over && self.ready_cut(&goal).is_some()
        } else if can_hand_over && self.job.is_some() {
            self.plan(&goal).cut().is_some()
        } else {
            // Pi cuts by its own estimates. Where that would free too little, the next boundary does better.
            let pi_cut = cut::by_pi(&now.context, now.facts.model.keep_recent);
            pi_cut.is_some() && self.plan(&Goal { pi_cut, ..goal }).cut().is_some()
        };
        if is_worthwhile {
            self.begin_call(now, trigger);
        }
    }

    pub(super) fn explain_little_progress(&mut self, now: &mut Moment) {
        let Some(Threshold { limit, trigger: Trigger::Threshold, .. }) = self.threshold(now) else { return };
        let (context, keep) = (&now.context, now.facts.model.keep_recent);
        let resting = context.resting_size(keep);
        let cause = if self.history.usage_did_not_fall() {
            "The provider's reported usage did not fall after the last compaction".to_owned()
        } else if resting > 0.8 * limit {
            format!(
                "A compaction would free little: about {} of system prompt and tools, {} of keepRecentTokens and the summary always stay",
                short(context.overhead),
                short(keep)
            )
        } else {
            // One large recent message is in the way, and will soon leave the tail.
            return;
        };
        let text = format!(
            "{cause}. The threshold of {} now waits for more new content. Raise it to {} or more with /autocompact, or lower compaction.keepRecentTokens.",
            grouped(limit),
            short((2.0 * resting.max(limit) / 10_000.0).ceil() * 10_000.0)
        );
        self.warn_once(now, &format!("little progress at {limit}"), text);
    }
}
