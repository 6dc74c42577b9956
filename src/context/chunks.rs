//! Splits the span before a cut into summary requests that fit, to be folded in order.

use super::{Cell, Context};
use crate::protocol::Slice;

/// A 1M-token history on a 32k model takes about 65 parts.
pub const MAX_PARTS: usize = 256;

/// How far a fold has read: the cells before `index` whole, and `offset` units of that one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bookmark {
    pub index: usize,
    pub offset: f64,
    /// Units read of an earlier summary that is too large to hand over whole.
    pub summary_offset: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    pub slices: Vec<Slice>,
    pub tokens: f64,
    pub next: Bookmark,
}

impl Bookmark {
    pub fn has_reached(&self, cut: usize) -> bool {
        self.summary_offset.is_none() && self.index >= cut
    }
}

/// The digest of the cells in `from..cut`, in tokens.
pub fn digest_tokens(context: &Context, from: usize, cut: usize) -> f64 {
    span(context, from, cut).map(|cell| cell.digest_tokens).sum()
}

pub fn slice_tokens(context: &Context, slices: &[Slice]) -> f64 {
    let tokens = |slice: &Slice| {
        let cell = context.cells.get(context.position(slice.row as usize))?;
        Some((slice.to - slice.from) * cell.digest_tokens / cell.digest.max(1.0))
    };
    slices.iter().filter_map(tokens).sum()
}

/// The chunks from `from` to `cut`, each within `budget` tokens. None when they would be more than `MAX_PARTS`.
pub fn plan(context: &Context, mut from: Bookmark, cut: usize, budget: f64) -> Option<Vec<Chunk>> {
    let mut chunks = Vec::new();
    while !from.has_reached(cut) {
        if chunks.len() == MAX_PARTS {
            return None;
        }
        let chunk = fill(context, from, cut, budget);
        from = chunk.next;
        chunks.push(chunk);
    }
    Some(chunks)
}

fn span(context: &Context, from: usize, cut: usize) -> impl Iterator<Item = &Cell> {
    let cells = context.cells[context.position(from)..].iter().take_while(move |cell| cell.index < cut);
    cells.filter(|cell| cell.is_visible() && cell.digest > 0.0)
}

fn fill(context: &Context, from: Bookmark, cut: usize, budget: f64) -> Chunk {
    let mut chunk = Chunk { slices: Vec::new(), tokens: 0.0, next: Bookmark { index: cut, ..Bookmark::default() } };
    if let Some((summary, offset)) = context.summary.zip(from.summary_offset)
        && let Some(stopped) = chunk.read(&summary, offset, budget)
    {
        chunk.next = Bookmark { summary_offset: Some(stopped), ..from };
        return chunk;
    }
    for cell in span(context, from.index, cut) {
        if let Some(offset) = chunk.read(cell, if cell.index == from.index { from.offset } else { 0.0 }, budget) {
            chunk.next = Bookmark { index: cell.index, offset, summary_offset: None };
            break;
        }
    }
    chunk
}

impl Chunk {
    /// Reads `cell` from `offset` on. Returns where it had to stop, if before the end.
    fn read(&mut self, cell: &Cell, offset: f64, budget: f64) -> Option<f64> {
        let Some(ends) = cell.ends else { return self.read_span(cell, offset, cell.digest, budget) };
        let stopped = (offset < ends).then(|| self.read_span(cell, offset, ends, budget)).flatten();
        stopped.or_else(|| self.read_span(cell, offset.max(cell.digest - ends), cell.digest, budget))
    }

    fn read_span(&mut self, cell: &Cell, offset: f64, end: f64, budget: f64) -> Option<f64> {
        let density = cell.digest_tokens / cell.digest;
        let room = ((budget - self.tokens) / density).floor();
        let fits = end - offset <= room;
        // Split a message only when it would not fit a chunk of its own.
        if !fits && !self.slices.is_empty() && (cell.digest_tokens <= budget || room < 1.0) {
            return Some(offset);
        }
        let to = if fits { end } else { offset + room.max(1.0) };
        self.slices.push(Slice { row: cell.index as u32, from: offset, to });
        self.tokens += (to - offset) * density;
        (to < end).then_some(to)
    }
}
