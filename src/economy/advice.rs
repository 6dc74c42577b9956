//! Adds up replays over many sessions and recommends a policy.

use super::replay::{Assumptions, Policy, Recording};
use super::{Prices, chart};
use crate::context::{History, TYPICAL_SUMMARY_TOKENS};
use crate::protocol::{Model, Row};
use crate::text::{bar, counted, dollars, short};
use napi_derive::napi;
use std::collections::HashSet;

const POLICIES: [Policy; 7] = [
    Policy::Stock,
    Policy::Threshold(60_000.0),
    Policy::Threshold(100_000.0),
    Policy::Threshold(150_000.0),
    Policy::Threshold(250_000.0),
    Policy::Threshold(400_000.0),
    Policy::Auto,
];
/// Differences smaller than this share of the cost are within the error of the estimate.
const NOISE: f64 = 0.03;

/// One session file.
#[derive(Clone, Debug)]
pub struct RecordedSession {
    pub rows: Vec<Row>,
    /// The index of each row's parent, or -1.
    pub parents: Vec<i32>,
    /// The models in the rows that Pi knows.
    pub models: Vec<Model>,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct ReplaySettings {
    /// Stands in for models that Pi does not know.
    pub fallback: Model,
    /// The size of every summary. Unset, a typical one.
    pub summary_tokens: Option<f64>,
    pub keep_user_tokens: f64,
    pub cache_warming: bool,
}

#[napi(object)]
#[derive(Clone, Debug, Default)]
pub struct PolicyCost {
    pub policy: String,
    pub cost: f64,
    pub reread_cost: f64,
    pub compactions: f64,
    pub requests: f64,
    pub prompt_tokens: f64,
}

#[derive(Debug)]
pub struct Advice {
    settings: ReplaySettings,
    costs: Vec<PolicyCost>,
    /// The start and size of every request billed so far. A fork repeats its parent's exactly.
    billed: HashSet<(u64, u64)>,
    sessions: usize,
    /// The context at each request of the largest branch, for each policy.
    largest: Vec<Vec<f64>>,
    guessed_models: bool,
    guessed_prices: bool,
}

fn name(policy: Policy) -> String {
    match policy {
        Policy::Stock => "stock Pi".into(),
        Policy::Threshold(tokens) => short(tokens),
        Policy::Auto => "auto".into(),
    }
}

impl Advice {
    pub fn new(settings: ReplaySettings) -> Self {
        Self {
            settings,
            costs: POLICIES.map(|policy| PolicyCost { policy: name(policy), ..PolicyCost::default() }).into(),
            billed: HashSet::new(),
            sessions: 0,
            largest: vec![Vec::new(); POLICIES.len()],
            guessed_models: false,
            guessed_prices: false,
        }
    }

    pub fn costs(&self) -> Vec<PolicyCost> {
        self.costs.clone()
    }

    /// Replays every branch, newest first, billing each request once.
    pub fn add(&mut self, session: &RecordedSession) {
        let billed_before = self.billed.len();
        for (leaf, row) in session.rows.iter().enumerate().rev() {
            if request_key(row).is_some_and(|key| !self.billed.contains(&key)) {
                self.add_branch(session, leaf);
            }
        }
        self.sessions += usize::from(self.billed.len() > billed_before);
    }

    fn add_branch(&mut self, session: &RecordedSession, leaf: usize) {
        // A parent always comes before its child, so a damaged file cannot make this loop.
        let parent =
            |&index: &usize| usize::try_from(*session.parents.get(index)?).ok().filter(|&parent| parent < index);
        let mut path: Vec<&Row> = std::iter::successors(Some(leaf), parent).map(|index| &session.rows[index]).collect();
        path.reverse();
        let is_billed = |row: &&Row| request_key(row).is_some_and(|key| self.billed.contains(&key));
        let billed_from = path.iter().rposition(is_billed).map_or(0, |index| index + 1);
        self.billed.extend(path[billed_from..].iter().filter_map(|row| request_key(row)));
        for reply in path[billed_from..].iter().filter_map(|row| row.reply.as_ref()) {
            let model = session.models.iter().find(|model| model.key == reply.model);
            self.guessed_models |= model.is_none();
            self.guessed_prices |= Prices::of(model.unwrap_or(&self.settings.fallback)).are_typical;
        }

        let mut history = History::default();
        path.into_iter().for_each(|row| history.push(row.clone()));
        let recording = Recording::new(&history);
        let assumptions = Assumptions {
            models: &session.models,
            fallback: &self.settings.fallback,
            summary_tokens: self.settings.summary_tokens.unwrap_or(TYPICAL_SUMMARY_TOKENS),
            words_budget: self.settings.keep_user_tokens,
            cache_warming: self.settings.cache_warming,
        };
        let bills = POLICIES.map(|policy| recording.replay(policy, &assumptions, billed_from));
        for (total, bill) in self.costs.iter_mut().zip(&bills) {
            total.cost += bill.cost;
            total.reread_cost += bill.reread_cost;
            total.compactions += bill.compactions as f64;
            total.requests += bill.sizes.len() as f64;
            total.prompt_tokens += bill.sizes.iter().sum::<f64>();
        }
        if bills[0].sizes.iter().sum::<f64>() > self.largest[0].iter().sum() {
            self.largest = bills.map(|bill| bill.sizes).into();
        }
    }

    /// The position of the best policy. `auto` wins a near tie, since it adapts to other models and prices.
    fn recommended(&self) -> usize {
        let cost = |position: usize| self.costs[position].cost;
        let auto = POLICIES.len() - 1;
        let cheapest = (0..POLICIES.len()).min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or(0);
        [0, auto].into_iter().find(|&position| cost(position) - cost(cheapest) <= NOISE * cost(0)).unwrap_or(cheapest)
    }

    /// None when no session held a request with reported usage.
    pub fn report(&self) -> Option<String> {
        let stock = self.costs.first().filter(|stock| stock.requests > 0.0)?;
        let best = self.recommended();
        let mut lines = vec![
            format!(
                "Estimated cost of {} ({}):",
                counted(self.sessions, "session"),
                counted(stock.requests as usize, "request")
            ),
            format!("  {:<31}{:>9} {:>6} {:>12} {:>13}", "policy", "cost", "share", "compactions", "mean context"),
        ];
        let dearest = self.costs.iter().map(|total| total.cost).fold(0.0, f64::max);
        for (position, total) in self.costs.iter().enumerate() {
            // A threshold that never fires says nothing.
            if matches!(POLICIES[position], Policy::Threshold(tokens) if tokens > 150e3 && self.largest[0].iter().all(|&size| size < tokens))
                && position != best
            {
                continue;
            }
            lines.push(format!(
                "{} {:<9}{}  {:>9} {:>5.0}% {:>12} {:>13}",
                if position == best { '>' } else { ' ' },
                total.policy,
                bar(total.cost / dearest, 20),
                dollars(total.cost),
                100.0 * total.cost / stock.cost,
                total.compactions,
                short(total.prompt_tokens / total.requests),
            ));
        }
        let shown = if best == 0 { POLICIES.len() - 1 } else { best };
        lines.push(format!("\nContext over the largest session: ░ stock Pi, █ {}", self.costs[shown].policy));
        lines.extend(chart::plot(&self.largest[0], &self.largest[shown]));
        let snippet = format!("  \"piAutocompact\": {{ \"defaultLimit\": \"{}\" }}", self.costs[shown].policy);
        lines.push(match best {
            0 => format!("\nNo policy clearly beats stock Pi on these sessions. For longer ones, add this to settings.json:\n{snippet}"),
            _ => format!("\nRecommended: {}. Add this to your settings.json, then run /reload:\n{snippet}", self.costs[best].policy),
        });
        lines.push("\nThese are estimates that hold the agent's behaviour fixed.".into());
        if self.guessed_models {
            lines.push(format!("Models that Pi does not know were treated as {}.", self.settings.fallback.key));
        }
        if self.guessed_prices {
            lines.push("Models with no prices were given typical ones, so read the shares, not the dollars.".into());
        }
        Some(lines.join("\n"))
    }
}

fn request_key(row: &Row) -> Option<(u64, u64)> {
    row.reply.as_ref().map(|reply| (reply.started_at.to_bits(), reply.prompt.to_bits()))
}
