//! Plays one recording under a policy, holding the agent's behaviour fixed.
//!
//! It makes no decision of ours. This file stands in for Pi and sends the arbiter the events that Pi would, `host`
//! performs its actions, and `provider` answers and bills the requests. docs/benchmarks.md lists what is assumed.

mod host;
mod provider;

use crate::advice::cache::Cache;
use crate::advice::recording::{Item, OUR_TOOLS_TOKENS, Recording};
use crate::arbiter::Arbiter;
use crate::context::{Context, PROMPT_TOKENS, TYPICAL_SUMMARY_TOKENS, chunks, cut};
use crate::economy::Prices;
use crate::economy::policy::reread_cost;
use crate::moment::{self, Known};
use crate::protocol::{
    Cause, CompactionEnding, Event, Facts, Handover, Offer, Reply, Row, RowKind, Step, Trigger, Verdict,
};

use crate::advice::policy::{Assumptions, Policy};

const SUMMARY_MS: f64 = 60_000.0;

#[derive(Clone, Debug, Default)]
pub struct Bill {
    pub cost: f64,
    /// The part of `cost` that stands for reading things again.
    pub reread_cost: f64,
    pub compactions: usize,
    /// The context at each request.
    pub sizes: Vec<f64>,
}

pub fn play(recording: &Recording, policy: Policy, assumptions: &Assumptions) -> Bill {
    let mut replay = Replay::new(policy, assumptions, recording);
    let mut is_billed = false;
    for (position, item) in recording.items.iter().enumerate() {
        let Some(next_request) = recording.next_request(position) else { break };
        if item.is_billed && !is_billed {
            is_billed = true;
            replay.bill = Bill::default();
        }
        replay.take(item, next_request);
    }
    replay.end_run();
    replay.bill
}

struct Replay<'a> {
    assumptions: &'a Assumptions<'a>,
    /// None for stock Pi.
    arbiter: Option<Arbiter>,
    known: Known,
    facts: Facts,
    last_step: Step,
    /// An answer has come, and Pi has not yet ended its turn.
    is_in_turn: bool,
    /// Waiting for summaries puts off all that was recorded later.
    waited_ms: f64,
    /// The answer to a summary request, and when it comes.
    awaited: Option<(Event, f64)>,
    overhead: f64,
    size: f64,
    /// Of each row of the history.
    tokens: Vec<f64>,
    cache: Cache,
    bill: Bill,
}

impl<'a> Replay<'a> {
    fn new(policy: Policy, assumptions: &'a Assumptions<'a>, recording: &Recording) -> Self {
        let overhead = recording.overhead + if policy == Policy::Stock { 0.0 } else { OUR_TOOLS_TOKENS };
        let facts = Facts {
            summary_model: assumptions.summary_model.cloned(),
            compaction_enabled: true,
            idle: true,
            has_ui: true,
            has_file: true,
            can_repeat_request: true,
            could_repeat_request: true,
            silence_limit_ms: f64::INFINITY,
            ..Facts::default()
        };
        Self {
            assumptions,
            arbiter: (policy != Policy::Stock).then(Arbiter::default),
            known: assumptions.known(policy),
            facts,
            last_step: Step::default(),
            is_in_turn: false,
            waited_ms: 0.0,
            awaited: None,
            overhead,
            size: overhead,
            tokens: Vec::new(),
            cache: Cache::default(),
            bill: Bill::default(),
        }
    }

    fn take(&mut self, item: &Item, next_request: &Reply) {
        let last_message = self.known.history.entries().iter().rfind(|entry| entry.row.kind.is_message());
        let is_run_over = last_message.is_some_and(|entry| entry.row.kind == RowKind::Assistant);
        if is_run_over && item.row.kind != RowKind::ToolResult && item.row.kind != RowKind::Assistant {
            self.end_run();
        }
        match (&item.row.reply, item.row.kind) {
            (Some(reply), _) => {
                self.start_turn(reply.started_at, reply);
                return self.request(item, reply);
            }
            (None, RowKind::CacheRefresh) => return self.refresh(item),
            (None, RowKind::User) if self.facts.idle => self.start_turn(item.row.at, next_request),
            _ => self.pass_time(item.row.at),
        }
        self.store(item.row.clone(), item.tokens);
    }

    fn start_turn(&mut self, at: f64, request: &Reply) {
        if self.is_in_turn {
            self.end_turn(true);
        } else if !self.facts.idle {
            return;
        }
        self.pass_time(at);
        let model = self.assumptions.model_for(request);
        if model.key != self.facts.model.key {
            self.facts.model = model.clone();
            self.cache = Cache::default();
        }
        if self.facts.idle {
            self.send(Event::Prompted);
            self.check_pis_trigger();
            self.facts.idle = false;
            self.send(Event::RunStarted);
        }
        self.send_if_near(Event::TurnStarted);
    }

    fn end_turn(&mut self, run_goes_on: bool) {
        self.is_in_turn = false;
        self.send_if_near(Event::TurnEnded { run_goes_on });
        self.check_pis_trigger();
    }

    fn end_run(&mut self) {
        if !self.facts.idle {
            self.end_turn(false);
            self.facts.idle = true;
            self.send(Event::Settled);
        }
    }

    fn store(&mut self, row: Row, tokens: f64) {
        self.known.history.push(Row { at: self.facts.now, ..row });
        self.tokens.push(tokens);
        self.size += tokens;
    }

    fn pass_time(&mut self, recorded: f64) {
        loop {
            let answer_at = self.awaited.as_ref().map_or(f64::INFINITY, |(_, at)| *at);
            let next = answer_at.min(self.last_step.wake_at.filter(|&at| at > self.facts.now).unwrap_or(f64::INFINITY));
            if next > recorded + self.waited_ms {
                break;
            }
            self.facts.now = next;
            let answer = if next == answer_at { self.awaited.take() } else { None };
            self.send(answer.map_or(Event::Tick, |(event, _)| event));
        }
        self.facts.now = self.facts.now.max(recorded + self.waited_ms);
    }

    fn check_pis_trigger(&mut self) {
        let size = self.known.history.size_by_last_figure().unwrap_or(0.0);
        let Some(arbiter) = &self.arbiter else {
            if size > self.facts.model.pi_trigger() {
                self.compact_as_stock();
            }
            return;
        };
        if !self.is_near_a_limit() {
            return;
        }
        let facts = self.known.adapted(arbiter.lessons(), self.facts.clone());
        if size > facts.model.pi_trigger() {
            let due = arbiter.due(&arbiter.view(&self.known, &facts), false);
            if !due.is_off && size > facts.model.window - due.reserve.unwrap_or(self.facts.model.reserve) {
                self.compact_with_us(due.keep_recent.unwrap_or(self.facts.model.keep_recent));
            }
        }
    }

    fn context(&self) -> Context {
        let budget = moment::record_budget(&self.known.settings, &Default::default(), &self.facts.model);
        Context::new(&self.known.history, &self.facts.model.key, budget)
    }

    fn compact_as_stock(&mut self) {
        let context = self.context();
        let Some(cut) = cut::by_pi(&context, self.facts.model.keep_recent) else { return };
        let prompt = PROMPT_TOKENS + context.summary_tokens() + chunks::digest_tokens(&context, 0, cut);
        let rates = Prices::of(&self.facts.model).at(prompt);
        self.bill.cost += prompt * rates.input + TYPICAL_SUMMARY_TOKENS * rates.output;
        self.wait_until(self.facts.now + SUMMARY_MS);
        let estimate = TYPICAL_SUMMARY_TOKENS / context.ratio;
        self.store_compaction(Row { kind: RowKind::PiCompaction, estimate, ..Row::default() }, cut);
    }

    fn compact_with_us(&mut self, keep_recent: f64) {
        let pi_cut = cut::by_pi(&self.context(), keep_recent);
        let first_kept_id = pi_cut.map(|cut| self.known.history.entries()[cut].row.id.clone()).unwrap_or_default();
        self.step(Event::PiCompacting { cause: Cause::Threshold, first_kept_id, instructions: None });
        self.step(Event::OthersAnswered { offer: Offer::Nothing });
        while self.last_step.handover.is_none() && self.wait_for_summary() {}
        let ending = match self.last_step.handover.take() {
            Some(Handover::Ours { commit }) => {
                let cut = commit.first_kept_id.and_then(|id| self.known.history.index_of(&id));
                let estimate = commit.summary.len() as f64 / 4.0;
                let is_idle = Some(commit.trigger == Trigger::Idle);
                let row = Row { kind: RowKind::OwnCompaction, estimate, is_idle, ..Row::default() };
                self.store_compaction(row, cut.unwrap_or(self.tokens.len()));
                CompactionEnding::Done
            }
            Some(Handover::Pi) => {
                self.compact_as_stock();
                CompactionEnding::Done
            }
            _ => CompactionEnding::Cancelled,
        };
        self.step(Event::PiFinished { ending, error: String::new(), fault: None });
    }

    fn store_compaction(&mut self, row: Row, cut: usize) {
        let context = self.context();
        let record = if self.arbiter.is_some() { context.full_record(cut) } else { 0.0 };
        let summary = row.estimate * context.ratio;
        let target = self.known.history.entries().get(cut).map(|entry| entry.row.id.clone());
        self.store(
            Row { id: format!("compaction {}", self.tokens.len()), digest: row.estimate * 4.0, target, ..row },
            0.0,
        );
        self.known.history.set_record_size(record / context.ratio);
        self.size = self.overhead + summary + record + self.tokens[cut..].iter().sum::<f64>();
        self.cache.tokens = self.cache.tokens.min(self.overhead);
        let reread = reread_cost(&self.facts.model, self.size);
        self.bill.cost += reread;
        self.bill.reread_cost += reread;
        self.bill.compactions += 1;
    }

    /// Pi makes a recorded refresh again where it is still worth it, and we do not object.
    fn refresh(&mut self, item: &Item) {
        self.pass_time(item.row.at);
        let is_made = (self.assumptions.cache_warming || !self.facts.idle)
            && self.cache.is_worth_refreshing(&self.facts.model, self.facts.idle)
            && self.step(Event::CacheExpiring) != Verdict::Cancel;
        if is_made {
            self.bill.cost += self.cache.tokens * Prices::of(&self.facts.model).at(self.cache.tokens).read;
            self.cache.touch(self.facts.now);
            self.store(item.row.clone(), 0.0);
        } else {
            self.cache.has_left_recording = true;
        }
    }
}
