//! Passages that must be in an answer whatever their score, so that no added word can lose a hit.

use super::index::Index;
use super::terms::{Term, names, terms, whole};

/// A term is rare in this many passages, or in this share of them.
const RARE_COUNT: usize = 12;
const RARE_SHARE: f64 = 0.01;
const BEST_OF_A_NAME: usize = 3;
const MOST_WORDS: usize = 12;

/// A word of the query that few passages hold.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub text: &'a str,
    pub term: Term,
    /// It is spelled as no word of prose is, so it was meant exactly.
    pub is_name: bool,
}

/// Names first, and then the rarest.
pub fn keys<'a>(index: &Index, query: &'a str) -> Vec<Key<'a>> {
    let most = RARE_COUNT.max((RARE_SHARE * index.passages.len() as f64) as usize);
    let key = |text: &'a str| {
        let is_name = text.chars().skip(1).any(|c| !c.is_lowercase()) && text.len() > 2;
        (Key { text, term: whole(text), is_name }, index.postings.count(whole(text)))
    };
    let mut keys: Vec<_> = names(query).map(key).filter(|(_, count)| (1..=most).contains(count)).collect();
    keys.sort_by_key(|&(key, count)| (!key.is_name, count, key.term));
    keys.dedup_by_key(|(key, _)| key.term);
    keys.into_iter().map(|(key, _)| key).collect()
}

/// Of the `ranked` passages that hold `key`: the best, and for a name also the newest.
pub fn holders(index: &Index, key: Key, ranked: &[(usize, f64)]) -> Vec<(usize, f64)> {
    let mut passages: Vec<usize> = index.postings.passages_with(key.term).collect();
    passages.sort_unstable();
    let holders: Vec<_> =
        ranked.iter().filter(|(passage, _)| passages.binary_search(passage).is_ok()).copied().collect();
    if !key.is_name {
        return holders.into_iter().take(1).collect();
    }
    let newest = holders.iter().max_by_key(|(passage, _)| passage);
    holders.iter().take(BEST_OF_A_NAME).chain(newest).copied().collect()
}

/// For each word of the query, the passage that would be best without it.
pub fn best_without_each(
    index: &Index,
    query: &str,
    weights: &[(Term, f64)],
    ranked: &[(usize, f64)],
) -> Vec<(usize, f64)> {
    let best_without = |word: &str| {
        let own = terms(word);
        let mut owed = vec![0.0; index.passages.len()];
        for (term, weight) in weights.iter().filter(|(term, _)| own.contains(term)) {
            index.postings.passages_with(*term).for_each(|passage| owed[passage] += weight);
        }
        let rest = |&(passage, score): &(usize, f64)| score - owed[passage];
        ranked.iter().copied().reduce(|best, next| if rest(&next) > rest(&best) + 1e-9 { next } else { best })
    };
    let words: Vec<&str> = query.split_whitespace().collect();
    if (2..=MOST_WORDS).contains(&words.len()) {
        words.into_iter().filter_map(best_without).collect()
    } else {
        Vec::new()
    }
}
