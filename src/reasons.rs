//! Why things happen, as values. `report` turns them into sentences and `log` into lines.

use crate::protocol::{Action, Fault, Trigger};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, IntoStaticStr)]
pub enum Failure {
    /// The provider's or Pi's own words.
    Error(String),
    TooLarge(String),
    Unauthorized(String),
    BadSummary(Fault),
    TooManyParts {
        model: String,
    },
    NothingToRead,
    Stalled,
    HistoryChanged,
    NotStored,
}

#[derive(Clone, Debug, PartialEq, IntoStaticStr, VariantNames)]
pub enum Quality {
    Sound,
    /// Pi wrote it, since rescue is off.
    Bad(Fault),
    /// No model could write one.
    StandIn(Failure),
}

/// Why a compaction that the user shapes cannot be made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    Running,
    Compacting,
    NoSummary,
    NoMessages,
    /// The summary in force is a handoff's brief, which was written for a goal.
    Brief,
    WouldNotFit {
        size: f64,
        room: f64,
    },
}

#[derive(Clone, Debug, PartialEq, IntoStaticStr, VariantNames)]
pub enum Outcome {
    Compacted(Quality),
    TooLittle,
    Cancelled,
    /// Another extension cancelled it.
    Vetoed,
    /// No longer wanted, or not now. A request that it carried is still owed.
    Withdrawn,
    Failed(Failure),
    /// A summary ahead of need failed, with nobody waiting for it.
    FailedAhead(Failure),
}

/// What follows from a failure, as far as the user should hear of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retries {
    Later,
    Rarer,
    Unsaid,
}

/// Something to tell the user. Models are named by key, and sizes are in tokens.
#[derive(Clone, Debug, PartialEq, IntoStaticStr)]
pub enum Remark {
    Failed { trigger: Trigger, failure: Failure, retries: Retries },
    BadSummaryLanded(Fault),
    Cancelled,
    HandoffCalledOff,
    Vetoed,
    Cannot(Trigger, Obstacle),
    Clipped,
    WindowDiffers { model: String, served: f64, declared: f64 },
    Thrashing { keep: f64, reserve: f64 },
    Collided { model: String },
    CompactMayHelp,
    RecordRefused { model: String },
    RunLost,
    KeptLess { model: String, kept: f64 },
    LimitLearned { model: String, refused: f64, window: f64 },
    CannotFit { model: String, overhead: f64 },
    UsageDidNotFall { limit: f64, higher: Option<f64> },
    LittleToFree { limit: f64, higher: Option<f64>, overhead: f64, keep: f64 },
    TooLittle,
    RequestCancelled { had_continuation: bool },
    RequestFailed { failure: Failure, had_continuation: bool },
    SwitchConfirmed { from: String, to: String, is_running: bool },
    SwitchUnderWay { from: String, to: String },
    SwitchDeclined { model: String },
    SwitchCancelled { model: String },
    SwitchFailed { model: String, failure: Failure },
    Switched { model: String, size: f64, exceeded_window: Option<f64> },
}

impl Remark {
    /// Remarks with the same topic are made once a session.
    pub fn topic(&self) -> Option<String> {
        let kind: &str = self.into();
        match self {
            Self::KeptLess { model: subject, .. }
            | Self::LimitLearned { model: subject, .. }
            | Self::RecordRefused { model: subject }
            | Self::Collided { model: subject } => Some(format!("{kind} {subject}")),
            Self::WindowDiffers { model, served, .. } => Some(format!("{kind} {model} {served}")),
            Self::UsageDidNotFall { limit, .. } | Self::LittleToFree { limit, .. } => Some(format!("stuck at {limit}")),
            Self::Thrashing { .. } | Self::Vetoed => Some(kind.into()),
            _ => None,
        }
    }
}

/// The reason for a decision, for the log. It is `Copy`, so it cannot hold anyone's text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Why {
    Began(Trigger),
    Ended(Trigger, &'static str),
    Said(&'static str),
    NearThreshold,
    CacheAboutToExpire,
    BackingOff,
    ServerIsBusy,
    CacheIsCold,
    AnotherTerminalIsAhead,
    ListenerMayAsk,
    ShellIsRunning,
    Asked(&'static str),
    PartFailed(&'static str),
}

/// What a part of the arbiter returns.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Do(Action),
    Say(Remark),
    Log(Why),
}
