//! Who writes a summary, and who is tried next when that fails.

use super::attempt::{Site, Ticket};
use super::triggers::rescue::Need;
use crate::moment::{Evidence, Plan, REFUSED_SHARE, View, pi_request_tokens};
use crate::protocol::{Cause, RowKind, Trigger};
use crate::reasons::{Failure, Origin, Why};
use crate::summary::judge::Fault;
use strum::{IntoStaticStr, VariantNames};

/// Below this share of Pi's trigger by our count, Pi's own count is wrong.
const MISLED_SHARE: f64 = 0.7;

/// Our own writers. Each of the first three falls back to the next.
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
    pub pi_failed: Option<Failure>,
    pub we_failed: Option<Failure>,
}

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
    pub is_failing: bool,
    pub has_ever_failed: bool,
    pub is_cornered: bool,
    pub need: Need,
}

impl Ladder {
    pub fn failure(&self) -> Option<&Failure> {
        self.we_failed.as_ref().or(self.pi_failed.as_ref())
    }
}

/// Why Pi's trigger should not compact after all.
fn objection(view: &View, ticket: &Ticket, plan: &Plan, pi_cut: usize, prospects: &Prospects) -> Option<Why> {
    match ticket.origin {
        Origin::Pi(Cause::Overflow) if prospects.need == Need::RepeatAlone => Some(Why::NotAboutSize),
        _ if !view.settings.rescue => None,
        Origin::Pi(Cause::Overflow) => (prospects.need == Need::Permission).then_some(Why::NotAboutSize),
        Origin::Pi(Cause::Threshold) if !view.history.has_foreign_compaction() => {
            // Pi's default reserve can be most of a small window.
            let is_early = view.model.pi_trigger() > view.model.stock_trigger()
                && view.context.size <= view.model.pi_trigger()
                && plan.cut().is_none_or(|cut| plan.freed(cut.index) < view.model.window / 4.0);
            // Pi counts reasoning that this model will not get, and believes any usage figure.
            let is_misled = view.context.is_reported && view.weight() < MISLED_SHARE * view.model.stock_trigger();
            let is_harmful = plan.cut().is_none() && (!plan.accepts(pi_cut) || plan.takes_only_the_prompt(pi_cut));
            let is_too_soon = prospects.is_failing && !prospects.is_cornered;
            (is_early || is_misled || is_harmful)
                .then_some(Why::NotWorthCompacting)
                .or(is_too_soon.then_some(Why::BackingOff))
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
        && view.history.summary_row().is_some_and(|row| row.kind == RowKind::OwnCompaction);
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
    let is_preferred = (prospects.has_ever_failed && may_pay(view, ticket, prospects))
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
    prospects.is_prepared || is_configured || (view.settings.prepare && is_threshold)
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
        _ => {}
    }
    if ticket.is_repair() {
        let fits = !ticket.goal.is_refused && view.restored_size() <= view.fit(&ticket.goal.target).brink();
        return Some(if fits { Fallback::Restore } else { Fallback::NoModel });
    }
    let is_for_this_model = ticket.goal.revision.is_none() && ticket.goal.target.key == view.model.key;
    (prospects.is_cornered && is_for_this_model).then_some(Fallback::NoModel)
}

/// What the failure of Pi's summary request, of `request` tokens, teaches.
pub fn evidence(view: &View, failure: &Failure, request: f64) -> Option<Evidence> {
    match failure {
        Failure::TooLarge(_) => Some(Evidence::summary_refused(&view.model.key, request)),
        _ => is_cut_off(failure).then(|| Evidence::CutOff { model: view.model.key.clone() }),
    }
}

pub fn is_cut_off(failure: &Failure) -> bool {
    *failure == Failure::Refused(Fault::CutOff)
}
