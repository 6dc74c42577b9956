//! A context that does not fit, in a way that Pi will not fix.

use crate::moment::{Evidence, View};
use crate::protocol::Ending;

/// Each rescue shrinks the context, and four cover a declared window eight times too large.
const MAX_RESCUES_IN_A_ROW: u32 = 4;

#[derive(Debug, Default)]
pub struct Rescue {
    /// The provider refused the agent's last request for its size.
    is_refused: bool,
    rescues: u32,
}

impl Rescue {
    /// Takes in how the agent's request of `size` ended, and returns what that teaches.
    pub fn answered(&mut self, view: &View, ending: Ending, size: f64) -> Option<Evidence> {
        self.is_refused = match ending {
            Ending::TooLarge | Ending::TooHeavy => true,
            Ending::Starved => size > view.ceiling(),
            Ending::Complete | Ending::Failed | Ending::Aborted => false,
        };
        match ending {
            Ending::TooLarge | Ending::TooHeavy => refusal(view, ending == Ending::TooLarge),
            Ending::Complete => {
                self.rescues = 0;
                Some(Evidence::Accepted { model: view.model.key.clone(), size: view.context.size })
            }
            Ending::Starved | Ending::Failed | Ending::Aborted => None,
        }
    }

    pub fn is_refused(&self) -> bool {
        self.is_refused
    }

    pub fn owes_retry(&self, view: &View) -> bool {
        self.is_refused && view.may_rescue() && self.rescues < MAX_RESCUES_IN_A_ROW
    }

    /// A summary is being committed. Returns whether a refused request awaits it.
    pub fn relieve(&mut self) -> bool {
        self.rescues += u32::from(self.is_refused);
        std::mem::take(&mut self.is_refused)
    }

    /// Pi sees no need to compact, or nothing to cut.
    pub fn is_stranded(&self, view: &View) -> bool {
        let size = view.context.size;
        let pi_is_unaware = view.fit(view.model).limit.is_finite() && size <= view.facts.model.pi_trigger();
        view.may_rescue() && size > view.ceiling() && (pi_is_unaware || view.pi_cut().is_none())
    }
}

/// A refusal above the ceiling is no news.
fn refusal(view: &View, is_about_tokens: bool) -> Option<Evidence> {
    let (context, model) = (&view.context, view.model.key.clone());
    let size = Some(context.size.max(context.size_by_rows())).filter(|&size| size <= view.ceiling())?;
    let accepted = view.history.unedited_reply().filter(|(_, reply)| reply.model == model);
    let unmeasured = context.cells.iter().filter(|cell| !view.history.entries()[cell.index].is_measured());
    let is_sure = is_about_tokens && unmeasured.map(|cell| cell.tokens).sum::<f64>() < size / 2.0;
    Some(Evidence::AgentRefused { model, size, accepted: accepted.map_or(0.0, |(_, reply)| reply.prompt), is_sure })
}
