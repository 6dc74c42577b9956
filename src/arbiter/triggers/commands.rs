//! The compactions that the user shapes: an edit, a redo or an undo of the one in force, a handoff, and a chosen cut.

use crate::moment::{Goal, View};
use crate::past::summary::briefing::handoff_instructions;
use crate::protocol::{Revision, Trigger};
use crate::reasons::{Obstacle, Remark};

/// None of them can begin while anything else is going on.
fn check_free(view: &View, trigger: Trigger, is_compacting: bool) -> Result<(), Remark> {
    if is_compacting {
        Err(Remark::Cannot(trigger, Obstacle::Compacting))
    } else if !view.facts.idle {
        Err(Remark::Cannot(trigger, Obstacle::Running))
    } else {
        Ok(())
    }
}

/// `text` is an edit's summary or a redo's focus.
pub fn revision(view: &View, revision: Revision, text: Option<String>, is_compacting: bool) -> Result<Goal, Remark> {
    let trigger = match revision {
        Revision::Edit => Trigger::Edit,
        Revision::Rewrite => Trigger::Redo,
        Revision::Undo => Trigger::Undo,
    };
    check_free(view, trigger, is_compacting)?;
    if view.history.lineage().top().is_none() {
        return Err(Remark::Cannot(trigger, Obstacle::NoSummary));
    }
    if revision == Revision::Rewrite && view.history.lineage().is_handoff() {
        return Err(Remark::Cannot(trigger, Obstacle::Brief));
    }
    let fit = view.fit(view.model);
    let added = text.as_ref().map_or(0.0, |text| text.len() as f64 / 4.0) - view.context.summary_tokens();
    // An undo holds Pi's trigger back. Above that, an edit would be compacted again at once.
    let (size, room) = match revision {
        Revision::Undo => (view.restored_size(), fit.full()),
        Revision::Edit if added > 0.0 && view.may_compact() => {
            (view.size().best + added, fit.ceiling().min(view.model.pi_trigger()))
        }
        Revision::Edit if added > 0.0 => (view.size().best + added, fit.ceiling()),
        Revision::Edit | Revision::Rewrite => (0.0, f64::INFINITY),
    };
    if size > room {
        return Err(Remark::Cannot(trigger, Obstacle::WouldNotFit { size, room }));
    }
    let instructions = text.filter(|text| !text.trim().is_empty());
    Ok(Goal { revision: Some(revision), instructions, ..Goal::new(view, trigger) })
}

pub fn handoff(view: &View, next_goal: &str, is_compacting: bool) -> Result<Goal, Remark> {
    check_free(view, Trigger::Handoff, is_compacting)?;
    if view.context.message_tokens() == 0.0 {
        return Err(Remark::Cannot(Trigger::Handoff, Obstacle::NoMessages));
    }
    let instructions = Some(handoff_instructions(next_goal));
    Ok(Goal { chosen_cut: Some(view.context.end), instructions, ..Goal::new(view, Trigger::Handoff) })
}

pub fn up_to(view: &View, row: usize, is_compacting: bool) -> Result<Goal, Remark> {
    check_free(view, Trigger::UpToHere, is_compacting)?;
    Ok(Goal { chosen_cut: Some(row), ..Goal::new(view, Trigger::UpToHere) })
}
