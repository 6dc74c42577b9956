//! The messages up to a compaction, as the model was shown them.

use crate::recall::Role;
use napi_derive::napi;

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunEnd {
    Answered,
    Failed,
    /// It failed, and was left out of the context so as to be asked again.
    Retried,
    Stopped,
    UnderWay,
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

/// A list of items that the agent itself wrote.
#[napi(object)]
#[derive(Clone, Debug, Default)]
pub struct PastPlan {
    pub text: String,
    pub has_open_items: bool,
    /// Its message shows the model all of it.
    pub is_shown: bool,
    pub tool: Option<String>,
    pub path: Option<String>,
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
    pub images: Option<u32>,
    /// The call, if this is the short result of one that showed the user a dialog.
    pub asked: Option<String>,
    pub plan: Option<PastPlan>,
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
