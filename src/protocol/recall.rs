//! What recall is given, and what it answers.

use super::Role;
use napi_derive::napi;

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
#[derive(Clone, Debug, Default)]
pub struct Recalled {
    /// For the model: `body` marked as a record of the past, and what to do next.
    pub text: String,
    pub body: String,
    /// One line for a collapsed view.
    pub headline: String,
    pub is_error: bool,
    /// The entry whose images belong with this answer: its first page was read.
    pub images_of: Option<String>,
    /// The same passages for the host to show to the user, and what to say beside them.
    pub hits: Vec<RecallHit>,
    pub remarks: String,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct RecallHit {
    pub id: String,
    /// Whose message it is, and from which session if that is another.
    pub source: String,
    pub lines: String,
    /// The one of them that matches best.
    pub best_line: String,
    /// For a message of the user's, all that they typed.
    pub typed: Option<String>,
    /// It lies on a branch that `/tree` left.
    pub is_abandoned: bool,
}
