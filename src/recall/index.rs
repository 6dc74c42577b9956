//! The text of past entries, cut into passages, and the terms that each holds.

use super::postings::Postings;
use super::terms::terms;
use crate::text::head;
use napi_derive::napi;
use std::collections::HashMap;
use std::ops::Range;

/// About twenty lines of code: enough for loose words to meet, and small enough to rank by.
const PASSAGE_BYTES: usize = 900;

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    User,
    Assistant,
    Tool,
    Shell,
    Summary,
    Extension,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct PastEntry {
    pub id: String,
    pub role: Role,
    /// The tools that it calls or is the result of, and the paths given to them.
    pub tools: Vec<String>,
    pub paths: Vec<String>,
    pub text: String,
    /// How many images it holds.
    pub images: Option<u32>,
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
    by_id: HashMap<String, usize>,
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
            self.by_id.insert(entry.id.clone(), self.entries.len());
            self.entries.push(entry);
        }
    }

    pub(super) fn entry(&self, id: &str) -> Option<&PastEntry> {
        self.by_id.get(id).map(|&position| &self.entries[position])
    }
}

/// Ends after a whole line if it can, else after a whole word.
fn first_passage(text: &str) -> &str {
    let window = head(text, PASSAGE_BYTES);
    let last_break = || window.rfind('\n').or_else(|| window.rfind([' ', ',', '"', '\t']));
    if window.len() == text.len() { text } else { last_break().map_or(window, |at| &window[..=at]) }
}
