//! One compaction: what it is for, how far it has come, and what it hands to Pi.

use super::fold::Summary;
use super::triggers::Request;
use crate::context::Basis;
use crate::moment::{Cut, Goal, View};
use crate::protocol::{Commit, CompactionEnding, Fault, Handover, Revision, RowKind, Spending};
use crate::reasons::{Failure, Outcome, Quality};
use crate::report;
use strum::{IntoStaticStr, VariantNames};

/// Who waits for the compaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum Waiter {
    /// The user, a prompt, or Pi in a compaction of its own.
    Caller,
    /// The run, after a turn.
    Run,
    /// The agent's next request, which would not fit without it.
    NextRequest,
    /// It is an idle compaction.
    Nobody,
}

#[derive(Clone, Debug, PartialEq, IntoStaticStr, VariantNames)]
#[expect(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Phase {
    /// Our job writes, and Pi knows of nothing yet.
    Writing,
    /// The user reads a handoff's brief.
    Reviewing { since: f64, basis: Basis },
    /// We have told Pi to begin.
    StartingPi,
    /// Other extensions have the floor.
    Asking,
    /// None of them had a summary, so our job writes while Pi waits.
    WritingInPi,
    /// Pi has our answer. The outcome is given where it does not depend on what Pi does with that.
    Handed(Handover, Option<Outcome>),
}

/// All that the exit needs to know, so that it never has to guess.
#[derive(Debug)]
pub struct Attempt {
    pub phase: Phase,
    pub waiter: Waiter,
    pub goal: Goal,
    /// The call of `request_compaction` that it serves.
    pub tool_call: Option<Request>,
    /// The switch that it serves. The user may have chosen another since.
    pub switch_id: Option<u32>,
    pub size_before: f64,
    pub since: f64,
    /// Ours, once the job is done with it, with its cut.
    pub summary: Option<(Summary, Cut)>,
    compaction_before: Option<usize>,
}

impl Attempt {
    pub fn new(view: &View, goal: Goal, waiter: Waiter) -> Self {
        Self {
            phase: Phase::Writing,
            waiter,
            goal,
            tool_call: None,
            switch_id: None,
            size_before: view.size().best,
            since: view.facts.now,
            summary: None,
            compaction_before: view.history.compaction(),
        }
    }

    pub fn awaits_job(&self) -> bool {
        matches!(self.phase, Phase::Writing | Phase::WritingInPi)
    }

    pub fn has_reached_pi(&self) -> bool {
        !matches!(self.phase, Phase::Writing | Phase::Reviewing { .. })
    }

    pub fn holds_pi(&self) -> bool {
        !(self.waiter == Waiter::Nobody && self.phase == Phase::Writing)
    }

    /// An edit or an undo has its text already.
    pub fn needs_summary(&self) -> bool {
        self.goal.revision.is_none_or(|revision| revision == Revision::Rewrite)
    }

    /// The kind of compaction that has reached the branch since it began.
    pub fn landed(&self, view: &View) -> Option<RowKind> {
        let index = view.history.compaction().filter(|&index| Some(index) > self.compaction_before)?;
        Some(view.history.entries()[index].row.kind)
    }

    /// Tells Pi that no summary is coming.
    pub fn give_up_in_pi(&mut self, outcome: Outcome) {
        let handover = match &outcome {
            Outcome::Failed(failure) => Handover::Failure { error: report::cause(failure) },
            Outcome::TooLittle => Handover::Failure { error: "Nothing to compact".into() },
            _ => Handover::Cancel,
        };
        self.phase = Phase::Handed(handover, Some(outcome));
    }

    pub fn hand_over(
        &mut self,
        view: &View,
        cut: Cut,
        summary: Option<Summary>,
        last_read_id: Option<String>,
    ) -> Commit {
        let revision = self.goal.revision;
        let restores = revision == Some(Revision::Undo);
        let restored = if restores { view.history.lineage().beneath().summary } else { None };
        let is_kept = |kind: RowKind| !restores || restored.is_some() || (kind.is_message() && kind != RowKind::System);
        let first_kept = view.history.entries().iter().skip(cut.index).find(|entry| is_kept(entry.row.kind));
        let commit = Commit {
            trigger: self.goal.trigger,
            summary: match &summary {
                Some(summary) => summary.text.clone(),
                None if restores => report::NOTHING_SUMMARIZED.into(),
                None => self.goal.instructions.clone().unwrap_or_default(),
            },
            first_kept_id: first_kept.map(|entry| entry.row.id.clone()),
            last_read_id,
            spending: summary.as_ref().map_or(Spending::default(), |summary| summary.spending),
            revision,
            restored_row: restored.map(|index| index as u32),
            is_provisional: summary
                .as_ref()
                .is_some_and(|summary| summary.stands_in.is_some() || summary.doubt.is_some()),
            is_doubtful: summary.as_ref().is_some_and(|summary| summary.doubt.is_some()),
            model: summary.as_ref().and_then(Summary::author).map(String::from),
        };
        self.summary = summary.map(|summary| (summary, cut));
        self.phase = Phase::Handed(Handover::Ours { commit: commit.clone() }, None);
        commit
    }

    /// What came of it, once Pi is done. `fault` is that of a summary that Pi wrote itself.
    pub fn outcome(&self, view: &View, ending: CompactionEnding, error: String, fault: Option<Fault>) -> Outcome {
        let stands_in = self.summary.as_ref().and_then(|(summary, _)| summary.stands_in.clone());
        match (&self.phase, ending) {
            (_, CompactionEnding::Done) if self.landed(view).is_some() => Outcome::Compacted(
                fault.map(Quality::Bad).or(stands_in.map(Quality::StandIn)).unwrap_or(Quality::Sound),
            ),
            (Phase::Handed(_, Some(outcome)), _) => outcome.clone(),
            (_, CompactionEnding::Done) => Outcome::Failed(Failure::NotStored),
            (_, CompactionEnding::Cancelled) => Outcome::Cancelled,
            (_, CompactionEnding::Failed) => Outcome::Failed(Failure::Error(error)),
        }
    }
}
