//! One compaction, from its cause to its exit.

use super::job::write_off;
use super::triggers::Request;
use crate::moment::{Goal, View};
use crate::protocol::{Commit, RowKind};
use crate::reasons::{Effect, Origin, Outcome, Remark};
use strum::{IntoStaticStr, VariantNames};

/// All that the exit needs to know, so that it never has to guess.
#[derive(Debug)]
pub struct Ticket {
    pub origin: Origin,
    pub goal: Goal,
    pub request: Option<Request>,
    /// The switch that it serves. The user may have chosen another since.
    pub switch_id: Option<u32>,
    pub size_before: f64,
    pub since: f64,
    /// It runs inside a `ctx.compact()` of ours, and lasts until that returns.
    pub is_call: bool,
    pub is_second_try: bool,
    pub holds_prompt: bool,
    pub handed: Option<Handover>,
    pub compaction_before: Option<usize>,
}

/// A summary that Pi has been given. A later extension may still drop or replace it.
#[derive(Debug)]
pub struct Handover {
    pub commit: Commit,
    pub model: String,
    pub at: f64,
    /// The size of the tail, if it is less than `keepRecentTokens`.
    pub shortened_to: Option<f64>,
}

/// Where a summary is awaited, which decides how it is committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum Site {
    /// `turn_end` or `agent_before_settle`, which take a draft.
    Boundary { settling: bool, run_goes_on: bool },
    /// `session_before_compact`
    Hook,
    /// Pi is idle and would call no hook, so the host stores the summary itself.
    Direct,
}

#[derive(Debug, Default, IntoStaticStr, VariantNames)]
pub enum Attempt {
    #[default]
    None,
    /// We have asked Pi to compact, and its hook is yet to come.
    Called {
        ticket: Ticket,
    },
    /// The job is writing the summary.
    Waiting {
        ticket: Ticket,
        at: Site,
    },
    /// Pi or another extension is. `request` is the size of Pi's summary request.
    PiWriting {
        ticket: Ticket,
        request: f64,
    },
    Handed {
        ticket: Ticket,
        at: Site,
    },
    /// The outcome is known, but Pi has yet to leave its compaction.
    Closing {
        ticket: Ticket,
        outcome: Outcome,
    },
}

impl Ticket {
    /// With no switch or request to serve.
    pub fn bare(view: &View, origin: Origin) -> Self {
        Self {
            origin,
            goal: Goal::new(view, origin.trigger()),
            request: None,
            switch_id: None,
            size_before: view.context.size,
            since: view.facts.now,
            is_call: false,
            is_second_try: false,
            holds_prompt: false,
            handed: None,
            compaction_before: view.history.compaction(),
        }
    }

    /// The kind of compaction that has reached the branch since it began.
    pub fn landed(&self, view: &View) -> Option<RowKind> {
        let index = view.history.compaction().filter(|&index| Some(index) > self.compaction_before)?;
        Some(view.history.entries()[index].row.kind)
    }
}

impl Handover {
    pub fn settle(&self, view: &View, was_used: bool) -> Option<Effect> {
        if !was_used {
            return write_off(self.model.clone(), self.commit.spending);
        }
        self.shortened_to.map(|kept| Effect::Say(Remark::KeptLess { model: view.model.key.clone(), kept }))
    }
}

impl Attempt {
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub fn take(&mut self) -> Self {
        std::mem::take(self)
    }

    pub fn ticket(&self) -> Option<&Ticket> {
        match self {
            Self::None => None,
            Self::Called { ticket }
            | Self::Waiting { ticket, .. }
            | Self::PiWriting { ticket, .. }
            | Self::Handed { ticket, .. }
            | Self::Closing { ticket, .. } => Some(ticket),
        }
    }

    pub fn into_ticket(self) -> Option<Ticket> {
        match self {
            Self::None => None,
            Self::Called { ticket }
            | Self::Waiting { ticket, .. }
            | Self::PiWriting { ticket, .. }
            | Self::Handed { ticket, .. }
            | Self::Closing { ticket, .. } => Some(ticket),
        }
    }

    /// Returns whether there is anything to hold a prompt for.
    pub fn hold_prompt(&mut self) -> bool {
        let (Self::Called { ticket } | Self::Waiting { ticket, .. } | Self::Handed { ticket, .. }) = self else {
            return false;
        };
        ticket.holds_prompt = true;
        true
    }

    pub fn site(&self) -> Option<Site> {
        match self {
            Self::Waiting { at, .. } | Self::Handed { at, .. } => Some(*at),
            Self::None | Self::Called { .. } | Self::PiWriting { .. } | Self::Closing { .. } => None,
        }
    }

    /// We are compacting outside a run.
    pub fn is_calling(&self) -> bool {
        self.site() == Some(Site::Direct) || self.ticket().is_some_and(|ticket| ticket.is_call)
    }
}
