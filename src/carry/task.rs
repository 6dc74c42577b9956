//! The request that the run was working on when it was compacted.

use super::user_words::{MARKER_BYTES, clipped};
use super::{Past, RunEnd, inert};
use crate::recall::Role;

pub const TAG: &str = "open-task";
const PREAMBLE: &str = "The task that was under way, and not finished, when this summary was written. Carry on from \
                        where the messages below leave off, unless they show that it has since been finished or \
                        that the user has moved on.";
const FRAME_BYTES: usize = 80;

/// The positions of what started the unfinished run, and of what the user added while it ran.
pub fn open(past: &Past) -> Vec<usize> {
    let mut open: Vec<(usize, Role)> = Vec::new();
    let (mut has_started, mut is_interrupted) = (false, false);
    for (position, message) in past.all().enumerate() {
        match message.role {
            Role::Assistant if message.run_end == Some(RunEnd::Answered) => {
                open.clear();
                (has_started, is_interrupted) = (false, false);
            }
            Role::Assistant => (has_started, is_interrupted) = (true, message.run_end.is_some()),
            Role::User | Role::Extension => {
                if std::mem::take(&mut is_interrupted) {
                    open.clear();
                    has_started = false;
                }
                // An extension's message is the task only if nothing else came between it and the run.
                if !has_started {
                    open.retain(|&(_, role)| role == Role::User);
                }
                if message.role == Role::User || (!has_started && open.is_empty()) {
                    open.push((position, message.role));
                }
            }
            Role::Tool | Role::Shell | Role::Summary => {}
        }
    }
    open.into_iter().filter(|&(_, role)| has_started || role == Role::User).map(|(position, _)| position).collect()
}

/// Those of `open` that were compacted. What cannot stay whole is clipped hard, to leave room for the other parts.
pub fn block(past: &Past, open: &[usize], room: usize, can_recall: bool) -> String {
    let messages = open.iter().filter_map(|&position| past.compacted.get(position));
    let mut messages: Vec<_> = messages.filter(|message| !message.text.is_empty()).collect();
    let mut room = room.saturating_sub(PREAMBLE.len() + FRAME_BYTES);
    let least = FRAME_BYTES + 2 * MARKER_BYTES;
    // The first and the newest stay when there are too many.
    while messages.len() * least > room {
        messages.remove(usize::from(messages.len() > 1));
    }
    let mut body = String::new();
    for (position, message) in messages.iter().enumerate() {
        let later = messages[position + 1..].iter().map(|later| least.min(later.text.len() + FRAME_BYTES));
        let own_room = room.saturating_sub(later.sum::<usize>() + FRAME_BYTES);
        let mut text = inert(&message.text);
        if text.len() > own_room {
            text = clipped(&text, (own_room / 3).max(2 * MARKER_BYTES), &message.id, can_recall);
        }
        room = room.saturating_sub(text.len() + FRAME_BYTES);
        let tag = if message.role == Role::User { "earlier-user-message" } else { "open-task-from-extension" };
        body += &format!("<{tag}>\n{text}\n</{tag}>\n");
    }
    if body.is_empty() { body } else { format!("\n\n<{TAG}>\n{PREAMBLE}\n{body}</{TAG}>") }
}
