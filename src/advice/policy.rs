//! The policies that are compared, and what a replay takes from the user's models and settings.

use crate::limits::{Choice, Limit, Limits};
use crate::moment::{self, Known};
use crate::protocol::{Model, Reply};
use crate::settings::{IdleSettings, Settings};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    Stock,
    /// Ours, with no limit chosen.
    Default,
    Threshold(f64),
    Auto,
}

pub struct Assumptions<'a> {
    pub models: &'a [Model],
    /// Stands in for models that Pi no longer knows.
    pub fallback: &'a Model,
    pub summary_model: Option<&'a Model>,
    pub settings: &'a Settings,
    pub idle_settings: IdleSettings,
    pub cache_warming: bool,
}

impl<'a> Assumptions<'a> {
    pub fn model_for(&self, reply: &Reply) -> &'a Model {
        self.models.iter().find(|model| model.key == reply.model).unwrap_or(self.fallback)
    }

    /// A threshold must lie between the tail that stays and Pi's own trigger.
    pub fn fits(&self, policy: Policy, model: &Model) -> bool {
        let mut model = model.clone();
        moment::adapt(&self.known(policy), &Default::default(), &mut model);
        !matches!(policy, Policy::Threshold(tokens) if tokens <= model.keep_recent || tokens >= model.pi_trigger())
    }

    pub fn known(&self, policy: Policy) -> Known {
        let limit = match policy {
            Policy::Stock | Policy::Default => None,
            Policy::Threshold(tokens) => Some(Limit::Tokens(tokens)),
            Policy::Auto => Some(Limit::Auto),
        };
        let limits = Limits { default: limit.map(Choice::Limit), ..Limits::default() };
        let settings = Settings { limits, status: false, ..self.settings.clone() };
        Known { settings, idle_settings: self.idle_settings, ..Known::default() }
    }
}
