//! The store of the history's text, and what reads it off the JavaScript thread.

use super::{Work, off_thread};
use crate::past::recall::{self, Index};
use crate::past::summary::{briefing, left_out, reading};
use crate::past::{Store, record, removal};
use crate::protocol::{Fault, InstantSpec, Listing, Lookup, PastEntry, Recalled, Record, RecordSpec, Sight};
use napi::bindgen_prelude::AsyncTask;
use napi_derive::napi;
use parking_lot::Mutex;
use std::sync::Arc;

#[napi]
#[derive(Default)]
pub struct Past {
    pub(super) store: Store,
    /// Empty until the first search.
    index: Arc<Mutex<Index>>,
}

#[napi]
impl Past {
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces everything from `row` on.
    #[napi(catch_unwind)]
    pub fn feed(&mut self, row: u32, entries: Vec<PastEntry>) {
        self.store.feed(row, entries);
    }

    #[napi(catch_unwind, ts_return_type = "Promise<WrittenRecord>")]
    pub fn record(&self, spec: RecordSpec) -> AsyncTask<Work<Record>> {
        let store = self.store.clone();
        off_thread(move || record::write(&store, &spec))
    }

    #[napi(catch_unwind, ts_return_type = "Promise<string>")]
    pub fn instant_summary(&self, spec: InstantSpec) -> AsyncTask<Work<String>> {
        let store = self.store.clone();
        off_thread(move || record::instant::write(&store, &spec))
    }

    /// Searches what lies outside `sight`. With none, it searches everything.
    #[napi(catch_unwind, ts_return_type = "Promise<Recalled>")]
    pub fn recall(&self, lookup: Lookup, sight: Option<Sight>) -> AsyncTask<Work<Recalled>> {
        let store = self.store.clone();
        let index = self.index.clone();
        off_thread(move || {
            let mut index = index.lock();
            index.catch_up(store.all(), sight);
            recall::answer(&index, &lookup, &store.in_context(sight))
        })
    }
}

#[napi(catch_unwind)]
pub fn pinned(number: u32, text: String) -> String {
    record::pinned(number, &text)
}

/// Why `summary` must not replace `history`, which includes any previous summary. `prompt` is what asked for it.
#[napi(catch_unwind)]
pub fn judge_summary(summary: String, history: String, prompt: Option<String>) -> Option<Fault> {
    reading::fault(&summary, &history, prompt.as_deref())
}

/// A tool result as a summarizer should see it, or null if it fits whole.
#[napi(catch_unwind)]
pub fn both_ends(result: String, failed: bool) -> Option<String> {
    briefing::both_ends(&result, failed)
}

#[napi(catch_unwind)]
pub fn standing_instructions(setting: Option<String>, context_files: Vec<String>) -> Option<String> {
    briefing::standing_instructions(setting.as_deref(), &context_files)
}

#[napi(catch_unwind, ts_return_type = "[number, number][]")]
pub fn removed_ranges(original: String, seen: String) -> Vec<Vec<u32>> {
    removal::removed(&original, &seen).into_iter().map(Vec::from).collect()
}

/// Messages of the user's for a summarizer to read, in equal shares of `room_tokens`.
#[napi(catch_unwind)]
pub fn quoted_messages(texts: Vec<String>, room_tokens: f64) -> String {
    record::quoted_messages(&texts, room_tokens)
}

/// Asks a summarizer what the user's instructions leave out. `listing` reads its answer.
#[napi(catch_unwind)]
pub fn leave_out_question() -> &'static str {
    left_out::QUESTION
}

#[napi(catch_unwind)]
pub fn listing(answer: String) -> Listing {
    left_out::listing(&answer)
}
