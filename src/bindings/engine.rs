//! One session's arbiter. It is an object, not a static, because statics survive `/reload`.

use super::advisor::Advisor;
use crate::advice::Advice;
use crate::arbiter::Arbiter;
use crate::breakdown::{self, Breakdown};
use crate::context::{Context, RoutedBudgets, cut};
use crate::moment::{self, Goal, Known, View};
use crate::protocol::{
    Budget, Command, Contents, Difference, Due, Event, Facts, Kept, Model, Notice, Occasion, Outline, ReplaySettings,
    Row, Scope, Step, Totals, Trigger,
};
use crate::settings::{IdleSettings, Object, Settings};
use crate::text::columns;
use crate::{command, log, report};
use napi_derive::napi;
use std::collections::HashSet;

/// The settings that the host acts on itself, and what was wrong with the rest.
#[napi(object)]
pub struct Configuration {
    pub recall: bool,
    pub recalls_project: bool,
    #[napi(ts_type = "RecordBudget")]
    pub record: Budget,
    pub rescue: bool,
    pub instructions: Option<String>,
    pub summary_model: Option<String>,
    pub warnings: Vec<String>,
}

/// The compaction, the model and its window.
type BudgetOccasion = (Option<usize>, String, f64);

#[napi]
#[derive(Default)]
pub struct Engine {
    known: Known,
    arbiter: Arbiter,
    routed: RoutedBudgets,
    settled: Option<(BudgetOccasion, Budget)>,
    warned: HashSet<String>,
    is_logging: bool,
}

fn parse(settings_json: &str) -> napi::Result<Object> {
    serde_json::from_str(settings_json)
        .map_err(|error| napi::Error::from_reason(format!("settings.json cannot be read: {error}")))
}

impl Engine {
    fn adapted(&self, facts: Facts) -> Facts {
        self.known.adapted(self.arbiter.lessons(), facts)
    }

    fn read<T>(&self, facts: Facts, read: impl FnOnce(&View) -> T) -> T {
        read(&self.arbiter.view(&self.known, &self.adapted(facts)))
    }
}

#[napi]
impl Engine {
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the user's whole settings file, and the totals that the session has recorded.
    #[napi(catch_unwind)]
    pub fn configure(&mut self, user_json: String, totals: Totals) -> napi::Result<Configuration> {
        let (settings, warnings) = Settings::read(&parse(&user_json)?);
        let configuration = Configuration {
            recall: settings.recall,
            recalls_project: settings.recalls_project,
            rescue: settings.rescue,
            record: settings.record,
            instructions: settings.instructions.clone(),
            summary_model: settings.summary_model.clone(),
            warnings,
        };
        self.known.settings = settings;
        self.arbiter.resume_totals(totals);
        Ok(configuration)
    }

    /// Returns the warnings that the user has not seen yet.
    #[napi(catch_unwind)]
    pub fn configure_idle(&mut self, user_json: String, project_json: String) -> napi::Result<Vec<String>> {
        let project = parse(&project_json)?;
        let (settings, mut warnings) = IdleSettings::read(&parse(&user_json)?, &project);
        warnings.extend(Settings::misplaced(&project));
        self.known.idle_settings = settings;
        warnings.retain(|warning| self.warned.insert(warning.clone()));
        Ok(warnings)
    }

    /// Keeps the first `keep` rows of the branch and appends `Row`s. As JSON they cross faster, and an id alone makes an empty one.
    #[napi(catch_unwind)]
    pub fn sync(&mut self, keep: u32, rows_json: String) -> napi::Result<()> {
        let rows: Vec<Row> =
            serde_json::from_str(&rows_json).map_err(|error| napi::Error::from_reason(error.to_string()))?;
        self.known.history.sync(keep as usize, rows);
        Ok(())
    }

    /// The record that stands beside the summary in force.
    #[napi(catch_unwind)]
    pub fn set_record(&mut self, bytes: f64, kept: Kept) {
        self.known.kept = kept;
        self.known.history.set_record_size(bytes / 4.0);
    }

    /// The row at which the record starts.
    #[napi(catch_unwind)]
    pub fn fresh_start(&self) -> u32 {
        self.known.history.lineage().fresh_start() as u32
    }

    /// No decision needs the size of an answer or a tool's result before this row.
    #[napi(catch_unwind)]
    pub fn reach(&self) -> u32 {
        self.known.history.reach() as u32
    }

    #[napi(catch_unwind)]
    pub fn step(&mut self, facts: Facts, event: Event) -> Step {
        let facts = self.adapted(facts);
        let logged = self.is_logging.then(|| log::event(&event));
        let (step, trace) = self.arbiter.step(&self.known, &facts, event);
        Step { log: logged.map(|event| log::line(event, &facts, &step, &trace)), ..step }
    }

    /// Pi asks several times for one compaction, so this changes nothing.
    #[napi(catch_unwind)]
    pub fn due(&self, facts: Facts, has_instructions: bool) -> Due {
        self.read(facts, |view| self.arbiter.due(view, has_instructions))
    }

    #[napi(catch_unwind)]
    pub fn start_log(&mut self) {
        self.is_logging = true;
    }

    #[napi(catch_unwind)]
    pub fn command(&mut self, facts: Facts, typed: String, occasion: Occasion) -> Command {
        let facts = self.adapted(facts);
        command::run(&mut self.known, &self.arbiter, &facts, &typed, occasion)
    }

    /// The messages that `breakdown` lists, largest first.
    #[napi(catch_unwind)]
    pub fn largest_rows(&self, facts: Facts) -> Vec<u32> {
        self.read(facts, breakdown::largest_rows)
    }

    #[napi(catch_unwind)]
    pub fn row_sizes(&self, facts: Facts, rows: Vec<u32>) -> Vec<f64> {
        let size = |context: &Context, row: usize| context.tail(row) - context.tail(row + 1);
        self.read(facts, |view| rows.iter().map(|&row| size(&view.context, row as usize)).collect())
    }

    /// The answer to `/autocompact context`.
    #[napi(catch_unwind)]
    pub fn breakdown(&self, facts: Facts, contents: Contents, width: Option<u32>) -> String {
        self.read(facts, |view| report::breakdown(view, &Breakdown::new(view, &contents), columns(width)))
    }

    #[napi(catch_unwind)]
    pub fn outline(&self, facts: Facts, contents: Contents) -> Outline {
        self.read(facts, |view| Breakdown::new(view, &contents).outline(view))
    }

    /// What compacting everything before `row` would free. Nothing if that cannot be done.
    #[napi(catch_unwind)]
    pub fn freed_up_to(&self, facts: Facts, row: u32) -> Option<f64> {
        self.read(facts, |view| {
            breakdown::freed(view, &Goal { chosen_cut: Some(row as usize), ..Goal::new(view, Trigger::UpToHere) })
        })
    }

    /// Takes in what became of a `save` command. With no `problem`, the file at `path` now holds the choice.
    #[napi(catch_unwind)]
    pub fn saved(
        &mut self,
        facts: Facts,
        scope: Scope,
        value: String,
        path: String,
        problem: Option<String>,
    ) -> Notice {
        let facts = self.adapted(facts);
        command::saved(&mut self.known, &self.arbiter, &facts, scope, &value, &path, problem.as_deref())
    }

    /// The size of the context, if it is large and the user has chosen no limit.
    #[napi(catch_unwind)]
    pub fn size_for_hint(&self, facts: Facts) -> Option<f64> {
        self.read(facts, |view| report::wants_hint(view).then_some(view.size().best))
    }

    /// The line for a large session that is resumed on a cold cache.
    #[napi(catch_unwind)]
    pub fn cold_start(&self, facts: Facts) -> Option<String> {
        self.read(facts, report::cold_start)
    }

    #[napi(catch_unwind)]
    pub fn has_missed_cache(&self, facts: Facts) -> bool {
        self.known.settings.status && self.read(facts, |view| view.cache_miss().is_some())
    }

    /// The line for that miss, unless it is no news.
    #[napi(catch_unwind)]
    pub fn cache_miss(&self, facts: Facts, difference: Difference) -> Option<String> {
        self.read(facts, |view| {
            let miss = view.cache_miss()?;
            (miss.is_unusual || !matches!(difference, Difference::Nothing))
                .then(|| report::cache_miss(view, miss, &difference))
        })
    }

    /// A replay under the user's settings.
    #[napi(catch_unwind)]
    pub fn advisor(&self, replay: ReplaySettings) -> Advisor {
        Advice::new(replay, (self.known.settings.clone(), self.known.idle_settings)).into()
    }

    #[napi(catch_unwind)]
    pub fn least_output(&self, facts: Facts) -> f64 {
        self.read(facts, |view| view.least_output())
    }

    #[napi(catch_unwind)]
    pub fn set_limit(&mut self, facts: Facts, typed: String) -> Notice {
        let facts = self.adapted(facts);
        command::set_limit(&mut self.known, &self.arbiter, &facts, &typed)
    }

    #[napi(catch_unwind)]
    pub fn record_budget(&mut self, mut model: Model) -> Budget {
        moment::adapt(&self.known, self.arbiter.lessons(), &mut model);
        let budget = moment::record_budget(&self.known.settings, self.arbiter.lessons(), &model);
        if model.is_router == Some(true) { self.routed.least(model.key, budget) } else { budget }
    }

    /// The budget of the record in force. A new threshold waits for the next compaction, since a change would lose the cache.
    #[napi(catch_unwind, ts_return_type = "RecordBudget")]
    pub fn settled_record_budget(&mut self, model: Model) -> Budget {
        let window = model.window.min(self.arbiter.lessons().limit(&model.key));
        let occasion = (self.known.history.compaction(), model.key.clone(), window);
        let budget = match self.settled.take() {
            Some((settled_for, budget)) if settled_for == occasion => budget,
            _ => self.record_budget(model),
        };
        self.settled = Some((occasion, budget));
        budget
    }

    /// The first kept entry by Pi's own estimates, for comparison with Pi.
    #[napi(catch_unwind)]
    pub fn pi_cut(&self, keep_recent: f64) -> Option<String> {
        let history = &self.known.history;
        cut::by_pi(&Context::new(history, "", Default::default()), keep_recent)
            .map(|index| history.entries()[index].row.id.clone())
    }

    /// The size of the context in the tokens of `model`.
    #[napi(catch_unwind)]
    pub fn size(&self, model: String) -> f64 {
        Context::new(&self.known.history, &model, Default::default()).size.best
    }
}
