//! `/autocompact` and its arguments.

use super::{Arbiter, Moment};
use crate::limits::Limit;
use crate::protocol::{Facts, Notice};
use crate::text::quoted;
use napi_derive::napi;

/// What to type, what follows it, and what it does.
const USAGE: [(&str, &str, &str); 7] = [
    ("150k", "", "Compact this model above that size (also 0.15m or 150,000)"),
    ("auto", "", "Compact when it pays, by the model's prices"),
    ("off", "", "No threshold for this model in this session"),
    ("default", "", "Drop this session's threshold and use the settings"),
    ("recall", "<words>", "Search what has left the context"),
    ("advise", "[path]", "Estimate each policy's cost on your past sessions"),
    ("help", "", "Show this usage"),
];

#[napi(discriminant = "kind", discriminant_case = "camelCase")]
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Done { notice: Notice },
    Recall { query: String },
    Advise { path: Option<String> },
}

#[napi(object)]
#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    pub value: String,
    pub label: String,
    pub description: String,
}

/// A word typed in full is not offered, so that Enter submits it.
pub fn completions(typed: &str) -> Vec<Completion> {
    let typed = typed.trim_start().to_lowercase();
    let offered = USAGE.into_iter().filter(|(word, ..)| word.starts_with(&typed) && *word != typed);
    // An example amount must not replace one that is being typed.
    let offered = offered.filter(|(word, ..)| typed.is_empty() || word.starts_with(char::is_alphabetic));
    offered
        .map(|(word, _, effect)| Completion { value: word.into(), label: word.into(), description: effect.into() })
        .collect()
}

fn usage() -> String {
    let line = |(word, rest, effect)| format!("/autocompact {:<16}{effect}", format!("{word} {rest}"));
    std::iter::once(("", "", "Show the threshold, the context and this session's totals"))
        .chain(USAGE)
        .map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

impl Arbiter {
    pub fn command(&mut self, facts: &Facts, typed: &str) -> Command {
        let typed = typed.trim();
        let (word, rest) =
            typed.split_once(char::is_whitespace).map_or((typed, ""), |(word, rest)| (word, rest.trim()));
        let notice = match (word.to_lowercase().as_str(), rest) {
            ("recall", _) if !self.settings.recall => {
                Notice::warning("Recall is turned off by piAutocompact.recall in settings.json.")
            }
            ("recall", "") => Notice::warning("Say what to look for, like /autocompact recall connection refused."),
            ("recall", query) => return Command::Recall { query: query.into() },
            ("advise", path) => {
                let path = path.trim_start_matches('@').trim_matches(['"', '\'']);
                return Command::Advise { path: (!path.is_empty()).then(|| path.into()) };
            }
            ("help", "") => Notice::info(usage()),
            ("", _) => Notice::info(self.report(&self.moment(facts))),
            _ => self.set_limit(facts, typed),
        };
        Command::Done { notice }
    }

    /// Sets the session's limit for the current model, from the command or the flag.
    pub fn set_limit(&mut self, facts: &Facts, typed: &str) -> Notice {
        let model = &facts.model;
        if model.key.is_empty() {
            return Notice::warning("Choose a model first: thresholds are set per model.");
        }
        if typed.trim().eq_ignore_ascii_case("default") {
            self.settings.limits.overrides.remove(&model.key);
            return self.confirm_limit(&self.moment(facts));
        }
        let limit = match Limit::parse(typed) {
            Ok(limit) => limit,
            Err(why) => {
                return Notice::warning(format!(
                    "{} is not a threshold: {why}. Try /autocompact 300k, or /autocompact help.",
                    quoted(typed)
                ));
            }
        };
        if let Some(why) = limit.misfit(model) {
            let example = (model.keep_recent.midpoint(model.window.min(580e3)) / 1000.0).round();
            let hint = match model.keep_recent < model.window {
                true => format!("Try /autocompact {example}k"),
                false => "Lower compaction.keepRecentTokens for this model first".into(),
            };
            return Notice::warning(format!("The threshold {why}. {hint}."));
        }
        if limit != Limit::Off && !facts.compaction_enabled {
            return Notice::warning(
                "Pi's compaction is disabled, so no threshold would compact. Enable compaction in /settings first.",
            );
        }
        self.settings.limits.overrides.insert(model.key.clone(), limit);
        self.confirm_limit(&self.moment(facts))
    }

    fn confirm_limit(&self, now: &Moment) -> Notice {
        let text = format!("Threshold for {}: {}.", now.facts.model.key, self.describe_limit(now));
        match self.settings.limits.for_model(&now.facts.model) {
            _ if self.never_fires(now).is_some() => Notice::warning(text),
            Some((Limit::Auto, _)) => Notice::info(format!("{text} {}", self.explain_auto(now))),
            Some((Limit::Off, _)) if now.facts.compaction_enabled => {
                Notice::info(format!("{text} Pi's own compaction stays on."))
            }
            _ => Notice::info(text),
        }
    }
}
