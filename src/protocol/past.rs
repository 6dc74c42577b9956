//! One entry of the branch as text. The record and recall both read these.

use napi_derive::napi;

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    User,
    Assistant,
    Tool,
    Shell,
    /// Of a branch that `/tree` left.
    Summary,
    /// A compaction's summary.
    Compaction,
    Extension,
    Pin,
}

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunEnd {
    Answered,
    Failed,
    Stopped,
    /// Pi was killed, or a tool ended the run.
    Unanswered,
    UnderWay,
}

/// Why no request holds an entry, wherever it stands.
#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// By the user.
    Dropped,
    /// Pi leaves out an answer that failed or was stopped.
    Unfinished,
    /// It lies on a branch that `/tree` left and summarized.
    Abandoned,
}

/// The call that an entry is the result of.
#[napi(object)]
#[derive(Clone, Debug, Default)]
pub struct PastCall {
    pub tool: String,
    /// Its arguments as text, or only its path if it `is_on_file`.
    pub given: String,
    /// It is Pi's `read`, `write` or `edit`.
    pub is_on_file: bool,
    pub has_failed: bool,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct Skill {
    pub name: String,
    pub path: String,
    /// The text is a further piece of a file that was read in pieces.
    pub continues: bool,
    pub text: String,
}

#[napi(object)]
#[derive(Clone, Debug, Default)]
pub struct PastEntry {
    pub id: String,
    pub row: u32,
    pub role: Role,
    pub text: String,
    /// A prompt as it was typed, where Pi has expanded a skill or attached files into `text`.
    pub typed: Option<String>,
    /// How many images it holds.
    pub images: Option<u32>,
    pub absence: Option<Absence>,
    /// A prompt that was sent while a run was going on, and joined it.
    pub joins_run: Option<bool>,
    /// An extension sent this prompt, be it for the user or for itself.
    pub is_relayed: Option<bool>,
    /// Set on an answer that ends its run, unless Pi retries it.
    pub run_end: Option<RunEnd>,
    pub call: Option<PastCall>,
    pub skills: Option<Vec<Skill>>,
    /// The files like AGENTS.md that it has read.
    pub instruction_files: Option<Vec<String>>,
    /// The tools that it calls or is the result of, and the paths given to them.
    pub tools: Vec<String>,
    pub paths: Vec<String>,
    /// Where each of its calls starts in `text`, in bytes.
    pub call_starts: Option<Vec<u32>>,
    /// Which call of the last answer it is the result of.
    pub call_number: Option<u32>,
    /// What `other_side` gave for each call, where the entry has been parted from its neighbours.
    pub other_sides: Option<Vec<String>>,
    /// The name and date of its session, if that is another.
    pub session: Option<String>,
}

/// Where the model's context starts.
#[napi(object)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Sight {
    pub first_kept_row: u32,
    pub compaction_row: Option<u32>,
}
