//! What fits one model.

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
    /// The largest request that the provider would take.
    pub fn window(self) -> f64 {
        self.model.window.min(self.limit)
    }

    /// The largest context on which the agent can still work.
    pub fn ceiling(self) -> f64 {
        let Model { window, reserve, .. } = *self.model;
        let headroom = reserve.min(window / 4.0).max(PI_MARGIN + LEAST_OUTPUT).min(window * MOST_HEADROOM_SHARE);
        (window - headroom).min(self.limit * SAFETY_SHARE)
    }

    /// Above this the model has no room left to answer.
    pub fn full(self) -> f64 {
        (self.model.window - PI_MARGIN - LEAST_OUTPUT).min(self.limit).max(self.ceiling())
    }

    /// The largest request of the agent's that leaves a summary enough of its cap on output.
    pub fn cached_room(self) -> f64 {
        self.ceiling().midpoint(self.full())
    }

    /// Above this Pi's cap on output may cut an ordinary answer short.
    pub fn ample_room(self) -> f64 {
        (self.model.window - PI_MARGIN - AMPLE_OUTPUT).max(self.cached_room()).min(self.full())
    }

    /// Above this Pi grants a single token of output.
    pub fn last_token(self) -> f64 {
        self.model.window - PI_MARGIN
    }

    /// The largest summary request that we would send.
    pub fn request_room(self) -> f64 {
        let window = self.model.window;
        let room = (window - PI_MARGIN - AMPLE_OUTPUT.min(window / 5.0)).max(window / 4.0);
        (room * SAFETY_SHARE).max(room - MOST_SAFETY_TOKENS).min(self.limit * SAFETY_SHARE)
    }
}
