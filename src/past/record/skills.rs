//! The instructions that the agent had loaded: the skills in use, and the names of files like AGENTS.md.

use super::{Span, inert};
use crate::protocol::PastEntry;

pub const TAG: &str = "loaded-skill";
const PREAMBLE: &str = "Skills that were loaded before this summary, newest first. They still apply to the work \
                        that they were loaded for.";

const FILES_PREAMBLE: &str = "These instruction files were read before this summary. Read one again before you work \
                              where it applies:";

struct Loaded<'a> {
    name: &'a str,
    path: &'a str,
    pieces: Vec<&'a str>,
    is_stale: bool,
}

impl Loaded<'_> {
    fn whole(&self) -> String {
        let text = inert(&self.pieces.join("\n"));
        format!("<{TAG} {}>\n{text}\n</{TAG}>\n", self.attributes())
    }

    fn mention(&self) -> String {
        format!("<{TAG} {}>Not shown. Read the file again to use it.</{TAG}>\n", self.attributes())
    }

    fn attributes(&self) -> String {
        inert(&format!("name={:?} path={:?}", self.name, self.path))
    }
}

/// Those that the tail does not show, oldest first.
fn compacted<'a>(span: &Span<'a>, stale_rows: &[u32]) -> Vec<Loaded<'a>> {
    let skills_of = |entry: &&'a PastEntry| entry.skills.iter().flatten().zip(std::iter::repeat(entry.row));
    let mut loaded: Vec<Loaded> = Vec::new();
    for (skill, row) in span.compacted.iter().flat_map(skills_of) {
        let earlier = loaded.iter().position(|other| other.path == skill.path).map(|at| loaded.remove(at));
        let earlier = if skill.continues { earlier } else { None };
        let is_stale = stale_rows.contains(&row) || earlier.as_ref().is_some_and(|earlier| earlier.is_stale);
        let mut pieces = earlier.map(|earlier| earlier.pieces).unwrap_or_default();
        if !pieces.iter().any(|piece| piece.contains(&skill.text)) {
            pieces.push(&skill.text);
        }
        loaded.push(Loaded { name: &skill.name, path: &skill.path, pieces, is_stale });
    }
    for (skill, _) in
        span.tail.iter().flat_map(skills_of).filter(|(skill, _)| !skill.continues && !skill.text.is_empty())
    {
        loaded.retain(|other| other.path != skill.path);
    }
    loaded
}

/// Names may take all of `room`, and the texts `texts_room` of it.
pub fn block(span: &Span, stale_rows: &[u32], room: usize, mut texts_room: usize) -> String {
    let opening = format!("\n\n<{TAG}s>\n{PREAMBLE}\n");
    let closing = format!("</{TAG}s>");
    let mut room = room.saturating_sub(opening.len() + closing.len());
    let take = |room: &mut usize, bytes: usize| room.checked_sub(bytes).map(|left| *room = left).is_some();
    // Every skill is named before any is shown, so that a long one cannot hide the others.
    let named: Vec<Loaded> =
        compacted(span, stale_rows).into_iter().rev().filter(|skill| take(&mut room, skill.mention().len())).collect();
    texts_room = texts_room.min(room);
    let shown = |skill: &Loaded| {
        let whole = skill.whole();
        let mention = skill.mention();
        let was_withheld = skill.pieces.iter().all(|piece| piece.is_empty());
        if !was_withheld && !skill.is_stale && take(&mut texts_room, whole.len().saturating_sub(mention.len()).max(1)) {
            whole
        } else {
            mention
        }
    };
    let body: String = named.iter().map(shown).collect();
    if body.is_empty() { body } else { opening + &body + &closing }
}

/// Names those that neither the tail nor the system prompt shows.
pub fn instruction_files(span: &Span, context_files: &[String]) -> String {
    let files_of = |entries: &[&PastEntry]| -> Vec<String> {
        entries.iter().flat_map(|entry| entry.instruction_files.clone()).flatten().collect()
    };
    let mut files = files_of(&span.compacted);
    let in_tail = files_of(&span.tail);
    files.retain(|file| !in_tail.contains(file) && !context_files.contains(file));
    files.sort_unstable();
    files.dedup();
    if files.is_empty() {
        return String::new();
    }
    format!("\n\n{FILES_PREAMBLE} {}", inert(&format!("{files:?}")))
}
