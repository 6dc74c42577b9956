//! What is written from the text of the history: the carry and the instant summary, off the JavaScript thread.

use super::{Work, off_thread};
use crate::carry::{Past, carry, left_out};
use crate::protocol::{Carried, CarryOrder, Fault, InstantOrder, Listing, PastMessage, ShapedSummary};
use crate::removal;
use crate::summary::instant::{self};
use crate::summary::{briefing, reading};
use napi::bindgen_prelude::AsyncTask;
use napi_derive::napi;

/// Takes the messages up to a compaction in batches, oldest first. Writing from it empties it.
#[napi]
#[derive(Default)]
pub struct Transcript {
    past: Past,
}

#[napi]
impl Transcript {
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi(catch_unwind)]
    pub fn add(&mut self, messages: Vec<PastMessage>, are_kept: bool) {
        if are_kept { &mut self.past.kept } else { &mut self.past.compacted }.extend(messages);
    }

    #[napi(catch_unwind, ts_return_type = "Promise<Carried>")]
    pub fn carry(&mut self, order: CarryOrder) -> AsyncTask<Work<Carried>> {
        let past = std::mem::take(&mut self.past);
        off_thread(move || carry(&past, &order))
    }

    #[napi(catch_unwind, ts_return_type = "Promise<string>")]
    pub fn instant_summary(&mut self, order: InstantOrder) -> AsyncTask<Work<String>> {
        let past = std::mem::take(&mut self.past);
        off_thread(move || instant::write(&past, &order))
    }
}

#[napi(catch_unwind)]
pub fn pinned(number: u32, text: String) -> String {
    crate::carry::pinned(number, &text)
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

/// Whether a filter has only added to `original`.
#[napi(catch_unwind)]
pub fn holds_all(original: String, seen: String) -> bool {
    removal::holds_all(&original, &seen)
}

#[napi(catch_unwind, ts_return_type = "[number, number][]")]
pub fn removed_ranges(original: String, seen: String) -> Vec<Vec<u32>> {
    removal::removed(&original, &seen).into_iter().map(Vec::from).collect()
}

/// Messages of the user's for a summarizer to read, in equal shares of `room_tokens`.
#[napi(catch_unwind)]
pub fn quoted_messages(texts: Vec<String>, room_tokens: f64) -> String {
    crate::carry::quoted_messages(&texts, room_tokens)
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

#[napi(catch_unwind)]
pub fn pieces_left_out(shaped: ShapedSummary) -> Vec<String> {
    left_out::pieces(&shaped)
}
