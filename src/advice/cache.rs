//! The provider's prompt cache during a replay.
//!
//! The recording knows better than the clock: a request misses the share of its prompt that it really missed. The clock
//! decides only where the replay has touched the cache at other times than the recorded session did.

use crate::economy::{Prices, policy};
use crate::protocol::Model;

/// Pi refreshes the cache while it expects to save this many dollars, and expects this share of idle users to return.
const REFRESH_MIN_SAVING: f64 = 0.05;
const IDLE_RETURN_CHANCE: f64 = 0.15;

#[derive(Default)]
pub struct Cache {
    /// How much of the context it holds.
    pub tokens: f64,
    touched_at: f64,
    /// Since the last request of the agent's, a summary has read it, or a recorded refresh was not made.
    pub has_left_recording: bool,
}

impl Cache {
    fn hit_rate(&self, model: &Model, now: f64, survived: Option<f64>) -> f64 {
        match survived {
            Some(share) if !self.has_left_recording => share,
            _ => f64::from(now - self.touched_at <= policy::cache_lifetime_ms(model)),
        }
    }

    /// Takes a request of the agent's, and returns how much of it was cached.
    pub fn request(&mut self, model: &Model, now: f64, size: f64, survived: Option<f64>) -> f64 {
        let cached = self.tokens.min(size) * self.hit_rate(model, now, survived);
        *self = Self { tokens: size, touched_at: now, has_left_recording: false };
        cached
    }

    pub fn touch(&mut self, now: f64) {
        self.touched_at = now;
    }

    pub fn is_worth_refreshing(&self, model: &Model, is_idle: bool) -> bool {
        let chance = if is_idle { IDLE_RETURN_CHANCE } else { 1.0 };
        let rates = Prices::of(model).at(self.tokens);
        self.tokens * (chance * (rates.write - rates.read) - rates.read) >= REFRESH_MIN_SAVING
    }
}
