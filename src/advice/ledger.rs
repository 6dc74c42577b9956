//! What sessions really cost, what each policy would have cost, and which one to recommend.

use super::policy::{Assumptions, Policy};
use super::recording::Recording;
use super::replay::{self, Bill};
use crate::economy::Prices;
use crate::protocol::{PolicyCost, Reply, Row};
use crate::text::short;
use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::thread;

const HOSTED_THRESHOLDS: &[f64] = &[60e3, 100e3, 150e3, 250e3, 400e3];
const LOCAL_THRESHOLDS: &[f64] = &[10e3, 16e3, 24e3, 40e3, 60e3, 100e3, 150e3];
/// A threshold above this is offered only to someone whose sessions reach it.
const USUAL_THRESHOLD_TOKENS: f64 = 150e3;
/// Differences smaller than this share of stock Pi's cost are within the error of the estimate.
const NOISE: f64 = 0.03;

/// One policy's totals.
#[derive(Debug)]
pub struct Account {
    policy: Policy,
    pub total: PolicyCost,
    /// The context at each request of the largest branch.
    pub largest: Vec<f64>,
    fits_a_model: bool,
}

#[derive(Debug, Default)]
pub struct Ledger {
    pub is_local: bool,
    pub sessions: usize,
    /// Stock Pi comes first, then ours with no limit, and `auto` last.
    accounts: Vec<Account>,
    /// What the session files say.
    pub recorded: PolicyCost,
    /// The recorded usage of the agent's answered requests, at the prices of the replay.
    pub repriced: f64,
    /// The models that were replayed in place of others.
    pub stand_ins: BTreeSet<String>,
    pub has_typical_prices: bool,
    models: BTreeSet<String>,
}

impl Account {
    fn new(policy: Policy) -> Self {
        let name = match policy {
            Policy::Stock => "stock Pi".into(),
            Policy::Default => "default".into(),
            Policy::Threshold(tokens) => short(tokens),
            Policy::Auto => "auto".into(),
        };
        let total = PolicyCost { policy: name, ..PolicyCost::default() };
        Self { policy, total, largest: Vec::new(), fits_a_model: false }
    }
}

impl Ledger {
    pub fn new(is_local: bool) -> Self {
        let thresholds = if is_local { LOCAL_THRESHOLDS } else { HOSTED_THRESHOLDS };
        let thresholds = thresholds.iter().copied().map(Policy::Threshold);
        let policies = [Policy::Stock, Policy::Default].into_iter().chain(thresholds).chain([Policy::Auto]);
        let recorded = PolicyCost { policy: "recorded".into(), ..PolicyCost::default() };
        Self { is_local, accounts: policies.map(Account::new).collect(), recorded, ..Self::default() }
    }

    /// What we cost with no limit chosen, which includes our tools.
    pub fn unset(&self) -> &Account {
        &self.accounts[1]
    }

    /// Takes in an answered request.
    pub fn note_request(&mut self, reply: &Reply, assumptions: &Assumptions) {
        let model = assumptions.model_for(reply);
        let prices = Prices::of(model);
        let cost = prices.at(reply.prompt).request(reply.prompt, reply.cached, reply.output);
        self.repriced += cost;
        self.recorded.requests += 1.0;
        self.recorded.prompt_tokens += reply.prompt;
        self.has_typical_prices |= prices.are_typical;
        if model.key != reply.model {
            self.stand_ins.insert(model.key.clone());
        } else if self.is_local {
            self.recorded.cost += cost;
        }
        if self.models.contains(&model.key) {
            return;
        }
        self.models.insert(model.key.clone());
        for account in &mut self.accounts {
            account.fits_a_model |= assumptions.fits(account.policy, model);
        }
    }

    /// Takes in a compaction, or another row with a cost in dollars.
    pub fn note_payment(&mut self, row: &Row) {
        self.recorded.compactions += f64::from(row.kind.is_compaction() && row.revision.is_none());
        if !self.is_local {
            self.recorded.cost += row.cost.unwrap_or(0.0);
        }
    }

    pub fn replay(&mut self, recording: &Recording, assumptions: &Assumptions) {
        let bills: Vec<Bill> = thread::scope(|scope| {
            let start = |account: &Account| {
                let policy = account.policy;
                scope.spawn(move || replay::play(recording, policy, assumptions))
            };
            let replays: Vec<_> = self.accounts.iter().map(start).collect();
            replays.into_iter().map(|replay| replay.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
        });
        let mut is_largest = false;
        for (account, bill) in self.accounts.iter_mut().zip(bills) {
            let prompt_tokens: f64 = bill.sizes.iter().sum();
            account.total.cost += bill.cost;
            account.total.reread_cost += bill.reread_cost;
            account.total.compactions += bill.compactions as f64;
            account.total.requests += bill.sizes.len() as f64;
            account.total.prompt_tokens += prompt_tokens;
            is_largest |= account.policy == Policy::Stock && prompt_tokens > account.largest.iter().sum();
            if is_largest {
                account.largest = bill.sizes;
            }
        }
    }

    pub fn costs(&self) -> Vec<PolicyCost> {
        self.accounts.iter().map(|account| account.total.clone()).collect()
    }

    pub fn stock(&self) -> &Account {
        &self.accounts[0]
    }

    pub fn auto(&self) -> &Account {
        &self.accounts[self.accounts.len() - 1]
    }

    pub fn does_auto_save(&self) -> bool {
        let mut unchosen =
            self.accounts.iter().filter(|account| matches!(account.policy, Policy::Stock | Policy::Default));
        unchosen.all(|account| self.auto().total.cost < (1.0 - NOISE) * account.total.cost)
    }

    /// Leaves out thresholds that could never fire, and our defaults, which are no choice to make.
    pub fn offered(&self) -> impl Iterator<Item = &Account> {
        let peak = self.stock().largest.iter().copied().fold(USUAL_THRESHOLD_TOKENS, f64::max);
        let is_reached = move |policy| !matches!(policy, Policy::Threshold(tokens) if tokens > peak);
        self.accounts.iter().filter(move |account| {
            account.fits_a_model && account.policy != Policy::Default && is_reached(account.policy)
        })
    }

    pub fn cheapest(&self) -> &Account {
        self.offered().min_by(|a, b| a.total.cost.total_cmp(&b.total.cost)).unwrap_or(self.stock())
    }

    /// Stock Pi wins a near tie, and then `auto`, which adapts to other models and prices.
    pub fn recommended(&self) -> &Account {
        let bound = self.cheapest().total.cost + NOISE * self.stock().total.cost;
        [self.stock(), self.auto()].into_iter().find(|account| account.total.cost <= bound).unwrap_or(self.cheapest())
    }
}
