//! What a compaction must achieve, and the cut that achieves it.
//!
//! The cut is the first of these that there is:
//!
//! 1. A fixed one, which the user chose or a revision keeps.
//! 2. The usual one, which keeps `keepRecentTokens`, if the result fits and is smaller.
//! 3. A shortened one, if the context is too large to go on.
//! 4. The one that Pi has begun with.

use super::View;
use crate::context::{Cell, Context, Size, cut};
use crate::protocol::{Model, Revision, RowKind, Trigger};
use std::borrow::Cow;

/// With less to summarize than this, a summary would be no shorter.
const LEAST_SPAN_TOKENS: f64 = 200.0;
/// A prepared summary may keep this many more tokens of messages than one written now would.
pub const MOST_LAG_TOKENS: f64 = 10_000.0;

#[derive(Clone, Debug)]
pub struct Goal {
    pub trigger: Trigger,
    /// The model that the result must fit.
    pub target: Model,
    /// The size to get well below. Explicit requests have none: any saving will do.
    pub threshold: Option<f64>,
    pub instructions: Option<String>,
    /// Pi's cut, to be kept if the result fits.
    pub preferred_cut: Option<usize>,
    /// Pi has begun to compact at this cut, so it stands if we find none.
    pub fallback_cut: Option<usize>,
    /// The user has said where to cut.
    pub chosen_cut: Option<usize>,
    /// It changes the compaction in force, instead of making a new cut.
    pub revision: Option<Revision>,
    /// The provider has refused the context as it is.
    pub is_refused: bool,
}

impl Goal {
    /// For the current model, and below its threshold if that is the trigger.
    pub fn new(view: &View, trigger: Trigger) -> Self {
        let threshold = match view.threshold() {
            Some(threshold) if threshold.trigger == trigger => Some(threshold.limit.min(view.size().best)),
            // Like a threshold, idleness must free a fifth.
            _ if trigger == Trigger::Idle => Some(view.size().best),
            _ => None,
        };
        Self {
            trigger,
            target: view.model.clone(),
            threshold,
            instructions: None,
            preferred_cut: None,
            fallback_cut: None,
            chosen_cut: None,
            revision: None,
            is_refused: false,
        }
    }

    /// Pi's compaction could not make its cut.
    pub fn is_revision_or_handoff(&self) -> bool {
        self.revision.is_some() || self.trigger == Trigger::Handoff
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
    context: Cow<'a, Context>,
    ceiling: f64,
    window: f64,
    /// After a refusal its high end includes the last figure reported, true or not, since Pi caps answers by that.
    size: Size,
    /// The latest cut that keeps what the model has yet to answer.
    unanswered: usize,
    /// The cut that the user has chosen, or that a revision keeps or brings back.
    fixed_cut: Option<usize>,
    /// Stock Pi would go on without compacting, and still have room to answer.
    is_ahead_of_stock_pi: bool,
    prepared: Option<Prepared>,
}

impl<'a> Plan<'a> {
    pub fn new(view: &'a View, goal: &'a Goal, prepared: Option<Prepared>) -> Self {
        let is_at_hand = goal.target.key == view.model.key;
        let context =
            if is_at_hand { Cow::Borrowed(&view.context) } else { Cow::Owned(view.context_for(&goal.target)) };
        let fit = view.fit(&goal.target);
        let unanswered = cut::before_unanswered(&context, goal.is_refused);
        let size = match view.history.size_by_last_figure() {
            _ if !goal.is_refused => context.size,
            reported => {
                Size { low: context.size.best, high: context.size.high.max(reported.unwrap_or(0.0)), ..context.size }
            }
        };
        let lineage = view.history.lineage();
        let base =
            |revision: Revision| if revision == Revision::Undo { Some(lineage.beneath()) } else { lineage.top() };
        let fixed_cut = goal.chosen_cut.or(goal.revision.and_then(base).map(|base| base.first_kept));
        let ceiling = fit.ceiling();
        let window = fit.window();
        let is_ahead_of_stock_pi = matches!(goal.trigger, Trigger::Pi | Trigger::Rescue)
            && !goal.is_refused
            && fit.limit.is_infinite()
            && size.low_end_of(size.high) <= fit.last_token()
            && view.pi_cut().is_none();
        Self { goal, context, ceiling, window, size, unanswered, fixed_cut, is_ahead_of_stock_pi, prepared }
    }

    fn summary_tokens(&self, cut: usize) -> f64 {
        let expected = || self.context.expected_summary(cut).min(self.ceiling / 5.0);
        self.prepared.map_or_else(expected, |prepared| prepared.tokens)
    }

    pub fn size_after(&self, cut: usize) -> f64 {
        self.context.size_after(cut, self.summary_tokens(cut))
    }

    fn fits(&self, cut: usize) -> bool {
        self.size_after(cut) <= self.ceiling
    }

    fn freed(&self, cut: usize) -> f64 {
        self.context.freed(cut, self.summary_tokens(cut))
    }

    fn makes_progress(&self, cut: usize) -> bool {
        let replaced = self.context.replaced(cut);
        replaced > self.summary_tokens(cut).max(LEAST_SPAN_TOKENS)
            && self.freed(cut) > 0.0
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

    /// Whether all that `cut` removes, or nearly, is the prompt of the run under way, though the request would be taken.
    fn takes_only_the_prompt(&self, cut: usize) -> bool {
        let context = &self.context;
        let Some(prompt) = context.cells.iter().rev().find(|cell| cell.is_visible() && cell.kind == RowKind::User)
        else {
            return false;
        };
        let others = context.message_tokens() - context.tail(cut) - prompt.tokens;
        let provider_would_accept = !self.goal.is_refused && self.size.low <= self.window;
        let is_by_size = !self.goal.trigger.is_asked_for() && self.goal.trigger != Trigger::Idle;
        let is_under_way = self.unanswered < context.end;
        is_by_size
            && is_under_way
            && provider_would_accept
            && prompt.index < cut
            && others < (prompt.tokens / 4.0).max(LEAST_SPAN_TOKENS)
    }

    /// Ahead of stock Pi, a compaction must free enough, and not by taking a document that the user pasted.
    fn can_wait(&self, cut: usize) -> bool {
        let removed = &self.context.cells[..self.context.position(cut)];
        let freed = self.freed(cut);
        let is_paste = |cell: &Cell| cell.kind == RowKind::User && cell.tokens > freed / 2.0;
        self.is_ahead_of_stock_pi && (freed < self.ceiling / 5.0 || removed.iter().any(is_paste))
    }

    /// Input that the model has not answered is the last thing to go.
    fn must_keep_unanswered(&self) -> bool {
        let would_be_taken = self.size.low_end_of(self.size_after(self.unanswered)).min(self.size.low) <= self.window;
        // A summary of the summary alone may come out a little shorter, and would be refused in the same way.
        let has_older = self.context.message_tokens() > self.context.tail(self.unanswered);
        would_be_taken && (!self.goal.is_refused || (has_older && self.makes_progress(self.unanswered)))
    }

    pub fn cut(&self) -> Option<Cut> {
        if let Some(index) = self.fixed_cut {
            let is_of_use = self.goal.is_revision_or_handoff()
                || (cut::is_clean(&self.context.cells, index) && self.makes_progress(index));
            return is_of_use.then_some(Cut { index, is_shortened: false });
        }
        // Pi compacts nothing that is only a summary.
        if !self.context.cells.iter().any(|cell| cell.is_visible() && cell.kind != RowKind::System) {
            return None;
        }
        let own = self
            .usual_cut()
            .or_else(|| self.shortened_cut())
            .filter(|cut| !self.takes_only_the_prompt(cut.index) && !self.can_wait(cut.index));
        own.or(self
            .goal
            .fallback_cut
            .filter(|&cut| self.context.tail(cut) < self.context.message_tokens())
            .map(|index| Cut { index, is_shortened: false }))
    }

    fn usual_cut(&self) -> Option<Cut> {
        let cells = &self.context.cells;
        let keep = self.goal.target.keep_recent;
        let will_do = |&cut: &usize| self.fits(cut) && cut <= self.unanswered;
        let usual = match self.goal.preferred_cut.filter(|cut| will_do(cut) && cut::is_clean(cells, *cut)) {
            Some(pi_cut) => vec![pi_cut],
            None => {
                // A threshold can wait until a large recent message has left the tail.
                let shorter = if self.goal.trigger == Trigger::Threshold { None } else { cut::near(cells, keep) };
                [cut::at_least(cells, keep), shorter].into_iter().flatten().collect()
            }
        };
        let fitting = || usual.iter().copied().filter(will_do);
        let index =
            fitting().find(|&cut| self.is_enough(cut)).or_else(|| fitting().find(|&cut| self.makes_progress(cut)))?;
        Some(Cut { index, is_shortened: false })
    }

    fn shortened_cut(&self) -> Option<Cut> {
        let context = &self.context;
        if self.size.high <= self.ceiling {
            return None;
        }
        // Keep half of what would fit, so that there is room to work.
        let bare = self.size_after(context.end);
        let keep = self.goal.target.keep_recent;
        let index = cut::at_most(context, ((self.ceiling - bare) / 2.0).min(keep));
        let last_turn = cut::at_least(&context.cells, 1.0).filter(|&cut| self.fits(cut) && self.makes_progress(cut));
        let unanswered = self.must_keep_unanswered().then_some(self.unanswered);
        let index = last_turn.into_iter().chain(unanswered).fold(index, usize::min);
        let is_shortened = context.tail(index) < keep;
        (bare < self.goal.target.window && self.makes_progress(index)).then_some(Cut { index, is_shortened })
    }

    /// Where the prepared summary can be committed right now, if it will do. It may cover more than it replaces.
    pub fn ready_cut(&self) -> Option<Cut> {
        let covered = self.prepared?.covered;
        let wanted = self.cut()?;
        let is_worthwhile =
            self.goal.trigger == Trigger::Threshold || self.freed(covered) >= self.freed(wanted.index) / 2.0;
        let lag = self.context.tail(covered) - self.context.tail(wanted.index);
        let is_near = self.fixed_cut.is_none() && lag <= MOST_LAG_TOKENS;
        let will_do = covered >= wanted.index || (is_near && is_worthwhile && self.is_enough(covered));
        will_do.then_some(Cut { index: covered.min(wanted.index), ..wanted })
    }
}
