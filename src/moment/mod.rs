//! A read-only view of one moment: Pi's facts, the branch, the settings, and the sizes that follow from them.

mod cache;
mod lessons;
mod plan;
mod small;

use crate::context::{Base, Context, Fit, History, Size, chunks, cut};
use crate::economy::Prices;
use crate::economy::policy::{self, Meter, Outlook};
use crate::limits::Limit;
use crate::protocol::{Budget, Facts, Kept, Model, Revision, Trigger};
use crate::settings::{IdleSettings, Settings, SummaryMethod};
pub use cache::Miss;
pub use lessons::{Evidence, Lessons, REFUSED_SHARE, Refusal, Trait};
pub use plan::{Cut, Goal, MOST_LAG_TOKENS, Plan, Prepared};
pub use small::{adapt, suited_tail};

const USUAL_RESERVE_TOKENS: f64 = 16_384.0;
/// After an undo, every trigger waits for this much new content.
const UNDO_GRACE_TOKENS: f64 = 10_000.0;

/// What the host has told us about the session. The arbiter only reads it.
#[derive(Debug, Default)]
pub struct Known {
    pub history: History,
    pub settings: Settings,
    pub idle_settings: IdleSettings,
    /// What the record in force shows.
    pub kept: Kept,
}

#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    pub trigger: Trigger,
    /// Above this size the agent waits for a summary.
    pub limit: f64,
    /// `auto` finds that compacting pays already.
    pub pays_already: bool,
}

pub struct View<'a> {
    pub facts: &'a Facts,
    pub model: &'a Model,
    pub history: &'a History,
    pub settings: &'a Settings,
    pub idle_settings: &'a IdleSettings,
    pub kept: Kept,
    pub lessons: Lessons,
    /// The user has sent a prompt or a command with the model selected. Until then, nothing goes to it unasked.
    pub is_addressed: bool,
    pub context: Context,
}

pub fn record_budget(settings: &Settings, lessons: &Lessons, model: &Model) -> Budget {
    settings.record.within(working_size(settings, lessons, model))
}

fn cap(settings: &Settings, model: &Model) -> f64 {
    settings.limits.cap_for(model).map_or(f64::INFINITY, |(.., tokens)| tokens)
}

/// The threshold, or else the window.
pub fn working_size(settings: &Settings, lessons: &Lessons, model: &Model) -> f64 {
    let limit = match settings.limits.for_model(model) {
        Some((Limit::Tokens(tokens), _)) => tokens,
        Some((Limit::Auto, _)) => policy::floor(model).min(cap(settings, model)),
        // Raising `reserveTokens` is Pi's own way to set a threshold.
        Some((Limit::Off, _)) | None if model.default_reserve.is_none() && model.pi_trigger() > model.keep_recent => {
            model.pi_trigger() + USUAL_RESERVE_TOKENS
        }
        Some((Limit::Off, _)) | None => model.window,
    };
    limit.min(model.window).min(lessons.limit(&model.key))
}

fn context_for(history: &History, settings: &Settings, lessons: &Lessons, facts: &Facts, model: &Model) -> Context {
    let mut context = Context::new(history, &model.key, record_budget(settings, lessons, model));
    // Such a server refuses nothing, and reports only what it kept.
    if model.may_cut_silently() {
        let Size { best, high, .. } = context.size;
        let best = if high > model.window && !facts.has_hidden { high } else { best };
        context.size = Size { low: best, best, high };
    }
    context
}

/// What the requests since the last compaction have paid, at the prices of `model`.
pub fn meter(history: &History, model: &Model) -> Meter {
    let mut meter = Meter::default();
    let prices = Prices::of(model);
    let hides_hits = model.is_local && !history.reports_cached_tokens(&model.key);
    for reply in history.since_compaction().iter().filter_map(|entry| entry.row.reply.as_ref()) {
        meter.add(&prices, reply.prompt, if hides_hits { reply.prompt } else { reply.cached });
    }
    meter
}

impl<'a> View<'a> {
    pub fn new(known: &'a Known, facts: &'a Facts, lessons: Lessons, was_prompted: bool) -> Self {
        let &Known { ref history, ref settings, ref idle_settings, kept } = known;
        let model = &facts.model;
        let context = context_for(history, settings, &lessons, facts, model);
        let is_addressed =
            was_prompted || history.contacts().was_asked(model) || settings.limits.overrides.contains_key(&model.key);
        Self { facts, model, history, settings, idle_settings, kept, lessons, is_addressed, context }
    }

    pub fn size(&self) -> Size {
        self.context.size
    }

    /// The model has no room left to answer.
    pub fn is_full(&self) -> bool {
        self.size().low > self.fit(self.model).full()
    }

    pub fn is_short_of_room(&self) -> bool {
        self.size().low > self.fit(self.model).ample_room()
    }

    pub fn working_size(&self, model: &Model) -> f64 {
        working_size(self.settings, &self.lessons, model)
    }

    /// The model that `summaryModel` names, unless it is the session's own.
    pub fn other_writer(&self) -> Option<&'a Model> {
        self.facts.summary_model.as_ref().filter(|model| model.key != self.model.key)
    }

    pub fn context_for(&self, model: &Model) -> Context {
        context_for(self.history, self.settings, &self.lessons, self.facts, model)
    }

    pub fn context_from(&self, base: Base, model: &Model) -> Context {
        Context::from_base(self.history, &model.key, record_budget(self.settings, &self.lessons, model), base)
    }

    /// The size that an undo would leave.
    pub fn restored_size(&self) -> f64 {
        self.context_from(self.history.lineage().beneath(), self.model).size.best
    }

    /// How much more may arrive before an undo stops holding the triggers back. It never lasts until answers are cut short.
    pub fn undo_grace(&self) -> f64 {
        match self.history.compaction() {
            Some(index) if self.is_undone() => {
                let room = self.fit(self.model).ample_room() - self.size().low;
                room.min(UNDO_GRACE_TOKENS - self.context.tail(index))
            }
            _ => 0.0,
        }
    }

    /// The newest compaction is an undo.
    pub fn is_undone(&self) -> bool {
        self.history
            .compaction()
            .is_some_and(|index| self.history.entries()[index].row.revision == Some(Revision::Undo))
    }

    pub fn is_just_undone(&self) -> bool {
        self.undo_grace() > 0.0
    }

    /// Our line follows a compaction, so Pi no longer sees by itself that nothing has happened since.
    pub fn is_just_compacted(&self) -> bool {
        self.history.summary_row().is_some_and(|row| row.revision.is_none())
            && !self.history.since_compaction().iter().any(|entry| entry.row.kind.is_message())
            && self.size().best <= self.ceiling()
    }

    /// `/compact` with instructions then writes that summary again, since the user had no say in it.
    pub fn is_just_compacted_for_idleness(&self) -> bool {
        self.is_just_compacted() && self.history.summary_row().is_some_and(|row| row.is_idle == Some(true))
    }

    /// We keep less than Pi would, because its default does not suit the window.
    pub fn has_own_tail(&self) -> bool {
        self.model.keep_recent < self.model.stock_keep_recent()
    }

    pub fn is_instant(&self) -> bool {
        self.settings.summary == Some(SummaryMethod::Instant)
    }

    /// A summary would go to the agent's own provider.
    pub fn shares_provider(&self) -> bool {
        let writer = self.facts.summary_model.as_ref().unwrap_or(self.model);
        !self.is_instant() && writer.provider() == self.model.provider()
    }

    /// No summary may run beside the agent's request.
    pub fn is_serial(&self) -> bool {
        let is_local = self.model.is_local && !self.settings.always_prepares;
        self.shares_provider() && (is_local || self.has_learnt(Trait::IsSerial))
    }

    pub fn has_learnt(&self, subject: Trait) -> bool {
        self.lessons.has_learnt(&self.model.key, subject)
    }

    pub fn fit<'m>(&self, model: &'m Model) -> Fit<'m> {
        Fit { model, limit: self.lessons.limit(&model.key) }
    }

    pub fn ceiling(&self) -> f64 {
        self.fit(self.model).ceiling()
    }

    pub fn fits(&self, model: &Model) -> bool {
        self.context_for(model).size.best <= self.fit(model).ceiling()
    }

    /// The cut that Pi would prepare. With none it finds nothing to compact.
    pub fn pi_cut(&self) -> Option<usize> {
        cut::by_pi(&self.context, self.model.stock_keep_recent())
    }

    /// How far a summary in the background can read. A filter has yet to see what no request has held.
    pub fn readable_end(&self) -> usize {
        if self.facts.has_filter { cut::before_unanswered(&self.context, false) } else { self.context.end }
    }

    /// Whether anything may compact that nobody asked for.
    pub fn may_compact(&self) -> bool {
        self.facts.compaction_enabled
    }

    /// A summary that nobody needs yet goes only to a model in use, and only once we know what filters keep from it.
    pub fn may_work_unasked(&self) -> bool {
        self.is_addressed && !self.facts.has_unwatched_filter
    }

    pub fn may_begin(&self, trigger: Trigger) -> bool {
        match trigger {
            Trigger::Rescue => self.is_addressed,
            _ => !trigger.is_optional() || self.may_work_unasked(),
        }
    }

    pub fn may_rescue(&self) -> bool {
        self.settings.rescue && self.may_compact()
    }

    /// Only where somebody may come back, and on a local model only if the user has asked for it.
    pub fn compacts_when_idle(&self) -> bool {
        self.idle_settings.is_on(self.facts.compaction_enabled)
            && (self.facts.has_ui || self.facts.has_file)
            && (!self.model.is_local || self.idle_settings.is_set)
    }

    pub fn limit(&self) -> Option<Limit> {
        self.settings.limits.for_model(self.model).map(|(limit, _)| limit)
    }

    pub fn threshold(&self) -> Option<Threshold> {
        if !self.may_compact() {
            return None;
        }
        match self.limit()? {
            Limit::Off => None,
            Limit::Tokens(limit) => Some(Threshold { trigger: Trigger::Threshold, limit, pays_already: false }),
            Limit::Auto => {
                let outlook = self.outlook();
                Some(Threshold { trigger: Trigger::Auto, limit: outlook.hard_limit(), pays_already: outlook.is_due() })
            }
        }
    }

    pub fn outlook(&self) -> Outlook<'_> {
        let model = self.model;
        let context = &self.context;
        let cut = cut::at_least(&context.cells, model.keep_recent).unwrap_or(0);
        let tail = context.tail(cut).max(model.keep_recent);
        Outlook {
            model,
            writer: self.facts.summary_model.as_ref().unwrap_or(model),
            meter: meter(self.history, model),
            size: context.size.best,
            resting: context.resting_size(tail),
            digest: context.summary_tokens() + chunks::digest_tokens(context, 0, cut),
            summary: context.expected_summary(context.end),
            cap: cap(self.settings, model),
            can_use_cache: self.cached_request().is_some(),
        }
    }
}
