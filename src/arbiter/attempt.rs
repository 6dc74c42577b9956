//! One compaction, from its cause to its exit.

use super::fold::Summary;
use super::job::write_off;
use super::ladder::{Ladder, Writer};
use super::triggers::Request;
use crate::moment::{Cut, Goal, View};
use crate::protocol::{Cause, Commit, CompactionEnding, Revision, RowKind, Spending, Trigger};
use crate::reasons::{Effect, Failure, Origin, Outcome, Quality, Remark};
use crate::report::{self, JobStatus};
use crate::summary::judge::{self, Fault};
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
    pub holds_prompt: bool,
    /// The user cancelled it, not an extension.
    pub was_stopped: bool,
    /// Pi could have done it. We write because of a setting, or to be quicker.
    pub is_routine: bool,
    pub ladder: Ladder,
    pub handed: Option<Handover>,
    pub compaction_before: Option<usize>,
}

/// A summary that Pi has been given. A later extension may still drop or replace it.
#[derive(Debug)]
pub struct Handover {
    pub commit: Commit,
    pub writer: Option<Writer>,
    pub at: f64,
    /// What to say once it has landed.
    pub remarks: Vec<Remark>,
}

/// Where a summary is awaited, which decides how it is committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum Site {
    /// `turn_end` or `agent_before_settle`, which take a draft.
    Boundary { settling: bool, run_goes_on: bool },
    /// `session_before_compact`
    Hook,
    /// No hook would take it, so the host stores it itself, and holds up the next request until then.
    Direct,
    /// Nobody waits. Pi is asked to compact only once the summary is ready, since it refuses messages meanwhile.
    Pause,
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
            was_stopped: false,
            is_routine: false,
            ladder: Ladder::default(),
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

    /// Someone typed or called for it.
    pub fn is_asked_for(&self) -> bool {
        use Trigger::{Edit, Redo, Request, Switch, Undo};
        matches!(self.origin, Origin::Pi(Cause::Manual) | Origin::Own(Switch | Request | Edit | Redo | Undo))
    }

    /// Inside Pi's compaction any saving will do, and Pi's cut is the one to keep unless its tail does not suit.
    pub fn enter_pi(&mut self, pi_cut: usize, instructions: Option<String>) {
        let goal = &mut self.goal;
        goal.pi_cut = (goal.target.keep_recent >= goal.target.stock_keep_recent()).then_some(pi_cut);
        (goal.threshold, goal.instructions) = (None, instructions.filter(|text| !text.trim().is_empty()));
    }

    /// Turns to replacing the bad summary that is now in force.
    pub fn turn_to_repair(&mut self, view: &View, fault: Fault) {
        self.goal.revision = Some(Revision::Rewrite);
        self.ladder = Ladder { is_repair: true, pi_failed: Some(Failure::Refused(fault)), ..Ladder::default() };
        self.compaction_before = view.history.compaction();
    }

    /// An edit or an undo has its text already.
    pub fn needs_summary(&self) -> bool {
        self.goal.revision.is_none_or(|revision| revision == Revision::Rewrite)
    }

    pub fn hand_over(&mut self, view: &View, cut: Cut, summary: Option<Summary>, retry: bool) -> Commit {
        let revision = self.goal.revision;
        let restores = revision.is_some_and(Revision::restores);
        let restored = view.history.lineage().beneath().summary.filter(|_| restores);
        let is_kept = |kind: RowKind| !restores || restored.is_some() || (kind.is_message() && kind != RowKind::System);
        let first_kept = view.history.entries().iter().skip(cut.index).find(|entry| is_kept(entry.row.kind));
        let writer = summary.as_ref().map(|summary| summary.writer);
        let kept = view.context.tail(cut.index);
        let kept_less = cut.is_shortened.then(|| Remark::KeptLess { model: view.model.key.clone(), kept });
        let clipped = summary.as_ref().filter(|summary| summary.is_clipped).map(|_| Remark::Clipped);
        let (text, model, spending) = match summary {
            Some(Summary { text, model, spending, .. }) => (text, Some(model), spending),
            None if restores => (report::NOTHING_SUMMARIZED.into(), None, Spending::default()),
            None => (self.goal.instructions.clone().unwrap_or_default(), None, Spending::default()),
        };
        let commit = Commit {
            trigger: self.origin.trigger(),
            summary: text,
            first_kept_id: first_kept.map(|entry| entry.row.id.clone()),
            spending,
            retry,
            revision,
            restored_row: restored.map(|index| index as u32),
            is_provisional: (writer == Some(Writer::NoModel) && !view.is_instant()).then_some(true),
            model: model.filter(|_| writer != Some(Writer::NoModel)),
        };
        let remarks = kept_less.filter(|_| !view.has_own_tail()).into_iter().chain(clipped).collect();
        self.handed = Some(Handover { commit: commit.clone(), writer, at: view.facts.now, remarks });
        commit
    }

    /// The outcome once something has reached the branch.
    pub fn success(&self) -> Outcome {
        match (self.handed.as_ref().map(|handed| &handed.commit), self.ladder.failure().cloned()) {
            (Some(Commit { revision: Some(Revision::Restore), .. }), Some(failure)) => Outcome::Failed(failure),
            (Some(Commit { is_provisional: Some(true), .. }), Some(failure)) => {
                Outcome::Compacted(Quality::StandIn(failure))
            }
            _ => Outcome::Compacted(Quality::Sound),
        }
    }

    /// `text` is the summary that landed, or Pi's error.
    pub fn outcome_in_pi(&self, view: &View, ending: CompactionEnding, text: String, fault: Option<Fault>) -> Outcome {
        let bad = |fault| Outcome::Compacted(Quality::Bad(fault));
        match (self.landed(view), ending) {
            (_, CompactionEnding::Cancelled) if self.was_stopped => Outcome::Cancelled,
            (Some(RowKind::PiCompaction), CompactionEnding::Done) => {
                fault.or_else(|| judge::fault_in_pi_summary(&text)).map_or(Outcome::Compacted(Quality::Sound), bad)
            }
            (Some(RowKind::ForeignCompaction), _) if fault == Some(Fault::Blank) => bad(Fault::Blank),
            (Some(RowKind::OwnCompaction), _) => self.success(),
            (Some(_), _) => Outcome::Compacted(Quality::Sound),
            (None, CompactionEnding::Done) => Outcome::Failed(Failure::NotStored),
            (None, CompactionEnding::NothingToCut) => Outcome::TooLittle,
            (None, CompactionEnding::Cancelled) => Outcome::Cancelled,
            (None, CompactionEnding::TooLarge) => Outcome::FailedInPi(Failure::TooLarge(text)),
            (None, CompactionEnding::CutOff) => Outcome::FailedInPi(Failure::Refused(Fault::CutOff)),
            (None, CompactionEnding::Failed) => Outcome::FailedInPi(Failure::Error(text)),
        }
    }
}

impl Site {
    /// In Pi's own compaction its spinner says enough, unless there are parts to count.
    pub fn progress(self, size: f64, job: Option<JobStatus>) -> String {
        match (self, job) {
            (Self::Hook, Some(JobStatus::Writing { parts: 1, .. })) => String::new(),
            (Self::Pause, _) => report::PAUSE_PROGRESS.into(),
            _ => report::progress(size, job),
        }
    }
}

impl Handover {
    pub fn settle(&self, was_used: bool) -> Vec<Effect> {
        if was_used {
            return self.remarks.iter().cloned().map(Effect::Say).collect();
        }
        write_off(self.commit.model.clone().unwrap_or_default(), self.commit.spending).into_iter().collect()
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
