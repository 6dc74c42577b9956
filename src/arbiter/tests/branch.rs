//! The session as it really is: what Pi stores, and what a provider would count.

use crate::protocol::{Revision, Row, RowKind};

pub const OVERHEAD: f64 = 2000.0;
/// Real tokens per estimated one.
pub const RATIO: f64 = 1.25;

#[derive(Default)]
pub struct Branch {
    pub rows: Vec<Row>,
    /// The rows as edits have left them.
    pub edited: Vec<Row>,
}

impl Branch {
    pub fn index_of(&self, id: Option<&String>) -> Option<usize> {
        self.rows.iter().rposition(|row| Some(&row.id) == id)
    }

    pub fn push(&mut self, row: Row) {
        if let Some(target) = self.index_of(row.target.as_ref())
            && matches!(row.kind, RowKind::Replacement | RowKind::Omission)
        {
            let target = &mut self.edited[target];
            target.estimate = row.estimate;
            target.digest = row.digest;
            target.kind = if row.kind == RowKind::Omission { RowKind::Other } else { target.kind };
        }
        self.edited.push(row.clone());
        self.rows.push(row);
    }

    pub fn keep(&mut self, rows: usize) {
        std::mem::take(self).rows.into_iter().take(rows).for_each(|row| self.push(row));
    }

    pub fn compaction(&self) -> Option<usize> {
        self.rows.iter().rposition(|row| row.kind.is_compaction())
    }

    pub fn kept_by(&self, compaction: Option<usize>) -> usize {
        compaction.map_or(0, |at| self.index_of(self.rows[at].target.as_ref()).unwrap_or(at))
    }

    pub fn first_kept(&self) -> usize {
        self.kept_by(self.compaction())
    }

    /// The compactions in force, oldest first, each as it was last written.
    pub fn in_force(&self) -> Vec<usize> {
        let mut stack = Vec::new();
        for (index, row) in self.rows.iter().enumerate().filter(|(_, row)| row.kind.is_compaction()) {
            stack.truncate(stack.len().saturating_sub(usize::from(row.revision.is_some())));
            if row.revision != Some(Revision::Undo) {
                stack.push(index);
            }
        }
        stack
    }

    pub fn size(&self) -> f64 {
        let is_sent = |row: &&Row| row.kind.is_message() && row.kind != RowKind::System;
        let summary = self.compaction().map_or(0.0, |at| self.rows[at].estimate * RATIO);
        OVERHEAD
            + summary
            + self.edited[self.first_kept()..].iter().filter(is_sent).map(|row| row.estimate * RATIO).sum::<f64>()
    }
}
