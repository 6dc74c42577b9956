//! The writers in the order in which they are tried, and how far one compaction has come.

use crate::moment::{Evidence, Refusal, View};
use crate::reasons::Failure;
use crate::summary::judge::Fault;
use strum::{IntoStaticStr, VariantNames};

/// Our own writers. The job tries the first three in turn. The last needs a decision of `writers::fall_back`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantNames)]
pub enum Writer {
    #[default]
    Cache,
    SummaryModel,
    SessionModel,
    NoModel,
}

/// Where on the ladder our writers start, and what they have learnt on the way.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rung {
    pub writer: Writer,
    /// Pi's request has just failed on it, in a way that ours would too.
    pub skips_session_model: bool,
    pub max_request: Option<f64>,
}

/// What one compaction has been through.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ladder {
    pub rung: Rung,
    /// Pi's own request is the next thing to try.
    pub is_for_pi: bool,
    /// The summary in force is bad, and this compaction is to replace it.
    pub is_repair: bool,
    pub pi_failed: Option<Failure>,
    pub we_failed: Option<Failure>,
}

impl Ladder {
    pub fn failure(&self) -> Option<&Failure> {
        self.we_failed.as_ref().or(self.pi_failed.as_ref())
    }
}

pub fn is_cut_off(failure: &Failure) -> bool {
    *failure == Failure::Refused(Fault::CutOff)
}

/// What the failure of a summary request of `size` tokens teaches about `model`.
pub fn evidence(view: &View, model: &str, failure: &Failure, size: f64) -> Option<Evidence> {
    // If the model has just taken more from the agent, the limit is on something else, such as one message.
    let took_more = !view.lessons.has_refused(model)
        && view.history.unedited_reply().is_some_and(|(_, reply)| reply.model == model && reply.prompt >= size);
    let (model, refusal) = (model.into(), Refusal { size, accepted: 0.0, stated: None, is_sure: true });
    match failure {
        Failure::TooLarge(_) => (!took_more).then_some(Evidence::Refused { model, refusal }),
        _ => is_cut_off(failure).then_some(Evidence::CutOff { model }),
    }
}
