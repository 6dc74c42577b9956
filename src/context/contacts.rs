//! Which models have been sent this branch's conversation, and which of them have answered.

use crate::protocol::{Model, Row, RowKind};
use rustc_hash::FxHashMap;

/// Each map holds the models that were asked, and whether they have answered.
#[derive(Clone, Debug, Default)]
pub struct Contacts {
    by_author: FxHashMap<String, bool>,
    /// A router is known only as the model that was selected at the time.
    by_selection: FxHashMap<String, bool>,
    selected: Option<String>,
}

impl Contacts {
    pub(super) fn note(&mut self, row: &Row) {
        match row.kind {
            RowKind::ModelChange => self.selected.clone_from(&row.model),
            RowKind::Assistant => {
                for (map, model) in [(&mut self.by_author, &row.model), (&mut self.by_selection, &self.selected)] {
                    if let Some(model) = model {
                        *map.entry(model.clone()).or_default() |= row.failure.is_none();
                    }
                }
            }
            _ => {}
        }
    }

    fn of(&self, model: &Model) -> Option<bool> {
        let map = if model.is_router == Some(true) { &self.by_selection } else { &self.by_author };
        map.get(&model.key).copied()
    }

    pub fn was_asked(&self, model: &Model) -> bool {
        self.of(model).is_some()
    }

    pub fn has_answered(&self, model: &Model) -> bool {
        self.of(model) == Some(true)
    }
}
