//! Fits the user's messages, and other extensions', into their budget. No rule depends on keywords or on a language.
//!
//! Repeats go first, then the middle of pastes, what extensions sent, pastes, messages that differ only in their
//! numbers, and last the oldest but the first.

use super::lines::{Kind, Line, Standing};
use super::page::{END_BYTES, GAP_BYTES, Page};
use crate::text::{BYTES_PER_TOKEN, head};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;

/// A longer message counts as a paste. None is clipped shorter before any is left out.
pub const TYPED_BYTES: usize = 1200;
/// Once the user has moved on, no one message takes more: 20,000 tokens with its frame.
pub const MOST_MESSAGE_BYTES: usize = 20_000 * BYTES_PER_TOKEN - 1000;

struct Message<'l, 'a> {
    line: &'l mut Line<'a>,
    /// Its marks, and the line on how its run ended.
    frame: usize,
}

impl Message<'_, '_> {
    fn cost(&self, clip: usize) -> usize {
        if self.line.is_shown() { self.line.text.len().min(self.line.clip).min(clip) + self.frame } else { 0 }
    }
}

fn cost(messages: &[Message], clip: usize) -> usize {
    messages.iter().map(|message| message.cost(clip)).sum()
}

/// The task may take all of `room`. Earlier messages get what is left, up to `budget`. Returns the bytes used.
pub fn fit(page: &mut Page, room: usize, budget: usize) -> usize {
    let frame_of = |line: &Line| page.message(line).len().saturating_sub(line.text.len()) + END_BYTES;
    let frames: Vec<usize> = page.lines.iter().map(|line| if line.is_shown() { frame_of(line) } else { 0 }).collect();
    let mut left = room;
    for (standing, kind) in [
        (Standing::Task, None),
        (Standing::Open, Some(Kind::Prompt)),
        (Standing::Open, Some(Kind::Extension)),
        (Standing::Earlier, None),
    ] {
        let mut messages: Vec<Message> = (page.lines.iter_mut().zip(&frames))
            .filter(|(line, _)| {
                line.is_shown() && line.standing == standing && kind.is_none_or(|kind| line.kind == kind)
            })
            .map(|(line, &frame)| Message { line, frame })
            .collect();
        if standing != Standing::Task {
            messages.iter_mut().for_each(|message| message.line.clip = MOST_MESSAGE_BYTES);
        }
        let own_room = match (standing, kind) {
            (Standing::Task, _) if cost(&messages, usize::MAX) <= left => left,
            // A task that cannot stay whole is clipped hard, to leave room for the rest.
            (Standing::Task, _) => left / 3,
            (Standing::Open, Some(Kind::Extension)) => left / 4,
            (Standing::Open, _) if budget == 0 => 0,
            (Standing::Open, _) => left / 2,
            (Standing::Earlier, _) => left.min(budget.saturating_sub(super::page::FRAME_BYTES)),
        };
        left -= fit_group(&mut messages, own_room);
    }
    room - left
}

fn fit_group(messages: &mut [Message], room: usize) -> usize {
    if cost(messages, usize::MAX) > room {
        leave_out_repeats(messages);
    }
    let least_clip = TYPED_BYTES.min(room / 2).max(2 * GAP_BYTES);
    let mut used = cost(messages, least_clip);
    for position in order_of_leaving(messages) {
        if used > room {
            used -= messages[position].cost(least_clip);
            messages[position].line.hide();
        }
    }
    // The longest clip that fits.
    let mut clip = least_clip;
    let mut too_long = room + 1;
    while clip + 1 < too_long {
        let middle = clip.midpoint(too_long);
        if cost(messages, middle) <= room {
            clip = middle;
        } else {
            too_long = middle;
        }
    }
    let shows_any = messages.iter().any(|message| message.line.is_shown());
    for Message { line, .. } in messages.iter_mut() {
        line.clip = line.clip.min(clip);
        line.is_repeat &= shows_any;
    }
    cost(messages, clip)
}

fn leave_out_repeats(messages: &mut [Message]) {
    let mut seen = FxHashSet::default();
    for Message { line, .. } in messages.iter_mut().rev().filter(|message| message.line.entry.images.is_none()) {
        if !seen.insert(line.entry.words().trim().to_lowercase()) {
            line.is_repeat = true;
            line.hide();
        }
    }
}

/// How long a message stays. The first field counts the most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Worth {
    is_first: bool,
    is_own: bool,
    is_typed: bool,
    newer_lookalikes: Reverse<usize>,
    position: usize,
}

/// Positions, the first to go first.
fn order_of_leaving(messages: &[Message]) -> Vec<usize> {
    let mut seen: FxHashMap<String, usize> = FxHashMap::default();
    let mut ranks = Vec::new();
    for (position, Message { line, .. }) in messages.iter().enumerate().rev().filter(|(_, one)| one.line.is_shown()) {
        let letters = head(&line.text, TYPED_BYTES).replace(|c: char| !c.is_alphabetic(), "").to_lowercase();
        let newer_lookalikes = *seen.entry(letters).and_modify(|count| *count += 1).or_default();
        let is_own = line.entry.is_relayed != Some(true);
        // Other lines refer to one that has a label.
        let is_typed = line.text.len() <= TYPED_BYTES || line.label.is_some();
        let is_first = position == 0;
        ranks.push(Worth { is_first, is_own, is_typed, newer_lookalikes: Reverse(newer_lookalikes), position });
    }
    ranks.sort_unstable();
    ranks.into_iter().map(|worth| worth.position).collect()
}
