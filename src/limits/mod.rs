//! Which threshold applies to a model, and where it comes from.

mod amount;
mod choice;

use crate::protocol::Model;
use crate::text::grouped;
pub use amount::{AmountError, parse_amount};
pub use choice::Choice;
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Off,
    Tokens(f64),
    Auto,
}

impl Limit {
    /// Why this limit cannot be used with `model`, if it cannot.
    pub fn misfit(self, model: &Model) -> Option<String> {
        match self {
            Self::Tokens(tokens) if tokens.is_infinite() => {
                Some(format!("a percentage needs a window, and Pi knows none for {}", model.key))
            }
            Self::Tokens(tokens) if tokens <= model.keep_recent => Some(format!(
                "{} must be above keepRecentTokens ({}), which every compaction keeps",
                grouped(tokens),
                grouped(model.keep_recent)
            )),
            Self::Tokens(tokens) if tokens >= model.window => Some(format!(
                "{} must be below the window of {} ({})",
                grouped(tokens),
                model.key,
                grouped(model.window)
            )),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Session,
    ModelLimits,
    DefaultLimit,
    ProviderLimits,
    GlobalLimit,
}

/// Choices by exact `provider/id`.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// None where the user has gone back to the settings.
    pub overrides: HashMap<String, Option<Choice>>,
    pub by_model: HashMap<String, Choice>,
    pub default: Option<Choice>,
    /// Caps, which are sizes or percentages.
    pub by_provider: HashMap<String, Choice>,
    pub global: Option<Choice>,
}

impl Limits {
    /// The most specific first.
    fn candidates(&self, model: &Model) -> impl Iterator<Item = (Choice, Source)> {
        [
            (self.overrides.get(&model.key).copied().flatten(), Source::Session),
            (self.by_model.get(&model.key).copied(), Source::ModelLimits),
            (self.default, Source::DefaultLimit),
        ]
        .into_iter()
        .filter_map(|(choice, source)| Some((choice?, source)))
    }

    /// The most specific choice that fits `model`.
    pub fn choice_for(&self, model: &Model) -> Option<(Choice, Source)> {
        self.candidates(model).find(|(choice, _)| choice.limit(model).misfit(model).is_none())
    }

    fn caps(&self, model: &Model) -> impl Iterator<Item = (Choice, Source)> {
        let caps = [
            (self.by_provider.get(model.provider()).copied(), Source::ProviderLimits),
            (self.global, Source::GlobalLimit),
        ];
        caps.into_iter().filter_map(|(choice, source)| Some((choice?, source)))
    }

    /// The lowest cap that fits `model`, and its size.
    pub fn cap_for(&self, model: &Model) -> Option<(Choice, Source, f64)> {
        let sized = self.caps(model).filter_map(|(choice, source)| match choice.limit(model) {
            limit @ Limit::Tokens(tokens) if limit.misfit(model).is_none() => Some((choice, source, tokens)),
            _ => None,
        });
        sized.min_by(|a, b| a.2.total_cmp(&b.2))
    }

    /// The model's own choice, or a lower cap. `off` lifts the caps, and `auto` keeps below them by itself.
    pub fn in_force(&self, model: &Model) -> Option<(Choice, Source)> {
        let own = self.choice_for(model);
        let is_lower = |cap: f64| {
            own.is_none_or(|(choice, _)| matches!(choice.limit(model), Limit::Tokens(tokens) if cap < tokens))
        };
        self.cap_for(model).filter(|cap| is_lower(cap.2)).map(|(choice, source, _)| (choice, source)).or(own)
    }

    pub fn for_model(&self, model: &Model) -> Option<(Limit, Source)> {
        self.in_force(model).map(|(choice, source)| (choice.limit(model), source))
    }

    /// The choices that would apply if they fitted, each with a sentence on why it does not.
    pub fn passed_over(&self, model: &Model) -> impl Iterator<Item = String> {
        let why_not = move |(choice, source): (Choice, Source)| {
            let name = match source {
                Source::Session => "This session's threshold".into(),
                Source::ModelLimits => format!("piAutocompact.modelLimits[\"{}\"]", model.key),
                Source::DefaultLimit => "piAutocompact.defaultLimit".into(),
                Source::ProviderLimits => format!("piAutocompact.providerLimits[\"{}\"]", model.provider()),
                Source::GlobalLimit => "piAutocompact.globalLimit".into(),
            };
            Some(format!("{name} is ignored: {}", choice.limit(model).misfit(model)?))
        };
        self.candidates(model).map_while(why_not).chain(self.caps(model).filter_map(why_not))
    }

    /// The user has set no limit of any kind, for any model.
    pub fn are_untouched(&self) -> bool {
        self.overrides.is_empty()
            && self.by_model.is_empty()
            && self.by_provider.is_empty()
            && self.default.or(self.global).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_limit_that_fits_wins() {
        let model = |key: &str, window| Model { key: key.into(), window, keep_recent: 20e3, ..Model::default() };
        let choice = |typed| Choice::parse(typed).unwrap();
        let limits = Limits {
            overrides: [("p/org/a".into(), Some(choice("off"))), ("p/b".into(), None)].into(),
            by_model: [("p/org/a".into(), choice("50k")), ("p/b".into(), choice("300k"))].into(),
            default: Some(choice("100k")),
            ..Limits::default()
        };
        assert_eq!(limits.for_model(&model("p/org/a", 1e6)), Some((Limit::Off, Source::Session)));
        assert_eq!(limits.for_model(&model("p/b", 1e6)), Some((Limit::Tokens(300e3), Source::ModelLimits)));
        assert_eq!(limits.for_model(&model("p/b", 200e3)), Some((Limit::Tokens(100e3), Source::DefaultLimit)));
        assert_eq!(limits.for_model(&model("p/a", 64e3)), None);

        let limits = Limits { by_provider: [("p".into(), choice("8%"))].into(), global: Some(choice("90k")), ..limits };
        for (key, window, expected) in [
            ("p/org/a", 1e6, (Limit::Off, Source::Session)),
            ("p/b", 1e6, (Limit::Tokens(80e3), Source::ProviderLimits)),
            ("p/b", 200e3, (Limit::Tokens(90e3), Source::GlobalLimit)),
            ("q/b", 95e3, (Limit::Tokens(90e3), Source::GlobalLimit)),
        ] {
            assert_eq!(limits.for_model(&model(key, window)), Some(expected));
        }
    }
}
