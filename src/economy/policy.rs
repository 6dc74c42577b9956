//! The `auto` rule: compact once carrying the surplus has cost more than removing it would.

use super::Prices;
use crate::protocol::Model;

/// Below this a session is left alone: most end before a compaction there pays, and each one loses detail.
const FLOOR_TOKENS: f64 = 80_000.0;
/// On a small window the floor is this share of it.
const FLOOR_WINDOW_SHARE: f64 = 0.5;
/// For a session that never ends, 1 is best. Real ones may end at any turn, which wastes the last compaction.
const PATIENCE: f64 = 1.5;
/// What an agent reads again after a compaction. Real sessions average 6,900 tokens in 2.8 requests.
const REREAD_TOKENS: f64 = 10_000.0;
const REREAD_REQUESTS: f64 = 3.0;
/// Hard limits are met this far early, so that Pi's count and the provider's may differ a little from ours.
const LIMIT_SHARE: f64 = 0.98;
/// A price step is avoided if this many requests above it cost more than a compaction.
const STEP_HORIZON_REQUESTS: f64 = 20.0;
/// Of users still away when a 5-minute cache is about to expire, this share is back within half an hour.
const RETURN_CHANCE: f64 = 0.76;
/// Assumed where a model declares no cache lifetime.
const USUAL_CACHE_LIFETIME_MS: f64 = 300_000.0;

/// Real summaries take 20 seconds to 3 minutes.
pub const SUMMARY_MS: f64 = 90_000.0;
/// Start this many times the recent growth over one summary's duration ahead.
const LEAD_FACTOR: f64 = 1.5;
/// The lead as a share of the limit. The least allows for a burst, and the most keeps speculation near the limit.
const LEAST_LEAD_SHARE: f64 = 0.15;
pub const MOST_LEAD_SHARE: f64 = 0.3;

/// How far below `limit` to start a summary. Only a limit that the user has chosen allows for a burst not yet seen.
pub fn lead(limit: f64, growth: f64, is_chosen: bool) -> f64 {
    let least = if is_chosen { LEAST_LEAD_SHARE * limit } else { 0.0 };
    (LEAD_FACTOR * growth).max(least).min(MOST_LEAD_SHARE * limit)
}

/// What the requests since the last compaction have paid for their prompts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Meter {
    paid: f64,
    /// The sum of each request's mean price per prompt token.
    paid_per_token: f64,
    requests: f64,
    last_prompt: f64,
    /// Of the tokens that the request before had sent already, how many there were and how many were cached.
    repeated: f64,
    hits: f64,
}

impl Meter {
    pub fn add(&mut self, prices: &Prices, prompt: f64, cached: f64) {
        if self.requests > 0.0 {
            // New tokens are written once under any policy, so only repeated ones count.
            let repeated = self.last_prompt.min(prompt);
            let hits = cached.min(repeated);
            let price = prices.at(prompt).blended(hits / repeated.max(1.0));
            self.paid += price * repeated;
            self.paid_per_token += price;
            self.repeated += repeated;
            self.hits += hits;
        }
        self.last_prompt = prompt;
        self.requests += 1.0;
    }

    pub fn hit_rate(&self) -> f64 {
        if self.repeated > 0.0 { self.hits / self.repeated } else { 1.0 }
    }

    /// What would have been saved had the context been `resting` tokens all along.
    pub fn rent(&self, resting: f64) -> f64 {
        (self.paid - self.paid_per_token * resting).max(0.0)
    }
}

/// A context at one moment, as the rule sees it.
#[derive(Clone, Copy, Debug)]
pub struct Outlook<'a> {
    pub model: &'a Model,
    /// The model that would write a standard summary.
    pub writer: &'a Model,
    pub meter: Meter,
    pub size: f64,
    /// The size after a compaction now. A large message in the tail raises it, which makes waiting the better choice.
    pub resting: f64,
    /// The sizes of a standard summary request and of its answer.
    pub digest: f64,
    pub summary: f64,
    /// The user's cap, which is the latest point. Infinite for none.
    pub cap: f64,
    /// A summary on the cached prefix is possible.
    pub can_use_cache: bool,
}

pub fn floor(model: &Model) -> f64 {
    FLOOR_TOKENS.min(model.window * FLOOR_WINDOW_SHARE)
}

/// A server that tells its window is one of those that keep their cache until the model is unloaded.
pub fn cache_lifetime_ms(model: &Model) -> f64 {
    if model.has_lost_cache == Some(true) {
        0.0
    } else if model.served_window.is_some() {
        f64::INFINITY
    } else {
        model.known_cache_ms().unwrap_or(USUAL_CACHE_LIFETIME_MS)
    }
}

/// The charge for what the agent reads again after a compaction.
pub fn reread_cost(model: &Model, resting: f64) -> f64 {
    let rates = Prices::of(model).at(resting);
    REREAD_TOKENS * rates.write + REREAD_REQUESTS * resting * rates.read
}

impl Outlook<'_> {
    fn prices(&self) -> Prices<'_> {
        Prices::of(self.model)
    }

    pub fn standard_summary_cost(&self) -> f64 {
        // A local writer costs a hosted session no dollars, and a hosted one costs a local server no tokens.
        if self.writer.is_local != self.model.is_local {
            return 0.0;
        }
        let rates = Prices::of(self.writer).at(self.digest);
        self.digest * rates.input + self.summary * rates.output
    }

    fn cached_summary_cost(&self) -> f64 {
        let rates = self.prices().at(self.size);
        self.size * rates.blended(self.meter.hit_rate()) + self.summary * rates.output
    }

    pub fn cached_is_cheaper(&self) -> bool {
        self.can_use_cache && self.cached_summary_cost() < self.standard_summary_cost()
    }

    fn summary_cost(&self) -> f64 {
        if self.cached_is_cheaper() { self.cached_summary_cost() } else { self.standard_summary_cost() }
    }

    /// The summary, writing the cache anew, and reading things again.
    pub fn compaction_cost(&self) -> f64 {
        let rates = self.prices().at(self.resting);
        let rewrite = self.resting * (rates.write - rates.blended(self.meter.hit_rate()));
        self.summary_cost() + rewrite + reread_cost(self.model, self.resting)
    }

    pub fn rent(&self) -> f64 {
        self.meter.rent(self.resting)
    }

    /// The rent at which to compact.
    pub fn rent_limit(&self) -> f64 {
        PATIENCE * self.compaction_cost()
    }

    pub fn is_due(&self) -> bool {
        self.size >= floor(self.model) && self.rent() >= self.rent_limit()
    }

    /// The lowest step in the prices that is worth staying under.
    pub fn price_step(&self) -> Option<f64> {
        let prices = self.prices();
        let pays = |&step: &f64| {
            let price = |size| prices.at(size).blended(self.meter.hit_rate());
            let premium = (price(step + 1.0) - price(step)) * step;
            step >= 2.0 * self.resting
                && step < self.model.pi_trigger()
                && premium * STEP_HORIZON_REQUESTS >= self.compaction_cost()
        };
        prices.steps().filter(pays).min_by(f64::total_cmp)
    }

    /// The size that must not be passed, even if the agent has to wait.
    pub fn hard_limit(&self) -> f64 {
        self.cap.min(LIMIT_SHARE * self.price_step().unwrap_or(self.model.pi_trigger()))
    }

    /// No compaction could get below the hard limit.
    pub fn has_no_room(&self) -> bool {
        self.model.keep_recent + self.summary >= self.hard_limit()
    }

    /// Whether to summarize before an idle cache expires, so that the user's return writes only the compacted context.
    pub fn pays_before_expiry(&self) -> bool {
        let saved =
            (self.size - self.resting) * self.prices().at(self.size).write - reread_cost(self.model, self.resting);
        self.size >= floor(self.model) && RETURN_CHANCE * saved > self.summary_cost()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::PriceTier;

    fn model(window: f64, cache_read: f64) -> Model {
        let prices = vec![PriceTier { above: 0.0, input: 1.0, output: 5.0, cache_read, cache_write: 1.25 }];
        Model { window, keep_recent: 20e3, reserve: 16_384.0, prices, ..Model::default() }
    }

    /// Grows a context by 1,000 tokens a request until `stop`.
    fn grow<'a>(model: &'a Model, hit_rate: f64, stop: impl Fn(&Outlook) -> bool) -> Outlook<'a> {
        let meter = Meter::default();
        let mut outlook = Outlook {
            model,
            writer: model,
            meter,
            size: 30e3,
            resting: 30e3,
            digest: 60e3,
            summary: 3e3,
            cap: f64::INFINITY,
            can_use_cache: true,
        };
        while !stop(&outlook) {
            outlook.meter.add(&Prices::of(model), outlook.size, outlook.size * hit_rate);
            outlook.size += 1000.0;
        }
        outlook
    }

    #[test]
    fn cheap_reads_defer_a_compaction_and_the_floor_holds() {
        let due_at = |model: &Model, hit_rate| grow(model, hit_rate, |outlook| outlook.is_due()).size;
        assert!(due_at(&model(1e6, 0.01), 1.0) > 1.5 * due_at(&model(1e6, 0.1), 1.0));
        assert_eq!(due_at(&model(1e6, 0.01), 0.0), 80e3);
        assert_eq!(due_at(&model(128e3, 0.1), 0.0), 64e3);
    }

    #[test]
    fn only_a_real_price_step_is_a_hard_limit() {
        for (factor, limit) in [(2.0, 272e3), (1.01, 1e6 - 16_384.0)] {
            let mut model = model(1e6, 0.1);
            model.prices.push(PriceTier { above: 272e3, cache_read: 0.1 * factor, ..model.prices[0] });
            assert_eq!(grow(&model, 1.0, |outlook| outlook.size >= 50e3).hard_limit(), limit * LIMIT_SHARE);
        }
    }

    #[test]
    fn a_local_model_carries_a_cached_context_for_nothing() {
        let model = Model { is_local: true, prices: Vec::new(), ..model(128e3, 0.0) };
        let outlook = grow(&model, 1.0, |outlook| outlook.is_due() || outlook.size > outlook.hard_limit());
        assert!(!outlook.is_due() && outlook.cached_is_cheaper());
        // The summary, the compacted context and what is read again.
        assert_eq!(outlook.compaction_cost(), 3e3 + 30e3 + REREAD_TOKENS);
        assert_eq!(grow(&model, 0.0, |outlook| outlook.is_due()).size, floor(&model));
    }

    #[test]
    fn a_provider_that_never_hits_gets_standard_summaries() {
        let model = model(1e6, 0.1);
        let cheaper = |hit_rate| grow(&model, hit_rate, |outlook| outlook.size >= 100e3).cached_is_cheaper();
        assert_eq!((cheaper(1.0), cheaper(0.0)), (true, false));
    }
}
