//! The messages up to a compaction, as the model was shown them.

use crate::protocol::{PastCall, PastMessage, Skill};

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
