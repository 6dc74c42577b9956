//! The messages up to a compaction, as the model was shown them.

use crate::recall::Role;
use napi_derive::napi;

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunEnd {
    Answered,
    /// An error or an abort. The run may yet be taken up again.
    Interrupted,
}

#[napi(object)]
#[derive(Clone, Debug, Default)]
pub struct PastCall {
    pub tool: String,
    pub path: Option<String>,
    pub command: Option<String>,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct Skill {
    pub name: String,
    pub path: String,
    /// The text is a further piece of a file that was read in pieces.
    pub continues: bool,
    /// Its file now says something else.
    pub is_stale: bool,
    pub text: String,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct PastMessage {
    pub id: String,
    pub row: u32,
    pub role: Role,
    /// Empty if it was withheld from the model. A prompt's text is without the skill that it invoked.
    pub text: String,
    /// The author's own words, where `text` holds more: attached files, or the arguments of calls.
    pub prose: Option<String>,
    /// The calls that it makes, or the one that it is the result of, and then those of that script.
    pub calls: Option<Vec<PastCall>>,
    pub failed: Option<bool>,
    pub run_end: Option<RunEnd>,
    pub skills: Option<Vec<Skill>>,
}

impl PastMessage {
    pub fn as_typed(&self) -> &str {
        self.prose.as_deref().unwrap_or(&self.text)
    }

    pub fn skills(&self) -> &[Skill] {
        self.skills.as_deref().unwrap_or_default()
    }

    pub fn calls(&self) -> &[PastCall] {
        self.calls.as_deref().unwrap_or_default()
    }
}

#[derive(Debug, Default)]
pub struct Past {
    pub compacted: Vec<PastMessage>,
    /// The tail as it was when the summary was committed. Later messages must not change what is carried.
    pub kept: Vec<PastMessage>,
}

impl Past {
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &PastMessage> {
        self.compacted.iter().chain(&self.kept)
    }
}
