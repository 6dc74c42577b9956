//! What a compaction must achieve, and the cut that achieves it.

use super::View;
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

impl Goal {
    /// For the current model, and below its threshold if that is the trigger.
    pub fn new(view: &View, trigger: Trigger) -> Self {
        let threshold = view.threshold().filter(|threshold| threshold.trigger == trigger);
        let threshold = threshold.map(|threshold| threshold.limit.min(view.context.size));
        Self { trigger, target: view.model.clone(), threshold, instructions: None, pi_cut: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub index: usize,
    /// It keeps less than `keepRecentTokens`, because that much would not fit.
    pub is_shortened: bool,
}

/// A finished summary of everything before the history index `covered`.
#[derive(Clone, Copy, Debug)]
pub struct Prepared {
    pub covered: usize,
    pub tokens: f64,
}

/// A goal applied to the present context.
pub struct Plan<'a> {
    goal: &'a Goal,
    context: Context,
    ceiling: f64,
    prepared: Option<Prepared>,
}

impl<'a> Plan<'a> {
    pub fn new(view: &View, goal: &'a Goal, prepared: Option<Prepared>) -> Self {
        Self { goal, context: view.context_for(&goal.target), ceiling: view.fit(&goal.target).ceiling(), prepared }
    }

    fn summary(&self, cut: usize) -> f64 {
        let expected = || self.context.expected_summary(cut).min(self.ceiling / 5.0);
        self.prepared.map_or_else(expected, |prepared| prepared.tokens)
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

    /// Where the prepared summary can be committed right now, if it will do. It may cover more than it replaces.
    pub fn ready_cut(&self) -> Option<Cut> {
        let (covered, wanted) = (self.prepared?.covered, self.cut()?);
        let is_worthwhile = self.goal.trigger != Trigger::Auto || self.freed(covered) >= self.freed(wanted.index) / 2.0;
        let will_do = covered >= wanted.index || (is_worthwhile && self.is_enough(covered));
        will_do.then_some(Cut { index: covered.min(wanted.index), ..wanted })
    }
}
