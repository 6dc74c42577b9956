//! A model's prices per token.

use crate::protocol::{Model, PriceTier};
use crate::text::{dollars, short};

/// For a model with no prices. Only the ratios steer decisions.
const TYPICAL: PriceTier = PriceTier { above: 0.0, input: 3.0, output: 15.0, cache_read: 0.3, cache_write: 3.75 };
/// A local model costs time: one unit for each token that its server evaluates, and nothing for a cached one.
const EVALUATED: PriceTier = PriceTier { above: 0.0, input: 1e6, output: 1e6, cache_read: 0.0, cache_write: 1e6 };

/// `$1.20`, or `48k` of a local model's evaluated tokens.
pub fn amount(cost: f64, is_local: bool) -> String {
    if is_local { short(cost) } else { dollars(cost) }
}

/// Whether its user thinks of a request in dollars.
pub fn is_billed(model: &Model) -> bool {
    !model.is_local && model.is_subscribed != Some(true) && !Prices::of(model).are_typical
}

/// The cost of one token.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    pub read: f64,
    /// A prompt token that misses the cache.
    pub write: f64,
}

impl Rates {
    pub fn request(&self, prompt: f64, cached: f64, output: f64) -> f64 {
        cached * self.read + (prompt - cached) * self.write + output * self.output
    }

    /// The mean price of a prompt token when `hit_rate` of them are cached.
    pub fn blended(&self, hit_rate: f64) -> f64 {
        hit_rate * self.read + (1.0 - hit_rate) * self.write
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Prices<'a> {
    tiers: &'a [PriceTier],
    pub are_typical: bool,
}

impl<'a> Prices<'a> {
    pub fn of(model: &'a Model) -> Self {
        if model.is_local {
            return Self { tiers: &[EVALUATED], are_typical: false };
        }
        let are_typical = !model.prices.iter().any(|tier| tier.input > 0.0);
        Self { tiers: if are_typical { &[TYPICAL] } else { &model.prices }, are_typical }
    }

    /// The rates for a whole request with a prompt of this size.
    pub fn at(&self, prompt: f64) -> Rates {
        let reached = self.tiers.iter().filter(|tier| prompt > tier.above).max_by(|a, b| a.above.total_cmp(&b.above));
        let tier = reached.or(self.tiers.first()).unwrap_or(&TYPICAL);
        // Some providers list only a surcharge for writing, or none.
        let write = tier.cache_write.max(tier.input);
        Rates { input: tier.input / 1e6, output: tier.output / 1e6, read: tier.cache_read / 1e6, write: write / 1e6 }
    }

    /// The sizes at which the rates change.
    pub fn steps(&self) -> impl Iterator<Item = f64> {
        self.tiers.iter().map(|tier| tier.above).filter(|&above| above > 0.0)
    }
}
