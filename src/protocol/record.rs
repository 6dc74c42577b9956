//! What is written from the history's text: the record, the summary with no model, and the lists of files.

use napi_derive::napi;

/// In tokens. Pins and the task under way may take all of `total`. Each other part gets what is left, up to its own figure.
#[napi(object, js_name = "RecordBudget")]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    pub total: f64,
    pub user: f64,
    pub skills: f64,
    pub agent: f64,
    pub names: f64,
}

/// How much of the record a request holds.
#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extent {
    #[default]
    Whole,
    /// Pins, skills and the user's words. Another extension's summary may hold the rest in a way of its own.
    UserOnly,
    PinsOnly,
}

#[napi(object)]
#[derive(Clone, Debug, Default)]
pub struct RecordSpec {
    /// The record is of the rows `from_row..cut_row`. Those up to `end_row` were the tail when the summary was stored.
    pub from_row: u32,
    pub cut_row: u32,
    pub end_row: u32,
    pub summary: String,
    pub budget: Budget,
    pub extent: Extent,
    pub can_recall: bool,
    /// The pins in force that have left the context, oldest first, each as `pinned` gave it.
    pub pins: Vec<String>,
    /// The rows whose skill no longer says what its file does.
    pub stale_skill_rows: Vec<u32>,
    /// The instruction files that the system prompt holds anyway.
    pub context_files: Vec<String>,
    /// The run of the last message before the compaction was over by then.
    pub had_run_ended: bool,
    /// The user has started another run since.
    pub has_moved_on: bool,
}

/// A stretch of the record's text. One with a `row` repeats that message of another extension's.
#[napi(object)]
#[derive(Clone, Debug)]
pub struct RecordPiece {
    pub text: String,
    pub row: Option<u32>,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct RecordPart {
    pub name: String,
    pub bytes: f64,
}

#[napi(object)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub kept: u32,
    pub of: u32,
}

/// What a record shows of the conversation that it is about.
#[napi(object)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Kept {
    pub prompts: Count,
    pub answers: Count,
    pub steps: Count,
}

#[napi(object, js_name = "WrittenRecord")]
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub pieces: Vec<RecordPiece>,
    /// The parts that are not empty.
    pub parts: Vec<RecordPart>,
    pub kept: Kept,
    /// The rows of the user's messages that did not fit, and of those that fit only in part.
    pub omitted_rows: Vec<u32>,
    pub clipped_rows: Vec<u32>,
    /// Positions in `RecordSpec.pins`.
    pub omitted_pins: Vec<u32>,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct InstantSpec {
    /// The last sound summary.
    pub previous: Option<String>,
    pub from_row: u32,
    pub cut_row: u32,
    /// The lists of files that will be appended. They count towards `max_tokens`.
    pub file_lists: String,
    pub max_tokens: f64,
    pub shows_prompts: bool,
    pub can_recall: bool,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct FileTouch {
    pub path: String,
    pub modified: bool,
}

#[napi(object)]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileLists {
    pub read_files: Vec<String>,
    pub modified_files: Vec<String>,
    /// The last line of the read files, when some files are left out.
    pub rest: Option<String>,
    /// The lists in Pi's layout, to append to a summary.
    pub text: String,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct Listing {
    pub summary: String,
    /// What is to be left out.
    pub pieces: Vec<String>,
}
