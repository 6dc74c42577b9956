//! Pi's first question: compact now, and keep how much?

use super::Arbiter;
use super::remedy::Remedy;
use crate::moment::{Goal, View};
use crate::protocol::{Due, Ending, RowKind, Trigger};

/// More tokens than any context has, and still a safe integer in JavaScript.
const BEYOND_REACH: f64 = 1e15;
/// With this tail Pi finds something to cut wherever anyone could. Our own cut then takes the place of that.
const ANY_CUT: f64 = 1.0;

impl Arbiter {
    /// `has_instructions`: Pi asks for a `/compact` that came with some.
    pub fn due(&self, view: &View, has_instructions: bool) -> Due {
        if self.attempt.as_ref().is_some_and(|attempt| attempt.has_reached_pi()) {
            return Due { is_off: true, reserve: None, keep_recent: Some(ANY_CUT) };
        }
        if has_instructions && view.is_just_compacted_for_idleness() {
            return Due { keep_recent: Some(ANY_CUT), ..Due::default() };
        }
        if !view.settings.rescue {
            return Due { reserve: view.is_just_undone().then_some(-BEYOND_REACH), ..Due::default() };
        }
        let rescue = &self.triggers.rescue;
        let pi_has_cut = view.pi_cut().is_some();
        let has_cut_for = |trigger| self.plan(view, &self.goal_in_pi(view, trigger)).cut().is_some();
        let has_cut = has_cut_for(Trigger::Overflow);
        // Where Pi has no cut of its own, its trigger can wait for a better one than `/compact` would take.
        let is_worthwhile = has_cut && (pi_has_cut || (view.has_own_tail() && has_cut_for(Trigger::Pi)));
        // Pi's default reserve can be most of a small window. There our own count decides.
        let is_early =
            view.model.pi_trigger() > view.model.stock_trigger() && view.size().low <= view.model.pi_trigger();
        let is_wanted = is_worthwhile && !is_early && !self.suspends_pis_trigger(view);
        let keep_recent = match (pi_has_cut, has_cut) {
            _ if view.is_just_compacted() => BEYOND_REACH,
            // One odd refusal, of a context in which Pi sees nothing to cut, proves nothing.
            (false, true) if !rescue.needs(Remedy::Repeat) => ANY_CUT,
            _ => view.model.stock_keep_recent(),
        };
        Due {
            is_off: rescue.needs(Remedy::RepeatAlone)
                || (ends_in_false_overflow(view) && view.size().best <= view.model.pi_trigger()),
            reserve: Some(if is_wanted { view.model.reserve } else { -BEYOND_REACH }),
            keep_recent: Some(keep_recent),
        }
    }

    /// Any saving will do. Pi's cut is the one to keep, unless its tail does not suit or a summary was made for another.
    pub(super) fn goal_in_pi(&self, view: &View, trigger: Trigger) -> Goal {
        let preferred_cut = if view.has_own_tail() || self.job.exists() { None } else { view.pi_cut() };
        Goal { preferred_cut, ..self.triggers.goal(view, trigger) }
    }

    /// Pi's trigger does not fire in a run that is being stopped, straight after an undo, or to take a fresh answer.
    /// It waits out the back-off, once any other extension has had its chance to write.
    fn suspends_pis_trigger(&self, view: &View) -> bool {
        let is_last_resort = self.triggers.must_compact(view) && !self.backoff.was_vetoed();
        let others_had_a_turn = self.backoff.others_were_asked() || !view.facts.others_listen;
        let can_wait = !view.is_short_of_room() || self.backoff.has_tried_without_room();
        let is_backing_off = self.backoff.turns_left() > 0 && others_had_a_turn && can_wait;
        self.is_stopped
            || view.is_just_undone()
            || self.takes_fresh_answer(view, || self.goal_in_pi(view, Trigger::Pi))
            || (others_had_a_turn && self.retries_ahead(view))
            || ((is_backing_off || self.job.is_stalled(view)) && !is_last_resort)
    }
}

fn ends_in_false_overflow(view: &View) -> bool {
    let last = view.context.cells.iter().rfind(|cell| cell.is_visible() && cell.kind == RowKind::Assistant);
    last.is_some_and(|cell| view.history.entries()[cell.index].row.failure == Some(Ending::FalseOverflow))
}
