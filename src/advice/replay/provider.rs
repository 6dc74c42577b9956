//! The provider's part in a replay: it answers each request and bills it.

use super::Replay;
use crate::advice::recording::Item;
use crate::context::{PROMPT_TOKENS, TYPICAL_SUMMARY_TOKENS, chunks};
use crate::economy::Prices;
use crate::moment::{self};
use crate::protocol::{Ending, Event, Part, Reply, Row, Spending, SummaryEnding};

/// The instruction that a cached request adds.
const CACHED_PROMPT_TOKENS: f64 = 400.0;

impl Replay<'_> {
    pub(super) fn request(&mut self, item: &Item, recorded: &Reply) {
        let model = &self.facts.model;
        let prompt = self.size;
        let started_at = self.facts.now;
        // Another provider's misses say nothing about a local server.
        let survived = if model.is_local && model.key != recorded.model { None } else { item.survived };
        let cached = self.cache.request(model, started_at, prompt, survived);
        self.bill.cost += Prices::of(model).at(prompt).request(prompt, cached, recorded.output);
        self.bill.sizes.push(prompt);
        let key = model.key.clone();
        let reply =
            Reply { model: key.clone(), started_at, prompt, cached, output: item.tokens, reasoning: None, ..*recorded };
        self.pass_time(item.row.at);
        // Only a local server's summaries wait for its answers.
        if self.facts.model.is_local {
            let size = Some(prompt + item.tokens);
            self.send_if_near(Event::Answered { ending: Ending::Complete, size, estimate: 0.0, stated_limit: None });
        }
        self.store(Row { reply: Some(reply), model: Some(key), ..item.row.clone() }, item.tokens);
        self.is_in_turn = true;
    }

    /// Bills the request, and returns its answer.
    pub(super) fn summarize(&mut self, part: &Part) -> Event {
        let context = self.context();
        let output = part.instant.map_or(TYPICAL_SUMMARY_TOKENS, |instant| instant.max_tokens);
        let mut spending = Spending { output, ..Spending::default() };
        if part.cached {
            spending.cache_read = self.cache.tokens * moment::meter(&self.known.history, &self.facts.model).hit_rate();
            spending.cache_write = self.cache.tokens - spending.cache_read + CACHED_PROMPT_TOKENS;
            self.cache.touch(self.facts.now);
            self.cache.has_left_recording = true;
        } else {
            let has_earlier = part.so_far.is_some() || part.previous_row.is_some();
            let earlier = if has_earlier { TYPICAL_SUMMARY_TOKENS } else { 0.0 };
            spending.input = PROMPT_TOKENS + earlier + chunks::slice_tokens(&context, &part.slices);
        }
        let writer =
            self.assumptions.summary_model.filter(|model| model.key == part.model).unwrap_or(&self.facts.model);
        // Dollars and a local server's tokens do not add up.
        if part.instant.is_none() && writer.is_local == self.facts.model.is_local {
            let rates = Prices::of(writer).at(spending.prompt());
            let repeated = spending.cache_read + spending.cache_write;
            self.bill.cost += spending.input * rates.input + rates.request(repeated, spending.cache_read, output);
        }
        let text = format!("## Goal\n## Progress\n{}", ".".repeat((output / context.ratio * 4.0) as usize));
        let part_id = part.id;
        let model = part.model.clone();
        Event::PartReturned { part_id, model, ending: SummaryEnding::Complete, text, spending, fault: None }
    }
}
