//! What the arbiter tells the host.

use super::{Revision, Spending};
use napi_derive::napi;
use strum::{IntoStaticStr, VariantNames};

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum Trigger {
    Switch,
    Request,
    Threshold,
    Auto,
    Idle,
    /// The context does not fit and Pi cannot fix that.
    Rescue,
    /// `/compact`, or another extension's `ctx.compact()`.
    Manual,
    /// Pi's own threshold.
    Pi,
    /// Pi's recovery from a refused request.
    Overflow,
    Edit,
    Redo,
    Undo,
    Handoff,
    /// The user has chosen the prompt from which to keep the messages.
    UpToHere,
}

impl Trigger {
    /// Pi began the compaction, and shows its errors itself.
    pub fn is_pis(self) -> bool {
        matches!(self, Self::Manual | Self::Pi | Self::Overflow)
    }

    /// It only saves money or time, so it can wait for a summary that is beyond doubt.
    pub fn is_optional(self) -> bool {
        matches!(self, Self::Threshold | Self::Auto | Self::Idle)
    }

    /// The user typed a command for it.
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Manual | Self::Redo | Self::Handoff | Self::UpToHere)
    }

    /// Someone typed or called for it, so no back-off applies.
    pub fn is_asked_for(self) -> bool {
        self.is_typed() || matches!(self, Self::Switch | Self::Request | Self::Edit | Self::Undo)
    }
}

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[napi(object)]
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub level: Level,
    pub text: String,
}

impl Notice {
    pub fn info(text: impl Into<String>) -> Self {
        Self { level: Level::Info, text: text.into() }
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self { level: Level::Warning, text: text.into() }
    }
}

/// A stretch of one row's digest, in UTF-16 units.
#[napi(object)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slice {
    pub row: u32,
    pub from: f64,
    pub to: f64,
}

/// One summary request.
#[napi(object)]
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub id: u32,
    pub model: String,
    /// Repeat the agent's last request with an instruction, instead of sending `slices`.
    pub cached: bool,
    /// Pi would have sent one now, so it may read what Pi's would. Any other leaves out what a filter has hidden.
    pub is_for_pi: bool,
    /// The user typed the command that asks for it.
    pub is_typed: bool,
    /// No record will stand beside it, so it reads that too.
    pub is_handoff: bool,
    /// The whole summary is to cover the rows before this one.
    pub cut_row: u32,
    pub slices: Vec<Slice>,
    /// The summary of the earlier parts.
    pub so_far: Option<String>,
    /// With no earlier parts: the compaction whose summary is to be updated.
    pub previous_row: Option<u32>,
    pub instructions: Option<String>,
    /// Ask at the lowest effort for at most this many words, since an earlier summary was cut off.
    pub max_words: Option<f64>,
    /// Write it with no model, instead of sending a request.
    pub instant: Option<Instant>,
}

/// The rows that a summary with no model stands for, and its size.
#[napi(object, js_name = "InstantSpan")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instant {
    pub cut_row: u32,
    pub max_tokens: f64,
}

#[napi(object)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub compactions: f64,
    pub freed: f64,
    pub waited_ms: f64,
    pub used_cost: f64,
    pub discarded_cost: f64,
}

/// The line that records a compaction. It is stored in the session: see docs/architecture.md.
#[napi(object)]
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub trigger: Trigger,
    pub text: String,
    pub before: f64,
    pub after: f64,
    pub waited_ms: f64,
    pub totals: Totals,
}

#[napi(discriminant = "kind", discriminant_case = "camelCase")]
#[derive(Clone, Debug, PartialEq, IntoStaticStr, VariantNames)]
pub enum Action {
    /// Store it for the next start.
    Shelve {
        shelved: Shelved,
    },
    /// Store a wait that led to no compaction.
    Waited {
        ms: f64,
    },
    Summarize {
        part: Part,
    },
    Abort {
        part_id: u32,
    },
    /// Adds a summary that will never be committed to Pi's cost total.
    Bill {
        model: String,
        spending: Spending,
    },
    /// Starts Pi's compaction. Send `piFinished` when it is over.
    Compact {
        /// A refused request is about to be repeated.
        is_overflow: bool,
        /// The user is away, and may not have read the last run.
        is_unattended: bool,
    },
    /// Aborts the compaction that we started in Pi.
    StopPi,
    StopRun,
    /// For later sessions too: see `Facts.othersWrite`.
    Remember {
        others_write: bool,
    },
    /// Shows the user a handoff's brief. Send `briefReviewed` afterwards.
    Review {
        text: String,
    },
    /// Stores an edit, a redo, an undo or a handoff. Send `piFinished` afterwards.
    Append {
        commit: Commit,
    },
    /// Goes back to the outgoing model and its thinking level.
    RevertModel {
        model: String,
    },
    Ask {
        switch_id: u32,
        title: String,
        question: String,
    },
    CloseQuestion,
    SetModel {
        model: String,
    },
    Continue {
        prompt: String,
    },
    /// With no UI, makes the process end with an error.
    FailRun,
    Notify {
        notice: Notice,
    },
    /// Stores the line of a compaction.
    Note {
        note: Note,
    },
}

#[napi(object)]
#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub trigger: Trigger,
    pub summary: String,
    /// Absent when nothing but the summary is kept.
    pub first_kept_id: Option<String>,
    /// The newest entry that the summary read, if it could serve again on another branch that holds that entry.
    pub last_read_id: Option<String>,
    pub spending: Spending,
    pub revision: Option<Revision>,
    /// The compaction that an undo brings back. With none, the whole history comes back.
    pub restored_row: Option<u32>,
    pub is_provisional: bool,
    pub is_doubtful: bool,
    /// The model that wrote it, if one did.
    pub model: Option<String>,
}

/// The answer for the hook that sent the event.
#[napi(discriminant = "kind", discriminant_case = "camelCase")]
#[derive(Clone, Debug, Default, PartialEq, IntoStaticStr, VariantNames)]
pub enum Verdict {
    #[default]
    Pass,
    /// What other extensions are to be shown of Pi's compaction. With no id, nothing is kept.
    Cut { size: f64, first_kept_id: Option<String>, instructions: Option<String> },
    /// Repeat the request that failed.
    Retry,
    /// No revision can be made, or Pi's cache refresh is pointless.
    Cancel,
}

/// The answer to Pi's "who has a summary?".
#[napi(discriminant = "kind", discriminant_case = "camelCase")]
#[derive(Clone, Debug, PartialEq, IntoStaticStr, VariantNames)]
pub enum Handover {
    Ours {
        commit: Commit,
    },
    /// Another extension's summary or veto.
    Theirs,
    /// Nobody has, so Pi writes one.
    Pi,
    Failure {
        error: String,
    },
    Cancel,
}

/// The answer to Pi's "compact now, and keep how much?". What is absent stays as the user's settings have it.
#[napi(object)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Due {
    /// Pi must not compact by itself, not even for what it takes for an overflow.
    pub is_off: bool,
    pub reserve: Option<f64>,
    pub keep_recent: Option<f64>,
}

#[napi(object)]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    pub verdict: Verdict,
    pub actions: Vec<Action>,
    pub wake_at: Option<f64>,
    pub status: Option<String>,
    /// What to show while a summary is awaited and Pi's own spinner does not say enough.
    pub progress: Option<String>,
    /// A compaction is under way, and no prompt or request may go ahead of it.
    pub holds: bool,
    /// Set from when the answer is known until Pi has left its compaction.
    pub handover: Option<Handover>,
    /// The provider refuses something in the record, or may, so requests hold only its pins.
    pub withholds_record: bool,
    /// The tool has queued a compaction.
    pub is_requested: bool,
    /// A model switch is being asked about, or was confirmed less than 30 seconds ago.
    pub switching: bool,
    pub is_asking: bool,
    /// This step as one line of JSON, once `Engine.startLog` has been called.
    pub log: Option<String>,
}

/// A summary that was paid for and not yet needed.
#[napi(object)]
#[derive(Clone, Debug, PartialEq)]
pub struct Shelved {
    pub text: String,
    pub model: String,
    /// The last entry that it covers, and the last that it read.
    pub last_id: String,
    pub last_read_id: String,
    pub spending: Spending,
}
