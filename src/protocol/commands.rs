//! What `/autocompact` asks of the host, and what the host gathers for its answers.

use super::{Model, Notice, RecordPart, Revision, Role};
use napi_derive::napi;

#[napi(discriminant = "kind", discriminant_case = "camelCase")]
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Done {
        notice: Notice,
    },
    Recall {
        query: String,
        is_for_project: bool,
    },
    Advise {
        path: Option<String>,
        saved_choice: Option<String>,
    },
    Context,
    Summary,
    Handoff {
        goal: String,
    },
    Pin {
        text: String,
    },
    Pins,
    Drop {
        numbers: Vec<u32>,
    },
    Undrop {
        numbers: Vec<u32>,
    },
    Unpin {
        number: u32,
    },
    /// Send the event `revised`, for an edit with the user's text.
    Revise {
        revision: Revision,
        focus: Option<String>,
    },
    /// Write `value` at `keys` in the user's settings.json, and answer with `Engine.saved`.
    Save {
        scope: Scope,
        keys: Vec<String>,
        value: String,
    },
}

/// What only the answer to a command needs to know.
#[napi(object)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Occasion {
    /// The columns that a table may take. With none, no line is broken.
    pub width: Option<u32>,
    /// How many compacted messages are held back because of a filter.
    pub held_back: u32,
    /// What Pi has booked for this session, at list prices.
    pub session_cost: f64,
}

/// The models that a saved choice is for.
#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Model,
    All,
    ProviderCap,
    GlobalCap,
}

#[napi(object)]
#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    pub value: String,
    pub label: String,
    pub description: String,
}

/// The rows of one role, and for results of one tool.
#[napi(object)]
#[derive(Clone, Debug)]
pub struct RowGroup {
    pub role: Role,
    pub tool: Option<String>,
    pub rows: Vec<u32>,
}

/// One of the largest messages.
#[napi(object)]
#[derive(Clone, Debug)]
pub struct ContextItem {
    pub row: u32,
    pub role: Role,
    /// The tool that it is the result of, or that it calls.
    pub tool: Option<String>,
    /// Its path, command or first words.
    pub detail: String,
}

/// What the rows do not tell. Sizes are Pi's estimates.
#[napi(object)]
#[derive(Clone, Debug)]
pub struct Contents {
    pub system_prompt: f64,
    pub tools: f64,
    pub record: Vec<RecordPart>,
    pub groups: Vec<RowGroup>,
    /// The rows that `largest_rows` named.
    pub largest: Vec<ContextItem>,
}

/// What the browser's bar tells apart.
#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Filler {
    System,
    Summary,
    Record,
    User,
    Agent,
    Results,
    Other,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct Filling {
    pub filler: Filler,
    pub tokens: f64,
}

/// The sizes that the browser shows.
#[napi(object)]
#[derive(Clone, Debug)]
pub struct Outline {
    pub total: f64,
    pub is_measured: bool,
    pub window: f64,
    pub fillings: Vec<Filling>,
    /// The size of each row from `first_row` on.
    pub first_row: u32,
    pub sizes: Vec<f64>,
}

/// The first thing in a request that differs from the one before.
#[napi(discriminant = "kind", discriminant_case = "camelCase")]
#[derive(Clone, Debug)]
pub enum Difference {
    Nothing,
    Tool {
        name: String,
    },
    /// Lines and messages count from 1. `text` is the start of what it reads now.
    SystemLine {
        number: u32,
        text: String,
    },
    Message {
        number: u32,
        of: u32,
        text: String,
    },
}

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SummaryAuthor {
    Pi,
    Us,
    Extension,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct SummaryOrigin {
    pub author: SummaryAuthor,
    pub model: Option<String>,
    /// The date and time in the user's own format.
    pub when: String,
    pub revision: Option<Revision>,
    pub is_provisional: bool,
    /// A later compaction has been taken back.
    pub is_restored: bool,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct ReplaySettings {
    /// Stands in for models that Pi does not know.
    pub fallback: Model,
    pub summary_model: Option<Model>,
    /// Pi refreshes the cache while the user is away.
    pub cache_warming: bool,
}

#[napi(object)]
#[derive(Clone, Debug, Default)]
pub struct PolicyCost {
    pub policy: String,
    /// Dollars, or evaluated tokens for local models.
    pub cost: f64,
    pub reread_cost: f64,
    pub compactions: f64,
    pub requests: f64,
    pub prompt_tokens: f64,
}

#[napi(object)]
#[derive(Clone, Debug, Default)]
pub struct ReportOptions {
    /// The columns that the table and the plot may take. Unset, as many as they need.
    pub width: Option<u32>,
    /// Some of the models are paid for by a subscription.
    pub has_subscription: bool,
    /// What the settings choose for the current model.
    pub saved_choice: Option<String>,
}
