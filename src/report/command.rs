//! The answers to `/autocompact` and its arguments.

use super::status::{describe_limit, explain_auto, never_fires};
use crate::limits::{AmountError, Limit};
use crate::moment::View;
use crate::protocol::{Model, Notice};
use crate::text::quoted;

/// What to type, what follows it, and what it does.
pub const USAGE: [(&str, &str, &str); 7] = [
    ("150k", "", "Compact this model above that size (also 0.15m or 150,000)"),
    ("auto", "", "Compact when it pays, by the model's prices"),
    ("off", "", "No threshold for this model in this session"),
    ("default", "", "Drop this session's threshold and use the settings"),
    ("recall", "<words>", "Search what has left the context"),
    ("advise", "[path]", "Estimate each policy's cost on your past sessions"),
    ("help", "", "Show this usage"),
];

pub fn usage() -> String {
    let line = |(word, rest, effect)| format!("/autocompact {:<16}{effect}", format!("{word} {rest}"));
    std::iter::once(("", "", "Show the threshold, the context and this session's totals"))
        .chain(USAGE)
        .map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Why a command does nothing.
pub enum Refusal<'a> {
    RecallIsOff,
    NothingToLookFor,
    NoModel,
    NotALimit { typed: &'a str, error: AmountError },
    Misfit { why: String, model: &'a Model },
    CompactionDisabled,
}

pub fn refusal(refusal: Refusal) -> Notice {
    Notice::warning(match refusal {
        Refusal::RecallIsOff => "Recall is turned off by piAutocompact.recall in settings.json.".into(),
        Refusal::NothingToLookFor => "Say what to look for, like /autocompact recall connection refused.".into(),
        Refusal::NoModel => "Choose a model first: thresholds are set per model.".into(),
        Refusal::NotALimit { typed, error } => {
            format!("{} is not a threshold: {error}. Try /autocompact 300k, or /autocompact help.", quoted(typed))
        }
        Refusal::Misfit { why, model } if model.keep_recent < model.window => {
            let example = (model.keep_recent.midpoint(model.window.min(580e3)) / 1000.0).round();
            format!("The threshold {why}. Try /autocompact {example}k.")
        }
        Refusal::Misfit { why, .. } => {
            format!("The threshold {why}. Lower compaction.keepRecentTokens for this model first.")
        }
        Refusal::CompactionDisabled => {
            "Pi's compaction is disabled, so no threshold would compact. Enable compaction in /settings first.".into()
        }
    })
}

pub fn limit_in_force(view: &View) -> Notice {
    let text = format!("Threshold for {}: {}.", view.model.key, describe_limit(view));
    match view.limit() {
        _ if never_fires(view).is_some() => Notice::warning(text),
        Some(Limit::Auto) => Notice::info(format!("{text} {}", explain_auto(view))),
        Some(Limit::Off) if view.facts.compaction_enabled => {
            Notice::info(format!("{text} Pi's own compaction stays on."))
        }
        _ => Notice::info(text),
    }
}
