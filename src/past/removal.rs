//! What another extension took out of a text, by position. What stays is, word for word and in order, in what it left.

use rustc_hash::FxHashSet;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use std::time::{Duration, Instant};

/// The core's one look at a clock. A comparison that takes longer counts more as removed than was.
const PATIENCE: Duration = Duration::from_millis(30);

/// Words, and each other character by itself, which suits scripts with no spaces.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c.is_lowercase() || c.is_uppercase();
    let mut tokens = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let length = if is_word(first) { rest.find(|c| !is_word(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
        tokens.push(&rest[..length]);
        rest = &rest[length..];
    }
    tokens
}

/// Whether `seen` has only additions, and changes of white space.
fn holds_all(original: &str, seen: &str) -> bool {
    let mut left = tokens(seen).into_iter();
    tokens(original).into_iter().filter(|token| !token.trim().is_empty()).all(|token| left.any(|other| other == token))
}

/// Starts and ends, in UTF-16 units.
pub fn removed(original: &str, seen: &str) -> Vec<[u32; 2]> {
    if holds_all(original, seen) {
        return Vec::new();
    }
    let before = tokens(original);
    let after = tokens(seen);
    let is_kept = kept(&before, &after);
    let mut ranges: Vec<[u32; 2]> = Vec::new();
    let mut at = 0;
    let mut has_kept_word = true;
    for (token, is_kept) in before.iter().zip(is_kept) {
        let start = at;
        at += token.encode_utf16().count() as u32;
        match ranges.last_mut() {
            _ if token.trim().is_empty() => {}
            _ if is_kept => has_kept_word |= token.contains(char::is_alphanumeric),
            Some(last) if !has_kept_word => last[1] = at,
            _ => {
                ranges.push([start, at]);
                has_kept_word = false;
            }
        }
    }
    ranges
}

/// For each token of `before`. Only those that both texts hold are compared, so a text that was replaced costs little.
fn kept(before: &[&str], after: &[&str]) -> Vec<bool> {
    let shared = |own: &[&str], other: &[&str]| -> Vec<usize> {
        let known: FxHashSet<&str> = other.iter().copied().filter(|token| !token.trim().is_empty()).collect();
        (0..own.len()).filter(|&position| known.contains(own[position])).collect()
    };
    let positions = shared(before, after);
    let old: Vec<&str> = positions.iter().map(|&position| before[position]).collect();
    let new: Vec<&str> = shared(after, before).into_iter().map(|position| after[position]).collect();
    let mut is_kept = vec![false; before.len()];
    let changes = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + PATIENCE));
    for change in changes.iter().filter(|change| change.tag() == DiffTag::Equal) {
        for &position in &positions[change.old_range()] {
            is_kept[position] = true;
        }
    }
    is_kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_taken_out_counts() {
        for (original, seen, expected) in [
            ("Use tabs.", "[12:00] Use  tabs. (sent)", vec![]),
            ("Use\ntabs.", "1 Use 2 tabs.", vec![]),
            ("Log in as {{LOGIN}} now", "Log in as root now", vec![[10, 19]]),
            ("😀 key a-b1, never push", "😀 key *-*, never push", vec![[7, 11]]),
            ("密码是天王，不要推送", "密码是**，不要推送", vec![[3, 5]]),
            ("all of it", "", vec![[0, 9]]),
        ] {
            assert_eq!(removed(original, seen), expected, "{original}");
        }
    }
}
