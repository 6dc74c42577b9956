//! The limits of one model: every size at which something changes.
//!
//! | Limit                  | On 200k | Above it                                                          |
//! |------------------------|---------|-------------------------------------------------------------------|
//! | `Model::pi_trigger`    | 183,616 | Pi compacts by itself. `stock_trigger` is the same without us     |
//! | `request_room`         | 168,941 | A summary's request is split into parts                           |
//! | `ceiling`              | 183,616 | The agent cannot work well, so a compaction must end below it     |
//! | `cached_room`          | 189,248 | A summary on the cached prefix would be cut short                 |
//! | `ample_room`           | 189,248 | An ordinary answer may be cut short, so no compaction is put off  |
//! | `full`                 | 194,880 | There is no room to answer, so the session needs a compaction     |
//! | `last_token`           | 195,904 | Pi grants one token of output, so stock Pi cannot go on either    |
//! | `window`               | 200,000 | The provider refuses the request                                  |
//!
//! The user's own limit lies below all of them: see `crate::limits`.

use crate::protocol::Model;

/// Pi takes this margin off the window before it grants any output.
const PI_MARGIN: f64 = 4096.0;
const LEAST_OUTPUT: f64 = 1024.0;
const AMPLE_OUTPUT: f64 = 8192.0;
/// Half of 8k is Pi's margin alone. This leaves 512 tokens for the answer there.
const MOST_HEADROOM_SHARE: f64 = 9.0 / 16.0;
/// The instructions in a summary request.
pub const PROMPT_TOKENS: f64 = 900.0;
/// Our sizes are measured, but not exact.
const SAFETY_SHARE: f64 = 0.9;
/// A wider margin would split a history that Pi summarizes in one request.
const MOST_SAFETY_TOKENS: f64 = 20_000.0;

#[derive(Clone, Copy, Debug)]
pub struct Fit<'a> {
    pub model: &'a Model,
    /// What its provider's refusals have taught. Infinite if nothing.
    pub limit: f64,
}

impl Fit<'_> {
    /// Pi takes its margin off the declared window, which may lie far above the one that a local server has.
    fn margin(self) -> f64 {
        let Model { window, declared_window, .. } = *self.model;
        (PI_MARGIN - (declared_window.unwrap_or(window) - window)).max(0.0)
    }

    /// The largest request that the provider would take.
    pub fn window(self) -> f64 {
        self.model.window.min(self.limit)
    }

    /// The largest context on which the agent can still work.
    pub fn ceiling(self) -> f64 {
        let Model { window, reserve, .. } = *self.model;
        let headroom = reserve.min(window / 4.0).max(self.margin() + LEAST_OUTPUT).min(window * MOST_HEADROOM_SHARE);
        (window - headroom).min(self.limit * SAFETY_SHARE)
    }

    /// Above this the model has no room left to answer.
    pub fn full(self) -> f64 {
        (self.model.window - self.margin() - LEAST_OUTPUT).min(self.limit).max(self.ceiling())
    }

    /// The largest request of the agent's that leaves a summary enough of its cap on output.
    pub fn cached_room(self) -> f64 {
        self.ceiling().midpoint(self.full())
    }

    /// Above this Pi's cap on output may cut an ordinary answer short.
    pub fn ample_room(self) -> f64 {
        (self.model.window - self.margin() - AMPLE_OUTPUT).max(self.cached_room()).min(self.full())
    }

    /// Above this Pi grants a single token of output.
    pub fn last_token(self) -> f64 {
        self.model.window - self.margin()
    }

    /// The largest summary request that we would send.
    pub fn request_room(self) -> f64 {
        let window = self.model.window;
        let room = (window - self.margin() - AMPLE_OUTPUT.min(window / 5.0)).max(window / 4.0);
        (room * SAFETY_SHARE).max(room - MOST_SAFETY_TOKENS).min(self.limit * SAFETY_SHARE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::grouped;

    #[test]
    fn the_table_at_the_top_is_true() {
        let model = Model { window: 200e3, reserve: 16_384.0, ..Model::default() };
        let fit = Fit { model: &model, limit: f64::INFINITY };
        let limits = [
            model.pi_trigger(),
            fit.request_room(),
            fit.ceiling(),
            fit.cached_room(),
            fit.ample_room(),
            fit.full(),
            fit.last_token(),
            fit.window(),
        ];
        let rows = include_str!("fit.rs").lines().filter(|line| line.starts_with("//! | `"));
        let stated: Vec<&str> = rows.filter_map(|row| Some(row.split('|').nth(2)?.trim())).collect();
        assert_eq!(stated, limits.map(grouped));
    }
}
