//! What the host tells the arbiter.

use super::{Model, Spending};
use napi_derive::napi;
use strum::{IntoStaticStr, VariantNames};

/// How the model's answer to one of the agent's requests ended.
#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum Ending {
    #[default]
    Complete,
    /// The provider refused the request for its size.
    TooLarge,
    /// Refused for its bytes while it held images, which says nothing about tokens.
    TooHeavy,
    /// Cut off before the model's own output limit, as happens when the window is nearly full.
    Starved,
    Failed,
    Aborted,
}

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum SummaryEnding {
    Complete,
    CutOff,
    ToolCall,
    TooLarge,
    Failed,
}

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum CompactionEnding {
    Done,
    NothingToCut,
    Cancelled,
    TooLarge,
    Failed,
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
    /// A prompt was submitted while no run was active.
    Prompted {
        /// It is the continuation that we sent.
        is_continuation: Option<bool>,
    },
    RunStarted,
    TurnStarted,
    /// The model answered. The message is not among the rows yet; `size` is the reported context with it.
    Answered {
        ending: Ending,
        size: Option<f64>,
        estimate: f64,
    },
    /// A tool finished. Its result is not among the rows yet.
    ToolFinished {
        estimate: f64,
    },
    /// `turn_end`, or `agent_before_settle` if `settling`.
    Boundary {
        settling: bool,
        run_goes_on: bool,
        aborted: bool,
        /// An earlier extension has drafted a compaction.
        has_compaction: Option<bool>,
    },
    Settled {
        aborted: bool,
    },
    /// Asks again after a `wait` verdict.
    Recheck,
    /// The user cancelled the wait.
    Escaped,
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
        yes: bool,
    },
    /// `session_before_compact`
    PiCompacting {
        cause: Cause,
        first_kept_id: String,
        instructions: Option<String>,
    },
    /// Any compaction that went through Pi's hooks is over. `text` is its summary or its error.
    PiFinished {
        ending: CompactionEnding,
        text: String,
    },
    /// Our own `ctx.compact()` is over.
    CallReturned {
        ending: CompactionEnding,
        error: String,
    },
    /// `text` is the summary or the error.
    PartReturned {
        part_id: u32,
        model: String,
        ending: SummaryEnding,
        text: String,
        spending: Spending,
    },
    /// Pi is about to decide whether to refresh the prompt cache.
    CacheExpiring,
    Navigated,
    /// The wake-up time came, or something outside the arbiter changed.
    Tick,
    Shutdown,
}
