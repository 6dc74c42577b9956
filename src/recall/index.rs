//! The text of past entries, cut into passages, and the terms that each holds.

use super::postings::Postings;
use super::terms::terms;
use crate::protocol::{PastEntry, Role};
use crate::text::{head, tail};
use std::ops::Range;

/// About twenty lines of code: enough for loose words to meet, and small enough to rank by.
const PASSAGE_BYTES: usize = 900;
const CALL_BYTES: usize = 200;
const RESULT_BYTES: usize = 360;

/// In brief, the call of the result at `position`, or the result of its call of that `number`.
pub(super) fn other_side(entries: &[PastEntry], position: usize, number: usize) -> Option<String> {
    let entry = &entries[position];
    if let Some(known) = &entry.other_sides {
        return known.get(number).cloned();
    }
    let Some(own) = entry.call_number else {
        let mut results = entries[position + 1..].iter().take_while(|later| later.role == Role::Tool);
        let result = results.find(|result| result.call_number == Some(number as u32))?;
        return Some(format!("\nIts result, id={}: {}", result.id, brief(&result.text, RESULT_BYTES)));
    };
    // A path in the label says all that the call would.
    let caller =
        entries[..position].iter().rfind(|earlier| earlier.role != Role::Tool).filter(|_| entry.paths.is_empty())?;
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
    pub(super) entries: Vec<PastEntry>,
    pub(super) passages: Vec<Passage>,
    pub(super) postings: Postings,
}

impl Index {
    pub fn add(&mut self, entries: Vec<PastEntry>) {
        for mut entry in entries {
            entry.text.shrink_to_fit();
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
            self.entries.push(entry);
        }
    }

    /// Makes what was added searchable, and gives back the room for more.
    pub(super) fn seal(&mut self) {
        self.postings.seal();
        self.entries.shrink_to_fit();
    }

    /// The other side of the call or result at byte `at` of `entry`, which is one of this index.
    pub(super) fn other_side(&self, entry: &PastEntry, at: usize) -> Option<String> {
        let starts = entry.call_starts.as_deref().unwrap_or(&[0]);
        let position = self.entries.partition_point(|other| std::ptr::from_ref(other) < entry);
        other_side(&self.entries, position, starts.iter().rposition(|&start| start as usize <= at)?)
    }

    pub(super) fn entry(&self, id: &str) -> Option<&PastEntry> {
        self.entries.iter().rfind(|entry| entry.id == id)
    }
}

/// Ends after a whole line if it can, else after a whole word.
pub(super) fn first_passage(text: &str) -> &str {
    let window = head(text, PASSAGE_BYTES);
    let last_break = || window.rfind('\n').or_else(|| window.rfind([' ', ',', '"', '\t']));
    if window.len() == text.len() { text } else { last_break().map_or(window, |at| &window[..=at]) }
}
