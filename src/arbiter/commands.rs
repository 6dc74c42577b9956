//! Begins the compactions that the user shapes, and takes a handoff's brief back from their editor.

use super::Arbiter;
use super::attempt::{Phase, Waiter};
use super::output::Now;
use super::triggers::commands;
use crate::moment::Goal;
use crate::protocol::{Action, Revision, Verdict};
use crate::reasons::{Failure, Outcome, Remark};

impl Arbiter {
    pub(super) fn revise(&mut self, now: &mut Now, revision: Revision, text: Option<String>) -> Verdict {
        match commands::revision(&now.view, revision, text, self.attempt.is_some()) {
            Ok(Goal { revision: Some(Revision::Edit), instructions: None, .. }) => Verdict::Pass,
            Ok(goal) => {
                now.add(self.job.discard());
                self.obey(now, Ok(goal))
            }
            refusal => self.obey(now, refusal),
        }
    }

    pub(super) fn hand_off(&mut self, now: &mut Now, next_goal: &str) -> Verdict {
        self.obey(now, commands::handoff(&now.view, next_goal, self.attempt.is_some()))
    }

    pub(super) fn compact_up_to(&mut self, now: &mut Now, row: usize) -> Verdict {
        self.obey(now, commands::up_to(&now.view, row, self.attempt.is_some()))
    }

    fn obey(&mut self, now: &mut Now, goal: Result<Goal, Remark>) -> Verdict {
        match goal {
            Ok(goal) => {
                self.begin(now, goal, Waiter::Caller);
                Verdict::Pass
            }
            Err(refusal) => {
                now.say(refusal);
                Verdict::Cancel
            }
        }
    }

    /// `Cancel` says that the text was not used, since the handoff has ended meanwhile.
    pub(super) fn brief_reviewed(&mut self, now: &mut Now, text: Option<String>) -> Verdict {
        let Some(attempt) = &mut self.attempt else { return Verdict::Cancel };
        let Phase::Reviewing { since, basis } = attempt.phase else { return Verdict::Cancel };
        // Reading is no waiting.
        attempt.since += now.view.facts.now - since;
        if !now.view.history.is_unchanged(basis, attempt.goal.chosen_cut.unwrap_or_default()) {
            self.finish(now, Outcome::Failed(Failure::HistoryChanged));
            return Verdict::Cancel;
        }
        if let Some(text) = text
            && let Some((brief, cut)) = attempt.summary.take()
        {
            let commit = attempt.hand_over(&now.view, cut, Some(brief.reviewed(text)), None);
            now.act(Action::Append { commit });
        } else {
            self.finish(now, Outcome::Cancelled);
        }
        Verdict::Pass
    }
}
