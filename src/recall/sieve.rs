//! Keeps, of any amount of history, the few entries that could answer one query. Those are then ranked as usual.

use super::index::{PastEntry, Role, first_passage, other_side};
use super::query::{Lookup, given};
use super::terms::{is_unspaced, names};

/// What is kept, in entries and in bytes. Twice as much may wait.
const KEPT: (usize, usize) = (1000, 4_000_000);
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
    /// A call and its results so far.
    turn: Vec<PastEntry>,
    place: (u32, usize),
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

    /// `session` counts from the newest. Its entries come oldest first.
    pub fn add(&mut self, session: u32, entries: impl IntoIterator<Item = PastEntry>) {
        for entry in entries {
            if entry.role != Role::Tool || session != self.place.0 {
                self.end_turn();
            }
            self.place.0 = session;
            self.turn.push(entry);
        }
    }

    fn end_turn(&mut self) {
        let mut turn = std::mem::take(&mut self.turn);
        let mut all_masks = Vec::new();
        for entry in &turn {
            let (lowered, mut masks) = (lowered(&entry.text, &self.needles), Vec::new());
            let mut rest = lowered.as_str();
            while !rest.is_empty() {
                let passage = first_passage(rest);
                let held = (0..self.needles.len()).filter(|&n| passage.contains(&self.needles[n]));
                let mask = held.inspect(|&n| self.counts[n] += 1.0).fold(0, |mask, n| mask | 1 << n);
                masks.extend(Some(mask).filter(|mask| *mask != 0 && !masks.contains(mask)));
                (rest, self.passages) = (&rest[passage.len()..], self.passages + 1.0);
            }
            all_masks.push(masks);
        }
        for position in (0..turn.len()).filter(|&position| !all_masks[position].is_empty()) {
            let calls = 0..turn[position].call_starts.as_ref().map_or(1, Vec::len);
            turn[position].other_sides =
                Some(calls.map(|number| other_side(&turn, position, number).unwrap_or_default()).collect());
        }
        for (entry, masks) in turn.into_iter().zip(all_masks) {
            self.place.1 += 1;
            if !masks.is_empty() {
                self.bytes += entry.text.len();
                self.kept.push(Candidate { entry, masks, place: self.place });
            }
        }
        if self.kept.len() > 2 * KEPT.0 || (self.bytes > 2 * KEPT.1 && self.kept.len() > 1) {
            self.thin();
        }
    }

    fn thin(&mut self) {
        let rarities: Vec<f64> = self.counts.iter().map(|count| (1.0 + self.passages / count.max(1.0)).ln()).collect();
        // Cubed, so that one rare needle outweighs many common ones.
        let score = |mask: &u32| {
            (0..rarities.len()).filter(|n| mask >> n & 1 == 1).map(|n| rarities[n].powi(3)).sum::<f64>() as u64
        };
        self.kept.sort_by_cached_key(|Candidate { entry, masks, place }| {
            std::cmp::Reverse((
                self.lookup.admits(entry),
                masks.iter().map(score).max(),
                std::cmp::Reverse(place.0),
                place.1,
            ))
        });
        let mut bytes = 0;
        self.kept.truncate(KEPT.0);
        self.kept.retain(|candidate| {
            let has_room = bytes < KEPT.1;
            bytes += if has_room { candidate.entry.text.len() } else { 0 };
            has_room
        });
        self.bytes = bytes;
    }

    /// Oldest first.
    pub fn finish(mut self) -> Vec<PastEntry> {
        self.end_turn();
        self.thin();
        self.kept.sort_by_key(|candidate| (std::cmp::Reverse(candidate.place.0), candidate.place.1));
        self.kept.into_iter().map(|candidate| candidate.entry).collect()
    }
}
