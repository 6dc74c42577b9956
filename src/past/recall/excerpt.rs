//! Lays hits out within a budget: one block for each entry, and the best hits with the lines around them.

use super::search::Hit;
use crate::protocol::PastEntry;
use crate::text::{counted, head, tail};
use std::ops::Range;

/// The share of the room that goes to bare hits before any is given the lines around it.
const BARE_SHARE: f64 = 0.4;
const BEST_HITS: usize = 5;
const LINKED_BLOCKS: usize = 3;
/// Lines before and after a hit: as wanted, and as a second choice when that does not fit.
const REACHES: [(usize, usize); 2] = [(3, 8), (1, 3)];
/// What a very long line counts for.
const LINE_BYTES: usize = 120;
/// Fewer lines that differ only in their numbers are likelier facts than noise.
const FOLD_FROM: usize = 5;

#[derive(Clone)]
struct Block<'a> {
    entry: &'a PastEntry,
    /// The pieces that matched, each with the number of lookalikes in the entry that it stands for.
    anchors: Vec<(Range<usize>, usize)>,
    surroundings: Vec<Range<usize>>,
    text: String,
}

pub struct Layout<'a, F> {
    blocks: Vec<Block<'a>>,
    /// Gives a block its heading and makes its lines safe. For the best blocks it also gets where the best hit starts.
    frame: F,
}

impl<'a, F: Fn(&PastEntry, &str, Option<usize>) -> String> Layout<'a, F> {
    /// Returns the blocks, and whether any hit was left out.
    pub fn of(hits: &[Hit<'a>], room: usize, frame: F) -> (Vec<String>, bool) {
        let mut layout = Self { blocks: Vec::new(), frame };
        let bare_room = (room as f64 * BARE_SHARE) as usize;
        let mut shown = 0;
        while hits.get(shown).is_some_and(|hit| layout.show(hit, if shown == 0 { room } else { bare_room })) {
            shown += 1;
        }
        for (rank, hit) in hits.iter().enumerate().take(BEST_HITS) {
            if rank == shown && layout.show(hit, room) {
                shown += 1;
            }
            layout.surround(hit, room);
        }
        while hits.get(shown).is_some_and(|hit| layout.show(hit, room)) {
            shown += 1;
        }
        hits.iter().take(shown).skip(BEST_HITS).for_each(|hit| layout.surround(hit, room));
        (layout.blocks.into_iter().map(|block| block.text).collect(), shown < hits.len())
    }

    fn show(&mut self, hit: &Hit<'a>, room: usize) -> bool {
        self.change(hit.entry, room, |block| {
            for piece in std::iter::once(&hit.best).chain(&hit.pieces) {
                block.anchor(piece);
            }
        })
    }

    fn surround(&mut self, hit: &Hit<'a>, room: usize) {
        let is_anchored = |block: &Block| block.is_of(hit.entry) && block.anchors.iter().any(|(at, _)| *at == hit.best);
        if self.blocks.iter().any(is_anchored) {
            REACHES.into_iter().any(|reach| {
                self.change(hit.entry, room, |block| block.surroundings.push(around(&hit.entry.text, &hit.best, reach)))
            });
        }
    }

    /// Keeps the change only if everything still fits.
    fn change(&mut self, entry: &'a PastEntry, room: usize, change: impl FnOnce(&mut Block<'a>)) -> bool {
        let position = self.blocks.iter().position(|block| block.is_of(entry));
        let fresh = || Block { entry, anchors: Vec::new(), surroundings: Vec::new(), text: String::new() };
        let mut block = position.map_or_else(fresh, |position| self.blocks[position].clone());
        let others = self.blocks.iter().map(|other| other.text.len() + 2).sum::<usize>() - block.text.len();
        change(&mut block);
        let is_linked = position.unwrap_or(self.blocks.len()) < LINKED_BLOCKS;
        let best = if is_linked { block.anchors.first() } else { None };
        block.text = (self.frame)(entry, &block.lines(), best.map(|(at, _)| at.start));
        if others + block.text.len() > room {
            return false;
        }
        match position {
            Some(position) => self.blocks[position] = block,
            None => self.blocks.push(block),
        }
        true
    }
}

impl Block<'_> {
    fn is_of(&self, entry: &PastEntry) -> bool {
        std::ptr::eq(self.entry, entry)
    }

    fn anchor(&mut self, piece: &Range<usize>) {
        let text = &self.entry.text;
        let line = &text[piece.clone()];
        let stands_for_it =
            |(at, folded): &(Range<usize>, usize)| at == piece || (*folded > 0 && look_alike(&text[at.clone()], line));
        if !self.anchors.iter().any(stands_for_it) {
            let alike = text.lines().filter(|other| look_alike(other, line)).count();
            self.anchors.push((piece.clone(), if alike >= FOLD_FROM { alike - 1 } else { 0 }));
        }
    }

    /// Starts with the offset of the first line, and gives the offset again after each gap.
    fn lines(&self) -> String {
        let text = &self.entry.text;
        let mut ranges: Vec<_> = self.anchors.iter().map(|(at, _)| at).chain(&self.surroundings).cloned().collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, merged| {
            let touches = next.start <= merged.end + 1;
            merged.end = merged.end.max(if touches { next.end } else { 0 });
            touches
        });
        let mut shown = String::new();
        let mut counted_to = 0;
        let mut offset = 0;
        for range in ranges {
            offset += text[counted_to..range.start].chars().count();
            counted_to = range.start;
            let is_surrounded = self.surroundings.iter().any(|lines| range.contains(&lines.start));
            match (shown.is_empty(), is_surrounded) {
                (true, _) => shown += &format!("offset={offset}"),
                (false, true) => shown += &format!("\n… offset={offset}"),
                (false, false) => shown += "\n…",
            }
            self.push_lines(range, &mut shown);
        }
        shown
    }

    fn push_lines(&self, range: Range<usize>, shown: &mut String) {
        let mut start = range.start;
        let with_anchor = |line| {
            let line: &str = line;
            let own = start..=start + line.len();
            start += line.len() + 1;
            (line, self.anchors.iter().find(|(at, _)| own.contains(&at.start)).map(|&(_, folded)| folded))
        };
        let lines: Vec<(&str, Option<usize>)> = self.entry.text[range].split('\n').map(with_anchor).collect();
        for run in lines.chunk_by(|a, b| look_alike(a.0, b.0)) {
            let folded_anchor = run.iter().find_map(|&(line, folded)| Some((line, folded.filter(|&n| n > 0)?)));
            match folded_anchor.or((run.len() >= FOLD_FROM).then_some((run[0].0, run.len() - 1))) {
                Some((line, others)) => {
                    *shown += &format!("\n  {}\n[and {} like it]", line.trim_end(), counted(others, "line"))
                }
                None => run.iter().for_each(|(line, _)| shown.extend(["\n  ", line.trim_end()])),
            }
        }
    }
}

/// The same words, whatever the numbers. Lines with no words, such as a table of figures, are never alike.
fn look_alike(a: &str, b: &str) -> bool {
    fn shape(line: &str) -> impl Iterator<Item = u8> {
        line.bytes().filter(|byte| !byte.is_ascii_digit() && !byte.is_ascii_whitespace())
    }
    shape(a).eq(shape(b)) && a.contains(char::is_alphabetic)
}

fn around(text: &str, piece: &Range<usize>, (before, after): (usize, usize)) -> Range<usize> {
    let above = tail(&text[..piece.start], before * LINE_BYTES);
    let below = head(&text[piece.end..], after * LINE_BYTES);
    // A line that the limit in bytes has cut is left out, unless it is the piece's own.
    let first_break = above.rmatch_indices('\n').take(before + 1).last();
    let last_break = below.match_indices('\n').take(after + 1).last();
    let starts_text = above.len() == piece.start && above.matches('\n').count() <= before;
    let ends_text = piece.end + below.len() == text.len() && below.matches('\n').count() <= after;
    let above = if starts_text { above } else { first_break.map_or(above, |(at, _)| &above[at + 1..]) };
    let below = if ends_text { below } else { last_break.map_or(below, |(at, _)| &below[..at]) };
    piece.start - above.len()..piece.end + below.trim_end().len()
}
