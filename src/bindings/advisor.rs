//! The replay of recorded sessions, run off the JavaScript thread.

use super::contained;
use crate::economy::advice::{Advice, PolicyCost, RecordedSession, ReplaySettings};
use napi::bindgen_prelude::AsyncTask;
use napi::{Env, Task};
use napi_derive::napi;
use parking_lot::Mutex;
use std::sync::Arc;

#[napi]
pub struct Advisor {
    advice: Arc<Mutex<Advice>>,
}

#[napi]
impl Advisor {
    #[napi(constructor, catch_unwind)]
    pub fn new(settings: ReplaySettings) -> Self {
        Self { advice: Arc::new(Mutex::new(Advice::new(settings))) }
    }

    #[napi(catch_unwind, ts_return_type = "Promise<void>")]
    pub fn add(&self, session: RecordedSession) -> AsyncTask<ReplayTask> {
        AsyncTask::new(ReplayTask(self.advice.clone(), Some(session)))
    }

    #[napi(catch_unwind)]
    pub fn costs(&self) -> Vec<PolicyCost> {
        self.advice.lock().costs()
    }

    #[napi(catch_unwind)]
    pub fn report(&self) -> Option<String> {
        self.advice.lock().report()
    }
}

pub struct ReplayTask(Arc<Mutex<Advice>>, Option<RecordedSession>);

impl Task for ReplayTask {
    type Output = ();
    type JsValue = ();

    fn compute(&mut self) -> napi::Result<()> {
        contained(|| self.1.take().iter().for_each(|session| self.0.lock().add(session)))
    }

    fn resolve(&mut self, _: Env, (): ()) -> napi::Result<()> {
        Ok(())
    }
}
