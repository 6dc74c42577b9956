//! A session entry without its text.

use super::Ending;
use napi_derive::napi;
use serde::Deserialize;
use strum::{IntoStaticStr, VariantNames};

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, IntoStaticStr, VariantNames)]
#[serde(rename_all = "camelCase")]
pub enum RowKind {
    System,
    User,
    Assistant,
    ToolResult,
    /// Shell output, an extension's message or a branch summary.
    Aside,
    PiCompaction,
    OwnCompaction,
    ForeignCompaction,
    /// A context edit that replaces its target's content.
    Replacement,
    /// A context edit that removes its target.
    Omission,
    /// A filter has taken something out of its target, or of later messages too.
    Hiding,
    /// The record starts afresh with the compaction before it.
    FreshStart,
    CacheRefresh,
    ModelChange,
    #[default]
    Other,
}

impl RowKind {
    pub fn is_compaction(self) -> bool {
        matches!(self, Self::PiCompaction | Self::OwnCompaction | Self::ForeignCompaction)
    }

    pub fn starts_run(self) -> bool {
        matches!(self, Self::User | Self::Aside)
    }

    pub fn is_message(self) -> bool {
        self.starts_run() || matches!(self, Self::System | Self::Assistant | Self::ToolResult)
    }
}

/// When a model's earlier reasoning leaves its prompts. With no rule it stays.
#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, IntoStaticStr, VariantNames)]
#[serde(rename_all = "camelCase")]
pub enum ReasoningRule {
    /// It is never sent again.
    Hidden,
    UntilUserText,
    /// Any change before it voids it, a compaction included.
    Bound,
}

/// How a compaction entry relates to the one before, if it is no new cut.
#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, IntoStaticStr, VariantNames)]
#[serde(rename_all = "camelCase")]
pub enum Revision {
    /// The same cut with the user's text.
    Edit,
    /// The same cut with a summary written anew.
    Rewrite,
    /// The user brought back what it had removed.
    Undo,
}

/// What the provider reported for a request that it answered.
#[napi(object)]
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    pub model: String,
    pub started_at: f64,
    pub prompt: f64,
    /// The part of `prompt` that was read from the cache.
    pub cached: f64,
    pub output: f64,
    /// The part of `output` that was reasoning.
    pub reasoning: Option<f64>,
    pub reasoning_rule: Option<ReasoningRule>,
}

#[napi(object)]
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Row {
    pub id: String,
    pub kind: RowKind,
    pub at: f64,
    /// Pi's estimate of the message, of a compaction's summary, or of an edit's result.
    pub estimate: f64,
    /// The length of the same in a standard summary request, in UTF-16 units.
    pub digest: f64,
    /// The part of an answer's `estimate` that is neither thinking nor calls.
    pub words: Option<f64>,
    /// A result is that of reading or changing a file, so the record shows only the path.
    pub is_on_file: Option<bool>,
    /// The system prompt declares our tools.
    pub has_our_tools: Option<bool>,
    /// Bytes per UTF-16 unit, where that is above 1.
    pub density: Option<f64>,
    pub reply: Option<Reply>,
    /// A compaction's first kept entry, or an edit's target.
    pub target: Option<String>,
    /// What a compaction's summary cost. In a replay, what any entry did.
    pub cost: Option<f64>,
    pub revision: Option<Revision>,
    /// A compaction's summary stands in until a model can write one.
    pub is_provisional: Option<bool>,
    /// It does so beside a model's text that may be no summary.
    pub is_doubtful: Option<bool>,
    /// A compaction is a handoff: nothing before it is repeated.
    pub is_handoff: Option<bool>,
    /// A compaction was made while the user was away.
    pub is_idle: Option<bool>,
    /// The model that an answer came from, or that a change selected.
    pub model: Option<String>,
    /// How an answer ended, if it is an error or was stopped.
    pub failure: Option<Ending>,
}
