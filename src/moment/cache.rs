//! What the provider's prompt cache holds at this moment, and what that makes a summary cost.

use super::{Trait, View};
use crate::economy::Prices;
use crate::economy::policy::{self, Outlook};
use crate::limits::Limit;
use crate::protocol::{ReasoningRule, RowKind};
use crate::settings::SummaryMethod;

/// A compaction may cost this share of a cold request on top of it. A dearer one is made first, in its place.
const SECOND_READ_SHARE: f64 = 0.25;

/// Providers cache in blocks, and a few of those are no news.
const LEAST_MISS_TOKENS: f64 = 2000.0;

/// What a request read again, of a prompt of this size.
#[derive(Clone, Copy, Debug)]
pub struct Miss {
    pub tokens: f64,
    pub prompt: f64,
    /// The provider has had hits before, and does not drop earlier reasoning by itself.
    pub is_unusual: bool,
}

impl View<'_> {
    /// Of the newest request, if the one before it should still have been cached.
    pub fn cache_miss(&self) -> Option<Miss> {
        let entries = self.history.since_compaction();
        let mut replies = entries.iter().enumerate().rev().filter(|(_, entry)| entry.row.kind == RowKind::Assistant);
        let last = replies.next()?.1.row.reply.as_ref()?;
        let (position, earlier) = replies.next()?;
        let before = earlier.row.reply.as_ref().filter(|before| before.model == last.model)?;
        let refreshes = entries[position..].iter().filter(|entry| entry.row.kind == RowKind::CacheRefresh);
        let touched_at = refreshes.map(|entry| entry.row.at).fold(before.started_at, f64::max);
        let has_had_hits = self.history.reports_cached_tokens(&last.model);
        let has_cache = has_had_hits || self.model.prices.iter().any(|tier| tier.cache_read > 0.0);
        let tokens = before.prompt.min(last.prompt) - last.cached;
        let is_unusual = has_had_hits && last.reasoning_rule != Some(ReasoningRule::UntilUserText);
        (has_cache
            && tokens >= LEAST_MISS_TOKENS
            && last.started_at - touched_at < policy::cache_lifetime_ms(self.model))
        .then_some(Miss { tokens, prompt: last.prompt, is_unusual })
    }

    pub fn may_use_cache(&self) -> bool {
        matches!(self.settings.summary, None | Some(SummaryMethod::Cached)) && !self.has_learnt(Trait::MissesCache)
    }

    /// By default a fixed threshold's summary is requested as stock Pi would, and so is one that Pi's trigger waits for.
    pub fn prefers_cache(&self, is_ahead: bool) -> bool {
        let by_default = match self.limit() {
            Some(Limit::Auto) => true,
            Some(Limit::Tokens(_)) => false,
            Some(Limit::Off) | None => is_ahead,
        };
        self.may_use_cache() && (by_default || self.model.is_local || self.settings.summary.is_some())
    }

    /// The user has said so, or a standard request would cost a local server the agent's cache.
    pub fn needs_cache(&self) -> bool {
        self.settings.summary == Some(SummaryMethod::Cached) || (self.model.is_local && self.shares_provider())
    }

    pub fn is_cache_warm(&self) -> bool {
        let last = self.history.since_compaction().iter().rev().find_map(|entry| entry.row.reply.as_ref());
        let expires_at = self.history.cache_touched_at().map(|at| at + policy::cache_lifetime_ms(self.model));
        // A router's answers bear the name of the model that it chose.
        let is_same_model =
            last.is_some_and(|reply| reply.model == self.model.key || self.model.is_router == Some(true));
        is_same_model && expires_at.is_some_and(|at| self.facts.now < at)
    }

    /// The index and size of the reply whose request is still cached and could carry a summary instruction.
    pub fn cached_request(&self) -> Option<(usize, f64)> {
        let (index, reply) = self.history.unedited_reply().filter(|(_, reply)| reply.model == self.model.key)?;
        let is_at_hand = self.facts.can_repeat_request && self.may_use_cache() && self.is_cache_warm();
        (is_at_hand && reply.prompt <= self.fit(self.model).cached_room() && !self.instruction_drops_reasoning(index))
            .then_some((index, reply.prompt))
    }

    /// An instruction is a user's text, which makes some models drop the turn's reasoning and so miss the cache.
    fn instruction_drops_reasoning(&self, reply: usize) -> bool {
        let turn = self.history.entries()[..reply].iter().rev().take_while(|entry| !entry.row.kind.starts_run());
        turn.into_iter().any(|entry| entry.follows(ReasoningRule::UntilUserText))
    }

    /// The agent's next request will fill a cold cache, and a summary could then be written on it.
    pub fn cache_is_about_to_warm(&self) -> bool {
        let could_repeat = self.facts.could_repeat_request && self.size().best <= self.ceiling();
        !self.is_cache_warm() && could_repeat && self.prefers_cache(true)
    }

    /// Under `auto`, the next request would read the history uncached and make a summary due that reads it again.
    /// `is_under_way`: that summary has begun already.
    pub fn would_pay_twice(&self, is_under_way: bool) -> bool {
        if self.limit() != Some(Limit::Auto) || self.is_cache_warm() {
            return false;
        }
        let outlook = self.outlook();
        let prices = Prices::of(self.model);
        let price = prices.at(outlook.size).write;
        let will_be_due = outlook.rent() + (outlook.size - outlook.resting) * price >= outlook.rent_limit();
        let mut warmed = Outlook { can_use_cache: self.cache_is_about_to_warm(), ..outlook };
        warmed.meter.add(&prices, outlook.size, 0.0);
        let second_read = outlook.standard_summary_cost() + outlook.resting * price;
        let is_dear = !warmed.cached_is_cheaper() && second_read > SECOND_READ_SHARE * outlook.size * price;
        outlook.size >= policy::floor(self.model) && will_be_due && (is_under_way || self.is_instant() || is_dear)
    }
}
