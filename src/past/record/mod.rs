//! The record: what stands beside a summary in each request. It needs no model, and the same history gives the same text.
//!
//! People and agents say little, so nothing has to guess which sentence mattered: the record keeps them all, in order,
//! with a line for each step. Pins, skills and the names of instruction files stand before it, and identifiers after.
//!
//! 1. `lines` reads the compacted entries as prompts, answers, steps and the ends of runs.
//! 2. `repeats` lets a text that comes again and again stand once.
//! 3. `user_room` and `agent_room` each decide what of their part gives way to the budget.
//! 4. `page` writes what is left.

mod agent_room;
mod credentials;
mod excerpt;
mod folders;
mod identifiers;
pub mod instant;
mod lines;
mod page;
mod repeats;
mod skills;
mod steps;
#[cfg(test)]
mod tests;
mod user_room;

use super::{Entries, Store};
use crate::context::AGENT_SHARE_OF_COMPACTED;
use crate::protocol::{Absence, Extent, InstantSpec, PastEntry, Record, RecordPart, RecordPiece, RecordSpec, Role};
use crate::text::{bytes, harmless, without_tags};
use credentials::Credentials;
use lines::{Kind, Line};
use page::Page;

const REQUEST_TOOL: &str = "request_compaction";
const REQUEST_NOTE: &str = "\n\nThe compaction that request_compaction asked for has happened: this summary is its \
                            result. Do not ask for it again.";
const RECALL_NOTE: &str = "\n\nThe recall_history tool can search everything that this summary replaced, and read \
                           a message whole by its id.";
const PIN_TAG: &str = "pinned-by-user";

/// The entries that a record is about, and those that the model still saw when the summary was stored.
struct Span<'a> {
    compacted: Vec<&'a PastEntry>,
    tail: Vec<&'a PastEntry>,
}

/// What is left of the budget, in bytes.
struct Room(usize);

impl Room {
    /// All of `text`, or nothing.
    fn take(&mut self, text: String) -> String {
        let Some(left) = self.0.checked_sub(text.len()) else { return String::new() };
        self.0 = left;
        text
    }
}

/// Room goes to pins, the task, the user's messages, skills, the agent's part and identifiers, in that order.
pub fn write(store: &Store, spec: &RecordSpec) -> Record {
    let mut room = Room(bytes(spec.budget.total));
    let pins: Vec<String> = spec.pins.iter().map(|pin| room.take(format!("\n\n{pin}"))).collect();
    let omitted_pins = (0..).zip(&pins).filter(|(_, pin)| pin.is_empty()).map(|(position, _)| position).collect();
    let span = Span {
        compacted: conversation(store.between(spec.from_row, spec.cut_row)),
        tail: conversation(store.between(spec.cut_row, spec.end_row)),
    };
    if spec.extent == Extent::PinsOnly || span.compacted.is_empty() {
        return Record { omitted_pins, ..joined([("Pins", pins.concat())], &[]) };
    }

    // The record must not be what makes a compaction leave the context larger. Where the summary alone does that, as
    // after a handoff or an edit of a short history, the record is not the cause.
    let compacted_bytes: usize = span.compacted.iter().map(|entry| entry.text.len()).sum();
    room.0 = room.0.min(compacted_bytes.checked_sub(spec.summary.len()).unwrap_or(usize::MAX));
    let request_note = room.take(if was_requested(&span) { REQUEST_NOTE } else { "" }.into());
    let recall_note = room.take(if spec.can_recall { RECALL_NOTE } else { "" }.into());

    let mut page = Page::new(beyond_summary(lines::of(&span, spec), &spec.summary), spec.can_recall);
    let frame_bytes = room.0.min(page::FRAME_BYTES);
    room.0 -= frame_bytes;
    room.0 -= user_room::fit(&mut page, room.0, bytes(spec.budget.user));
    let skills = room.take(skills::block(&span, &spec.stale_skill_rows, room.0, bytes(spec.budget.skills)));

    let is_whole = spec.extent == Extent::Whole;
    let files = room.take(if is_whole { skills::instruction_files(&span, &spec.context_files) } else { String::new() });
    let credentials = Credentials::of(if is_whole { &span.compacted } else { &[] });
    if is_whole {
        let most = bytes(spec.budget.agent).min((compacted_bytes as f64 * AGENT_SHARE_OF_COMPACTED) as usize);
        room.0 -= agent_room::fit(&mut page, &span.tail, &credentials, room.0.min(most));
    }
    let conversation = page.framed();
    let names_room = if is_whole { room.0.min(bytes(spec.budget.names)) } else { 0 };
    let names = identifiers::block(&span, &credentials, &[&spec.summary, &conversation, &skills], names_room);

    let parts = [
        ("", recall_note),
        ("Pins", pins.concat()),
        ("Skills", skills + &files),
        ("Conversation", conversation),
        ("Identifiers", names),
        ("", request_note),
    ];
    Record {
        kept: page.kept(),
        omitted_rows: page.rows_of(Kind::Prompt, |line| !line.is_shown() && !line.is_repeat),
        clipped_rows: page.rows_of(Kind::Prompt, Line::is_clipped),
        omitted_pins,
        ..joined(parts, &page.rows_of(Kind::Extension, Line::is_shown))
    }
}

/// The newest lines of the record within `room` bytes, for a summary that needs no model, and the id of the first.
fn newest_lines(store: &Store, spec: &InstantSpec, room: usize) -> Option<(String, String)> {
    let span = Span {
        compacted: conversation(store.between(spec.from_row, spec.cut_row)),
        tail: conversation(store.between(spec.cut_row, u32::MAX)),
    };
    // A stored text could not end another extension's message when the user moves on.
    let mut lines = lines::of(&span, &RecordSpec { has_moved_on: true, ..RecordSpec::default() });
    lines.retain(|line| line.kind != Kind::Prompt || spec.shows_prompts);
    let mut page = Page::new(lines, spec.can_recall);
    agent_room::keep_newest(&mut page, &Credentials::of(&span.compacted), room);
    let first = page.lines.iter().find(|line| line.is_shown())?;
    Some((page::id_of(first.entry), page.text().trim_end().to_owned()))
}

/// Without the lines that a summary with no model holds already.
fn beyond_summary<'a>(mut lines: Vec<Line<'a>>, summary: &str) -> Vec<Line<'a>> {
    let Some(id) = instant::first_id(summary) else { return lines };
    let first_row = lines.iter().find(|line| page::id_of(line.entry) == id).map_or(u32::MAX, |line| line.entry.row);
    lines.retain(|line| match line.kind {
        _ if line.entry.row < first_row => true,
        Kind::Answer | Kind::Step => false,
        Kind::Prompt => !summary.contains(&line.text),
        Kind::Extension | Kind::End(_) => true,
    });
    lines
}

fn conversation(entries: &Entries) -> Vec<&PastEntry> {
    let is_said = |entry: &&PastEntry| {
        !matches!(entry.role, Role::Compaction | Role::Pin) && entry.absence != Some(Absence::Abandoned)
    };
    entries.iter().map(|entry| &**entry).filter(is_said).collect()
}

/// `note_rows` are those of the messages that `page` has set apart in the text.
fn joined<const N: usize>(parts: [(&str, String); N], note_rows: &[u32]) -> Record {
    let text: String = parts.iter().map(|(_, text)| text.as_str()).collect();
    let piece = |(position, text): (usize, &str)| RecordPiece {
        text: text.into(),
        row: if position % 2 == 1 { note_rows.get(position / 2).copied() } else { None },
    };
    let named = parts.iter().filter(|(name, text)| !name.is_empty() && !text.is_empty());
    Record {
        pieces: text.split(page::NOTE_EDGE).enumerate().map(piece).filter(|piece| !piece.text.is_empty()).collect(),
        parts: named.map(|(name, text)| RecordPart { name: (*name).into(), bytes: text.len() as f64 }).collect(),
        ..Record::default()
    }
}

/// Whether the model can still see its own request, or made it last of all.
fn was_requested(span: &Span) -> bool {
    let last_answer = span.compacted.iter().chain(&span.tail).rfind(|entry| entry.role == Role::Assistant);
    span.tail.iter().chain(last_answer).any(|entry| entry.tools.iter().any(|tool| tool == REQUEST_TOOL))
}

/// A pin as the model reads it, before a compaction and after.
pub fn pinned(number: u32, text: &str) -> String {
    let text = inert(text);
    format!("<{PIN_TAG} number=\"{number}\" holds=\"until it is withdrawn\">\n{text}\n</{PIN_TAG}>")
}

/// Messages of the user's for a summarizer to read, in equal shares of the room.
pub fn quoted_messages(texts: &[String], room_tokens: f64) -> String {
    let mut room = bytes(room_tokens);
    let mut quoted = String::new();
    for (position, text) in texts.iter().enumerate() {
        let share = (room / (texts.len() - position)).max(user_room::TYPED_BYTES);
        let text = page::clipped(&inert(text), share, "");
        room = room.saturating_sub(text.len());
        quoted += &format!("<earlier-message>\n{text}\n</earlier-message>\n");
    }
    quoted
}

/// Keeps text from the history from closing any block, posing as one of ours, or driving the terminal.
fn inert(text: &str) -> String {
    let tags = [PIN_TAG, "earlier-", skills::TAG, identifiers::TAG];
    tags.into_iter().fold(harmless(text), |text, tag| without_tags(&text, tag))
}
