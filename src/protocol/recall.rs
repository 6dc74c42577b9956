//! What recall is given, and what it answers.

use napi_derive::napi;

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    User,
    Assistant,
    Tool,
    Shell,
    Summary,
    Extension,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct PastEntry {
    pub id: String,
    pub role: Role,
    /// The tools that it calls or is the result of, and the paths given to them.
    pub tools: Vec<String>,
    pub paths: Vec<String>,
    pub text: String,
    /// How many images it holds.
    pub images: Option<u32>,
    /// Where each of its calls starts in `text`, in bytes.
    pub call_starts: Option<Vec<u32>>,
    /// Which call of the last answer it is the result of.
    pub call_number: Option<u32>,
    /// What `other_side` gave for each call, where the entry has been parted from its neighbours.
    pub other_sides: Option<Vec<String>>,
    /// The name and date of its session, if that is another.
    pub session: Option<String>,
}

#[napi(object)]
#[derive(Clone, Debug, Default)]
pub struct Lookup {
    pub query: Option<String>,
    pub id: Option<String>,
    /// In characters, into the entry that `id` names.
    pub offset: Option<f64>,
    pub role: Option<Role>,
    pub tool: Option<String>,
    pub path: Option<String>,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct Recalled {
    /// For the model: `body` marked as a record of the past, and what to do next.
    pub text: String,
    pub body: String,
    /// One line for a collapsed view.
    pub headline: String,
    pub is_error: bool,
    /// The entry whose images belong with this answer: its first page was read.
    pub images_of: Option<String>,
}
