//! What a compaction must achieve, and the cut that achieves it.

use super::{Arbiter, Moment};
use crate::context::{Context, cut};
use crate::protocol::{Model, Trigger};

/// With less to summarize than this, a summary would be no shorter.
const LEAST_SPAN_TOKENS: f64 = 200.0;

#[derive(Clone, Debug)]
pub struct Goal {
    pub trigger: Trigger,
    /// The model that the result must fit.
    pub target: Model,
    /// The size to get well below. Explicit requests have none: any saving will do.
    pub threshold: Option<f64>,
    pub instructions: Option<String>,
    /// Pi's cut, to be kept if the result fits.
    pub pi_cut: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub index: usize,
    /// It keeps less than `keepRecentTokens`, because that much would not fit.
    pub is_shortened: bool,
}

/// A goal applied to the present context.
pub struct Plan<'a> {
    goal: &'a Goal,
    pub context: Context,
    ceiling: f64,
    /// The size of the summary, once it is written.
    summary: Option<f64>,
}

impl Plan<'_> {
    fn summary(&self, cut: usize) -> f64 {
        self.summary.unwrap_or_else(|| self.context.expected_summary(cut).min(self.ceiling / 5.0))
    }

    pub fn size_after(&self, cut: usize) -> f64 {
        self.context.size_after(cut, self.summary(cut))
    }

    pub fn fits(&self, cut: usize) -> bool {
        self.size_after(cut) <= self.ceiling
    }

    fn freed(&self, cut: usize) -> f64 {
        self.context.freed(cut, self.summary(cut))
    }

    pub fn makes_progress(&self, cut: usize) -> bool {
        let replaced = self.context.replaced(cut);
        replaced > self.summary(cut).max(LEAST_SPAN_TOKENS)
            && self
                .goal
                .threshold
                .is_none_or(|threshold| self.freed(cut) >= cut::least_gain(threshold, self.size_after(cut)))
    }

    fn is_enough(&self, cut: usize) -> bool {
        self.fits(cut)
            && self.makes_progress(cut)
            && self.goal.threshold.is_none_or(|threshold| self.size_after(cut) < threshold)
    }

    pub fn cut(&self) -> Option<Cut> {
        let (cells, keep) = (&self.context.cells, self.goal.target.keep_recent);
        let usual = match self.goal.pi_cut.filter(|&cut| self.fits(cut) && cut::is_clean(cells, cut)) {
            Some(pi_cut) => vec![pi_cut],
            None => {
                // A threshold can wait until a large recent message has left the tail.
                let shorter = cut::near(cells, keep).filter(|_| self.goal.trigger != Trigger::Threshold);
                [cut::at_least(cells, keep), shorter].into_iter().flatten().collect()
            }
        };
        let fitting = || usual.iter().copied().filter(|&cut| self.fits(cut));
        if let Some(index) =
            fitting().find(|&cut| self.is_enough(cut)).or_else(|| fitting().find(|&cut| self.makes_progress(cut)))
        {
            return Some(Cut { index, is_shortened: false });
        }
        if self.context.size.max(self.context.size_by_rows()) <= self.ceiling {
            return None;
        }
        // Keep half of what would fit, so that there is room to work.
        let bare = self.size_after(self.context.end);
        let index = cut::at_most(&self.context, ((self.ceiling - bare) / 2.0).min(keep));
        // The model may not have seen the last result yet, and would only ask for it again.
        let last_turn = cut::at_least(cells, 1.0).filter(|&cut| self.fits(cut) && self.makes_progress(cut));
        let index = last_turn.map_or(index, |cut| cut.min(index));
        (bare < self.goal.target.window && self.makes_progress(index)).then_some(Cut { index, is_shortened: true })
    }

    /// Where a summary of everything before `covered` can be committed in place of one at `wanted`, if it will do.
    /// One that covers more than it replaces is fine.
    pub fn cut_for_prepared(&self, covered: usize, wanted: usize) -> Option<usize> {
        let is_worthwhile = self.goal.trigger != Trigger::Auto || self.freed(covered) >= self.freed(wanted) / 2.0;
        if covered >= wanted { Some(wanted) } else { Some(covered).filter(|&cut| is_worthwhile && self.is_enough(cut)) }
    }
}

impl Arbiter {
    pub(super) fn goal(&self, now: &Moment, trigger: Trigger) -> Goal {
        let is_explicit = matches!(trigger, Trigger::Switch | Trigger::Request);
        let target = self.switch_target().filter(|_| trigger == Trigger::Switch).unwrap_or(&now.facts.model);
        let threshold = match trigger {
            Trigger::Threshold | Trigger::Auto => {
                self.threshold(now).map(|threshold| threshold.limit.min(now.context.size))
            }
            Trigger::Rescue if !self.refusal.is_open => Some(self.lessons.ceiling(target)),
            Trigger::Rescue | Trigger::Switch | Trigger::Request | Trigger::Idle => None,
        };
        let instructions = self.request.as_ref().filter(|_| is_explicit).map(|request| request.instructions());
        Goal { trigger, target: target.clone(), threshold, instructions, pi_cut: None }
    }

    pub(super) fn plan<'a>(&self, goal: &'a Goal) -> Plan<'a> {
        let job = self.job.as_ref().filter(|job| job.instructions == goal.instructions);
        Plan {
            goal,
            context: self.context_for(&goal.target),
            ceiling: self.lessons.ceiling(&goal.target),
            summary: job.and_then(|job| job.ready()).map(|summary| summary.tokens),
        }
    }

    /// The cut at which the job's summary can be committed for `goal` right now.
    pub(super) fn ready_cut(&self, goal: &Goal) -> Option<Cut> {
        let job = self.job.as_ref().filter(|job| job.instructions == goal.instructions && job.ready().is_some())?;
        let plan = self.plan(goal);
        let wanted = plan.cut()?;
        Some(Cut { index: plan.cut_for_prepared(job.cut, wanted.index)?, ..wanted })
    }
}
