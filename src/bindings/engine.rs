//! One session's arbiter. It is an object, not a static, because statics survive `/reload`.

use crate::arbiter::{Arbiter, Command};
use crate::context::{Context, cut};
use crate::protocol::{Event, Facts, Model, Notice, Row, Step, Totals};
use crate::settings::{IdleSettings, Object, Settings};
use crate::summary::user_words::{self, UserMessage};
use napi_derive::napi;

/// The settings that the host acts on itself, and what was wrong with the rest.
#[napi(object)]
pub struct Configuration {
    pub recall: bool,
    pub keep_user_tokens: f64,
    pub summary_model: Option<String>,
    pub warnings: Vec<String>,
}

#[napi]
#[derive(Default)]
pub struct Engine {
    arbiter: Arbiter,
}

fn parse(settings_json: &str) -> napi::Result<Object> {
    serde_json::from_str(settings_json)
        .map_err(|error| napi::Error::from_reason(format!("settings.json cannot be read: {error}")))
}

#[napi]
impl Engine {
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the user's whole settings file, and the totals that the session has recorded.
    #[napi(catch_unwind)]
    pub fn configure(&mut self, user_json: String, totals: Option<Totals>) -> napi::Result<Configuration> {
        let (settings, warnings) = Settings::read(&parse(&user_json)?);
        let Settings { recall, keep_user_tokens, summary_model, .. } = settings.clone();
        (self.arbiter.settings, self.arbiter.totals) = (settings, totals.unwrap_or_default());
        Ok(Configuration { recall, keep_user_tokens, summary_model, warnings })
    }

    /// Returns the warnings that the user has not seen yet.
    #[napi(catch_unwind)]
    pub fn configure_idle(&mut self, user_json: String, project_json: String) -> napi::Result<Vec<String>> {
        let (settings, mut warnings) = IdleSettings::read(&parse(&user_json)?, &parse(&project_json)?);
        self.arbiter.idle_settings = settings;
        warnings.retain(|warning| self.arbiter.is_news(warning));
        Ok(warnings)
    }

    /// Keeps the first `keep` rows of the branch and appends `rows`.
    #[napi(catch_unwind)]
    pub fn sync(&mut self, keep: u32, rows: Vec<Row>) {
        self.arbiter.history.sync(keep as usize, rows);
    }

    #[napi(catch_unwind)]
    pub fn step(&mut self, facts: Facts, event: Event) -> Step {
        self.arbiter.step(&facts, event)
    }

    #[napi(catch_unwind)]
    pub fn command(&mut self, facts: Facts, typed: String) -> Command {
        self.arbiter.command(&facts, &typed)
    }

    #[napi(catch_unwind)]
    pub fn set_limit(&mut self, facts: Facts, typed: String) -> Notice {
        self.arbiter.set_limit(&facts, &typed)
    }

    #[napi(catch_unwind)]
    pub fn words_budget(&self, model: Model) -> f64 {
        self.arbiter.words_budget(&model)
    }

    /// The first kept entry by Pi's own estimates, for comparison with Pi.
    #[napi(catch_unwind)]
    pub fn pi_cut(&self, keep_recent: f64) -> Option<String> {
        let history = &self.arbiter.history;
        cut::by_pi(&Context::new(history, "", 0.0), keep_recent).map(|index| history.entries()[index].row.id.clone())
    }

    /// The size of the context in the tokens of `model`.
    #[napi(catch_unwind)]
    pub fn size(&self, model: String) -> f64 {
        Context::new(&self.arbiter.history, &model, 0.0).size
    }
}

#[napi(catch_unwind)]
pub fn user_words(messages: Vec<UserMessage>, budget_tokens: f64, can_recall: bool) -> String {
    user_words::block(&messages, budget_tokens, can_recall)
}
