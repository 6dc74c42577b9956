//! Which models have been sent this branch's conversation.

use crate::protocol::{Model, Row, RowKind};
use rustc_hash::FxHashSet;

#[derive(Clone, Debug, Default)]
pub struct Contacts {
    by_author: FxHashSet<String>,
    /// A router is known only as the model that was selected at the time.
    by_selection: FxHashSet<String>,
    selected: Option<String>,
}

impl Contacts {
    pub(super) fn note(&mut self, row: &Row) {
        match row.kind {
            RowKind::ModelChange => self.selected.clone_from(&row.model),
            RowKind::Assistant => {
                self.by_author.extend(row.model.clone());
                self.by_selection.extend(self.selected.clone());
            }
            _ => {}
        }
    }

    pub fn was_asked(&self, model: &Model) -> bool {
        let asked = if model.is_router == Some(true) { &self.by_selection } else { &self.by_author };
        asked.contains(&model.key)
    }
}
