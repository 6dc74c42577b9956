//! The search of other sessions, off the JavaScript thread.

use super::past::Past;
use super::{Work, off_thread};
use crate::past::recall::{self, Index, answer, no_match};
use crate::protocol::{Lookup, PastEntry, Recalled, Sight};
use napi::bindgen_prelude::AsyncTask;
use napi_derive::napi;
use parking_lot::Mutex;
use std::sync::Arc;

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

    /// `own` is this session, so that the answer can say when the text is still within `sight`.
    #[napi(catch_unwind, ts_return_type = "Promise<Recalled>")]
    pub fn answer(&self, own: &Past, sight: Option<Sight>) -> AsyncTask<Work<Recalled>> {
        let own = own.store.clone();
        let sieve = self.sieve.clone();
        let lookup = self.lookup.clone();
        off_thread(move || {
            let mut index = Index::default();
            let entries = std::mem::take(&mut *sieve.lock()).finish();
            if entries.is_empty() {
                return no_match("");
            }
            index.catch_up(&entries.into_iter().map(Arc::new).collect::<Vec<_>>(), None);
            answer(&index, &lookup, &own.in_context(sight))
        })
    }
}
