//! How much may stand beside a summary.

use crate::protocol::Budget;

impl Budget {
    /// `limit` is the threshold or the window, whichever is smaller.
    pub fn new(keep_user_tokens: f64, keep_skill_tokens: f64, keep_name_tokens: f64, limit: f64) -> Self {
        let total = limit / 5.0;
        Self {
            total,
            words: keep_user_tokens.min(limit / 10.0),
            skills: keep_skill_tokens.min(total),
            names: keep_name_tokens.min(total),
        }
    }

    /// What is carried at most, given the compacted size of the user's messages.
    pub fn most(&self, typed: f64) -> f64 {
        (typed.min(self.words) + self.names).min(self.total)
    }
}
