//! Bills one recorded branch again under a policy, holding the agent's behaviour fixed.
//! The cost model is described in docs/benchmarks.md.

use super::Prices;
use super::policy::{Meter, Outlook, USUAL_CACHE_LIFETIME_MS, floor, reread_cost};
use crate::context::{Context, History, cut};
use crate::protocol::{Model, Reply, RowKind};

/// Pi's cache warming: it refreshes at 90% of the lifetime while it expects to save 5 cents, for a limited time.
const REFRESH_SHARE: f64 = 0.9;
const REFRESH_MIN_SAVING: f64 = 0.05;
const IDLE_REFRESH: (f64, f64) = (0.15, 30.0 * 60_000.0);
const RUNNING_REFRESH: (f64, f64) = (1.0, 60.0 * 60_000.0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    Stock,
    Threshold(f64),
    Auto,
}

#[derive(Clone, Debug, Default)]
pub struct Bill {
    pub cost: f64,
    /// The part of `cost` that stands for reading things again.
    pub reread_cost: f64,
    pub compactions: usize,
    /// The context at each request.
    pub sizes: Vec<f64>,
}

pub struct Assumptions<'a> {
    pub models: &'a [Model],
    /// Stands in for models that Pi no longer knows.
    pub fallback: &'a Model,
    pub summary_tokens: f64,
    pub words_budget: f64,
    pub cache_warming: bool,
}

/// A branch with its recorded compactions undone.
pub struct Recording<'a> {
    history: &'a History,
    context: Context,
    /// The digest of the cells before each position, in tokens.
    digests: Vec<f64>,
}

impl<'a> Recording<'a> {
    pub fn new(history: &'a History) -> Self {
        let context = Context::uncompacted(history);
        let running = context.cells.iter().scan(0.0, |sum, cell| {
            *sum += if cell.is_visible() { cell.digest_tokens } else { 0.0 };
            Some(*sum)
        });
        let digests = std::iter::once(0.0).chain(running).collect();
        Self { history, context, digests }
    }

    /// Requests before index `billed_from` belong to another branch or file: they are replayed, but free.
    pub fn replay(&self, policy: Policy, assumptions: &Assumptions, billed_from: usize) -> Bill {
        let mut run = Run { recording: self, assumptions, policy, state: State::default(), bill: Bill::default() };
        let mut first_prompt = None;
        for (index, entry) in self.history.entries().iter().enumerate() {
            if index == billed_from {
                run.bill = Bill::default();
            }
            if entry.row.kind == RowKind::User {
                first_prompt.get_or_insert(index);
            }
            if let Some(reply) = &entry.row.reply {
                run.turn(first_prompt.take(), index, reply);
            }
        }
        run.bill
    }
}

#[derive(Default)]
struct State<'a> {
    first_kept: usize,
    /// The summary and the user's words beside it.
    carried: f64,
    meter: Meter,
    model: Option<&'a Model>,
    cached: f64,
    cache_touched_at: f64,
    /// The cut of a summary that was paid for ahead of an expiry.
    prepared: Option<usize>,
}

struct Run<'a> {
    recording: &'a Recording<'a>,
    assumptions: &'a Assumptions<'a>,
    policy: Policy,
    state: State<'a>,
    bill: Bill,
}

impl<'a> Run<'a> {
    /// The boundary after the last turn, the pause after that, and the request at `index`.
    fn turn(&mut self, prompt_index: Option<usize>, index: usize, reply: &Reply) {
        let model =
            self.assumptions.models.iter().find(|model| model.key == reply.model).unwrap_or(self.assumptions.fallback);
        let boundary = prompt_index.unwrap_or(index);
        if let Some(previous) = self.state.model {
            self.at_boundary(previous, boundary);
            self.pause(previous, boundary, prompt_index.is_some(), reply.started_at);
            if previous.key != model.key {
                self.state.cached = 0.0;
                self.at_boundary(model, boundary);
            }
        }
        let (size, prices) = (self.size(index), Prices::of(model));
        let (hits, rates) = (self.state.cached.min(size), prices.at(size));
        self.bill.cost += hits * rates.read + (size - hits) * rates.write + reply.output * rates.output;
        self.bill.sizes.push(size);
        self.state.meter.record(&prices, size, hits);
        (self.state.model, self.state.cached, self.state.cache_touched_at) = (Some(model), size, reply.started_at);
    }

    fn size(&self, end: usize) -> f64 {
        let context = &self.recording.context;
        context.overhead + self.state.carried + context.tail(self.state.first_kept) - context.tail(end)
    }

    fn carried_after(&self, model: &Model, cut: usize) -> f64 {
        let limit = match self.policy {
            Policy::Stock => 0.0,
            Policy::Threshold(tokens) => tokens.min(model.window),
            Policy::Auto => floor(model),
        };
        let budget = crate::summary::user_words::budget(self.assumptions.words_budget, limit);
        self.assumptions.summary_tokens + self.recording.context.typed_before(cut).min(budget)
    }

    fn outlook<'m>(&self, model: &'m Model, end: usize, cut: usize) -> Outlook<'m> {
        let (digests, summary) = (&self.recording.digests, self.assumptions.summary_tokens);
        Outlook {
            model,
            writer: model,
            meter: self.state.meter,
            size: self.size(end),
            resting: self.size_after(model, cut, end),
            digest: digests[cut] - digests[self.state.first_kept] + self.state.carried.min(summary),
            summary,
            can_use_cache: self.policy == Policy::Auto && self.state.cached > self.recording.context.overhead,
        }
    }

    /// The cut that the policy would make with the context ending at `end`.
    fn cut(&self, model: &Model, end: usize) -> Option<usize> {
        let cells = &self.recording.context.cells[self.state.first_kept..end];
        match self.policy {
            Policy::Stock => cut::by_estimates(cells, model.keep_recent),
            Policy::Threshold(_) | Policy::Auto => cut::at_least(cells, model.keep_recent),
        }
    }

    fn at_boundary(&mut self, model: &Model, end: usize) {
        let size = self.size(end);
        let soft_limit = match self.policy {
            Policy::Stock => model.pi_trigger(),
            Policy::Threshold(tokens) => tokens.min(model.pi_trigger()),
            Policy::Auto => floor(model).min(model.pi_trigger()),
        };
        let Some(cut) = (size > soft_limit).then(|| self.cut(model, end)).flatten() else { return };
        let outlook = self.outlook(model, end, cut);
        let is_due = self.policy != Policy::Auto || outlook.is_due() || size > outlook.hard_limit();
        let after = self.size_after(model, cut, end);
        if size > model.pi_trigger() || (is_due && size - after >= cut::least_gain(soft_limit, after)) {
            let still_enough =
                |&prepared: &usize| size - self.size_after(model, prepared.min(cut), end) >= (size - after) / 2.0;
            match self.state.prepared.filter(still_enough) {
                Some(prepared) => self.commit(model, prepared.min(cut), end),
                None => {
                    self.summarize(&outlook);
                    self.commit(model, cut, end);
                }
            }
        }
    }

    fn size_after(&self, model: &Model, cut: usize, end: usize) -> f64 {
        let context = &self.recording.context;
        context.overhead + self.carried_after(model, cut) + context.tail(cut) - context.tail(end)
    }

    fn summarize(&mut self, outlook: &Outlook) {
        let rates = Prices::of(outlook.model).at(outlook.size);
        self.bill.cost += match outlook.cached_is_cheaper() {
            true => self.state.cached * rates.read + outlook.summary * rates.output,
            false => outlook.standard_summary_cost(),
        };
    }

    fn commit(&mut self, model: &Model, cut: usize, end: usize) {
        let reread = reread_cost(model, self.size_after(model, cut, end));
        self.bill.cost += reread;
        self.bill.reread_cost += reread;
        self.bill.compactions += 1;
        self.state.carried = self.carried_after(model, cut);
        (self.state.first_kept, self.state.meter, self.state.prepared) = (cut, Meter::default(), None);
        self.state.cached = self.state.cached.min(self.recording.context.overhead);
    }

    /// Lets the time pass until the next request starts at `until`.
    fn pause(&mut self, model: &Model, end: usize, is_idle: bool, until: f64) {
        let lifetime = model.cache_lifetime_ms.unwrap_or(USUAL_CACHE_LIFETIME_MS);
        let gap = until - self.state.cache_touched_at;
        let mut refreshes = 0.0;
        let is_current = self.state.cached > self.recording.context.overhead;
        if gap > lifetime * REFRESH_SHARE && model.cache_lifetime_ms.is_some() && is_current {
            if is_idle && self.prepare_before_expiry(model, end) {
                if let Some(cut) = self.state.prepared.filter(|_| gap > lifetime) {
                    self.commit(model, cut, end);
                }
            } else if self.assumptions.cache_warming {
                let (chance, max_age) = if is_idle { IDLE_REFRESH } else { RUNNING_REFRESH };
                let rates = Prices::of(model).at(self.state.cached);
                if self.state.cached * (chance * (rates.write - rates.read) - rates.read) >= REFRESH_MIN_SAVING {
                    refreshes = (gap.min(max_age) / (lifetime * REFRESH_SHARE)).floor();
                    self.bill.cost += refreshes * self.state.cached * rates.read;
                }
            }
        }
        if gap > lifetime * (1.0 + refreshes * REFRESH_SHARE) {
            self.state.cached = 0.0;
        }
    }

    fn prepare_before_expiry(&mut self, model: &Model, end: usize) -> bool {
        let Some(cut) = self.cut(model, end).filter(|_| self.policy == Policy::Auto) else { return false };
        let outlook = self.outlook(model, end, cut);
        if self.state.prepared.is_none() && outlook.pays_before_expiry() {
            self.summarize(&outlook);
            self.state.prepared = Some(cut);
        }
        self.state.prepared.is_some()
    }
}
