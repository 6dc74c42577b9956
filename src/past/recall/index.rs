//! The text of past entries, cut into passages, and the terms that each holds.

use super::postings::Postings;
use super::terms::terms;
use crate::past::Entries;
use crate::protocol::{Lookup, PastEntry, Role, Sight};
use crate::text::{head, tail};
use std::borrow::Borrow;
use std::ops::Range;
use std::sync::Arc;

/// About twenty lines of code: enough for loose words to meet, and small enough to rank by.
const PASSAGE_BYTES: usize = 900;
const CALL_BYTES: usize = 200;
const RESULT_BYTES: usize = 360;

/// In brief, the call of the result at `position`, or the result of its call of that `number`.
pub(super) fn other_side(entries: &[impl Borrow<PastEntry>], position: usize, number: usize) -> Option<String> {
    let entry: &PastEntry = entries[position].borrow();
    if let Some(known) = &entry.other_sides {
        return known.get(number).cloned();
    }
    let Some(own) = entry.call_number else {
        let mut results = entries[position + 1..]
            .iter()
            .map(Borrow::borrow)
            .take_while(|later: &&PastEntry| later.role == Role::Tool);
        let result = results.find(|result| result.call_number == Some(number as u32))?;
        return Some(format!("\nIts result, id={}: {}", result.id, brief(&result.text, RESULT_BYTES)));
    };
    // A path in the label says all that the call would.
    if !entry.paths.is_empty() {
        return None;
    }
    let caller =
        entries[..position].iter().map(Borrow::borrow).rfind(|earlier: &&PastEntry| earlier.role != Role::Tool)?;
    let starts = caller.call_starts.as_ref()?.get(own as usize..)?;
    let call =
        caller.text.get(*starts.first()? as usize..starts.get(1).map_or(caller.text.len(), |&end| end as usize))?;
    Some(format!("\nIt answers: {}", brief(call, CALL_BYTES)))
}

/// Both ends, on one line.
fn brief(text: &str, bytes: usize) -> String {
    let ends = if text.len() > bytes {
        format!("{} … {}", head(text, bytes / 2), tail(text, bytes / 2))
    } else {
        text.into()
    };
    ends.trim().replace('\n', " ⏎ ")
}

#[derive(Clone, Copy, Debug)]
pub struct Passage {
    pub entry: u32,
    start: u32,
    end: u32,
}

impl Passage {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Debug, Default)]
pub struct Index {
    pub(super) entries: Vec<Arc<PastEntry>>,
    /// What the model still sees is indexed too, since it will leave the context, but no search finds it.
    sight: Option<Sight>,
    pub(super) passages: Vec<Passage>,
    pub(super) postings: Postings,
}

impl Index {
    /// Indexes what is new among `entries`, and starts over if any that it holds have been replaced.
    pub fn catch_up(&mut self, entries: &Entries, sight: Option<Sight>) {
        let known = self.entries.len();
        if self.entries.last().is_some_and(|last| entries.get(known - 1).is_none_or(|same| !Arc::ptr_eq(last, same))) {
            *self = Self::default();
        }
        self.sight = sight;
        for entry in &entries[self.entries.len()..] {
            let mut start = 0;
            while start < entry.text.len() {
                let text = first_passage(&entry.text[start..]);
                self.postings.push(&terms(text));
                self.passages.push(Passage {
                    entry: self.entries.len() as u32,
                    start: start as u32,
                    end: (start + text.len()) as u32,
                });
                start += text.len();
            }
            self.entries.push(entry.clone());
        }
        self.postings.seal();
    }

    pub(super) fn admits(&self, lookup: &Lookup, entry: &PastEntry) -> bool {
        !entry.text.is_empty() && !self.sight.is_some_and(|sight| entry.is_in_context(sight)) && lookup.admits(entry)
    }

    /// The other side of the call or result at byte `at` of `entry`, which is one of this index.
    pub(super) fn other_side(&self, entry: &PastEntry, at: usize) -> Option<String> {
        let starts = entry.call_starts.as_deref().unwrap_or(&[0]);
        // Entries from several sessions are in no order of rows, but have their other sides with them.
        let first =
            if entry.other_sides.is_some() { 0 } else { self.entries.partition_point(|other| other.row < entry.row) };
        let position = first + self.entries[first..].iter().position(|other| std::ptr::eq(&**other, entry))?;
        other_side(&self.entries, position, starts.iter().rposition(|&start| start as usize <= at)?)
    }

    pub(super) fn entry(&self, id: &str) -> Option<&PastEntry> {
        self.entries.iter().rfind(|entry| entry.id == id && !entry.text.is_empty()).map(|entry| &**entry)
    }
}

/// Ends after a whole line if it can, else after a whole word.
pub(super) fn first_passage(text: &str) -> &str {
    let window = head(text, PASSAGE_BYTES);
    let last_break = || window.rfind('\n').or_else(|| window.rfind([' ', ',', '"', '\t']));
    if window.len() == text.len() { text } else { last_break().map_or(window, |at| &window[..=at]) }
}
