//! What the user is told while the arbiter works.

use super::JobStatus;
use super::status::idle_delay;
use crate::context::chunks::MAX_PARTS;
use crate::moment::View;
use crate::protocol::{Cause, Level, Model, Notice, Trigger};
use crate::reasons::{Failure, Origin, Prospect, Remark};
use crate::text::{grouped, head, seconds, short};

fn title(origin: Origin) -> &'static str {
    match origin {
        Origin::Own(Trigger::Switch) => "Compaction before the model switch",
        Origin::Own(Trigger::Request) => "Requested compaction",
        Origin::Own(Trigger::Threshold) => "Threshold compaction",
        Origin::Own(Trigger::Auto) => "Auto compaction",
        Origin::Own(Trigger::Idle) => "Idle compaction",
        Origin::Pi(Cause::Manual) => "Manual compaction",
        Origin::Own(Trigger::Rescue) | Origin::Pi(_) | Origin::Elsewhere => "Rescue compaction",
    }
}

/// A clause, short enough to sit inside a sentence.
pub(super) fn cause(failure: &Failure) -> String {
    match failure {
        Failure::Error(error) | Failure::TooLarge(error) => head(error, 300).trim().trim_end_matches('.').into(),
        Failure::Refused(fault) => fault.to_string(),
        Failure::TooManyParts { model } => format!(
            "summarizing this history on {model} would take more than {MAX_PARTS} requests. \
             Switch to a model with a larger window and run /compact, or start a /new session"
        ),
        Failure::NothingToRead => "there was nothing to summarize".into(),
        Failure::TimedOut => "the summary request never finished".into(),
        Failure::HistoryChanged => "the history changed while it was being summarized".into(),
        Failure::NotStored => "Pi did not store the summary".into(),
    }
}

fn stuck(cause: &str, limit: f64, resting: f64) -> Notice {
    Notice::warning(format!(
        "{cause}. The threshold of {} now waits for more new content. \
         Raise it to {} or more with /autocompact, or lower compaction.keepRecentTokens.",
        grouped(limit),
        short((2.0 * resting.max(limit) / 10_000.0).ceil() * 10_000.0)
    ))
}

pub fn notice(remark: &Remark) -> Notice {
    let held_back = |had_continuation: &bool| if *had_continuation { " The continuation was not sent." } else { "" };
    let error = |text| Notice { level: Level::Error, text };
    match remark {
        Remark::Failed { origin, failure, prospect } => {
            let next = match prospect {
                Prospect::Retry => " A later turn will try again.",
                Prospect::RarerRetries => {
                    " It keeps failing, so further attempts will be rarer and silent. /compact tries at once."
                }
                Prospect::Unsaid => "",
            };
            Notice::warning(format!("{} failed: {}. The context is unchanged.{next}", title(*origin), cause(failure)))
        }
        Remark::BadSummaryLanded(fault) => Notice::warning(format!(
            "Pi compacted the context, but {}. Nothing is lost from the session file: \
             to go back, run /tree and choose the message just before the compaction.",
            cause(&Failure::Refused(*fault))
        )),
        Remark::CompactAgain => {
            Notice::info("The summary request was too large. Run /compact again: it will be sent in parts.")
        }
        Remark::KeptLess { kept, .. } => {
            let kept = if *kept < 100.0 { "almost none".into() } else { format!("only {} tokens", short(*kept)) };
            Notice::warning(format!(
                "The recent messages did not fit the model, so {kept} of them were kept word for word, \
                 less than compaction.keepRecentTokens. The summary covers the rest."
            ))
        }
        Remark::LimitLearned { model, refused, window } => Notice::warning(format!(
            "{model} refused about {} tokens, though it declares a window of {}. \
             This session will stay below what it accepts. Check its contextWindow in models.json.",
            short(*refused),
            short(*window)
        )),
        Remark::CannotFit { model, overhead } => Notice::warning(format!(
            "Compacting cannot make this request fit {model}: the system prompt and tools alone take about {} tokens. \
             Choose a larger model, or load fewer tools and context files.",
            short(*overhead)
        )),
        Remark::LimitSkipped(complaint) => Notice::warning(complaint),
        Remark::UsageDidNotFall { limit, resting } => {
            stuck("The provider's reported usage did not fall after the last compaction", *limit, *resting)
        }
        Remark::LittleToFree { limit, resting, overhead, keep } => {
            let cause = format!(
                "A compaction would free little: about {} of system prompt and tools, {} of keepRecentTokens and the summary always stay",
                short(*overhead),
                short(*keep)
            );
            stuck(&cause, *limit, *resting)
        }
        Remark::TooLittle => Notice::info("There is too little to compact, so the context stays as it is."),
        Remark::RequestCancelled { had_continuation } => {
            Notice::info(format!("The requested compaction was cancelled.{}", held_back(had_continuation)))
        }
        Remark::RequestFailed { failure, had_continuation } => error(format!(
            "The requested compaction failed: {}. The context is unchanged.{}",
            cause(failure),
            held_back(had_continuation)
        )),
        Remark::ContinuationDropped => Notice::info(format!("The run was stopped.{}", held_back(&true))),
        Remark::SwitchConfirmed { from, to, is_running } => {
            let when = if *is_running { " at the next pause" } else { "" };
            Notice::info(format!("Compacting on {from}{when}, then switching to {to}."))
        }
        Remark::SwitchUnderWay { from, to } => {
            Notice::info(format!("Still compacting on {from}. The switch to {to} follows."))
        }
        Remark::SwitchDeclined { model } => Notice::info(format!("Staying on {model}.")),
        Remark::SwitchCancelled { model } => Notice::info(format!("Compaction cancelled. Staying on {model}.")),
        Remark::SwitchFailed { model, failure } => {
            error(format!("Staying on {model}, because the compaction failed: {}.", cause(failure)))
        }
        Remark::Switched { model, size, exceeded_window } => {
            let switched = format!("Switched to {model} with {} tokens of context", grouped(*size));
            match exceeded_window {
                None => Notice::info(format!("{switched}.")),
                Some(window) => Notice::warning(format!(
                    "{switched}, which still does not fit its window of {} with room to answer. Requests may be refused.",
                    grouped(*window)
                )),
            }
        }
    }
}

/// The line that a compaction leaves in the session.
pub fn line(view: &View, trigger: Trigger, before: f64, waited_ms: f64) -> String {
    let (title, before) = (title(Origin::Own(trigger)), grouped(before));
    match trigger {
        Trigger::Idle => format!(
            "{title}: compacted {before} tokens after {} idle, since the prompt cache had expired.",
            idle_delay(view)
        ),
        _ => format!("{title}: {before} → {} tokens, waited {}.", grouped(view.context.size), seconds(waited_ms)),
    }
}

pub fn progress(size: f64, job: Option<JobStatus>) -> String {
    let part = job.and_then(JobStatus::part).map(|part| format!(", {part}")).unwrap_or_default();
    format!("Compacting {} tokens{part}… (Esc to cancel)", short(size))
}

/// The dialog's title and text.
pub fn switch_question(size: f64, target: &Model, outgoing: &Model) -> (String, String) {
    let question = format!(
        "The context is {} tokens. {} has a window of {}, and {} has {}.\nYes: compact on {3}, then switch. No: stay on {3}.",
        grouped(size),
        target.key,
        grouped(target.window),
        outgoing.key,
        grouped(outgoing.window),
    );
    ("Compact before switching models?".into(), question)
}
