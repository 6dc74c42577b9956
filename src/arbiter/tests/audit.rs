//! Checks the invariants of docs/architecture.md against its own books, never against the arbiter's.

use super::branch::Branch;
use crate::protocol::{Commit, Part, Revision, Row, RowKind};
use std::collections::{HashMap, HashSet};

/// What went into a summary.
#[derive(Clone, Debug)]
struct Source {
    /// The row and offset up to which it has read.
    read: (usize, f64),
    rewrites_seen: usize,
    instructions: Option<String>,
}

#[derive(Default)]
pub struct Audit {
    pub live: Option<Part>,
    /// For each change other than an append, the first row that it touched.
    pub rewrites: Vec<usize>,
    /// Continuations that may still be sent.
    pub continuations: HashSet<String>,
    sources: HashMap<String, Source>,
    in_flight: Option<Source>,
}

pub fn summary_text(part: &Part) -> String {
    format!("Summary {}", part.id)
}

pub fn has_text(row: &Row) -> bool {
    row.kind.is_message() && row.digest > 0.0
}

impl Audit {
    pub fn requested(&mut self, part: &Part, branch: &Branch, window: f64) {
        assert!(self.live.replace(part.clone()).is_none(), "1: two summary requests at once");
        let rows = &branch.edited;
        let previous = part.previous_row.map(|row| row as usize);
        let builds_on = if part.cached { branch.compaction() } else { previous };
        assert!(builds_on.is_none_or(|row| rows[row].is_provisional != Some(true)), "5: it builds on a stand-in");
        let fresh = Source {
            read: (branch.kept_by(previous), 0.0),
            rewrites_seen: self.rewrites.len(),
            instructions: part.instructions.clone(),
        };
        let mut source = part.so_far.as_ref().map_or(fresh, |so_far| self.sources[so_far].clone());
        assert_eq!(source.instructions, part.instructions, "2: the instructions changed within a fold");
        self.assert_unchanged(&source, source.read.0 + usize::from(source.read.1 > 0.0));
        source.rewrites_seen = self.rewrites.len();
        for slice in &part.slices {
            let row = slice.row as usize;
            // A summary that is too large to hand over whole is read first.
            if rows[row].kind.is_compaction() {
                source.read = (branch.kept_by(Some(row)), 0.0);
                continue;
            }
            let is_next = row >= source.read.0 && !rows[source.read.0..row].iter().any(has_text);
            // The middle of a giant is left out. None is smaller than four of the smallest windows.
            let skips_middle = rows[row].estimate > 40_000.0 && source.read.1 > 0.0 && slice.from > source.read.1;
            assert!(is_next && (slice.from == source.read.1 || skips_middle), "5: {slice:?} after {:?}", source.read);
            source.read = if slice.to < rows[row].digest { (row, slice.to) } else { (row + 1, 0.0) };
        }
        assert!(part.slices.iter().map(|slice| slice.to - slice.from).sum::<f64>() / 4.0 < window, "5: over budget");
        if part.cached {
            source.read = (rows.iter().rposition(|row| row.reply.is_some()).unwrap(), 0.0);
        }
        if let Some(span) = part.instant {
            source.read = (span.cut_row as usize, 0.0);
        }
        self.in_flight = Some(source);
    }

    pub fn accepted(&mut self, part: &Part) {
        self.sources.insert(summary_text(part), self.in_flight.take().unwrap());
    }

    /// Returns the index of the first kept row.
    pub fn committed(&mut self, commit: &Commit, branch: &Branch, instructions: bool) -> usize {
        let rows = &branch.edited;
        let find = |id| branch.index_of(Some(id)).expect("3: an unknown entry");
        let cut = commit.first_kept_id.as_ref().map_or(rows.len(), find);
        let is_same_cut = |other: usize| !rows[other.min(cut)..other.max(cut)].iter().any(has_text);
        match commit.revision {
            None => {
                let first = rows[cut..].iter().find(|row| matches!(row.kind, RowKind::Assistant | RowKind::ToolResult));
                assert!(
                    cut >= branch.first_kept() && first.is_none_or(|row| row.kind == RowKind::Assistant),
                    "3: a bad cut"
                );
            }
            Some(Revision::Edit | Revision::Rewrite) => assert!(is_same_cut(branch.first_kept()), "3: the cut moved"),
            Some(Revision::Undo) => {
                let beneath = branch.in_force().into_iter().rev().nth(1);
                assert!(is_same_cut(branch.kept_by(beneath)), "3: not what the last compaction removed");
                assert_eq!(beneath.is_some(), commit.restored_row.is_some(), "3: not the summary beneath");
            }
        }
        if commit.revision.is_none_or(|revision| revision == Revision::Rewrite) {
            let source = self.sources.remove(&commit.summary).expect("2: a refused, aborted or repeated result");
            self.assert_unchanged(&source, source.read.0);
            assert!(!instructions || source.instructions.is_some(), "2: instructions were not seen");
            assert!(!rows[source.read.0.min(cut)..cut].iter().any(has_text), "5: rows were neither read nor kept");
        }
        cut
    }

    fn assert_unchanged(&self, source: &Source, end: usize) {
        assert!(self.rewrites[source.rewrites_seen..].iter().all(|&row| row > 0 && row >= end), "2: a stale summary");
    }
}
