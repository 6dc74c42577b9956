//! What the host tells the arbiter.

use super::{Model, Revision, Shelved, Spending, Totals};
use napi_derive::napi;
use serde::Deserialize;
use strum::{IntoStaticStr, VariantNames};

/// How the model's answer to one of the agent's requests ended.
#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, IntoStaticStr, VariantNames)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    #[default]
    Complete,
    /// The provider refused the request for its size.
    TooLarge,
    /// Refused for its bytes or its images, which says nothing about tokens.
    TooHeavy,
    /// Cut off before the model's own output limit, as happens when the window is nearly full.
    Starved,
    /// For no reason that we know, in a way that Pi retries.
    Failed,
    Aborted,
    /// It was taken and then stopped.
    StoppedForContent,
    /// Refused for its content.
    Blocked,
    /// Refused for something that the host leaves out from now on.
    Mendable,
    /// A matter of keys, quota or rate, however it is worded.
    Barred,
    /// The same, in words that Pi takes for an overflow.
    FalseOverflow,
    /// Refused for no reason that we know.
    Refused,
}

impl Ending {
    /// The model did not take the request, and not for its content.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Complete | Self::Starved | Self::StoppedForContent | Self::Blocked)
    }

    /// No request would pass now, whatever it held.
    pub fn is_barred(self) -> bool {
        matches!(self, Self::Barred | Self::FalseOverflow)
    }
}

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum SummaryEnding {
    Complete,
    CutOff,
    ToolCall,
    TooLarge,
    Failed,
    Unauthorized,
}

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum CompactionEnding {
    Done,
    Cancelled,
    Failed,
}

/// What the other extensions made of `session_before_compact`.
#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum Offer {
    Nothing,
    Blank,
    /// No summary, but a change to what Pi would give a summarizer.
    Amendment,
    Summary,
    Veto,
}

/// Why Pi is compacting. `ctx.compact()` counts as manual.
#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum Cause {
    Manual,
    Threshold,
    Overflow,
}

#[napi(discriminant = "kind", discriminant_case = "camelCase")]
#[derive(Clone, Debug, IntoStaticStr, VariantNames)]
pub enum Event {
    SessionStarted,
    /// A summary that was sound at `row`: it was ready when the user quit, or a move in the tree has left it behind.
    SummaryFound {
        row: u32,
        shelved: Shelved,
        /// It followed other instructions.
        is_outdated: bool,
    },
    /// A prompt was submitted while no run was active.
    Prompted,
    RunStarted,
    /// The last moment before the agent's request.
    TurnStarted,
    /// A prompt or a queued message has been stored, and the request that holds it comes next.
    InputStored,
    /// The model answered. The message is not among the rows yet; `size` is the reported context with it.
    Answered {
        ending: Ending,
        size: Option<f64>,
        estimate: f64,
        /// The limit that a refusal named.
        stated_limit: Option<f64>,
    },
    /// A turn that did not fail is over, and all of its entries are stored.
    TurnEnded {
        run_goes_on: bool,
    },
    /// `agent_before_settle`.
    Settling,
    Settled,
    /// Escape, or `abort`.
    Stopped {
        /// It only clears the way for `/compact`.
        is_for_compaction: bool,
    },
    Requested {
        instructions: Option<String>,
        continuation: Option<String>,
    },
    /// The model in the facts has just replaced `outgoing`.
    ModelChosen {
        outgoing: Model,
        explicit: bool,
    },
    SwitchAnswered {
        switch_id: u32,
        /// None if nobody answered in time.
        yes: Option<bool>,
    },
    /// Pi has begun a compaction, and no extension has heard of it yet.
    PiCompacting {
        cause: Cause,
        first_kept_id: String,
        instructions: Option<String>,
    },
    OthersAnswered {
        offer: Offer,
    },
    /// Pi's compaction is over, or a revision has been stored.
    PiFinished {
        ending: CompactionEnding,
        error: String,
        /// What `judgeSummary` found in a summary that Pi wrote itself.
        #[napi(ts_type = "SummaryFault")]
        fault: Option<Fault>,
    },
    /// `text` is the summary or the error.
    PartReturned {
        part_id: u32,
        model: String,
        ending: SummaryEnding,
        text: String,
        spending: Spending,
        /// What `judgeSummary` found in the summary.
        #[napi(ts_type = "SummaryFault")]
        fault: Option<Fault>,
    },
    /// The user's edit, redo or undo. `text` is the new summary, or the focus of one.
    /// An edit with no text only asks whether one could be made. The verdict `cancel` means no.
    Revised {
        revision: Revision,
        text: Option<String>,
    },
    HandoffAsked {
        goal: String,
    },
    /// With no text, the user has called the handoff off.
    BriefReviewed {
        text: Option<String>,
    },
    /// The user wants everything before this row compacted.
    CutChosen {
        row: u32,
    },
    /// Pi is about to decide whether to refresh the prompt cache.
    CacheExpiring,
    Navigated {
        /// What the new branch has recorded.
        totals: Totals,
    },
    /// The wake-up time came, or something outside the arbiter changed.
    Tick,
    Shutdown,
}

#[napi(string_enum = "camelCase", js_name = "SummaryFault")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Blank,
    CutOff,
    ToolCall,
    ToolMarkup,
    EmptyHeadings,
    /// The answer to a cached request, which may be the agent going on with its work.
    NoHeadings,
    NoSmaller,
    Echo,
    Template,
    Unrelated,
}
