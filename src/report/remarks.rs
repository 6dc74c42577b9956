//! What the user is told while the arbiter works.

use super::JobStatus;
use crate::context::chunks::MAX_PARTS;
use crate::protocol::{Fault, Level, Model, Notice, Trigger};
use crate::reasons::{Failure, Obstacle, Remark, Retries};
use crate::text::{grouped, head, short};

pub(super) fn title(trigger: Trigger) -> &'static str {
    match trigger {
        Trigger::Switch => "Compaction before the model switch",
        Trigger::Request => "Requested compaction",
        Trigger::Threshold => "Threshold compaction",
        Trigger::Auto => "Auto compaction",
        Trigger::Idle => "Idle compaction",
        Trigger::Edit => "Edit",
        Trigger::Redo => "Redo",
        Trigger::Undo => "Undo",
        Trigger::Handoff => "Handoff",
        Trigger::Manual | Trigger::UpToHere => "Manual compaction",
        Trigger::Pi => "Compaction",
        Trigger::Rescue | Trigger::Overflow => "Rescue compaction",
    }
}

/// A clause, short enough to sit inside a sentence.
pub fn cause(failure: &Failure) -> String {
    match failure {
        Failure::Error(error) | Failure::TooLarge(error) | Failure::Unauthorized(error) => {
            head(error, 300).trim().trim_end_matches('.').into()
        }
        Failure::BadSummary(fault) => match fault {
            Fault::Blank => "the summary was blank",
            Fault::CutOff => "the summary was cut off",
            Fault::ToolCall => "the model called a tool instead of summarizing",
            Fault::ToolMarkup => "the model wrote a tool call instead of a summary",
            Fault::EmptyHeadings => "the summary held only empty headings",
            Fault::NoHeadings => "the answer lacked the headings that were asked for",
            Fault::NoSmaller => "the summary was no smaller than what it would replace",
            Fault::Echo => "the model repeated its instructions instead of summarizing",
            Fault::Template => "the summary was a template with its placeholders left in",
            Fault::Unrelated => "the answer does not seem to be about the conversation",
        }
        .into(),
        Failure::TooManyParts { model } => format!(
            "summarizing this history on {model} would take more than {MAX_PARTS} requests. \
             Switch to a model with a larger window and run /compact, or start a /new session"
        ),
        Failure::NothingToRead => "there was nothing to summarize".into(),
        Failure::Stalled => "the summary request has sent nothing for longer than httpIdleTimeoutMs".into(),
        Failure::HistoryChanged => "the history changed while it was being summarized".into(),
        Failure::NotStored => "Pi did not store the summary".into(),
    }
}

fn stuck(cause: &str, limit: f64, higher: Option<f64>) -> Notice {
    let cure = higher.map_or("Lower".into(), |size| format!("Raise it with /autocompact {}k, or lower", size / 1000.0));
    Notice::warning(format!(
        "{cause}. The threshold of {} now waits for more new content. {cure} compaction.keepRecentTokens.",
        grouped(limit)
    ))
}

pub fn notice(remark: &Remark) -> Notice {
    let unsent = |had_continuation: &bool| if *had_continuation { " The continuation was not sent." } else { "" };
    let error = |text| Notice { level: Level::Error, text };
    match remark {
        Remark::Failed { trigger, failure, retries } => {
            let next = match retries {
                Retries::Later => " A later turn will try again.",
                Retries::Rarer => {
                    " It keeps failing, so further attempts will be rarer and silent. /compact tries at once."
                }
                Retries::Unsaid => "",
            };
            Notice::warning(format!("{} failed: {}. The context is unchanged.{next}", title(*trigger), cause(failure)))
        }
        Remark::BadSummaryLanded(fault) => Notice::warning(format!(
            "Pi compacted the context, but {}. Nothing is lost from the session file: \
             to go back, run /autocompact undo, or /tree and choose the message just before the compaction.",
            cause(&Failure::BadSummary(*fault))
        )),
        Remark::Cancelled => Notice::info("Compaction cancelled."),
        Remark::Vetoed => Notice::info("Another extension cancelled the compaction. Further attempts will be rarer."),
        Remark::HandoffCalledOff => Notice::info("There was no handoff. The context is unchanged."),
        Remark::Cannot(trigger, obstacle) => {
            let verb = match trigger {
                Trigger::Handoff => "hand off".into(),
                Trigger::UpToHere => "compact".into(),
                _ => title(*trigger).to_lowercase(),
            };
            Notice::warning(match obstacle {
                Obstacle::Running => {
                    format!("Cannot {verb} while Pi is running or compacting. Wait for it, or stop it first.")
                }
                Obstacle::Compacting => format!("Cannot {verb} during a compaction. Wait for it, or cancel it first."),
                Obstacle::NoSummary => format!("There is nothing to {verb}: no compaction is in force on this branch."),
                Obstacle::NoMessages => format!("There is nothing to {verb}: the context holds no messages."),
                Obstacle::Brief => format!(
                    "Cannot {verb} a handoff's brief. Correct it with /autocompact edit, or type /autocompact undo and hand off again."
                ),
                Obstacle::WouldNotFit { size, room } => format!(
                    "Cannot {verb}: the context would be {} tokens, and no more than {} leave this model room to answer. {}",
                    grouped(*size),
                    grouped(room.max(0.0)),
                    match trigger {
                        Trigger::Undo =>
                            "Switch to a model with a larger window first, have the summary written again \
                                          with /autocompact redo <focus>, or look things up with /autocompact recall.",
                        _ => "Shorten the text, or switch to a model with a larger window first.",
                    }
                ),
            })
        }
        Remark::Clipped => Notice::warning(
            "A message of more than four windows was clipped: only its start and end were summarized. \
             Its middle stays in the session, where /autocompact recall finds it.",
        ),
        Remark::WindowDiffers { model, served, declared } => {
            let text = format!(
                "The server of {model} has a window of {}, and the model declares {}. This session stays below the smaller. \
                 Change the server's (num_ctx in Ollama), or contextWindow in models.json.",
                grouped(*served),
                grouped(*declared)
            );
            if served < declared { Notice::warning(text) } else { Notice::info(text) }
        }
        Remark::Thrashing { keep, reserve } => Notice::warning(format!(
            "Your compaction settings leave this model so little room that it compacts nearly every turn. \
             In settings.json, try: \"compaction\": {{ \"keepRecentTokens\": {keep}, \"reserveTokens\": {reserve} }}"
        )),
        Remark::Collided { model } => Notice::info(format!(
            "Requests to {model} keep failing beside a background summary. For now, summaries wait until it is free."
        )),
        Remark::CompactMayHelp => Notice::warning(
            "Two prompts in a row have failed, and the provider has not said why. \
             If it is not simply down, the context may be too large for it, and /compact may help.",
        ),
        Remark::RecordRefused { model } => Notice::warning(format!(
            "{model} refuses some text that stands beside the summary, such as an earlier message or command. \
             For now it gets only the summary and your pins."
        )),
        Remark::RunLost => error("The run stopped before its work was done: its last request failed.".into()),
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
        Remark::UsageDidNotFall { limit, higher } => {
            stuck("The provider's reported usage did not fall after the last compaction", *limit, *higher)
        }
        Remark::LittleToFree { limit, higher, overhead, keep } => {
            let cause = format!(
                "A compaction would free little: about {} of system prompt and tools, {} of keepRecentTokens and the summary always stay",
                short(*overhead),
                short(*keep)
            );
            stuck(&cause, *limit, *higher)
        }
        Remark::TooLittle => Notice::info("There is too little to compact, so the context stays as it is."),
        Remark::RequestCancelled { had_continuation } => {
            Notice::info(format!("The requested compaction was cancelled.{}", unsent(had_continuation)))
        }
        Remark::RequestFailed { failure, had_continuation } => error(format!(
            "The requested compaction failed: {}. The context is unchanged.{}",
            cause(failure),
            unsent(had_continuation)
        )),
        Remark::SwitchConfirmed { from, to, is_running } => {
            let when = if *is_running { " at the next pause" } else { "" };
            Notice::info(format!("Compacting on {from}{when}, then switching to {to}."))
        }
        Remark::SwitchUnderWay { from, to } => {
            Notice::info(format!("Still compacting on {from}. The switch to {to} follows."))
        }
        Remark::SwitchDeclined { model } => Notice::info(format!("Staying on {model}.")),
        Remark::SwitchCancelled { model } => Notice::info(format!("Compaction cancelled. Staying on {model}.")),
        Remark::SwitchFailed { model, failure } => error(format!(
            "Staying on {model}, because the compaction failed: {}. Choose the other model again to switch without it.",
            cause(failure)
        )),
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

pub const PAUSE_PROGRESS: &str = "Compacting context… (Esc to cancel)";

pub fn progress(size: f64, job: Option<JobStatus>) -> String {
    let part = job.and_then(JobStatus::part).map(|part| format!(", {part}")).unwrap_or_default();
    format!("Compacting {} tokens{part}… (Esc to cancel)", short(size))
}

/// The dialog's title and text.
pub fn switch_question(size: f64, target: &Model, outgoing: &Model) -> (String, String) {
    let why = match target.window - size {
        left if left > 0.0 => format!("That leaves only {} tokens for answers and further work", grouped(left)),
        _ => "It does not fit".into(),
    };
    let question = format!(
        "The context is {} tokens. {} has a window of {}, and {} has {}. {why}.\nYes: compact on {3}, then switch. No: stay on {3}.",
        grouped(size),
        target.key,
        grouped(target.window),
        outgoing.key,
        grouped(outgoing.window),
    );
    ("Compact before switching models?".into(), question)
}
