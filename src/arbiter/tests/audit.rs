//! Checks the invariants of docs/architecture.md against its own books, never against the arbiter's.

use crate::protocol::{Commit, Part, Row, RowKind};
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

fn has_text(row: &Row) -> bool {
    row.kind.is_message() && row.digest > 0.0
}

impl Audit {
    pub fn requested(&mut self, part: &Part, rows: &[Row], first_kept: usize, window: f64) {
        assert!(self.live.replace(part.clone()).is_none(), "1: two summary requests at once");
        let fresh = Source {
            read: (first_kept, 0.0),
            rewrites_seen: self.rewrites.len(),
            instructions: part.instructions.clone(),
        };
        let mut source = part.so_far.as_ref().map_or(fresh, |so_far| self.sources[so_far].clone());
        assert_eq!(source.instructions, part.instructions, "2: the instructions changed within a fold");
        self.assert_unchanged(&source, source.read.0 + usize::from(source.read.1 > 0.0));
        source.rewrites_seen = self.rewrites.len();
        for slice in &part.slices {
            let row = slice.row as usize;
            let is_next = row >= source.read.0 && !rows[source.read.0..row].iter().any(has_text);
            assert!(is_next && slice.from == source.read.1, "5: {slice:?} does not follow {:?}", source.read);
            source.read = if slice.to < rows[row].digest { (row, slice.to) } else { (row + 1, 0.0) };
        }
        assert!(part.slices.iter().map(|slice| slice.to - slice.from).sum::<f64>() / 4.0 < window, "5: over budget");
        if part.cached {
            source.read = (rows.iter().rposition(|row| row.reply.is_some()).unwrap(), 0.0);
        }
        self.in_flight = Some(source);
    }

    pub fn accepted(&mut self, part: &Part) {
        self.sources.insert(summary_text(part), self.in_flight.take().unwrap());
    }

    /// Returns the index of the first kept row.
    pub fn committed(&mut self, commit: &Commit, rows: &[Row], first_kept: usize, instructions: bool) -> usize {
        let source = self.sources.remove(&commit.summary).expect("2: a refused, aborted or repeated result");
        let find = |id: &String| rows.iter().position(|row| row.id == *id).expect("3: an unknown entry");
        let cut = commit.first_kept_id.as_ref().map_or(rows.len(), find);
        self.assert_unchanged(&source, cut.min(source.read.0));
        assert!(!instructions || source.instructions.is_some(), "2: instructions were not seen");
        let first = rows[cut..].iter().find(|row| matches!(row.kind, RowKind::Assistant | RowKind::ToolResult));
        assert!(cut >= first_kept && first.is_none_or(|row| row.kind == RowKind::Assistant), "3: a bad cut");
        assert!(!rows[source.read.0.min(cut)..cut].iter().any(has_text), "5: rows were neither read nor kept");
        cut
    }

    fn assert_unchanged(&self, source: &Source, end: usize) {
        assert!(self.rewrites[source.rewrites_seen..].iter().all(|&row| row > 0 && row >= end), "2: a stale summary");
    }
}
