//! The line that a compaction leaves in the session.

use super::remarks::{cause, title};
use super::status::idle_delay;
use crate::moment::View;
use crate::protocol::{Count, Fault, Kept, Trigger};
use crate::reasons::Failure;
use crate::settings::IdleDelay;
use crate::text::{counted, grouped, seconds};

/// Pi sends a summary message even when the whole history is back.
pub const NOTHING_SUMMARIZED: &str = "Nothing is summarized: the whole conversation follows.";

pub struct Landing {
    pub trigger: Trigger,
    pub before: f64,
    pub waited_ms: f64,
}

/// The fallback that wrote a summary.
pub enum Credit<'a> {
    StandIn(&'a Failure),
    Doubtful(Fault),
    SessionModel(&'a str),
}

pub fn line(view: &View, landing: &Landing, credit: Option<Credit>) -> String {
    let before = grouped(landing.before);
    let after = grouped(view.size().best);
    let what = match landing.trigger {
        Trigger::Idle => format!("compacted {before} tokens after {} idle{}.", idle_delay(view), expiry(view)),
        Trigger::Edit => format!("your summary is used from the next request, {before} → {after} tokens."),
        Trigger::Handoff => format!(
            "{before} → {after} tokens. The model now has only the brief and your pins. Send a prompt to begin, or get the rest back with /autocompact undo."
        ),
        Trigger::Undo if view.is_just_undone() => format!(
            "{before} → {after} tokens. Nothing compacts by itself until {} more have arrived.",
            grouped(view.undo_grace())
        ),
        Trigger::Undo => format!(
            "{before} → {after} tokens. That leaves little room to answer, so the next prompt compacts again. \
             To avoid that, choose a larger model or drop results in /autocompact context first."
        ),
        _ => format!("{before} → {after} tokens, waited {}.", seconds(landing.waited_ms)),
    };
    let credit = match credit {
        None => String::new(),
        Some(Credit::StandIn(failure)) => format!(
            " As a last resort no model wrote this summary ({}). The next one will read the originals.",
            cause(failure)
        ),
        Some(Credit::Doubtful(fault)) => format!(
            " The summary is doubtful ({}), so one that needs no model stands beside it. The next will read the originals.",
            cause(&Failure::BadSummary(fault))
        ),
        Some(Credit::SessionModel(model)) => format!(" {model} wrote it as a fallback, since summaryModel failed."),
    };
    let kept = if matches!(landing.trigger, Trigger::Edit | Trigger::Undo | Trigger::Handoff) {
        String::new()
    } else {
        kept(view.kept)
    };
    format!("{}: {what}{kept}{credit}", title(landing.trigger))
}

/// ` It kept 41 prompts, 38 answers and 190 of 212 steps.`
fn kept(Kept { prompts, answers, steps }: Kept) -> String {
    let phrase = |(Count { kept, of }, noun): (Count, &str)| match counted(of as usize, noun) {
        all if kept == of => all,
        all => format!("{} of {all}", grouped(kept.into())),
    };
    let counts = [(prompts, "prompt"), (answers, "answer"), (steps, "step")];
    let phrases: Vec<String> = counts.into_iter().filter(|(count, _)| count.of > 0).map(phrase).collect();
    match phrases.split_last() {
        None => String::new(),
        Some((only, [])) => format!(" It kept {only}."),
        Some((last, others)) => format!(" It kept {} and {last}.", others.join(", ")),
    }
}

fn expiry(view: &View) -> &'static str {
    let idle_ms = view.idle_settings.minutes(view.model) * 60_000.0;
    match view.model.known_cache_ms() {
        _ if view.model.is_local => "",
        Some(lifetime) if idle_ms < lifetime => "",
        // Nobody has told us the cache's lifetime.
        None if view.idle_settings.delay == IdleDelay::CacheLifetime => ", since the prompt cache had probably expired",
        _ => ", since the prompt cache had expired",
    }
}
