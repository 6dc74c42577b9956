//! A context that does not fit, or a request that failed, in a way that Pi will not fix.

use crate::moment::{Evidence, Refusal, View};
use crate::protocol::{Action, Ending};
use crate::reasons::{Effect, Remark};

/// Each rescue shrinks the context, and four cover a declared window eight times too large.
const MAX_RESCUES_IN_A_ROW: u32 = 4;

/// What the agent's last request needs before the run can go on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Need {
    #[default]
    Nothing,
    /// To be sent again: one odd refusal proves nothing, or a compaction has been made since.
    Repeat,
    /// The same, and it failed only because our summary ran beside it.
    RepeatAlone,
    /// A smaller context.
    Shrink,
    /// It was refused twice for no reason that we know, so its size is worth one try.
    Guess,
    /// Its key, quota or rate, which no compaction cures.
    Permission,
}

/// The counts run from the last answer that came through.
#[derive(Debug, Default)]
pub struct Rescue {
    need: Need,
    is_failing: bool,
    repeats: u32,
    unexplained: u32,
    rescues: u32,
    /// A compaction for this refusal has come to nothing.
    has_given_up: bool,
}

/// What the agent's request teaches by how it ended.
pub fn evidence(view: &View, ending: Ending, stated: Option<f64>) -> Option<Evidence> {
    let (context, model, size) = (&view.context, view.model.key.clone(), view.weight());
    match ending {
        Ending::Complete if view.truncated_at().is_none() => Some(Evidence::Accepted { model, size }),
        // A refusal above the ceiling is no news.
        Ending::TooLarge | Ending::TooHeavy if size <= view.ceiling() => {
            let accepted = view.history.unedited_reply().filter(|(_, reply)| reply.model == model);
            let unmeasured = context.cells.iter().filter(|cell| !view.history.entries()[cell.index].is_measured());
            let is_sure = ending == Ending::TooLarge && unmeasured.map(|cell| cell.tokens).sum::<f64>() < size / 2.0;
            let accepted = accepted.map_or(0.0, |(_, reply)| reply.prompt);
            Some(Evidence::Refused { model, refusal: Refusal { size, accepted, stated, is_sure } })
        }
        _ => None,
    }
}

impl Rescue {
    /// Takes in how the agent's request ended, once its `evidence` has been learnt. `size` includes the answer.
    pub fn answered(&mut self, view: &View, ending: Ending, size: f64) -> Option<Remark> {
        if ending == Ending::Complete {
            *self = Self::default();
            return None;
        }
        let is_large = view.context.tail(0) > 1.5 * view.model.keep_recent;
        // Pi omits a starved answer, so one inflated figure would cap every later one. A compaction voids that figure.
        let size = view.history.size_by_last_figure().map_or(size, |by_figure| by_figure.max(size));
        self.unexplained += u32::from(ending == Ending::Refused);
        self.need = match ending {
            Ending::TooLarge | Ending::TooHeavy if self.repeats == 0 && view.weight() <= view.ceiling() => Need::Repeat,
            Ending::TooLarge | Ending::TooHeavy => Need::Shrink,
            Ending::Starved if size > view.ceiling() => Need::Shrink,
            // After a compaction, the host may have learnt from this refusal what to leave out.
            Ending::Refused if self.unexplained == 1 && (is_large || view.context.summary.is_some()) => Need::Repeat,
            Ending::Refused if self.unexplained == 2 && is_large => Need::Guess,
            // Pi would have compacted and sent it again. We do only the second.
            Ending::FalseOverflow if self.repeats == 0 && view.pi_cut().is_some() => Need::Repeat,
            Ending::Barred | Ending::FalseOverflow => Need::Permission,
            _ => Need::Nothing,
        };
        self.is_failing = ending != Ending::Starved || self.need == Need::Shrink;
        (ending == Ending::Refused && self.unexplained == 3 && self.rescues > 0).then_some(Remark::CompactingDidNotHelp)
    }

    pub fn collided(&mut self) {
        (self.need, self.is_failing) = (Need::RepeatAlone, true);
    }

    pub fn need(&self) -> Need {
        self.need
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.need, Need::Shrink | Need::Guess)
    }

    pub fn wants_to_settle(&self) -> bool {
        !matches!(self.need, Need::Nothing | Need::Permission)
    }

    pub fn owes_compaction(&self, view: &View) -> bool {
        self.is_refused() && view.may_rescue() && self.rescues < MAX_RESCUES_IN_A_ROW && !self.has_given_up
    }

    /// True once for each failure.
    pub fn take_repeat(&mut self, view: &View) -> bool {
        let is_owed = self.need == Need::RepeatAlone || (self.need == Need::Repeat && view.may_rescue());
        if is_owed {
            (self.need, self.repeats) = (Need::Nothing, self.repeats + 1);
        }
        is_owed
    }

    pub fn give_up(&mut self) {
        self.has_given_up = true;
    }

    pub fn stopped(&mut self) {
        *self = Self::default();
    }

    pub fn compacted(&mut self) {
        if self.is_refused() {
            (self.need, self.rescues) = (Need::Repeat, self.rescues + 1);
        }
    }

    /// Pi takes a run for a success if it has omitted the failed answer, or if that was only cut short.
    pub fn run_ended(&mut self, view: &View) -> Vec<Effect> {
        let Self { need, is_failing, unexplained, rescues, .. } = std::mem::take(self);
        // The one try has been made, so later prompts get neither another nor a repeat.
        if unexplained >= 3 && rescues > 0 {
            (self.unexplained, self.rescues) = (unexplained, 1);
        }
        let is_lost = is_failing && need != Need::Nothing && !view.facts.has_ui && view.may_rescue();
        if is_lost { vec![Effect::Say(Remark::RunLost), Effect::Do(Action::FailRun)] } else { Vec::new() }
    }

    /// Pi sees no need to compact, or nothing to cut.
    pub fn is_stranded(&self, view: &View) -> bool {
        let size = view.context.size;
        let pi_is_unaware = view.fit(view.model).limit.is_finite() && size <= view.model.stock_trigger();
        view.may_rescue() && size > view.ceiling() && (pi_is_unaware || view.pi_cut().is_none())
    }
}
