//! Which passages hold which terms, in about three bytes for each pair.

use super::terms::Term;

/// Pairs take eight bytes until they are packed, so few of them wait.
const MOST_WAITING: usize = 1 << 18;

#[derive(Debug, Default)]
pub struct Postings {
    segments: Vec<Segment>,
    waiting: Vec<(Term, u16)>,
    /// The number of the first passage that is not in a segment, and of the next to be added.
    first_waiting: usize,
    next: usize,
}

/// A run of passages that is short enough to be numbered in two bytes.
#[derive(Debug)]
struct Segment {
    first: usize,
    /// Each term, in order, and where its passages end.
    ends: Box<[(Term, u32)]>,
    passages: Box<[u16]>,
}

impl Postings {
    /// Takes the distinct terms of the next passage.
    pub fn push(&mut self, terms: &[Term]) {
        let offset = (self.next - self.first_waiting) as u16;
        self.waiting.extend(terms.iter().map(|&term| (term, offset)));
        self.next += 1;
        if offset == u16::MAX || self.waiting.len() >= MOST_WAITING {
            self.seal();
        }
    }

    /// Makes what was pushed searchable.
    pub fn seal(&mut self) {
        let first = std::mem::replace(&mut self.first_waiting, self.next);
        let mut pairs = std::mem::take(&mut self.waiting);
        if pairs.is_empty() {
            return;
        }
        pairs.sort_unstable_by_key(|&(term, _)| term);
        let ends = pairs.chunk_by(|a, b| a.0 == b.0).scan(0, |end, run| {
            *end += run.len() as u32;
            Some((run[0].0, *end))
        });
        let passages = pairs.iter().map(|&(_, offset)| offset).collect();
        self.segments.push(Segment { first, ends: ends.collect(), passages });
    }

    /// In no particular order.
    pub fn passages_with(&self, term: Term) -> impl Iterator<Item = usize> {
        self.segments
            .iter()
            .flat_map(move |segment| segment.with(term).iter().map(|&offset| segment.first + usize::from(offset)))
    }

    pub fn count(&self, term: Term) -> usize {
        self.segments.iter().map(|segment| segment.with(term).len()).sum()
    }
}

impl Segment {
    fn with(&self, term: Term) -> &[u16] {
        let Ok(at) = self.ends.binary_search_by_key(&term, |&(term, _)| term) else { return &[] };
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before].1);
        &self.passages[start as usize..self.ends[at].1 as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_keep_their_numbers_across_segments() {
        // The first stretch fills a segment with passages, the second leaves one empty, the third fills it with pairs.
        let terms_of = |passage: usize| match passage {
            ..70_000 => vec![(passage % 7) as Term],
            70_000..210_000 => vec![],
            _ => (0..50).map(|n| (passage % 7 + n) as Term).collect(),
        };
        let mut postings = Postings::default();
        (0..220_000).for_each(|passage| postings.push(&terms_of(passage)));
        postings.seal();
        for term in [0, 3, 55, 99] {
            let mut found: Vec<usize> = postings.passages_with(term).collect();
            found.sort_unstable();
            assert!(found.iter().copied().eq((0..220_000).filter(|&passage| terms_of(passage).contains(&term))));
            assert_eq!(postings.count(term), found.len());
        }
    }
}
