//! The search index, built and queried off the JavaScript thread.

use super::contained;
use crate::recall::{Index, Lookup, PastEntry, Recalled, answer};
use napi::bindgen_prelude::AsyncTask;
use napi::{Env, Task};
use napi_derive::napi;
use parking_lot::Mutex;
use std::sync::Arc;

#[napi]
#[derive(Default)]
pub struct RecallIndex {
    index: Arc<Mutex<Index>>,
}

#[napi]
impl RecallIndex {
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Entries go in oldest first, so await each call before the next.
    #[napi(catch_unwind, ts_return_type = "Promise<void>")]
    pub fn add(&self, entries: Vec<PastEntry>) -> AsyncTask<AddTask> {
        AsyncTask::new(AddTask(self.index.clone(), entries))
    }

    /// `context` is what the model can still see, so that the answer can say when the text is there.
    #[napi(catch_unwind, ts_return_type = "Promise<Recalled>")]
    pub fn answer(&self, lookup: Lookup, context: Vec<PastEntry>) -> AsyncTask<AnswerTask> {
        AsyncTask::new(AnswerTask(self.index.clone(), lookup, context))
    }
}

pub struct AddTask(Arc<Mutex<Index>>, Vec<PastEntry>);

impl Task for AddTask {
    type Output = ();
    type JsValue = ();

    fn compute(&mut self) -> napi::Result<()> {
        contained(|| self.0.lock().add(std::mem::take(&mut self.1)))
    }

    fn resolve(&mut self, _: Env, (): ()) -> napi::Result<()> {
        Ok(())
    }
}

pub struct AnswerTask(Arc<Mutex<Index>>, Lookup, Vec<PastEntry>);

impl Task for AnswerTask {
    type Output = Recalled;
    type JsValue = Recalled;

    fn compute(&mut self) -> napi::Result<Recalled> {
        contained(|| answer(&mut self.0.lock(), &self.1, &self.2))
    }

    fn resolve(&mut self, _: Env, recalled: Recalled) -> napi::Result<Recalled> {
        Ok(recalled)
    }
}
