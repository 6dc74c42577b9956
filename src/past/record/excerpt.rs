//! The part of a long output that tells the most, found with no keywords, so in any language and for any program.
//!
//! Most of an output is a list: lines that start alike. What went wrong starts differently. And a line that many
//! outputs hold, good ones among them, is boilerplate. Among equals, those nearest to an end come first.

use super::steps::both_ends;
use crate::text::{head, tail};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;

/// Boilerplate is looked for this far from each end of an output.
const EDGE_BYTES: usize = 1000;
const BOILERPLATE_OUTPUTS: u32 = 3;
/// This many lines that start alike are a list, of which no more than that many are shown.
const LIST_LINES: usize = 3;
/// Only so much is read of each end of an output, and of a line.
const READ_BYTES: usize = 60_000;
const LINE_BYTES: usize = 8000;
/// A line is not clipped shorter.
const LEAST_LINE_BYTES: usize = 60;

pub struct Excerpts {
    /// Hashes of lines.
    boilerplate: FxHashSet<u64>,
}

impl Excerpts {
    /// Takes every output, and whether it failed.
    pub fn among<'a>(outputs: impl Iterator<Item = (&'a str, bool)>) -> Self {
        let mut counts: FxHashMap<u64, (u32, bool)> = FxHashMap::default();
        for (output, has_failed) in outputs {
            for line in lines_near_ends(output, EDGE_BYTES).map(hash).collect::<FxHashSet<u64>>() {
                let (count, is_in_good_output) = counts.entry(line).or_default();
                *count += 1;
                *is_in_good_output |= !has_failed;
            }
        }
        counts.retain(|_, (count, is_in_good_output)| *count >= BOILERPLATE_OUTPUTS && *is_in_good_output);
        Self { boilerplate: counts.into_keys().collect() }
    }

    /// About `room` bytes of `output`. `tidied` sees whole lines, before any is clipped.
    pub fn of(&self, output: &str, room: usize, tidied: impl Fn(&str) -> String) -> String {
        if room == 0 {
            return String::new();
        } else if output.len() <= room {
            return tidied(output);
        }
        let lines: Vec<&str> = lines_near_ends(output, READ_BYTES).collect();
        let mut chosen: Vec<(usize, String)> = Vec::new();
        let mut left = room;
        let ranked = self.ranked(&lines, room);
        let most_line_bytes = if ranked.len() == 1 { room } else { room / 2 };
        for position in ranked {
            let bytes = left.min(most_line_bytes);
            if bytes < LEAST_LINE_BYTES.min(lines[position].len()) {
                break;
            }
            let text = both_ends(&tidied(&both_ends(lines[position], LINE_BYTES)), bytes);
            left = left.saturating_sub(text.len() + 2);
            chosen.push((position, text));
        }
        chosen.sort_unstable();
        let stretches = chosen.chunk_by(|a, b| a.0 + 1 == b.0);
        let joined =
            |stretch: &[(usize, String)]| stretch.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\n");
        stretches.map(joined).collect::<Vec<_>>().join(" … ")
    }

    /// Positions, the most telling first.
    fn ranked(&self, lines: &[&str], room: usize) -> Vec<usize> {
        let mut alike: FxHashMap<&str, usize> = FxHashMap::default();
        for line in lines {
            *alike.entry(start_of(line)).or_default() += 1;
        }
        let rank = |&position: &usize| {
            let count = alike[start_of(lines[position])];
            (if count < LIST_LINES { 0 } else { count }, position.min(lines.len() - 1 - position))
        };
        let mut positions: Vec<usize> = (0..lines.len()).rev().collect();
        positions.retain(|&position| !self.boilerplate.contains(&hash(lines[position])));
        positions.sort_by_cached_key(rank);
        // With much room, the list may be the very thing to show.
        let most_of_a_list = if room > EDGE_BYTES { usize::MAX } else { LIST_LINES };
        let mut seen = FxHashSet::default();
        let mut taken = FxHashMap::<&str, usize>::default();
        positions.retain(|&position| {
            let line = lines[position];
            seen.insert(line)
                && *taken.entry(start_of(line)).and_modify(|count| *count += 1).or_default() < most_of_a_list
        });
        positions
    }
}

/// Those that hold a letter or a digit.
fn lines_near_ends(text: &str, bytes: usize) -> impl Iterator<Item = &str> {
    let ends = if text.len() <= 2 * bytes { [text, ""] } else { [head(text, bytes), tail(text, bytes)] };
    ends.into_iter().flat_map(str::lines).map(str::trim).filter(|line| line.contains(char::is_alphanumeric))
}

/// Its first word or sign, such as a tick. Numbers, times and punctuation before that do not count.
fn start_of(line: &str) -> &str {
    let is_word = |word: &&str| {
        !word.trim_start_matches(['[', '(']).starts_with(|c: char| c.is_ascii_digit())
            && word.contains(|c: char| c.is_alphabetic() || !c.is_ascii())
    };
    let word = line.split_whitespace().find(is_word).unwrap_or_default();
    // Lines that start with different files or numbered names are alike too.
    let stem = word.split(|c: char| c.is_ascii_digit() || "/:".contains(c)).find(|stem| !stem.is_empty());
    head(stem.unwrap_or_default(), 12)
}

fn hash(line: &str) -> u64 {
    FxBuildHasher.hash_one(line)
}
