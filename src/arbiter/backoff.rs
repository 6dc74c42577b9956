//! Spaces out attempts after failures, counted in turns so that a broken provider cannot run up a bill.

use crate::reasons::{Failure, Outcome, Quality, Retries};

/// Thirty failing turns then cost six attempts, and recovery is noticed within twelve.
const MAX_PAUSE_TURNS: u32 = 12;

#[derive(Debug, Default)]
pub struct Backoff {
    turn: u32,
    resume_at: u32,
    blocked_at: Option<u32>,
    failures: u32,
    last_failure: Option<Failure>,
    notices: u32,
    /// Other extensions have had their chance to write, in this streak.
    others_were_asked: bool,
    was_vetoed: bool,
    tried_without_room: bool,
    tried_cache: bool,
}

impl Backoff {
    pub fn count_turn(&mut self) {
        self.turn += 1;
    }

    pub fn note_outcome(&mut self, outcome: &Outcome, others_were_asked: bool) {
        self.others_were_asked |= others_were_asked;
        match outcome {
            Outcome::Compacted(Quality::Sound | Quality::Bad(_)) => *self = Self { turn: self.turn, ..Self::default() },
            Outcome::FailedAhead(Failure::HistoryChanged) => {}
            Outcome::Failed(Failure::HistoryChanged) => self.blocked_at = Some(self.turn),
            Outcome::Failed(failure)
            | Outcome::FailedAhead(failure)
            | Outcome::Compacted(Quality::StandIn(failure)) => {
                self.pause(Some(failure.clone()));
            }
            Outcome::Vetoed => self.pause(None),
            // Whoever stopped an attempt does not want another straight away.
            Outcome::Cancelled => self.blocked_at = Some(self.turn),
            Outcome::TooLittle | Outcome::Withdrawn => {}
        }
    }

    fn pause(&mut self, failure: Option<Failure>) {
        self.resume_at = self.turn + 2u32.saturating_pow(self.failures).min(MAX_PAUSE_TURNS);
        self.failures += 1;
        self.was_vetoed = failure.is_none();
        self.last_failure = failure;
    }

    pub fn allows_attempt(&self) -> bool {
        self.turns_left() == 0 && self.allows_last_resort()
    }

    pub fn allows_last_resort(&self) -> bool {
        !(self.is_blocked_this_turn() || (self.was_vetoed && self.turns_left() > 0))
    }

    /// A compaction was stopped or its history changed, and the model has not answered since.
    pub fn is_blocked_this_turn(&self) -> bool {
        self.blocked_at == Some(self.turn)
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.last_failure.as_ref()
    }

    pub fn turn(&self) -> u32 {
        self.turn
    }

    pub fn turns_left(&self) -> u32 {
        self.resume_at.saturating_sub(self.turn)
    }

    pub fn others_were_asked(&self) -> bool {
        self.others_were_asked
    }

    /// When answers are about to be cut short, one try comes early.
    pub fn has_tried_without_room(&self) -> bool {
        self.tried_without_room || self.was_vetoed
    }

    pub fn note_try(&mut self, is_short_of_room: bool) {
        self.tried_without_room = is_short_of_room;
    }

    pub fn note_request(&mut self, is_cached: bool) {
        self.tried_cache |= is_cached;
    }

    /// The standard request keeps getting no answer, and the cached one has not been tried.
    pub fn fails_uncached(&self) -> bool {
        self.failures >= 2
            && !self.tried_cache
            && matches!(self.last_failure, Some(Failure::Error(_) | Failure::Stalled))
    }

    pub fn was_vetoed(&self) -> bool {
        self.was_vetoed
    }

    /// Nobody waited for these failures, so only a streak that the user has not heard of is worth a word.
    pub fn notice_of_streak(&mut self) -> Option<Retries> {
        let is_due = self.failures >= 3 && self.notices == 0;
        self.notices = if is_due { 3 } else { self.notices };
        is_due.then_some(Retries::Rarer)
    }

    /// What to say of a failure, or none once the user has heard enough about this streak.
    pub fn next_notice(&mut self) -> Option<Retries> {
        self.notices += 1;
        match self.notices {
            1 => Some(Retries::Later),
            3 => Some(Retries::Rarer),
            _ => None,
        }
    }
}
