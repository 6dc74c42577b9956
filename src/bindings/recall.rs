//! The search index, built and queried off the JavaScript thread.

use super::{Work, off_thread};
use crate::protocol::{Lookup, PastEntry, Recalled};
use crate::recall::{self, Index, answer, no_match};
use napi::bindgen_prelude::AsyncTask;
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
    pub fn add(&self, entries: Vec<PastEntry>) -> AsyncTask<Work<()>> {
        let index = self.index.clone();
        off_thread(move || index.lock().add(entries))
    }

    /// `context` is what the model can still see, so that the answer can say when the text is there.
    #[napi(catch_unwind, ts_return_type = "Promise<Recalled>")]
    pub fn answer(&self, lookup: Lookup, context: Vec<PastEntry>) -> AsyncTask<Work<Recalled>> {
        let index = self.index.clone();
        off_thread(move || answer(&mut index.lock(), &lookup, &context))
    }
}

/// One search of many sessions, in bounded memory.
#[napi]
pub struct Sieve {
    sieve: Arc<Mutex<recall::Sieve>>,
    lookup: Lookup,
}

#[napi]
impl Sieve {
    #[napi(constructor, catch_unwind)]
    pub fn new(lookup: Lookup) -> Self {
        Self { sieve: Arc::new(Mutex::new(recall::Sieve::new(lookup.clone()))), lookup }
    }

    /// The positions of the texts whose entries are worth adding. `session` counts from 0, the newest.
    #[napi(catch_unwind, ts_return_type = "Promise<number[]>")]
    pub fn promising(&self, session: u32, texts: Vec<String>) -> AsyncTask<Work<Vec<u32>>> {
        let sieve = self.sieve.clone();
        off_thread(move || sieve.lock().promising(session, &texts))
    }

    /// Await each call before the next.
    #[napi(catch_unwind, ts_return_type = "Promise<void>")]
    pub fn add(&self, session: u32, entries: Vec<PastEntry>) -> AsyncTask<Work<()>> {
        let sieve = self.sieve.clone();
        off_thread(move || sieve.lock().add(session, entries))
    }

    #[napi(catch_unwind, ts_return_type = "Promise<Recalled>")]
    pub fn answer(&self, context: Vec<PastEntry>) -> AsyncTask<Work<Recalled>> {
        let (sieve, lookup) = (self.sieve.clone(), self.lookup.clone());
        off_thread(move || {
            let (mut index, entries) = (Index::default(), std::mem::take(&mut *sieve.lock()).finish());
            if entries.is_empty() {
                return no_match("");
            }
            index.add(entries);
            answer(&mut index, &lookup, &context)
        })
    }
}
