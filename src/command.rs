//! `/autocompact` and its arguments.

use crate::arbiter::Arbiter;
use crate::limits::{Choice, Limit, Limits};
use crate::moment::{Known, View, suited_tail};
use crate::protocol::{Command, Completion, Facts, Model, Notice, Occasion, Revision, Scope};
use crate::report::{self, ALIASES, Objection, SAVE_FLAGS, USAGE, refusal};
use crate::settings::SECTION;
use crate::text::columns;

const FLAGS: [(&str, Scope); 4] = [
    ("--save", Scope::Model),
    ("--save-all", Scope::All),
    ("--save-provider", Scope::ProviderCap),
    ("--save-global", Scope::GlobalCap),
];

impl Scope {
    fn keys(self, model: &Model) -> Vec<String> {
        match self {
            Self::Model => vec![SECTION.into(), "modelLimits".into(), model.key.clone()],
            Self::All => vec![SECTION.into(), "defaultLimit".into()],
            Self::ProviderCap => vec![SECTION.into(), "providerLimits".into(), model.provider().into()],
            Self::GlobalCap => vec![SECTION.into(), "globalLimit".into()],
        }
    }
}

/// Every word with what it does, the aliases last.
fn words() -> impl Iterator<Item = (&'static str, &'static str)> {
    let effect_of = |meant| USAGE.into_iter().find(|(word, ..)| *word == meant).map(|(.., effect)| effect);
    let aliases = ALIASES.into_iter().filter_map(move |(alias, meant)| Some((alias, effect_of(meant)?)));
    USAGE.into_iter().map(|(word, _, effect)| (word, effect)).chain(aliases)
}

/// Nothing is offered for a word typed in full, so that Enter submits it.
pub fn completions(typed: &str) -> Vec<Completion> {
    let typed = typed.trim_start().to_lowercase();
    if let Some((value, start)) =
        typed.rsplit_once(' ').filter(|(value, start)| is_a_limit(value) && start.starts_with('-'))
    {
        let offered = SAVE_FLAGS
            .into_iter()
            .filter(|(flag, _)| flag.starts_with(start) && FLAGS.iter().all(|(whole, _)| *whole != start));
        return offered
            .map(|(flag, effect)| Completion {
                value: format!("{value} {flag}"),
                label: flag.into(),
                description: effect.into(),
            })
            .collect();
    }
    if words().any(|(word, _)| word == typed) {
        return Vec::new();
    }
    let offered = words().take(if typed.is_empty() { USAGE.len() } else { usize::MAX });
    offered
        .filter(|(word, _)| word.starts_with(&typed))
        .map(|(word, effect)| Completion { value: word.into(), label: word.into(), description: effect.into() })
        .collect()
}

/// In lower case, and with an alias replaced.
fn meaning(word: &str) -> String {
    let word = word.to_lowercase();
    ALIASES.into_iter().find(|(alias, _)| *alias == word).map_or(word, |(_, meant)| meant.into())
}

/// The word that `typed` starts, or misspells by up to a third of its letters.
fn nearest<'w>(typed: &str, words: impl Iterator<Item = &'w str>) -> Option<&'w str> {
    if typed.is_empty() {
        return None;
    }
    let typed = typed.to_lowercase();
    let distance = |word: &str| if word.starts_with(&typed) { 1 } else { strsim::osa_distance(&typed, word) };
    let close = words.map(|word| (distance(word), word)).filter(|&(distance, word)| distance <= word.len().div_ceil(3));
    close.min_by_key(|&(distance, _)| distance).map(|(_, word)| word)
}

pub fn run(known: &mut Known, arbiter: &Arbiter, facts: &Facts, typed: &str, occasion: Occasion) -> Command {
    let width = columns(occasion.width);
    let typed = typed.trim();
    let (word, rest) = typed.split_once(char::is_whitespace).map_or((typed, ""), |(word, rest)| (word, rest.trim()));
    let view = arbiter.view(known, facts);
    let notice = match (meaning(word).as_str(), rest) {
        ("recall", _) if !known.settings.recall => refusal(Objection::RecallIsOff),
        ("recall", "" | "--project") => refusal(Objection::NothingToLookFor),
        ("recall", query) => {
            let flagged = query.strip_prefix("--project ").or(query.strip_suffix(" --project"));
            return Command::Recall {
                query: flagged.unwrap_or(query).trim().into(),
                is_for_project: flagged.is_some(),
            };
        }
        ("advise", path) => {
            let path = path.trim_start_matches('@').trim_matches(['"', '\'']);
            let unchosen = Limits { overrides: Default::default(), ..known.settings.limits.clone() };
            let saved_choice = unchosen.choice_for(view.model).map(|(choice, _)| choice.to_string());
            return Command::Advise { path: (!path.is_empty()).then(|| path.into()), saved_choice };
        }
        ("pin", "") => refusal(Objection::NothingToPin),
        ("pin", text) => return Command::Pin { text: text.into() },
        ("pins", "") => return Command::Pins,
        ("unpin", rest) => match number(rest) {
            Some(number) => return Command::Unpin { number },
            None => refusal(Objection::NotANumber { word: "unpin", list: "pins" }),
        },
        (word @ ("drop" | "undrop"), rest) => {
            match rest.split([' ', ',']).filter(|typed| !typed.is_empty()).map(number).collect::<Option<Vec<u32>>>() {
                Some(numbers) if word == "undrop" => return Command::Undrop { numbers },
                Some(numbers) if !numbers.is_empty() => return Command::Drop { numbers },
                _ => refusal(Objection::NotANumber { word, list: "context" }),
            }
        }
        ("now" | "compact", _) => refusal(Objection::UseCompact),
        ("handoff", "") => refusal(Objection::NoGoal),
        ("handoff", goal) => return Command::Handoff { goal: goal.into() },
        ("context", "") => return Command::Context,
        ("summary", "") => match arbiter.ready_summary() {
            Some(text) => report::ready_summary(text),
            None if view.history.lineage().top().is_none() => Notice::info(report::NO_SUMMARY),
            None => return Command::Summary,
        },
        ("edit", "") if !facts.has_ui => refusal(Objection::NoEditor),
        ("edit", "") => return Command::Revise { revision: Revision::Edit, focus: None },
        ("undo", "") => return Command::Revise { revision: Revision::Undo, focus: None },
        ("redo", focus) => {
            return Command::Revise { revision: Revision::Rewrite, focus: (!focus.is_empty()).then(|| focus.into()) };
        }
        (word, _) if word != "help" && typed.split_whitespace().any(|part| part.starts_with("--s")) => {
            return set_and_save(known, arbiter, facts, typed);
        }
        ("save", "") => return save(&view, Scope::Model),
        ("save", rest) if rest.eq_ignore_ascii_case("all") => return save(&view, Scope::All),
        ("save", rest) => refusal(Objection::NotAScope { rest }),
        ("help", _) => Notice::info(report::usage(&view, width)),
        ("" | "status", "") => Notice::info(report::overview(&view, &arbiter.activity(&view), occasion)),
        (meant, rest) if !rest.is_empty() && words().any(|(word, _)| word == meant) => {
            refusal(Objection::TakesNothing { word, rest })
        }
        _ if is_a_limit(typed) || !word.starts_with(|c: char| c.is_alphabetic() || c == '-') => {
            set_limit(known, arbiter, facts, typed)
        }
        _ => refusal(Objection::NoSuchCommand { typed: word, meant: guess(word) }),
    };
    Command::Done { notice }
}

/// A guess is never a command that changes the context unasked.
fn guess(typed: &str) -> &'static str {
    let lowered = typed.to_lowercase();
    let all = || words().map(|(word, _)| word);
    let likest = || all().max_by_key(|other| (1e3 * strsim::jaro_winkler(&lowered, other)) as u32);
    match nearest(typed, all()).or_else(likest) {
        None | Some("undo" | "drop" | "undrop") => "help",
        Some(meant) => meant,
    }
}

/// As a list prints it, or as people refer to it.
fn number(typed: &str) -> Option<u32> {
    typed.trim_matches(['#', '.', ',']).parse().ok()
}

fn is_a_limit(typed: &str) -> bool {
    meaning(typed) == "default" || typed.contains(|c: char| c.is_ascii_digit()) || Choice::parse(typed).is_ok()
}

/// Sets the session's limit for the current model, from the command or the flag.
pub fn set_limit(known: &mut Known, arbiter: &Arbiter, facts: &Facts, typed: &str) -> Notice {
    let choice = match chosen(&arbiter.view(known, facts), typed.trim()) {
        Ok(choice) => choice,
        Err(why) => return refusal(why),
    };
    known.settings.limits.overrides.insert(facts.model.key.clone(), choice);
    report::limit_in_force(&arbiter.view(known, &known.adapted(arbiter.lessons(), facts.clone())))
}

/// None stands for the settings' own.
fn chosen<'a>(view: &'a View, typed: &'a str) -> Result<Option<Choice>, Objection<'a>> {
    if view.model.key.is_empty() {
        return Err(Objection::NoModel);
    }
    if meaning(typed) == "default" {
        return Ok(None);
    }
    let choice =
        Choice::parse(typed).map_err(|error| match nearest(typed, ["auto", "off", "default"].into_iter()) {
            Some(meant) => Objection::Misspelt { typed, meant },
            None => Objection::NotALimit { typed, error, view },
        })?;
    let limit = choice.limit(view.model);
    let keep_recent = match limit {
        // The tail will follow this threshold.
        Limit::Tokens(tokens) if view.has_own_tail() => suited_tail(tokens, view.context.overhead),
        _ => view.model.keep_recent,
    };
    match limit.misfit(&Model { keep_recent, ..view.model.clone() }) {
        Some(why) => Err(Objection::Misfit { why, view }),
        None if limit != Limit::Off && !view.facts.compaction_enabled => Err(Objection::CompactionDisabled),
        None => Ok(Some(choice)),
    }
}

/// `300k --save`. Anything amiss changes nothing.
fn set_and_save(known: &mut Known, arbiter: &Arbiter, facts: &Facts, typed: &str) -> Command {
    let (flags, value): (Vec<&str>, Vec<&str>) = typed.split_whitespace().partition(|part| part.starts_with("--"));
    let value = value.join(" ");
    let view = arbiter.view(known, facts);
    let refuse = |why| Command::Done { notice: refusal(why) };
    let Some((_, scope)) = FLAGS.into_iter().find(|(flag, _)| flags.len() == 1 && flag.eq_ignore_ascii_case(flags[0]))
    else {
        return refuse(Objection::NotOneFlag);
    };
    let is_cap = matches!(scope, Scope::ProviderCap | Scope::GlobalCap);
    let choice = match Choice::parse(&value) {
        _ if view.model.key.is_empty() => return refuse(Objection::NoModel),
        // A cap is for other models too, which it may fit.
        Ok(cap)
            if is_cap
                && cap.is_size()
                && (matches!(cap, Choice::Percent(_))
                    || !matches!(cap.limit(view.model), Limit::Tokens(tokens) if tokens <= view.model.keep_recent)) =>
        {
            cap
        }
        Ok(Choice::Limit(Limit::Off)) => return refuse(Objection::NothingToSaveIn { flag: flags[0] }),
        Ok(Choice::Limit(Limit::Auto)) if is_cap => return refuse(Objection::NothingToSaveIn { flag: flags[0] }),
        _ => match chosen(&view, &value) {
            Ok(Some(choice)) => choice,
            Err(why) if !value.is_empty() => return refuse(why),
            _ => return refuse(Objection::NothingToSaveIn { flag: flags[0] }),
        },
    };
    if !is_cap {
        known.settings.limits.overrides.insert(facts.model.key.clone(), Some(choice));
    }
    Command::Save { scope, keys: scope.keys(&facts.model), value: choice.to_string() }
}

fn save(view: &View, scope: Scope) -> Command {
    match view.settings.limits.choice_for(view.model) {
        _ if view.model.key.is_empty() => Command::Done { notice: refusal(Objection::NoModel) },
        None => Command::Done { notice: refusal(Objection::NothingToSave { view }) },
        Some((choice, _)) => Command::Save { scope, keys: scope.keys(view.model), value: choice.to_string() },
    }
}

/// What was saved applies at once, as it would after a restart.
pub fn saved(
    known: &mut Known,
    arbiter: &Arbiter,
    facts: &Facts,
    scope: Scope,
    value: &str,
    path: &str,
    problem: Option<&str>,
) -> Notice {
    let limits = &mut known.settings.limits;
    let model = &facts.model;
    let keys = scope.keys(model);
    if let Some(problem) = problem {
        return report::not_saved(&keys, value, path, problem);
    }
    let choice = Choice::parse(value).ok();
    match scope {
        Scope::Model => limits.by_model.extend(choice.map(|choice| (model.key.clone(), choice))),
        Scope::All => limits.default = choice,
        Scope::ProviderCap => limits.by_provider.extend(choice.map(|choice| (model.provider().into(), choice))),
        Scope::GlobalCap => limits.global = choice,
    }
    // The session's own choice has nothing to add once the settings make the same one.
    let overridden = limits.overrides.insert(model.key.clone(), None).flatten();
    if overridden != limits.choice_for(model).map(|(choice, _)| choice) {
        limits.overrides.insert(model.key.clone(), overridden);
    }
    let own = limits.by_model.get(&model.key).filter(|&&own| scope == Scope::All && Some(own) != choice);
    let saved = report::saved(&keys, value, path, own.map(|own| (model, *own)));
    match limits.cap_for(model) {
        None => saved,
        Some(_) => {
            Notice::info(format!("{}\n{}", saved.text, report::limit_in_force(&arbiter.view(known, facts)).text))
        }
    }
}
