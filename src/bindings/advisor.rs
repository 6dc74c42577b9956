//! The replay of recorded sessions, run off the JavaScript thread.

use super::contained;
use crate::advice::{Advice, RecordedSession};
use crate::protocol::{Model, PolicyCost, ReportOptions};
use napi::bindgen_prelude::AsyncTask;
use napi::{Env, Task};
use napi_derive::napi;
use parking_lot::Mutex;
use std::sync::Arc;

#[napi]
pub struct Advisor {
    advice: Arc<Mutex<Advice>>,
}

impl From<Advice> for Advisor {
    fn from(advice: Advice) -> Self {
        Self { advice: Arc::new(Mutex::new(advice)) }
    }
}

#[napi]
impl Advisor {
    /// Takes one session file. Its rows cross as JSON, which holds the event loop about half as long as objects do.
    #[napi(catch_unwind, ts_return_type = "Promise<void>")]
    pub fn add(&self, rows_json: String, parents: Vec<i32>, models: Vec<Model>) -> AsyncTask<ReplayTask> {
        let session = RecordedSession { rows: Vec::new(), parents, models };
        AsyncTask::new(ReplayTask { advice: self.advice.clone(), rows_json, session })
    }

    #[napi(catch_unwind)]
    pub fn costs(&self) -> Vec<PolicyCost> {
        self.advice.lock().costs()
    }

    #[napi(catch_unwind)]
    pub fn hint(&self) -> Option<String> {
        self.advice.lock().hint()
    }

    #[napi(catch_unwind)]
    pub fn report(&self, options: ReportOptions) -> Option<String> {
        self.advice.lock().report(&options)
    }
}

pub struct ReplayTask {
    advice: Arc<Mutex<Advice>>,
    rows_json: String,
    session: RecordedSession,
}

impl Task for ReplayTask {
    type Output = ();
    type JsValue = ();

    fn compute(&mut self) -> napi::Result<()> {
        self.session.rows = serde_json::from_str(&self.rows_json)
            .map_err(|error| napi::Error::from_reason(format!("an entry is damaged ({error})")))?;
        contained(|| self.advice.lock().add(&self.session))
    }

    fn resolve(&mut self, _: Env, (): ()) -> napi::Result<()> {
        Ok(())
    }
}
