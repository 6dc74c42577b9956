//! Ranks passages: first by the rarity of the terms that they hold, then by how well one line matches.

use super::index::Index;
use super::keys::{Key, best_without_each, holders, keys};
use super::query::{folded, holds_whole, phrases, unquoted};
use super::terms::{Term, each_term, names, terms, whole};
use crate::protocol::{Lookup, PastEntry, Role};
use crate::text::{head, tail};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

/// How many passages are read line by line.
const SHORTLIST: usize = 300;
/// How many more are checked for the query as literal text.
const LITERAL_CHECKS: usize = 2000;
/// A longer line is matched and shown in pieces.
const PIECE_BYTES: usize = 360;
const PIECES_SHOWN: usize = 8;
/// A passage shows the lines that score at least this share of its best.
const SHOWN_SHARE: f64 = 0.8;
/// What any word is worth besides its rarity, so that one rare wrong word cannot outweigh several right ones.
const WORD_WEIGHT: f64 = 6.0;
/// Each further line that differs from a better one only in its numbers loses this much, to make room for others.
const LOOKALIKE_SHARE: f64 = 0.97;
/// Hits with less than half the best score only fill an answer up to this many.
const WEAK_HITS: usize = 5;
/// A summary holds many of the words in one passage, which must not put it before the message that it copies.
const SUMMARY_SHARE: f64 = 0.8;
const MOST_KEYS: usize = 4;
/// The hits of the whole query that come before those of its single words.
const AHEAD_OF_FAVOURED: usize = 5;

pub struct Hit<'a> {
    pub entry: &'a PastEntry,
    /// Byte ranges in the entry's text, in order.
    pub pieces: Vec<Range<usize>>,
    pub best: Range<usize>,
    pub score: f64,
    pub passage: usize,
    /// It holds the query's rarest name.
    pub has_name: bool,
    best_piece: &'a str,
}

pub struct Found<'a> {
    pub hits: Vec<Hit<'a>>,
    /// The query had a quoted phrase that occurs nowhere, so its words were taken loosely.
    pub phrase_is_missing: bool,
    /// Some hit holds the query word for word.
    pub is_exact: bool,
    /// The rare name in the query, if it has one.
    pub name: Option<&'a str>,
}

struct Search<'a> {
    index: &'a Index,
    /// Sorted by term.
    weights: Vec<(Term, f64)>,
    total_weight: f64,
    /// The whole query without surrounding quotes, as typed and folded.
    verbatim: &'a str,
    literal: String,
}

pub fn search<'a>(index: &'a Index, query: &'a str, lookup: &Lookup) -> Found<'a> {
    let weights = weights(index, query);
    let verbatim = unquoted(query);
    let total_weight = weights.iter().map(|(_, weight)| weight).sum::<f64>().max(1.0);
    let search = Search { index, weights, total_weight, verbatim, literal: folded(verbatim) };

    let mut ranked = search.candidates(lookup);
    let phrases = phrases(query);
    let is_literal = |passage| {
        let text = search.folded_with_overlap(passage);
        text.contains(&search.literal)
            || (!phrases.is_empty() && phrases.iter().all(|phrase| text.contains(phrase.as_str())))
    };
    // Only a passage with most of the terms can hold the query word for word. Without any terms, any passage can.
    let likely = ranked
        .iter()
        .take_while(|&&(_, score)| !phrases.is_empty() || search.weights.is_empty() || score >= 0.9 * total_weight);
    let checks = if phrases.is_empty() && !search.weights.is_empty() { LITERAL_CHECKS } else { usize::MAX };
    let mut literal: Vec<(usize, f64)> = Vec::new();
    for &(passage, score) in likely.take(checks) {
        let is_far_behind =
            literal.first().is_some_and(|&(_, best)| score < best && phrases.len() <= 1 && score < 0.9 * total_weight);
        if literal.len() == SHORTLIST || is_far_behind {
            break;
        }
        if is_literal(passage) {
            literal.push((passage, score));
        }
    }
    let phrase_is_missing = !phrases.is_empty() && literal.is_empty();
    let loose = if search.weights.is_empty() || (!phrases.is_empty() && !phrase_is_missing) { 0 } else { SHORTLIST };

    let keys = if loose == 0 { Vec::new() } else { keys(index, query) };
    let hits_of = |is_name: bool| {
        let of_key = |&key: &Key<'a>| holders(index, key, &ranked).into_iter().map(move |holder| (holder, key));
        let found = keys.iter().filter(|key| key.is_name == is_name).take(MOST_KEYS).flat_map(of_key);
        found
            .map(|((passage, score), key)| search.hit(passage, score, is_literal(passage), Some(key)))
            .collect::<Vec<_>>()
    };
    let mut named = hits_of(true);
    let mut favoured = hits_of(false);
    let name = keys.first().filter(|key| key.is_name && !named.is_empty());
    let best_without = if loose == 0 { Vec::new() } else { best_without_each(index, query, &search.weights, &ranked) };
    favoured.extend(best_without.into_iter().map(|(passage, score)| search.hit(passage, score, false, None)));

    // Repeats of one text must not crowd the shortlist.
    let mut seen = HashSet::new();
    let literal_hits: Vec<Hit> = literal
        .iter()
        .filter(|(passage, _)| seen.insert(search.text(*passage)))
        .map(|&(passage, score)| search.hit(passage, score, true, None))
        .collect();
    ranked.retain(|(passage, _)| seen.len() < literal_hits.len() + loose && seen.insert(search.text(*passage)));
    let mut hits: Vec<Hit> = ranked
        .into_iter()
        .map(|(passage, score)| search.hit(passage, score, false, None))
        .chain(literal_hits)
        .collect();
    hits.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.recency().cmp(&a.recency())));
    let mut usual = varied(newest_of_each(hits));
    let later = usual.split_off(usual.len().min(AHEAD_OF_FAVOURED));
    // Nothing is closer than the whole query word for word.
    if !literal.is_empty() {
        std::mem::swap(&mut named, &mut usual);
    }
    let mut hits = newest_of_each([named, usual, favoured, later].into_iter().flatten().collect());
    for hit in &mut hits {
        hit.has_name = name.is_some_and(|key| terms(hit.best_piece).contains(&key.term));
    }
    Found { hits, phrase_is_missing, is_exact: !literal.is_empty(), name: name.map(|key| key.text) }
}

/// The terms of one word share its weight, so that a long identifier counts as one word. Sorted by term.
fn weights(index: &Index, query: &str) -> Vec<(Term, f64)> {
    let rarity = |term| (1.0 + index.passages.len() as f64 / index.postings.count(term).max(1) as f64).ln();
    let mut weights = BTreeMap::new();
    for word in query.split_whitespace() {
        let rarities: Vec<(Term, f64)> = terms(word).into_iter().map(|term| (term, rarity(term))).collect();
        let (sum, rarest) =
            rarities.iter().fold((0.0, 0.0), |(sum, most), &(_, rarity)| (sum + rarity, rarity.max(most)));
        for (term, rarity) in rarities {
            let weight: &mut f64 = weights.entry(term).or_default();
            *weight = weight.max((WORD_WEIGHT + rarest) * rarity / sum);
        }
    }
    weights.into_iter().collect()
}

/// Ranks lookalikes lower, and drops the long tail of weak hits.
fn varied(mut hits: Vec<Hit>) -> Vec<Hit> {
    let mut shares: HashMap<String, f64> = HashMap::new();
    for hit in &mut hits {
        let share = shares.entry(hit.best_piece.chars().filter(|c| c.is_alphabetic()).collect()).or_insert(1.0);
        hit.score *= *share;
        *share *= LOOKALIKE_SHARE;
    }
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    let strong = hits.partition_point(|hit| hit.score >= hits[0].score / 2.0);
    hits.truncate(strong.max(WEAK_HITS));
    hits
}

/// Hits with the same best line collapse to the newest, at the rank of the best.
fn newest_of_each(hits: Vec<Hit>) -> Vec<Hit> {
    let mut kept: Vec<Hit> = Vec::new();
    for hit in hits.into_iter().filter(|hit| !hit.pieces.is_empty()) {
        match kept.iter_mut().find(|other| other.best_piece == hit.best_piece) {
            Some(other) if other.passage == hit.passage => {}
            Some(other) if other.recency() < hit.recency() && (other.is_copy() || other.shown().eq(hit.shown())) => {
                *other = hit
            }
            Some(other) if other.shown().eq(hit.shown()) || other.entry.paths == hit.entry.paths => {}
            _ => kept.push(hit),
        }
    }
    kept
}

impl Hit<'_> {
    fn is_copy(&self) -> bool {
        matches!(self.entry.role, Role::Summary | Role::Compaction)
    }

    /// A summary only repeats what was said before it, so any message counts as newer.
    pub fn recency(&self) -> (bool, usize) {
        (!self.is_copy(), self.passage)
    }

    pub fn shown(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().map(|piece| self.entry.text[piece.clone()].trim())
    }
}

impl<'a> Search<'a> {
    fn entry(&self, passage: usize) -> &'a PastEntry {
        &self.index.entries[self.index.passages[passage].entry as usize]
    }

    fn text(&self, passage: usize) -> &'a str {
        &self.entry(passage).text[self.index.passages[passage].range()]
    }

    /// A phrase may run on into the next passage.
    fn folded_with_overlap(&self, passage: usize) -> String {
        let range = self.index.passages[passage].range();
        folded(head(&self.entry(passage).text[range.start..], range.len() + 2 * self.verbatim.len()))
    }

    /// Passages and their scores, best first and then newest first.
    fn candidates(&self, lookup: &Lookup) -> Vec<(usize, f64)> {
        let mut scores = vec![0.0; self.index.passages.len()];
        for &(term, weight) in &self.weights {
            self.index.postings.passages_with(term).for_each(|passage| scores[passage] += weight);
        }
        let is_candidate = |&(passage, score): &(usize, f64)| {
            (score > 0.0 || self.weights.is_empty()) && self.index.admits(lookup, self.entry(passage))
        };
        let mut ranked: Vec<(usize, f64)> = scores.into_iter().enumerate().rev().filter(is_candidate).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }

    fn piece_score(&self, piece: &str, may_be_literal: bool) -> f64 {
        let mut found = Vec::new();
        each_term(piece, |term| found.extend(self.weights.binary_search_by_key(&term, |&(term, _)| term).ok()));
        found.sort_unstable();
        found.dedup();
        let mut score = found.into_iter().map(|position| self.weights[position].1).sum();
        if may_be_literal {
            let folded = folded(piece);
            let closeness = [
                folded.contains(&self.literal),
                holds_whole(&folded, &self.literal),
                holds_whole(piece, self.verbatim),
            ];
            score += self.total_weight * closeness.into_iter().filter(|&holds| holds).count() as f64;
        }
        score
    }

    fn hit(&self, passage: usize, passage_score: f64, is_literal: bool, key: Option<Key>) -> Hit<'a> {
        let entry = self.entry(passage);
        let score_of = |piece: Range<usize>| (self.piece_score(&entry.text[piece.clone()], is_literal), piece);
        let text = &entry.text;
        let range = self.index.passages[passage].range();
        let is_long = |piece: &Range<usize>| {
            piece.len() + 4 > PIECE_BYTES || !(piece.start == 0 || text[..piece.start].ends_with('\n'))
        };
        let centred = |piece: Range<usize>| if is_long(&piece) { self.centred(text, piece, key) } else { piece };
        let holds_key = |piece: &Range<usize>| key.is_none_or(|key| terms(&text[piece.clone()]).contains(&key.term));
        let mut scored: Vec<_> =
            pieces(text, range).filter(holds_key).map(centred).filter(holds_key).map(score_of).collect();
        // Of two lines that match alike, the later is the newer value.
        scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.start.cmp(&a.1.start)));
        let (best, best_range) = scored.first().cloned().unwrap_or_default();
        let best_piece = entry.text[best_range.clone()].trim();
        let mut pieces: Vec<Range<usize>> = Vec::new();
        for (_, piece) in scored.into_iter().filter(|&(score, _)| score > 0.0 && score >= best * SHOWN_SHARE) {
            if pieces.len() < PIECES_SHOWN
                && pieces.iter().all(|other| other.end <= piece.start || piece.end <= other.start)
            {
                pieces.push(piece);
            }
        }
        pieces.sort_by_key(|piece| piece.start);
        let bonus = if is_literal { self.total_weight } else { 0.0 };
        let score = best + passage_score / 4.0 + bonus;
        let hit = Hit { entry, pieces, best: best_range, score, passage, best_piece, has_name: false };
        Hit { score: if hit.is_copy() { score * SUMMARY_SHARE } else { score }, ..hit }
    }

    /// Moves a piece of a long line so that its weightiest word has a third of it before, and the rest after.
    fn centred(&self, text: &str, piece: Range<usize>, key: Option<Key>) -> Range<usize> {
        let weight = |name: &str| match self.weights.binary_search_by_key(&whole(name), |&(term, _)| term) {
            _ if key.is_some_and(|key| terms(name).contains(&key.term)) => f64::INFINITY,
            Ok(position) => self.weights[position].1,
            Err(_) => 0.0,
        };
        let words = names(&text[piece.clone()]).map(|name| (weight(name), name));
        let Some((_, word)) = words.filter(|&(weight, _)| weight > 0.0).max_by(|a, b| a.0.total_cmp(&b.0)) else {
            return piece;
        };
        let at = word.as_ptr().addr() - text.as_ptr().addr();
        let before = tail(&text[..at], PIECE_BYTES / 3).rsplit('\n').next().unwrap_or_default();
        let after = head(&text[at..], PIECE_BYTES - before.len()).split('\n').next().unwrap_or_default();
        // A phrase must stay whole.
        let moved = at - before.len()..at + after.len();
        let holds_phrase = |range: &Range<usize>| folded(&text[range.clone()]).contains(&self.literal);
        if holds_phrase(&piece) && !holds_phrase(&moved) { piece } else { moved }
    }
}

/// The lines of a passage. A long one becomes pieces that overlap by half, and reach beyond the passage if the line does.
fn pieces(text: &str, passage: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = passage.start;
    std::iter::from_fn(move || {
        if start >= passage.end {
            return None;
        }
        let window = head(text.get(start..)?, PIECE_BYTES);
        let line_end = window.find('\n').or((start + window.len() == text.len()).then_some(window.len()));
        let piece = start..start + line_end.unwrap_or(window.len());
        start += line_end.map_or_else(|| window.len() - tail(window, PIECE_BYTES / 2).len(), |end| end + 1);
        Some(piece)
    })
}
