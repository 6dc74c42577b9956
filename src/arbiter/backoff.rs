//! Spaces out attempts after failures, counted in turns so that a broken provider cannot run up a bill.

use crate::reasons::{Failure, Outcome, Prospect, Quality};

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
    /// The newest of them, and its turn.
    last_failure: Option<(Failure, u32)>,
    notices: u32,
    stale_in_a_row: u32,
    has_ever_failed: bool,
    /// Pi's own request has failed: since the last sound summary, and at all.
    pi_is_failing: bool,
    pi_has_ever_failed: bool,
}

impl Backoff {
    pub fn count_turn(&mut self) {
        self.turn += 1;
    }

    /// `pi_failed` is true even if a fallback then made up for it.
    pub fn record(&mut self, outcome: &Outcome, pi_failed: bool) {
        let pi_failed = pi_failed || matches!(outcome, Outcome::Compacted(Quality::Bad(_)));
        self.has_ever_failed |= pi_failed;
        self.pi_is_failing |= pi_failed;
        self.pi_has_ever_failed |= pi_failed;
        match outcome {
            Outcome::Compacted(Quality::Sound) => {
                let Self { turn, has_ever_failed, pi_has_ever_failed, .. } = *self;
                *self = Self { turn, has_ever_failed, pi_has_ever_failed, ..Self::default() };
            }
            Outcome::FailedAhead(Failure::HistoryChanged) => self.stale_in_a_row += 1,
            Outcome::Failed(Failure::HistoryChanged) => {
                self.stale_in_a_row += 1;
                self.stopped_at = Some(self.turn);
            }
            Outcome::Failed(failure)
            | Outcome::FailedInPi(failure)
            | Outcome::FailedAhead(failure)
            | Outcome::Compacted(Quality::StandIn(failure)) => {
                self.resume_at = self.turn + 2u32.saturating_pow(self.failures).min(MAX_PAUSE_TURNS);
                self.failures += 1;
                self.last_failure = Some((failure.clone(), self.turn));
                self.has_ever_failed = true;
            }
            // Whoever stopped an attempt does not want another straight away.
            Outcome::Cancelled => self.stopped_at = Some(self.turn),
            Outcome::Compacted(Quality::Bad(_)) | Outcome::TooLittle | Outcome::Withdrawn => {}
        }
    }

    pub fn allows_attempt(&self) -> bool {
        self.turns_left() == 0 && self.allows_last_resort()
    }

    pub fn allows_last_resort(&self) -> bool {
        self.stopped_at != Some(self.turn)
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.last_failure.as_ref().map(|(failure, _)| failure)
    }

    /// A failure in this very turn, which is not worth paying to see again.
    pub fn fresh_failure(&self) -> Option<&Failure> {
        self.last_failure.as_ref().filter(|(_, turn)| *turn == self.turn).map(|(failure, _)| failure)
    }

    pub fn turn(&self) -> u32 {
        self.turn
    }

    pub fn allows_speculation(&self) -> bool {
        self.stale_in_a_row < MAX_STALE_IN_A_ROW
    }

    pub fn turns_left(&self) -> u32 {
        self.resume_at.saturating_sub(self.turn)
    }

    pub fn pi_is_failing(&self) -> bool {
        self.pi_is_failing
    }

    pub fn pi_has_ever_failed(&self) -> bool {
        self.pi_has_ever_failed
    }

    pub fn has_ever_failed(&self) -> bool {
        self.has_ever_failed
    }

    /// Nobody waited for these failures, so only a streak that the user has not heard of is worth a word.
    pub fn notice_of_streak(&mut self) -> Option<Prospect> {
        let is_due = self.failures >= 3 && self.notices == 0;
        self.notices = if is_due { 3 } else { self.notices };
        is_due.then_some(Prospect::RarerRetries)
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
