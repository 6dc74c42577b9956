//! Bills one recorded branch again under a policy, holding the agent's behaviour fixed.
//! The cost model is described in docs/benchmarks.md.

use super::Prices;
use super::policy::{Meter, Outlook, SUMMARY_MS, cache_lifetime_ms, floor, lead, reread_cost};
use crate::context::{Context, History, TYPICAL_SUMMARY_TOKENS, cut};
use crate::moment::adapt_to;
use crate::protocol::{Budget, Model, ReasoningRule, Reply, RowKind};

/// Pi's cache warming: it refreshes at 90% of the lifetime while it expects to save 5 cents.
const REFRESH_SHARE: f64 = 0.9;
const REFRESH_MIN_SAVING: f64 = 0.05;
const IDLE_RETURN_CHANCE: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    Stock,
    /// Ours with no settings: Pi's moment, with a summary prepared for it.
    Default,
    Threshold(f64),
    Auto,
}

impl Policy {
    /// A threshold must lie between the tail that stays and Pi's own trigger.
    pub fn fits(self, model: &Model) -> bool {
        !matches!(self, Self::Threshold(tokens) if tokens <= model.keep_recent || tokens >= model.pi_trigger())
    }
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
    pub index_tokens: f64,
    pub cache_warming: bool,
    /// Our policies replace Pi's defaults where those do not suit a small window.
    pub suits_window: bool,
}

impl<'a> Assumptions<'a> {
    pub fn model_for(&self, reply: &Reply) -> &'a Model {
        self.models.iter().find(|model| model.key == reply.model).unwrap_or(self.fallback)
    }

    /// `model` with the tail and reserve that are in force under `policy`.
    pub fn in_force(&self, model: &Model, policy: Policy, overhead: f64) -> Model {
        let mut model = model.clone();
        match policy {
            Policy::Threshold(tokens) if self.suits_window => adapt_to(&mut model, overhead, |_| tokens),
            Policy::Default | Policy::Auto if self.suits_window => adapt_to(&mut model, overhead, |_| f64::INFINITY),
            _ => {}
        }
        model
    }
}

/// What really happened to the cache between two requests.
#[derive(Clone, Copy, Default)]
struct Interval {
    /// The share of the repeated prompt that was still cached. A compaction or a change of model hides it.
    survived: Option<f64>,
    refreshes: f64,
}

fn survived(before: &Reply, after: &Reply) -> Option<f64> {
    (before.model == after.model).then(|| (after.cached / before.prompt.min(after.prompt)).min(1.0))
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
        let in_force = |model| assumptions.in_force(model, policy, self.context.overhead);
        let models: Vec<Model> = assumptions.models.iter().map(in_force).collect();
        let assumptions = &Assumptions { models: &models, fallback: &in_force(assumptions.fallback), ..*assumptions };
        let mut run = Run { recording: self, assumptions, policy, state: State::default(), bill: Bill::default() };
        let (mut first_prompt, mut previous, mut refreshes) = (None, None, 0.0);
        for (index, entry) in self.history.entries().iter().enumerate() {
            if index == billed_from {
                run.bill = Bill::default();
            }
            match entry.row.kind {
                RowKind::User => first_prompt = first_prompt.or(Some(index)),
                RowKind::CacheRefresh => refreshes += 1.0,
                kind if kind.is_compaction() => previous = None,
                _ => {}
            }
            if let Some(reply) = &entry.row.reply {
                let survived = previous.replace(reply).and_then(|before| survived(before, reply));
                let interval = Interval { survived, refreshes: std::mem::take(&mut refreshes) };
                run.turn(first_prompt.take(), index, reply, interval);
            }
        }
        run.bill
    }
}

#[derive(Default)]
struct State<'a> {
    first_kept: usize,
    /// The summary and what stands beside it.
    carried: f64,
    meter: Meter,
    model: Option<&'a Model>,
    cached: f64,
    cache_touched_at: f64,
    /// An instruction to summarize would make the model drop its reasoning, and so miss the cache.
    drops_reasoning: bool,
    /// The cut of a summary that was paid for ahead of a threshold or an expiry.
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
    fn turn(&mut self, prompt_index: Option<usize>, index: usize, reply: &Reply, interval: Interval) {
        let model = self.assumptions.model_for(reply);
        // Another provider's misses say nothing about a local server.
        let interval = if model.is_local && model.key != reply.model { Interval::default() } else { interval };
        let boundary = prompt_index.unwrap_or(index);
        if let Some(previous) = self.state.model {
            self.at_boundary(previous, boundary);
            self.pause(previous, boundary, prompt_index.is_some(), reply.started_at, interval);
            if previous.key != model.key {
                self.state.cached = 0.0;
                self.at_boundary(model, boundary);
            }
        }
        let (size, prices) = (self.size(index), Prices::of(model));
        let hits = self.state.cached.min(size) * interval.survived.unwrap_or(1.0);
        self.bill.cost += prices.at(size).request(size, hits, reply.output);
        self.bill.sizes.push(size);
        self.state.meter.record(&prices, size, hits);
        self.state.drops_reasoning =
            reply.reasoning_rule == Some(ReasoningRule::UntilUserText) && reply.reasoning.is_some();
        (self.state.model, self.state.cached, self.state.cache_touched_at) = (Some(model), size, reply.started_at);
    }

    fn size(&self, end: usize) -> f64 {
        let context = &self.recording.context;
        context.overhead + self.state.carried + context.tail(self.state.first_kept) - context.tail(end)
    }

    fn carried_after(&self, model: &Model, cut: usize) -> f64 {
        let limit = match self.policy {
            Policy::Stock => 0.0,
            Policy::Default => model.window,
            Policy::Threshold(tokens) => tokens.min(model.window),
            Policy::Auto => floor(model),
        };
        let budget =
            Budget { user: self.assumptions.words_budget, names: self.assumptions.index_tokens, ..Budget::default() }
                .within(limit);
        self.assumptions.summary_tokens
            + (budget.conversation(self.recording.context.said_before(cut)) + budget.names).min(budget.total)
    }

    fn outlook<'m>(&self, model: &'m Model, end: usize, cut: usize) -> Outlook<'m> {
        let (digests, summary) = (&self.recording.digests, self.assumptions.summary_tokens);
        let prefers_cache = match self.policy {
            Policy::Stock => false,
            Policy::Threshold(_) => model.is_local,
            Policy::Default | Policy::Auto => true,
        };
        Outlook {
            model,
            writer: model,
            meter: self.state.meter,
            size: self.size(end),
            resting: self.size_after(model, cut, end),
            digest: digests[cut] - digests[self.state.first_kept] + self.state.carried.min(summary),
            summary,
            cap: f64::INFINITY,
            can_use_cache: prefers_cache
                && !self.state.drops_reasoning
                && self.state.cached > self.recording.context.overhead,
        }
    }

    /// The cut that the policy would make with the context ending at `end`.
    fn cut(&self, model: &Model, end: usize) -> Option<usize> {
        let cells = &self.recording.context.cells[self.state.first_kept..end];
        match self.policy {
            Policy::Stock | Policy::Default => cut::by_estimates(cells, model.keep_recent),
            Policy::Threshold(_) | Policy::Auto => cut::at_least(cells, model.keep_recent),
        }
    }

    fn at_boundary(&mut self, model: &Model, end: usize) {
        let size = self.size(end);
        let soft_limit = match self.policy {
            Policy::Stock | Policy::Default => model.pi_trigger(),
            Policy::Threshold(tokens) => tokens.min(model.pi_trigger()),
            Policy::Auto => floor(model).min(model.pi_trigger()),
        };
        if size <= soft_limit {
            return self.prepare_for_threshold(model, end);
        }
        let Some(cut) = self.cut(model, end) else { return };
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

    /// An early summary leaves a longer tail, and is wasted if the session ends first.
    fn prepare_for_threshold(&mut self, model: &Model, end: usize) {
        let limit = match self.policy {
            Policy::Threshold(limit) => limit,
            Policy::Default => model.pi_trigger(),
            Policy::Stock | Policy::Auto => return,
        };
        let distance = limit - self.size(end);
        // A threshold is charged the most that its lead can be.
        let growth = || self.recording.context.usual_growth(SUMMARY_MS, 0..end);
        let is_near = distance <= lead(limit, f64::INFINITY, true)
            && self.policy.fits(model)
            && (self.policy != Policy::Default || distance <= lead(limit, growth(), false));
        if !is_near || self.state.prepared.is_some() || model.is_local {
            return;
        }
        let cells = &self.recording.context.cells[self.state.first_kept..end];
        if let Some(cut) = cut::at_least(cells, (model.keep_recent - distance).max(1.0)) {
            self.summarize(&self.outlook(model, end, cut));
            self.state.prepared = Some(cut);
        }
    }

    fn size_after(&self, model: &Model, cut: usize, end: usize) -> f64 {
        let context = &self.recording.context;
        context.overhead + self.carried_after(model, cut) + context.tail(cut) - context.tail(end)
    }

    fn summarize(&mut self, outlook: &Outlook) {
        let rates = Prices::of(outlook.model).at(outlook.size);
        self.bill.cost += match outlook.cached_is_cheaper() {
            true => self.state.cached * rates.blended(outlook.meter.hit_rate()) + outlook.summary * rates.output,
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
    fn pause(&mut self, model: &Model, end: usize, is_idle: bool, until: f64, interval: Interval) {
        let (lifetime, gap) = (cache_lifetime_ms(model), until - self.state.cache_touched_at);
        let mut refreshes = 0.0;
        let is_current = self.state.cached > self.recording.context.overhead;
        if gap > lifetime * REFRESH_SHARE && model.cache_lifetime_ms.is_some() && is_current {
            if is_idle && self.prepare_before_expiry(model, end) {
                if let Some(cut) = self.state.prepared.filter(|_| gap > lifetime) {
                    self.commit(model, cut, end);
                }
            } else if self.assumptions.cache_warming {
                let chance = if is_idle { IDLE_RETURN_CHANCE } else { 1.0 };
                let rates = Prices::of(model).at(self.state.cached);
                if self.state.cached * (chance * (rates.write - rates.read) - rates.read) >= REFRESH_MIN_SAVING {
                    refreshes = interval.refreshes;
                    self.bill.cost += refreshes * self.state.cached * rates.read;
                }
            }
        }
        // The record knows better than the clock, unless it owed its hit to refreshes that this policy does not make.
        let follows_record = interval.survived.is_some() && refreshes == interval.refreshes;
        if !follows_record && gap > lifetime * (1.0 + refreshes * REFRESH_SHARE) {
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

/// What the branch's requests would have cost in stock Pi, less what they did. Both are at the prices of `model`.
pub fn saving(history: &History, model: &Model) -> f64 {
    let stock = Model {
        keep_recent: model.stock_keep_recent(),
        reserve: model.default_reserve.unwrap_or(model.reserve),
        ..model.clone()
    };
    let assumptions = Assumptions {
        models: &[],
        fallback: &stock,
        summary_tokens: TYPICAL_SUMMARY_TOKENS,
        words_budget: 0.0,
        index_tokens: 0.0,
        cache_warming: false,
        suits_window: false,
    };
    let (bill, prices) = (Recording::new(history).replay(Policy::Stock, &assumptions, 0), Prices::of(model));
    let replies = history.entries().iter().filter_map(|entry| entry.row.reply.as_ref());
    // What the agent read again is in the record already.
    bill.cost
        - bill.reread_cost
        - replies.map(|reply| prices.at(reply.prompt).request(reply.prompt, reply.cached, reply.output)).sum::<f64>()
}
