//! What is written from the text of the history: the carry and the instant summary, off the JavaScript thread.

use super::contained;
use crate::carry::{Budget, CarryOrder, Past, PastMessage, carry};
use crate::removal;
use crate::summary::briefing;
use crate::summary::instant::{self, InstantOrder};
use crate::summary::judge::Fault;
use crate::summary::reading;
use napi::bindgen_prelude::AsyncTask;
use napi::{Env, Task};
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

    #[napi(catch_unwind, ts_return_type = "Promise<string>")]
    pub fn carry(&mut self, order: CarryOrder) -> AsyncTask<WriteTask> {
        AsyncTask::new(WriteTask(std::mem::take(&mut self.past), Order::Carry(order)))
    }

    #[napi(catch_unwind, ts_return_type = "Promise<string>")]
    pub fn instant_summary(&mut self, order: InstantOrder) -> AsyncTask<WriteTask> {
        AsyncTask::new(WriteTask(std::mem::take(&mut self.past), Order::Instant(order)))
    }
}

enum Order {
    Carry(CarryOrder),
    Instant(InstantOrder),
}

pub struct WriteTask(Past, Order);

impl Task for WriteTask {
    type Output = String;
    type JsValue = String;

    fn compute(&mut self) -> napi::Result<String> {
        let past = std::mem::take(&mut self.0);
        contained(|| match &self.1 {
            Order::Carry(order) => carry(&past, order),
            Order::Instant(order) => instant::write(&past, order),
        })
    }

    fn resolve(&mut self, _: Env, text: String) -> napi::Result<String> {
        Ok(text)
    }
}

/// `limit` is the threshold or the window, whichever is smaller.
#[napi(catch_unwind)]
pub fn carry_budget(keep_user_tokens: f64, keep_name_tokens: f64, limit: f64) -> Budget {
    Budget::new(keep_user_tokens, keep_name_tokens, limit)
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
