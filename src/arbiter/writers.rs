//! Who writes a summary, and who is tried next when that fails.

use super::attempt::{Site, Ticket};
use super::ladder::{Ladder, Rung, Writer};
use super::triggers::rescue::Need;
use crate::moment::{Plan, REFUSED_SHARE, View, pi_request_tokens};
use crate::protocol::{Cause, RowKind, Trigger};
use crate::reasons::{Failure, Origin, Why};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Copy, Debug)]
pub enum Author {
    /// Or another extension, through the same hook. With an index, at that cut instead of its own.
    Pi(Option<usize>),
    We,
    Nobody,
}

#[derive(Clone, Copy, Debug, IntoStaticStr, VariantNames)]
pub enum Fallback {
    Own(Rung),
    /// Its requests pass through hooks that ours do not.
    Pi,
    /// Bring back the history that a bad summary replaced.
    Restore,
    NoModel,
}

/// What is known as Pi enters `session_before_compact`, or after a failure.
pub struct Prospects {
    /// The job is writing this very summary, or has.
    pub is_prepared: bool,
    pub may_attempt: bool,
    /// Pi's own request has failed in the streak that we are waiting out.
    pub pi_is_failing: bool,
    pub pi_has_ever_failed: bool,
    pub has_ever_failed: bool,
    pub is_cornered: bool,
    pub need: Need,
}

/// Why Pi's trigger should not compact after all.
fn objection(view: &View, ticket: &Ticket, plan: &Plan, pi_cut: usize, prospects: &Prospects) -> Option<Why> {
    match ticket.origin {
        _ if !view.settings.rescue => None,
        Origin::Pi(Cause::Overflow) => {
            matches!(prospects.need, Need::Permission | Need::RepeatAlone).then_some(Why::NotAboutSize)
        }
        Origin::Pi(Cause::Threshold) if !view.history.has_foreign_compaction() => {
            // Pi's default reserve can be most of a small window.
            let is_early = view.model.pi_trigger() > view.model.stock_trigger()
                && view.context.size <= view.model.pi_trigger()
                && plan.cut().is_none_or(|cut| plan.freed(cut.index) < view.model.window / 4.0);
            let is_harmful = plan.cut().is_none() && (!plan.accepts(pi_cut) || plan.takes_only_the_prompt(pi_cut));
            let is_too_soon = prospects.pi_is_failing && !prospects.is_cornered;
            (is_early || is_harmful).then_some(Why::NotWorthCompacting).or(is_too_soon.then_some(Why::BackingOff))
        }
        _ => None,
    }
}

/// Pi takes the last handler's summary, so ours could displace another extension's: it needs a reason.
pub fn choose(view: &View, ticket: &Ticket, plan: &Plan, pi_cut: usize, prospects: &Prospects) -> (Author, Why) {
    let is_own = matches!(ticket.origin, Origin::Own(_));
    if let Some(why) = objection(view, ticket, plan, pi_cut, prospects) {
        return (Author::Nobody, why);
    }
    if ticket.ladder.is_for_pi {
        return (Author::Pi(None), Why::PiCanSucceed);
    }
    let stands_in = view.history.lineage().is_provisional()
        && view.history.summary_row().is_some_and(|row| row.kind != RowKind::ForeignCompaction);
    if view.is_instant() || ticket.ladder.rung.writer == Writer::NoModel || (stands_in && view.settings.rescue) {
        return (Author::We, Why::OwnSummaryPreferred);
    }
    if !is_own && !view.settings.rescue {
        return (Author::Pi(None), Why::PiCanSucceed);
    }
    let is_suited = plan.accepts(pi_cut) && !view.has_own_tail();
    let better = plan.cut().filter(|cut| !is_suited && cut.index != pi_cut);
    let recut = better.filter(|cut| cut.index < view.context.end && (plan.fits(pi_cut) || !cut.is_shortened));
    let recut = recut.map(|cut| cut.index);
    if view.history.has_foreign_compaction() {
        return (Author::Pi(recut), Why::AnotherExtensionCompacts);
    }
    let request = pi_request_tokens(&view.context, recut.unwrap_or(pi_cut), ticket.is_call || recut.is_some());
    if !view.fit(view.model).might_accept(request) || (better.is_some() && recut.is_none()) {
        let author = if may_pay(view, ticket, prospects) { Author::We } else { Author::Pi(recut) };
        return (author, Why::PiCannotSucceed);
    }
    let is_preferred = (prospects.pi_has_ever_failed && may_pay(view, ticket, prospects))
        || (view.model.runs_locally() && (prospects.is_prepared || view.cached_request().is_some()))
        || is_own && prefers_own(view, ticket, prospects);
    if is_preferred { (Author::We, Why::OwnSummaryPreferred) } else { (Author::Pi(recut), Why::PiCanSucceed) }
}

fn may_pay(view: &View, ticket: &Ticket, prospects: &Prospects) -> bool {
    matches!(ticket.origin, Origin::Own(_))
        || (view.settings.rescue && (ticket.is_asked_for() || prospects.may_attempt || prospects.is_cornered))
}

fn prefers_own(view: &View, ticket: &Ticket, prospects: &Prospects) -> bool {
    let is_configured = view.facts.summary_model.is_some() || view.cached_request().is_some();
    let is_threshold = matches!(ticket.goal.trigger, Trigger::Threshold | Trigger::Auto);
    prospects.is_prepared || prospects.has_ever_failed || is_configured || (view.settings.prepare && is_threshold)
}

/// What could cure the failure that was just written on the ticket's ladder. `request` is the size of Pi's.
pub fn fall_back(view: &View, ticket: &Ticket, at: Site, request: f64, prospects: &Prospects) -> Option<Fallback> {
    let Ladder { rung, pi_failed, we_failed, .. } = &ticket.ladder;
    let may_pay = may_pay(view, ticket, prospects);
    let pi_is_at_hand = at == Site::Hook || (view.facts.idle && view.pi_cut().is_some() && !ticket.is_call);
    match (pi_failed, we_failed) {
        (_, Some(_)) if rung.writer == Writer::NoModel || view.is_instant() => return None,
        (Some(failure), None) if may_pay => {
            let is_curable = matches!(failure, Failure::TooLarge(_) | Failure::Refused(_));
            let max_request = matches!(failure, Failure::TooLarge(_)).then_some(request * REFUSED_SHARE);
            if is_curable || view.other_writer().is_some() {
                return Some(Fallback::Own(Rung {
                    writer: Writer::SummaryModel,
                    skips_session_model: !is_curable,
                    max_request,
                }));
            }
        }
        (None, Some(Failure::Unauthorized(_))) if pi_is_at_hand && ticket.goal.revision.is_none() => {
            return Some(Fallback::Pi);
        }
        // We stepped in for what Pi would have done itself, and only our route may be at fault.
        (None, Some(Failure::Error(_)))
            if matches!(ticket.origin, Origin::Pi(_))
                && ticket.is_routine
                && at == Site::Hook
                && !prospects.pi_has_ever_failed =>
        {
            return Some(Fallback::Pi);
        }
        _ => {}
    }
    if ticket.ladder.is_repair {
        let fits = !ticket.goal.is_refused && view.restored_size() <= view.fit(&ticket.goal.target).brink();
        return Some(if fits { Fallback::Restore } else { Fallback::NoModel });
    }
    let is_for_this_model = ticket.goal.revision.is_none() && ticket.goal.target.key == view.model.key;
    (prospects.is_cornered && is_for_this_model).then_some(Fallback::NoModel)
}
