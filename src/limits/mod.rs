//! Which threshold applies to a model, and where it comes from.

mod amount;

use crate::protocol::Model;
use crate::text::grouped;
pub use amount::{AmountError, parse_amount};
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Off,
    Tokens(f64),
    Auto,
}

impl Limit {
    pub fn parse(typed: &str) -> Result<Self, AmountError> {
        match typed.trim().to_lowercase().as_str() {
            "off" => Ok(Self::Off),
            "auto" => Ok(Self::Auto),
            amount => parse_amount(amount).map(Self::Tokens),
        }
    }

    /// Why this limit cannot be used with `model`, if it cannot.
    pub fn misfit(self, model: &Model) -> Option<String> {
        match self {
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
}

/// Limits by exact `provider/id`.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub overrides: HashMap<String, Limit>,
    pub by_model: HashMap<String, Limit>,
    pub default: Option<Limit>,
}

impl Limits {
    /// The most specific limit that fits `model`.
    pub fn for_model(&self, model: &Model) -> Option<(Limit, Source)> {
        [
            (self.overrides.get(&model.key), Source::Session),
            (self.by_model.get(&model.key), Source::ModelLimits),
            (self.default.as_ref(), Source::DefaultLimit),
        ]
        .into_iter()
        .find_map(|(limit, source)| limit.filter(|limit| limit.misfit(model).is_none()).map(|&limit| (limit, source)))
    }

    /// A limit meant for this very model that is being skipped. The default one is skipped quietly.
    pub fn skipped(&self, model: &Model) -> Option<String> {
        match self.overrides.get(&model.key) {
            Some(limit) => limit.misfit(model).map(|why| format!("This session's threshold is ignored: {why}.")),
            None => (self.by_model.get(&model.key)?.misfit(model))
                .map(|why| format!("piAutocompact.modelLimits[\"{}\"] is ignored: {why}.", model.key)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_limit_that_fits_wins() {
        let model = |key: &str, window| Model { key: key.into(), window, keep_recent: 20e3, ..Model::default() };
        let limits = Limits {
            overrides: [("p/org/a".into(), Limit::Off)].into(),
            by_model: [("p/org/a".into(), Limit::Tokens(50e3)), ("p/b".into(), Limit::Tokens(300e3))].into(),
            default: Some(Limit::Tokens(100e3)),
        };
        assert_eq!(limits.for_model(&model("p/org/a", 1e6)), Some((Limit::Off, Source::Session)));
        assert_eq!(limits.for_model(&model("p/b", 1e6)), Some((Limit::Tokens(300e3), Source::ModelLimits)));
        assert_eq!(limits.for_model(&model("p/b", 200e3)), Some((Limit::Tokens(100e3), Source::DefaultLimit)));
        assert!(limits.skipped(&model("p/b", 200e3)).is_some());
        assert_eq!((limits.for_model(&model("p/a", 64e3)), limits.skipped(&model("p/a", 64e3))), (None, None));
    }
}
