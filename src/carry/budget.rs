//! How much may stand beside a summary.

use super::user_words;
use napi_derive::napi;

const SKILL_TOKENS: f64 = 10_000.0;

/// In tokens. The open task may take all of `total`, and each later part gets what is left, up to its own figure.
#[napi(object, js_name = "CarryBudget")]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    pub total: f64,
    pub words: f64,
    pub skills: f64,
    pub names: f64,
}

impl Budget {
    /// `limit` is the threshold or the window, whichever is smaller.
    pub fn new(keep_user_tokens: f64, keep_name_tokens: f64, limit: f64) -> Self {
        let total = limit / 5.0;
        Self {
            total,
            words: user_words::budget(keep_user_tokens, limit),
            skills: SKILL_TOKENS.min(total),
            names: keep_name_tokens.min(total),
        }
    }

    /// What is carried at most, given the compacted sizes of the open task, the user's other messages and the skills.
    pub fn most(&self, task: f64, typed: f64, skills: f64) -> f64 {
        (task + typed.min(self.words) + skills.min(self.skills) + self.names).min(self.total)
    }
}
