//! Spaces out attempts after failures, counted in turns so that a broken provider cannot run up a bill.

use crate::reasons::{Failure, Outcome, Prospect};

/// Thirty failing turns then cost six attempts, and recovery is noticed within twelve.
const MAX_PAUSE_TURNS: u32 = 12;
/// After this many prepared summaries in a row went stale, something keeps rewriting the history.
const MAX_STALE_IN_A_ROW: u32 = 3;

#[derive(Debug, Default)]
pub struct Backoff {
    turn: u32,
    resume_at: u32,
    stopped_at: Option<u32>,
    failures: u32,
    notices: u32,
    stale_in_a_row: u32,
    has_ever_failed: bool,
}

impl Backoff {
    pub fn count_turn(&mut self) {
        self.turn += 1;
    }

    pub fn record(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Compacted(None) => {
                *self = Self { turn: self.turn, has_ever_failed: self.has_ever_failed, ..Self::default() };
            }
            Outcome::Compacted(Some(_)) => self.has_ever_failed = true,
            Outcome::FailedAhead(Failure::HistoryChanged) => self.stale_in_a_row += 1,
            Outcome::Failed(Failure::HistoryChanged) => {
                self.stale_in_a_row += 1;
                self.stopped_at = Some(self.turn);
            }
            // The refusal has taught a limit, so the next attempt is a different one.
            Outcome::FailedInPi(Failure::TooLarge(_)) => {}
            Outcome::Failed(_) | Outcome::FailedInPi(_) | Outcome::FailedAhead(_) => {
                self.resume_at = self.turn + 2u32.saturating_pow(self.failures).min(MAX_PAUSE_TURNS);
                self.failures += 1;
                self.has_ever_failed = true;
            }
            // Whoever stopped an attempt does not want another straight away.
            Outcome::Cancelled => self.stopped_at = Some(self.turn),
            Outcome::TooLittle | Outcome::Withdrawn => {}
        }
    }

    pub fn allows_attempt(&self) -> bool {
        self.turns_left() == 0 && self.stopped_at != Some(self.turn)
    }

    pub fn allows_speculation(&self) -> bool {
        self.stale_in_a_row < MAX_STALE_IN_A_ROW
    }

    pub fn turns_left(&self) -> u32 {
        self.resume_at.saturating_sub(self.turn)
    }

    pub fn has_ever_failed(&self) -> bool {
        self.has_ever_failed
    }

    /// What to say of a failure, or none once the user has heard enough about this streak.
    pub fn next_notice(&mut self) -> Option<Prospect> {
        self.notices += 1;
        match self.notices {
            1 => Some(Prospect::Retry),
            3 => Some(Prospect::RarerRetries),
            _ => None,
        }
    }
}
