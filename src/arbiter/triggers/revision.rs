//! The user's edit, redo and undo of the compaction in force.

use crate::moment::{Goal, View};
use crate::protocol::{Revision, Trigger};
use crate::reasons::{Obstacle, Remark};

/// The goal of a revision, or why there can be none. `text` is an edit's summary or a redo's focus.
pub fn goal(view: &View, revision: Revision, text: Option<String>, is_busy: bool) -> Result<Goal, Remark> {
    let trigger = match revision {
        Revision::Edit => Trigger::Edit,
        Revision::Rewrite => Trigger::Redo,
        Revision::Undo => Trigger::Undo,
    };
    let refuse = |obstacle| Err(Remark::CannotRevise(trigger, obstacle));
    let size = match trigger {
        _ if is_busy => return refuse(Obstacle::Compacting),
        _ if !view.facts.idle => return refuse(Obstacle::Running),
        _ if view.history.lineage().top().is_none() => return refuse(Obstacle::NoSummary),
        Trigger::Undo => view.restored_size(),
        Trigger::Edit => {
            let added = text.as_ref().map_or(0.0, |text| text.len() as f64 / 4.0) - view.context.summary_tokens();
            if added > 0.0 { view.context.size + added } else { 0.0 }
        }
        _ => 0.0,
    };
    let fit = view.fit(view.model);
    // An undo holds Pi's trigger back. Above that, an edit would be compacted again at once.
    let room = match trigger {
        Trigger::Undo => fit.full(),
        _ if view.may_compact() => fit.ceiling().min(view.model.pi_trigger()),
        _ => fit.ceiling(),
    };
    if size > room.max(0.0) {
        return refuse(Obstacle::WouldNotFit { size, room });
    }
    let instructions = text.filter(|text| !text.trim().is_empty());
    Ok(Goal { revision: Some(revision), instructions, ..Goal::new(view, trigger) })
}
