//! Measures the history from the provider's reported usage.
//!
//! An assistant message is as large as its reported output. The rest of the difference between two
//! consecutive prompts is shared among the messages between them, in proportion to Pi's estimates.

use super::calibration::{is_plausible, is_plausible_output};
use super::history::{Anchor, Counted, Entry, History, RecordSize};
use crate::protocol::{ReasoningRule, Reply, RowKind};

/// System prompts and tool schemas tokenize a little worse than Pi estimates.
const SYSTEM_RATIO: f64 = 1.25;
/// The error in guessing a message this large outweighs what a compaction adds to the overhead.
const LARGE_MESSAGE_TOKENS: f64 = 5000.0;
/// A prompt may exceed our expectation by this much, whatever the messages are.
const UNREMARKABLE_TOKENS: f64 = 5000.0;

impl History {
    /// Takes in the reply at `index`. A figure that the messages cannot explain waits for a second one.
    pub(super) fn weigh(&mut self, index: usize, reply: &Reply) {
        let model = self.calibration.number(&reply.model);
        let reasoning = reply.reasoning.unwrap_or(0.0).clamp(0.0, reply.output.max(0.0));
        let entry = &mut self.entries[index];
        if is_plausible_output(reply.output, entry.estimate) {
            entry.counted = Some(Counted { tokens: reply.output - reasoning, model });
            entry.reasoning = if reply.reasoning_rule == Some(ReasoningRule::Hidden) { 0.0 } else { reasoning };
        }
        if !self.is_unexplained(index, reply.prompt, model) {
            self.unconfirmed = None;
        } else if let Some(unconfirmed) = self.unconfirmed.take() {
            self.believe(unconfirmed);
        } else {
            self.unconfirmed = Some(index);
            return;
        }
        self.believe(index);
    }

    fn sum(&self, range: std::ops::Range<usize>, model: usize) -> f64 {
        range.map(|index| self.tokens(index, Some(model)) + self.reasoning(index, Some(model))).sum()
    }

    fn is_unexplained(&self, index: usize, prompt: f64, model: usize) -> bool {
        let (expected, slack) = match self.anchor {
            Some(anchor) => {
                let added = self.sum(anchor.index + 1..index, model);
                let expected = self.anchored(anchor, Some(model)) + added;
                (expected, (2.0 * added).max(expected / 4.0))
            }
            None => {
                let overhead = self.overhead(Some(model)).unwrap_or(self.system_estimate * SYSTEM_RATIO);
                let overhead = overhead + self.record.size * self.calibration.ratio(Some(model));
                let expected = overhead + self.summary_tokens(Some(model)) + self.sum(self.first_kept..index, model);
                (expected, expected / 2.0)
            }
        };
        prompt - expected > slack.max(UNREMARKABLE_TOKENS)
    }

    fn believe(&mut self, index: usize) {
        let Some(Reply { model, prompt, output, reasoning, .. }) = self.entries[index].row.reply.clone() else {
            return;
        };
        let model = self.calibration.number(&model);
        match self.anchor {
            Some(anchor) if anchor.size.model == model && !anchor.edited_since => {
                let growth = self.growth(anchor, index, prompt);
                self.share(anchor.index + 1..index, growth, model);
            }
            Some(_) if self.calibration.overhead(Some(model)).is_none() => self.meet_model(index, prompt, model),
            Some(_) => {}
            None => self.measure_overhead(index, prompt, model),
        }
        let answer = output - reasoning.unwrap_or(0.0).clamp(0.0, output.max(0.0)) + self.entries[index].reasoning;
        self.anchor = Some(Anchor { index, size: Counted { tokens: prompt + answer, model }, edited_since: false });
    }

    /// What the messages after `anchor` added. Where that would be too little, reasoning was not sent again after all.
    fn growth(&mut self, anchor: Anchor, index: usize, prompt: f64) -> f64 {
        let between = &self.entries[anchor.index + 1..index];
        let estimate: f64 = between.iter().filter(|entry| entry.is_sent()).map(|entry| entry.estimate).sum();
        let growth = prompt - anchor.size.tokens;
        if growth >= estimate / 4.0 {
            return growth;
        }
        let from = if between.iter().any(|entry| entry.row.kind.starts_run()) { self.first_kept } else { anchor.index };
        let growth = growth + self.drop_reasoning(from..index, |_| true);
        // Some proxies count reasoning as output, and neither say so nor show it.
        let model = anchor.size.model;
        let answer = &mut self.entries[anchor.index];
        let tokens = answer.guess() * self.calibration.ratio(Some(model));
        let unseen = answer.counted.map_or(0.0, |counted| counted.tokens - tokens);
        if unseen > tokens && growth + unseen / 2.0 < estimate && growth + unseen >= 0.0 {
            answer.counted = Some(Counted { tokens, model });
            return growth + unseen;
        }
        growth
    }

    /// Returns how much of it the anchor had counted.
    pub(super) fn drop_reasoning(&mut self, range: std::ops::Range<usize>, goes: impl Fn(&Entry) -> bool) -> f64 {
        let mut dropped = 0.0;
        for index in range {
            if self.entries[index].reasoning > 0.0 && goes(&self.entries[index]) {
                let anchor = self.anchor.filter(|anchor| index <= anchor.index);
                dropped += anchor.map_or(0.0, |anchor| self.reasoning(index, Some(anchor.size.model)));
                self.entries[index].reasoning = 0.0;
            }
        }
        if let Some(anchor) = &mut self.anchor {
            anchor.size.tokens = (anchor.size.tokens - dropped).max(0.0);
        }
        dropped
    }

    fn measure_overhead(&mut self, end: usize, prompt: f64, model: usize) {
        // A long first prompt in a dense script would otherwise pass for a huge system prompt.
        let is_long = self.system_estimate > 0.0 && self.said_before(end).by_user >= self.system_estimate / 2.0;
        if self.newest_overhead.is_none() && is_long {
            let system = self.entries[..end].iter().position(|entry| entry.row.kind == RowKind::System);
            let fixed = self.system_estimate * SYSTEM_RATIO + self.summary_tokens(Some(model)) + self.record.size;
            self.share(system.map_or(0, |at| at + 1).max(self.first_kept)..end, prompt - fixed, model);
        }
        self.usage_did_not_fall = self.size_before_compaction.is_some_and(|before| prompt >= before);
        let tokens = prompt - self.sum(self.first_kept..end, model) - self.summary_tokens(Some(model));
        // So would a large result that no request had carried before the compaction.
        let answered = self.entries[..end].iter().rposition(|entry| entry.row.reply.is_some());
        let unsent = answered.map_or(0, |index| index + 1).max(self.first_kept)..end;
        let guess = self.sum(unsent.clone(), model);
        let known = self.overhead(Some(model));
        let ratio = self.calibration.ratio(Some(model));
        if let Some(known) = known.filter(|known| guess > known.max(LARGE_MESSAGE_TOKENS)) {
            return self.share(unsent, guess + tokens - known - self.record.size * ratio, model);
        }
        // In a session that was resumed, whatever a compaction has added to the overhead must be its record.
        if !self.record.is_known && self.compaction().is_some() {
            let size = (tokens - known.unwrap_or(tokens).max(self.system_estimate)).max(0.0) / ratio;
            self.record = RecordSize { size, compacted: self.said_before(self.first_kept), is_known: false };
        }
        self.set_overhead(Counted { tokens: tokens - self.record.size * ratio, model });
        self.first_overhead.get_or_insert(tokens);
    }

    fn set_overhead(&mut self, overhead: Counted) {
        self.calibration.set_overhead(overhead.model, overhead.tokens);
        self.newest_overhead = Some(overhead);
    }

    /// A model's first figure is of a context that others have measured. What they counted may be none of its own.
    fn meet_model(&mut self, end: usize, prompt: f64, model: usize) {
        let theirs = self.overhead(Some(model)).unwrap_or(0.0);
        let tokens = if self.system_estimate > 0.0 { theirs.min(self.system_estimate * SYSTEM_RATIO) } else { theirs };
        let is_in_prompt = |entry: &&Entry| entry.is_sent() && entry.row.kind != RowKind::System;
        let messages: f64 = self.entries[self.first_kept..end].iter().filter(is_in_prompt).map(Entry::guess).sum();
        let estimate = messages + self.record.size + self.compaction().map_or(0.0, |index| self.entries[index].guess());
        // Little text tells no ratio, and the rest of the prompt is then all overhead.
        if estimate > tokens && is_plausible(prompt - tokens, estimate, 0) {
            self.calibration.learn(model, prompt - tokens, estimate);
        }
        let tokens = (prompt - estimate * self.calibration.ratio(Some(model))).max(0.0);
        self.set_overhead(Counted { tokens, model });
    }

    /// Shares `tokens` among the messages in `range`.
    fn share(&mut self, range: std::ops::Range<usize>, tokens: f64, model: usize) {
        let mut sent: Vec<&mut Entry> = self.entries[range].iter_mut().filter(|entry| entry.is_sent()).collect();
        let estimate: f64 = sent.iter().map(|entry| entry.guess()).sum();
        if estimate > 0.0 && is_plausible(tokens, estimate, sent.len()) {
            for entry in &mut sent {
                entry.counted = Some(Counted { tokens: tokens * entry.guess() / estimate, model });
                entry.reasoning = 0.0;
            }
            self.calibration.learn(model, tokens, estimate);
        }
    }
}
