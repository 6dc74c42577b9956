//! `/autocompact` and its arguments.

use crate::arbiter::Arbiter;
use crate::limits::Limit;
use crate::moment::Known;
use crate::protocol::{Facts, Notice};
use crate::report::{self, Refusal, USAGE, refusal};
use napi_derive::napi;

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

pub fn run(known: &mut Known, arbiter: &Arbiter, facts: &Facts, typed: &str) -> Command {
    let typed = typed.trim();
    let (word, rest) = typed.split_once(char::is_whitespace).map_or((typed, ""), |(word, rest)| (word, rest.trim()));
    let notice = match (word.to_lowercase().as_str(), rest) {
        ("recall", _) if !known.settings.recall => refusal(Refusal::RecallIsOff),
        ("recall", "") => refusal(Refusal::NothingToLookFor),
        ("recall", query) => return Command::Recall { query: query.into() },
        ("advise", path) => {
            let path = path.trim_start_matches('@').trim_matches(['"', '\'']);
            return Command::Advise { path: (!path.is_empty()).then(|| path.into()) };
        }
        ("help", "") => Notice::info(report::usage()),
        ("", _) => {
            let view = arbiter.view(known, facts);
            Notice::info(report::overview(&view, &arbiter.activity(&view)))
        }
        _ => set_limit(known, arbiter, facts, typed),
    };
    Command::Done { notice }
}

/// Sets the session's limit for the current model, from the command or the flag.
pub fn set_limit(known: &mut Known, arbiter: &Arbiter, facts: &Facts, typed: &str) -> Notice {
    let overrides = &mut known.settings.limits.overrides;
    match chosen_limit(facts, typed) {
        Ok(Some(limit)) => overrides.insert(facts.model.key.clone(), limit),
        Ok(None) => overrides.remove(&facts.model.key),
        Err(why) => return refusal(why),
    };
    report::limit_in_force(&arbiter.view(known, facts))
}

/// None stands for the settings' own.
fn chosen_limit<'a>(facts: &'a Facts, typed: &'a str) -> Result<Option<Limit>, Refusal<'a>> {
    let model = &facts.model;
    if model.key.is_empty() {
        return Err(Refusal::NoModel);
    }
    if typed.trim().eq_ignore_ascii_case("default") {
        return Ok(None);
    }
    let limit = Limit::parse(typed).map_err(|error| Refusal::NotALimit { typed, error })?;
    match limit.misfit(model) {
        Some(why) => Err(Refusal::Misfit { why, model }),
        None if limit != Limit::Off && !facts.compaction_enabled => Err(Refusal::CompactionDisabled),
        None => Ok(Some(limit)),
    }
}
