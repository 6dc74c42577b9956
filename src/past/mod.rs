//! The text of the branch, and all that reads it: the record, recall, and what is said of a summary.
//!
//! The host feeds one store, oldest first, and takes its end back when something there has changed. Readers run off
//! the JavaScript thread, on a snapshot that shares the store's entries.

mod names;
pub mod recall;
pub mod record;
pub mod removal;
pub mod summary;

use crate::protocol::{PastEntry, Role, Sight};
use std::sync::Arc;

pub type Entries = [Arc<PastEntry>];

/// A clone is a snapshot.
#[derive(Clone, Debug, Default)]
pub struct Store {
    entries: Vec<Arc<PastEntry>>,
}

impl Store {
    /// Replaces everything from `row` on.
    pub fn feed(&mut self, row: u32, entries: Vec<PastEntry>) {
        self.entries.truncate(self.position(row));
        self.entries.extend(entries.into_iter().map(|mut entry| {
            entry.text.shrink_to_fit();
            Arc::new(entry)
        }));
    }

    fn position(&self, row: u32) -> usize {
        self.entries.partition_point(|entry| entry.row < row)
    }

    pub fn all(&self) -> &Entries {
        &self.entries
    }

    pub fn in_context(&self, sight: Option<Sight>) -> Vec<&PastEntry> {
        let entries = self.entries.iter().map(|entry| &**entry);
        entries.filter(|entry| sight.is_some_and(|sight| entry.is_in_context(sight))).collect()
    }

    /// Those of the rows `from..to`.
    pub fn between(&self, from: u32, to: u32) -> &Entries {
        &self.entries[self.position(from.min(to))..self.position(to)]
    }
}

impl PastEntry {
    /// What its author wrote, without the arguments of calls, attached files or a skill's text.
    pub fn words(&self) -> &str {
        match (&self.typed, self.call_starts.as_deref()) {
            (Some(typed), _) => typed,
            (None, Some([first_call, ..])) => self.text.get(..*first_call as usize).unwrap_or_default(),
            _ => &self.text,
        }
    }

    pub fn is_in_context(&self, sight: Sight) -> bool {
        match self.role {
            _ if self.absence.is_some() => false,
            Role::Compaction => Some(self.row) == sight.compaction_row,
            _ => self.row >= sight.first_kept_row,
        }
    }
}
