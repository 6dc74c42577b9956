//! Keeps, of any amount of history, the few entries that could answer one query. Those are then ranked as usual.

use super::index::{first_passage, other_side};
use super::query::given;
use super::terms::{is_unspaced, names};
use crate::protocol::{Lookup, PastEntry};
use std::cmp::Reverse;

/// Twice as much as is kept may wait to be sifted.
const KEPT_ENTRIES: usize = 1000;
const KEPT_BYTES: usize = 4_000_000;
const MOST_NEEDLES: usize = 32;

struct Candidate {
    entry: PastEntry,
    /// The needles that each of its passages holds, without repeats.
    masks: Vec<u32>,
    /// Its session, newest first, and its place there.
    place: (u32, usize),
}

#[derive(Default)]
pub struct Sieve {
    lookup: Lookup,
    needles: Vec<String>,
    /// How many passages there were, and how many held each needle.
    passages: f64,
    counts: Vec<f64>,
    kept: Vec<Candidate>,
    bytes: usize,
    added: usize,
    /// The masks and the session of the best entry that was last thrown out.
    best_dropped: Option<(Vec<u32>, u32)>,
}

/// Whole names, their parts with no ending, and pairs of characters where a script has no spaces.
fn needles(query: &str) -> Vec<String> {
    let mut needles: Vec<String> = names(query).map(|name| name.to_lowercase()).collect();
    for name in names(query) {
        let chars: Vec<char> = name.chars().collect();
        let parts = chars
            .chunk_by(|a, b| a.is_alphanumeric() && b.is_alphanumeric() && !(a.is_lowercase() && b.is_uppercase()));
        needles.extend(
            parts
                .filter(|part| part.len() >= 3)
                .map(|part| String::from_iter(&part[..(part.len() - 3).max(4).min(part.len())]).to_lowercase()),
        );
    }
    let chars: Vec<char> = query.chars().collect();
    needles.extend(
        chars
            .chunk_by(|&a, &b| is_unspaced(a) && is_unspaced(b))
            .filter(|run| is_unspaced(run[0]))
            .flat_map(|run| run.windows(run.len().min(2)))
            .map(String::from_iter),
    );
    needles.push(query.to_lowercase());
    let mut seen = std::collections::HashSet::new();
    needles.into_iter().filter(|needle| seen.insert(needle.clone())).take(MOST_NEEDLES).collect()
}

/// Folding only ASCII is many times faster.
fn lowered(text: &str, needles: &[String]) -> String {
    if needles.iter().all(|needle| needle.is_ascii()) { text.to_ascii_lowercase() } else { text.to_lowercase() }
}

impl Sieve {
    pub fn new(lookup: Lookup) -> Self {
        let needles = needles(given(&lookup.query).unwrap_or_default());
        Self { counts: vec![0.0; needles.len()], needles, lookup, ..Self::default() }
    }

    /// The positions of the texts that are worth adding. Entries take far longer to hand over than their texts.
    pub fn promising(&mut self, session: u32, texts: &[String]) -> Vec<u32> {
        let all_masks: Vec<Vec<u32>> = texts.iter().map(|text| self.masks(text)).collect();
        for mask in all_masks.iter().flatten() {
            self.passages += 1.0;
            (0..).zip(&mut self.counts).for_each(|(n, count)| *count += f64::from(mask >> n & 1));
        }
        let score = self.scorer();
        let bar = self.best_dropped.as_ref().map(|(masks, session)| (score(masks), Reverse(*session)));
        let is_promising = |masks: &[u32]| score(masks) > 0 && Some((score(masks), Reverse(session))) >= bar;
        (0..).zip(&all_masks).filter(|(_, masks)| is_promising(masks)).map(|(position, _)| position).collect()
    }

    /// `session` counts from the newest. Its entries come oldest first, and each call with its results.
    pub fn add(&mut self, session: u32, entries: Vec<PastEntry>) {
        let sides_of = |(position, entry): (usize, &PastEntry)| {
            let calls = 0..entry.call_starts.as_ref().map_or(1, Vec::len);
            calls.map(|number| other_side(&entries, position, number).unwrap_or_default()).collect()
        };
        let other_sides: Vec<Option<Vec<String>>> = entries.iter().enumerate().map(sides_of).map(Some).collect();
        for (entry, other_sides) in entries.into_iter().zip(other_sides) {
            let mut masks = self.masks(&entry.text);
            masks.sort_unstable();
            masks.dedup();
            self.added += 1;
            if masks != [0] {
                self.bytes += entry.text.len();
                let entry = PastEntry { other_sides, ..entry };
                self.kept.push(Candidate { entry, masks, place: (session, self.added) });
            }
        }
        if self.kept.len() > 2 * KEPT_ENTRIES || (self.bytes > 2 * KEPT_BYTES && self.kept.len() > 1) {
            self.thin();
        }
    }

    /// The needles that each passage holds.
    fn masks(&self, text: &str) -> Vec<u32> {
        let lowered = lowered(text, &self.needles);
        let mut rest = lowered.as_str();
        let mut masks = Vec::new();
        while !rest.is_empty() {
            let passage = first_passage(rest);
            masks.push((0..).zip(&self.needles).map(|(n, needle)| u32::from(passage.contains(needle)) << n).sum());
            rest = &rest[passage.len()..];
        }
        masks
    }

    /// Scores an entry by its best passage.
    fn scorer(&self) -> impl Fn(&[u32]) -> u64 + use<> {
        // Cubed, so that one rare needle outweighs many common ones.
        let weights: Vec<f64> =
            self.counts.iter().map(|count| (2.0 + self.passages / count.max(1.0)).ln().powi(3)).collect();
        move |masks| {
            let weight_of = |mask: &u32| (0..).zip(&weights).map(|(n, weight)| weight * f64::from(mask >> n & 1)).sum();
            masks.iter().map(weight_of).fold(0.0, f64::max) as u64
        }
    }

    fn thin(&mut self) {
        let score = self.scorer();
        self.kept.sort_by_cached_key(|Candidate { entry, masks, place }| {
            Reverse((self.lookup.admits(entry), score(masks), Reverse(place.0), place.1))
        });
        self.bytes = 0;
        let has_room = |candidate: &&Candidate| {
            let has_room = self.bytes < KEPT_BYTES;
            self.bytes += if has_room { candidate.entry.text.len() } else { 0 };
            has_room
        };
        let count = self.kept.iter().take(KEPT_ENTRIES).take_while(has_room).count();
        // One that the filters reject says nothing about how well another must score.
        let dropped = self.kept.drain(count..).next().filter(|dropped| self.lookup.admits(&dropped.entry));
        self.best_dropped = dropped.map(|dropped| (dropped.masks, dropped.place.0)).or(self.best_dropped.take());
    }

    /// Oldest first.
    pub fn finish(mut self) -> Vec<PastEntry> {
        self.thin();
        self.kept.sort_by_key(|candidate| (Reverse(candidate.place.0), candidate.place.1));
        self.kept.into_iter().map(|candidate| candidate.entry).collect()
    }
}
