//! A read-only view of one moment: Pi's facts, the branch, the settings, and the sizes that follow from them.

mod fit;
mod lessons;
mod plan;

use crate::carry::Budget;
use crate::context::{Context, History, chunks, cut};
use crate::economy::Prices;
use crate::economy::policy::{self, Meter, Outlook};
use crate::limits::Limit;
use crate::protocol::{Facts, Model, Trigger};
use crate::settings::{IdleSettings, Settings, SummaryMethod};
pub use fit::{Fit, PROMPT_TOKENS, pi_request_tokens};
pub use lessons::{Evidence, Lessons};
pub use plan::{Cut, Goal, Plan, Prepared};

/// What the host has told us about the session. The arbiter only reads it.
#[derive(Debug, Default)]
pub struct Known {
    pub history: History,
    pub settings: Settings,
    pub idle_settings: IdleSettings,
}

#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    pub trigger: Trigger,
    /// Above this size the agent waits for a summary.
    pub limit: f64,
    /// `auto` finds that compacting pays already.
    pub is_due: bool,
}

pub struct View<'a> {
    pub facts: &'a Facts,
    pub model: &'a Model,
    pub history: &'a History,
    pub settings: &'a Settings,
    pub idle_settings: &'a IdleSettings,
    pub lessons: Lessons,
    pub context: Context,
}

/// The most tokens of the user's own words to show beside a summary.
pub fn words_budget(settings: &Settings, lessons: &Lessons, model: &Model) -> f64 {
    carry_budget(settings, lessons, model).words
}

pub fn carry_budget(settings: &Settings, lessons: &Lessons, model: &Model) -> Budget {
    let limit = match settings.limits.for_model(model) {
        Some((Limit::Tokens(tokens), _)) => tokens,
        Some((Limit::Auto, _)) => policy::floor(model),
        Some((Limit::Off, _)) | None => model.window,
    };
    Budget::new(
        settings.keep_user_tokens,
        settings.keep_name_tokens,
        limit.min(model.window).min(lessons.limit(&model.key)),
    )
}

impl<'a> View<'a> {
    pub fn new(known: &'a Known, facts: &'a Facts, lessons: Lessons) -> Self {
        let Known { history, settings, idle_settings } = known;
        let model = &facts.model;
        let context = Context::new(history, &model.key, words_budget(settings, &lessons, model));
        Self { facts, model, history, settings, idle_settings, lessons, context }
    }

    pub fn context_for(&self, model: &Model) -> Context {
        Context::new(self.history, &model.key, words_budget(self.settings, &self.lessons, model))
    }

    pub fn fit<'m>(&self, model: &'m Model) -> Fit<'m> {
        Fit { model, limit: self.lessons.limit(&model.key) }
    }

    pub fn ceiling(&self) -> f64 {
        self.fit(self.model).ceiling()
    }

    pub fn fits(&self, model: &Model) -> bool {
        self.context_for(model).size <= self.fit(model).ceiling()
    }

    /// The cut that Pi would prepare. With none it calls no hook.
    pub fn pi_cut(&self) -> Option<usize> {
        cut::by_pi(&self.context, self.facts.model.keep_recent)
    }

    pub fn may_rescue(&self) -> bool {
        self.settings.rescue && self.facts.compaction_enabled
    }

    pub fn limit(&self) -> Option<Limit> {
        self.settings.limits.for_model(self.model).map(|(limit, _)| limit)
    }

    pub fn threshold(&self) -> Option<Threshold> {
        match self.limit().filter(|_| self.facts.compaction_enabled)? {
            Limit::Off => None,
            Limit::Tokens(limit) => Some(Threshold { trigger: Trigger::Threshold, limit, is_due: false }),
            Limit::Auto => {
                let outlook = self.outlook();
                Some(Threshold { trigger: Trigger::Auto, limit: outlook.hard_limit(), is_due: outlook.is_due() })
            }
        }
    }

    pub fn outlook(&self) -> Outlook<'_> {
        let (model, context) = (self.model, &self.context);
        let mut meter = Meter::default();
        for reply in self.history.since_compaction().iter().filter_map(|entry| entry.row.reply.as_ref()) {
            meter.record(&Prices::of(model), reply.prompt, reply.cached);
        }
        let cut = cut::at_least(&context.cells, model.keep_recent).unwrap_or(0);
        let tail = context.tail(cut).max(model.keep_recent);
        Outlook {
            model,
            writer: self.facts.summary_model.as_ref().unwrap_or(model),
            meter,
            size: context.size,
            resting: context.resting_size(tail),
            digest: context.summary_tokens() + chunks::digest_tokens(context, 0, cut),
            summary: context.expected_summary(context.end),
            can_use_cache: self.cached_request().is_some(),
        }
    }

    pub fn may_use_cache(&self) -> bool {
        let is_auto = || self.limit() == Some(Limit::Auto);
        self.settings.summary.map_or_else(is_auto, |method| method == SummaryMethod::Cached)
            && !self.lessons.misses_cache(&self.model.key)
    }

    /// The index and size of the reply whose request is still cached and could carry a summary instruction.
    pub fn cached_request(&self) -> Option<(usize, f64)> {
        let (index, reply) = self.history.unedited_reply().filter(|(_, reply)| reply.model == self.model.key)?;
        let lifetime = policy::cache_lifetime_ms(self.model);
        let is_warm = self.facts.now < self.history.cache_touched_at()? + lifetime;
        (self.facts.can_repeat_request && self.may_use_cache() && is_warm && reply.prompt <= self.ceiling())
            .then_some((index, reply.prompt))
    }
}
