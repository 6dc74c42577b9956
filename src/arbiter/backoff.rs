//! Spaces out attempts after failures, counted in turns so that a broken provider cannot run up a bill.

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
    owes_notice: bool,
    stale_in_a_row: u32,
    has_ever_failed: bool,
}

impl Backoff {
    pub fn count_turn(&mut self) {
        self.turn += 1;
    }

    pub fn fail(&mut self) {
        self.resume_at = self.turn + 2u32.saturating_pow(self.failures).min(MAX_PAUSE_TURNS);
        self.failures += 1;
        self.has_ever_failed = true;
        self.stop_here();
    }

    /// No other attempt before the next turn.
    pub fn stop_here(&mut self) {
        self.stopped_at = Some(self.turn);
    }

    /// A bad summary that Pi wrote and we could not stop.
    pub fn distrust(&mut self) {
        self.has_ever_failed = true;
    }

    pub fn went_stale(&mut self) {
        self.stale_in_a_row += 1;
    }

    pub fn succeed(&mut self) {
        *self = Self { turn: self.turn, has_ever_failed: self.has_ever_failed, ..Self::default() };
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

    /// Pi will show this attempt as merely cancelled if it fails, so the cause must be told.
    pub fn owe_notice(&mut self) {
        self.owes_notice = true;
    }

    /// What to add to the report of a failure, or none once the user has heard enough about this streak.
    pub fn next_notice(&mut self) -> Option<&'static str> {
        self.notices += 1;
        let is_owed = std::mem::take(&mut self.owes_notice);
        match self.notices {
            1 => Some("A later turn will try again."),
            3 => Some("It keeps failing, so further attempts will be rarer and silent. /compact tries at once."),
            _ => is_owed.then_some(""),
        }
    }
}
