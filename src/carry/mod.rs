//! What stands beside a summary, under one budget. The same history gives the same text.

mod budget;
pub mod credentials;
pub mod index;
pub mod names;
mod past;
mod skills;
mod task;
#[cfg(test)]
pub mod tests;
pub mod user_words;

pub use budget::Budget;
pub use past::{Past, PastCall, PastMessage, RunEnd, Skill};

use crate::recall::Role;
use crate::text::{BYTES_PER_TOKEN, harmless, without_tags};
use napi_derive::napi;
use user_words::UserMessage;

const REQUEST_TOOL: &str = "request_compaction";
const REQUEST_NOTE: &str = "\n\nThe compaction that request_compaction asked for has happened: this summary is its \
                            result. Do not ask for it again.";
const RECALL_NOTE: &str = "\n\nThe recall_history tool can search and read everything that this summary replaced.";

#[napi(object)]
#[derive(Clone, Debug)]
pub struct CarryOrder {
    pub summary: String,
    pub budget: Budget,
    pub can_recall: bool,
}

/// Room goes to the open task, the user's words, skills and names, in that order. The task is read last.
pub fn carry(past: &Past, order: &CarryOrder) -> String {
    let CarryOrder { summary, budget, can_recall } = order;
    // An undo has brought everything back.
    if past.compacted.is_empty() {
        return String::new();
    }
    // The carry must not be what makes a compaction leave the context larger.
    let removed: usize = past.compacted.iter().map(|message| message.text.len()).sum();
    let mut room = Room(bytes(budget.total).min(removed.checked_sub(summary.len()).unwrap_or(usize::MAX)));
    let request_note = room.take(if was_requested(past) { REQUEST_NOTE } else { "" }.into());
    let recall_note = room.take(if *can_recall { RECALL_NOTE } else { "" }.into());

    let open = task::open(past);
    let task = room.take(task::block(past, &open, room.0, *can_recall));
    let words = user_words::block(&answered(past, &open), room.tokens_within(budget.words), *can_recall);
    let words = room.take(words);
    let skills = room.take(skills::block(past, bytes(room.tokens_within(budget.skills))));
    let names = index::block(past, &[summary, &task, &words, &skills], bytes(room.tokens_within(budget.names)));
    [recall_note, names, skills, words, task, request_note].concat()
}

/// Keeps text from the history from closing any block, posing as one of ours, or driving the terminal.
pub fn inert(text: &str) -> String {
    let tags = [task::TAG, user_words::TAG, skills::TAG, index::TAG];
    tags.into_iter().fold(harmless(text), |text, tag| without_tags(&text, tag))
}

pub fn bytes(tokens: f64) -> usize {
    (tokens as usize).saturating_mul(BYTES_PER_TOKEN)
}

/// What is left of the budget, in bytes.
struct Room(usize);

impl Room {
    fn take(&mut self, text: String) -> String {
        let Some(left) = self.0.checked_sub(text.len()) else { return String::new() };
        self.0 = left;
        text
    }

    fn tokens_within(&self, most: f64) -> f64 {
        most.min((self.0 / BYTES_PER_TOKEN) as f64)
    }
}

/// Whether the model can still see its own request, or made it last of all.
fn was_requested(past: &Past) -> bool {
    let last_answer = past.all().rfind(|message| message.role == Role::Assistant);
    past.kept.iter().chain(last_answer).flat_map(PastMessage::calls).any(|call| call.tool == REQUEST_TOOL)
}

fn answered(past: &Past, open: &[usize]) -> Vec<UserMessage> {
    let history = past.compacted.iter().enumerate().filter(|(position, _)| open.binary_search(position).is_err());
    history
        .filter(|(_, message)| message.role == Role::User && !message.text.is_empty())
        .map(|(_, message)| UserMessage { id: message.id.clone(), text: message.as_typed().to_owned() })
        .collect()
}
