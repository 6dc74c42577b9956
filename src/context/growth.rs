//! How fast the context has been growing.

use super::{Cell, Context};
use crate::protocol::RowKind;
use std::ops::Range;

impl Context {
    /// The most that the context had recently grown within any stretch of `span_ms`.
    pub fn peak_growth(&self, span_ms: f64) -> f64 {
        let steps: Vec<(f64, f64)> = self.recent(0..self.end).iter().map(|cell| (cell.at, cell.tokens)).collect();
        growths(&steps, span_ms).fold(0.0, f64::max)
    }

    /// The same for nine stretches in ten, among the entries of `indices`. One burst alone says nothing of the next.
    pub fn usual_growth(&self, span_ms: f64, indices: Range<usize>) -> f64 {
        let turns = self.recent(indices).chunk_by(|_, next| next.kind != RowKind::Assistant);
        let step = |turn: &[Cell]| (turn[turn.len() - 1].at, turn.iter().map(|cell| cell.tokens).sum());
        let mut steps: Vec<(f64, f64)> = turns.map(step).collect();
        let second_largest = nth_largest(steps.iter().map(|&(_, tokens)| tokens), 1);
        steps.iter_mut().for_each(|(_, tokens)| *tokens = tokens.min(second_largest));
        nth_largest(growths(&steps, span_ms), steps.len() / 10)
    }

    fn recent(&self, indices: Range<usize>) -> &[Cell] {
        const RECENT_CELLS: usize = 400;
        let end = self.position(indices.end);
        &self.cells[self.position(indices.start).clamp(end.saturating_sub(RECENT_CELLS), end)..end]
    }
}

/// For each step, given as its time and its tokens, the sum of those up to `span_ms` before it.
fn growths(steps: &[(f64, f64)], span_ms: f64) -> impl Iterator<Item = f64> {
    let mut first = 0;
    let mut sum = 0.0;
    steps.iter().enumerate().map(move |(position, &(at, tokens))| {
        sum += tokens;
        while first < position && at - steps[first].0 > span_ms {
            sum -= steps[first].1;
            first += 1;
        }
        sum
    })
}

fn nth_largest(values: impl Iterator<Item = f64>, rank: usize) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(|a, b| b.total_cmp(a));
    values.get(rank).copied().unwrap_or(0.0)
}
