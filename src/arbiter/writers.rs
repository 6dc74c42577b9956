//! Who writes a summary: Pi or we, and then which of our writers, in the order in which they are tried.

use super::attempt::Ticket;
use crate::moment::View;
use crate::protocol::{Cause, Trigger};
use crate::reasons::{Origin, Why};

#[derive(Clone, Copy, Debug)]
pub enum Author {
    /// Or another extension, through the same hook.
    Pi,
    We,
}

/// Each falls back to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Writer {
    Cache,
    SummaryModel,
    SessionModel,
}

/// What is known as Pi enters `session_before_compact`.
pub struct Prospects {
    /// Pi's request would be accepted, and its result would fit.
    pub pi_can_succeed: bool,
    /// The job is writing this very summary, or has.
    pub is_prepared: bool,
    pub may_attempt: bool,
    pub has_ever_failed: bool,
}

/// Pi takes the last handler's summary, so ours could displace another extension's: it needs a reason.
pub fn choose(view: &View, ticket: &Ticket, prospects: &Prospects) -> (Author, Why) {
    let Prospects { pi_can_succeed, is_prepared, may_attempt, has_ever_failed } = *prospects;
    if view.history.has_foreign_compaction() && (pi_can_succeed || !view.lessons.pi_was_refused()) {
        return (Author::Pi, Why::AnotherExtensionCompacts);
    }
    match ticket.origin {
        Origin::Own(_) if !pi_can_succeed => (Author::We, Why::PiCannotSucceed),
        Origin::Own(trigger) => {
            let is_configured = view.facts.summary_model.is_some() || view.cached_request().is_some();
            let needs_checking = matches!(trigger, Trigger::Threshold | Trigger::Auto) || has_ever_failed;
            let is_preferred = is_prepared || is_configured || (view.settings.prepare && needs_checking);
            if is_preferred { (Author::We, Why::OwnSummaryPreferred) } else { (Author::Pi, Why::PiCanSucceed) }
        }
        origin if !pi_can_succeed && view.settings.rescue && (origin == Origin::Pi(Cause::Manual) || may_attempt) => {
            (Author::We, Why::PiCannotSucceed)
        }
        Origin::Pi(_) | Origin::Elsewhere => (Author::Pi, Why::PiCanSucceed),
    }
}
