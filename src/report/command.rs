//! The answers to `/autocompact` and its arguments.

use super::layout::labelled;
use super::status::{describe_limit, explain_auto, never_fires};
use super::suggestion::{choices, workable_size};
use crate::limits::{AmountError, Limit};
use crate::moment::View;
use crate::protocol::Notice;
use crate::text::quoted;

/// What to type, what follows it, and what it does.
pub const USAGE: [(&str, &str, &str); 21] = [
    ("auto", "", "Compact when it pays, by the model's prices"),
    ("off", "", "No threshold for this model in this session"),
    ("default", "", "Drop this session's threshold and use the settings"),
    ("save", "", "Keep this model's choice in settings.json"),
    ("save all", "", "Keep it there as the default for all models"),
    ("status", "", "Show the threshold and this session's totals"),
    ("context", "", "Browse what fills the context, and drop or pin from there"),
    ("handoff", "<goal>", "Start the next phase from a brief, on a clean context"),
    ("drop", "<number>…", "Replace those results with one line each"),
    ("summary", "", "Show the summary as the model gets it"),
    ("edit", "", "Correct the summary in an editor"),
    ("redo", "[focus]", "Write the summary again from the original messages"),
    ("undo", "", "Bring back what the last compaction removed"),
    ("undrop", "[number]", "Bring a dropped result back"),
    ("pin", "<text>", "Keep a rule in every request, word for word"),
    ("pins", "", "List the pins"),
    ("unpin", "<number>", "Withdraw one"),
    ("recall", "<words>", "Search all that was said and done"),
    ("recall --project", "<words>", "Search this project's other sessions"),
    ("advise", "[path]", "Estimate each policy's cost on your past sessions"),
    ("help", "", "Show this usage"),
];

pub const SAVE_FLAGS: [(&str, &str); 4] = [
    ("--save", "Keep it for this model"),
    ("--save-all", "Keep it as the default for all models"),
    ("--save-provider", "Keep it as a cap for this provider"),
    ("--save-global", "Keep it as a cap for all models"),
];

/// What people come to do, what to type for it, and what that does. It fits 80 columns and 24 rows.
const HELP: [(&str, &str, &str); 16] = [
    ("Limit", "SIZE", "Compact above that size, or a %"),
    ("", "auto", "Compact when it pays"),
    ("", "off | default", "No threshold, or that of settings"),
    ("Keep", "SIZE --save", "Set it and keep it for this model"),
    ("", "SIZE --save-all", "The same for all models"),
    ("See", "status | context", "The limits, or what fills it"),
    ("", "summary", "The summary as the model gets it"),
    ("", "advise [path]", "Each policy's cost on past sessions"),
    ("Free", "handoff <goal>", "Start the next phase from a brief"),
    ("", "drop <number>…", "Drop results. undrop undoes that"),
    ("Fix", "edit | redo [focus]", "Correct the summary, or rewrite it"),
    ("", "undo", "Bring back what was compacted"),
    ("Rules", "pin <text>", "Keep a rule in every request"),
    ("", "pins | unpin <number>", "List them, or withdraw one"),
    ("Find", "recall <words>", "Search all that was said and done"),
    ("", "recall --project …", "Search this project's sessions"),
];

pub const ALIASES: [(&str, &str); 4] = [("on", "auto"), ("reset", "default"), ("--help", "help"), ("-h", "help")];

pub const NO_SUMMARY: &str = "There is no summary: the model sees this whole conversation.";

pub fn usage(view: &View, width: usize) -> String {
    let size = workable_size(view).unwrap_or("<size>".into());
    let row = |(group, typed, effect): (&str, &str, &str)| {
        (format!("{group:<6}/autocompact {}", typed.replace("SIZE", &size)), effect.to_owned())
    };
    labelled(HELP.into_iter().map(row), width)
}

/// Why a command does nothing.
pub enum Objection<'a> {
    RecallIsOff,
    NothingToLookFor,
    NothingToPin,
    NoGoal,
    UseCompact,
    NotANumber { word: &'a str, list: &'a str },
    NoSuchCommand { typed: &'a str, meant: &'a str },
    NotOneFlag,
    NothingToSaveIn { flag: &'a str },
    NoModel,
    NoEditor,
    Misspelt { typed: &'a str, meant: &'a str },
    TakesNothing { word: &'a str, rest: &'a str },
    NotALimit { typed: &'a str, error: AmountError, view: &'a View<'a> },
    Misfit { why: String, view: &'a View<'a> },
    CompactionDisabled,
    NotAScope { rest: &'a str },
    NothingToSave { view: &'a View<'a> },
}

pub fn refusal(refusal: Objection) -> Notice {
    Notice::warning(match refusal {
        Objection::RecallIsOff => "Recall is turned off by piAutocompact.recall in settings.json.".into(),
        Objection::NothingToLookFor => "Say what to look for, like /autocompact recall connection refused.".into(),
        Objection::NothingToPin => "Say what to pin, like /autocompact pin Never push to main.".into(),
        Objection::NoGoal => "Say what the next phase is for, like /autocompact handoff Implement the plan.".into(),
        Objection::UseCompact => "To compact now, run Pi's own /compact. You can add what to focus on.".into(),
        Objection::NotANumber { word, list } => format!("/autocompact {word} takes a number from /autocompact {list}."),
        Objection::NoSuchCommand { typed, meant } => {
            format!("There is no such command as {}. Did you mean /autocompact {meant}?", quoted(typed))
        }
        Objection::NotOneFlag => {
            "Nothing was changed. Give exactly one of --save, --save-all, --save-provider and --save-global.".into()
        }
        Objection::NothingToSaveIn { flag } => {
            format!("Nothing was changed. {flag} needs a size or a percentage, like /autocompact 50% {flag}.")
        }
        Objection::NoModel => "Choose a model first: thresholds are set per model.".into(),
        Objection::NoEditor => "An edit needs Pi's editor: run it in the TUI or over RPC.".into(),
        Objection::Misspelt { typed, meant } => {
            format!("{} is unknown. Did you mean /autocompact {meant}?", quoted(typed))
        }
        Objection::TakesNothing { word, rest } => {
            format!("/autocompact {word} takes nothing after it, but got {}.", quoted(rest))
        }
        Objection::NotALimit { typed, error, view } => {
            format!("{} is not a threshold: {error}. Try {}, or see /autocompact help.", quoted(typed), choices(view))
        }
        Objection::Misfit { why, view } => match workable_size(view) {
            Some(size) => format!("That threshold cannot be used: {why}. Try /autocompact {size}."),
            None => format!(
                "That threshold cannot be used: {why}. \
                 Lower compaction.keepRecentTokens and reserveTokens for this model first."
            ),
        },
        Objection::CompactionDisabled => {
            "Pi's compaction is disabled, so no threshold would compact. Enable compaction in /settings first.".into()
        }
        Objection::NotAScope { rest } => format!(
            "Only \"all\" can follow save, not {}. Set the threshold first, then run /autocompact save.",
            quoted(rest)
        ),
        Objection::NothingToSave { view } => {
            format!("There is no choice to save for {}. Make one first, with {}.", view.model.key, choices(view))
        }
    })
}

pub fn limit_in_force(view: &View) -> Notice {
    let text = format!("Threshold for {}: {}.", view.model.key, describe_limit(view));
    match view.limit() {
        _ if never_fires(view).is_some() => Notice::warning(text),
        Some(Limit::Auto) => Notice::info(format!("{text} {}", explain_auto(view))),
        Some(Limit::Off) => {
            let pi = if view.facts.compaction_enabled { " Pi's own compaction stays on." } else { "" };
            Notice::info(format!(
                "{text}{pi} Idle compaction is a separate switch: idleCompaction.enabled in settings.json."
            ))
        }
        _ => Notice::info(text),
    }
}
