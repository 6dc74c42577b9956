//! The size of a context. A provider counts it only when it answers, so we know it within a range.

/// In tokens of one model. Each rule takes the end at which a mistake costs least.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    /// With Pi's low estimate for what the model has not answered yet. It says whether a request surely will not fit.
    pub low: f64,
    /// The provider's last figure, and our estimate of what came since. Thresholds and the user go by this one.
    pub best: f64,
    /// The sum of the messages, where that is more. It says whether size can be why a request failed.
    pub high: f64,
}

impl Size {
    pub fn exactly(tokens: f64) -> Self {
        Self { low: tokens, best: tokens, high: tokens }
    }

    /// The low end of another size that holds the same unanswered messages.
    pub fn low_end_of(self, tokens: f64) -> f64 {
        tokens - (self.best - self.low)
    }
}
