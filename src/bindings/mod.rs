//! The addon's exports. They convert and delegate, and each one contains its panics: an escaped panic aborts Pi.

pub mod advisor;
pub mod engine;
pub mod past;
pub mod recall;

use crate::past::summary::file_lists::{self};
use crate::protocol::{Completion, FileLists, FileTouch, Notice, SummaryOrigin};
use crate::report::{self};
use napi::bindgen_prelude::{AsyncTask, ToNapiValue, TypeName};
use napi_derive::napi;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The default hook would print over Pi's TUI. The message still reaches JavaScript as an error.
#[cfg(not(test))]
#[napi_derive::module_init]
fn silence_panics() {
    std::panic::set_hook(Box::new(|_| {}));
}

/// `catch_unwind` on a method does not reach the worker thread that runs its task.
fn contained<T>(work: impl FnOnce() -> T) -> napi::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        napi::Error::from_reason(message.unwrap_or("the addon panicked"))
    })
}

pub struct Work<T>(Option<Box<dyn FnOnce() -> T + Send>>);

fn off_thread<T: ToNapiValue + TypeName + Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> AsyncTask<Work<T>> {
    AsyncTask::new(Work(Some(Box::new(work))))
}

impl<T: ToNapiValue + TypeName + Send + 'static> napi::Task for Work<T> {
    type Output = T;
    type JsValue = T;

    fn compute(&mut self) -> napi::Result<T> {
        contained(self.0.take().ok_or_else(|| napi::Error::from_reason("a task ran twice"))?)
    }

    fn resolve(&mut self, _: napi::Env, output: T) -> napi::Result<T> {
        Ok(output)
    }
}

#[napi(catch_unwind)]
pub fn version() -> &'static str {
    env!("CARGO_PKG_VERSION")
}

#[napi(catch_unwind)]
pub fn completions(typed: String) -> Vec<Completion> {
    crate::command::completions(&typed)
}

/// `950`, `4.2k`, `142k`
#[napi(catch_unwind)]
pub fn short(tokens: f64) -> String {
    crate::text::short(tokens)
}

/// The line above what `/autocompact summary` shows.
#[napi(catch_unwind)]
pub fn summary_heading(origin: SummaryOrigin) -> String {
    report::summary_heading(&origin)
}

#[napi(catch_unwind)]
pub fn summary_omissions(replaced: u32, omitted: u32, clipped: u32) -> String {
    report::summary_omissions(replaced as usize, omitted as usize, clipped as usize)
}

/// The answer to an edit that changed nothing, or whose `text` could not be used.
#[napi(catch_unwind)]
pub fn unused_edit(text: Option<String>, is_outdated: bool) -> Notice {
    report::unused_edit(text.as_deref(), is_outdated)
}

/// The text of a settings file with the value at `keys` set, and all else as it was. Throws if that cannot be done.
#[napi(catch_unwind)]
pub fn with_setting(text: String, keys: Vec<String>, value: String) -> napi::Result<String> {
    crate::settings::with_setting(&text, &keys, &value).map_err(napi::Error::from_reason)
}

#[napi(catch_unwind)]
pub fn file_lists(touches: Vec<FileTouch>) -> FileLists {
    file_lists::file_lists(&touches)
}

#[napi(catch_unwind)]
pub fn without_file_lists(summary: String) -> String {
    file_lists::without_file_lists(&summary)
}
