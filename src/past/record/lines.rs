//! Reads the compacted entries as the lines of a record: who spoke, each step, and how each run ended.
//!
//! A *run* is what follows a prompt until the agent stops. The *task* is the prompt of the run that was under way at the
//! compaction, with whatever the user added to it.

use super::{REQUEST_TOOL, Span, credentials, inert, page, user_room};
use crate::protocol::{Absence, Extent, PastEntry, RecordSpec, Role, RunEnd};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Prompt,
    /// Another extension's message.
    Extension,
    Answer,
    Step,
    End(RunEnd),
}

/// How much of the budget a prompt or a note may claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Earlier,
    /// Of the last run, which did not end in an answer, or a note that still holds.
    Open,
    Task,
}

#[derive(Clone, Debug)]
pub struct Line<'a> {
    pub entry: &'a PastEntry,
    pub kind: Kind,
    pub run: usize,
    pub standing: Standing,
    /// Safe to show. That of an answer or a step is filled in only if there may be room for it.
    pub text: String,
    /// The most bytes of `text` to show. 0 leaves the line out.
    pub clip: usize,
    /// A later line says the same.
    pub is_repeat: bool,
    /// The number by which earlier lines refer to this one.
    pub label: Option<usize>,
}

impl<'a> Line<'a> {
    fn new(entry: &'a PastEntry, kind: Kind, run: usize) -> Self {
        let standing = Standing::Earlier;
        Self { entry, kind, run, standing, text: String::new(), clip: 0, is_repeat: false, label: None }
    }

    pub fn is_shown(&self) -> bool {
        self.clip > 0
    }

    pub fn hide(&mut self) {
        self.clip = 0;
    }

    pub fn is_clipped(&self) -> bool {
        self.is_shown() && self.text.len() > self.clip
    }

    /// Fills in the text of a message.
    pub fn say(&mut self, text: &str) {
        self.text = page::without_marks(&inert(&credentials::without_unmistakable(text.trim_end())));
        self.clip = usize::MAX;
    }
}

pub fn of<'a>(span: &Span<'a>, spec: &RecordSpec) -> Vec<Line<'a>> {
    let mut lines = in_order(span, spec);
    let last_run = lines.last().map_or(0, |line| line.run);
    let last_end = match lines.last() {
        Some(Line { kind: Kind::End(end), .. }) if goes_to_the_end(span, &lines) => *end,
        _ => RunEnd::Answered,
    };
    // When the user moves on, the text changes only where it must, since that loses the cache.
    let most_task_bytes = match spec.has_moved_on {
        true if spec.budget.user == 0.0 => 0,
        true => user_room::MOST_MESSAGE_BYTES,
        false => usize::MAX,
    };
    let is_in_last_run = |line: &Line| line.run == last_run && matches!(line.kind, Kind::Prompt | Kind::Extension);
    let is_task = last_end == RunEnd::UnderWay
        && lines.iter().filter(|line| is_in_last_run(line)).all(|line| line.entry.text.len() <= most_task_bytes);
    let opener_row = lines.iter().find(|line| line.run == last_run).map(|line| line.entry.row);
    for line in &mut lines {
        line.standing = match line.kind {
            Kind::Extension if is_task && Some(line.entry.row) == opener_row => Standing::Task,
            Kind::Extension => Standing::Open,
            Kind::Prompt if line.run == last_run && is_task => Standing::Task,
            Kind::Prompt if line.run == last_run && last_end != RunEnd::Answered => Standing::Open,
            _ => Standing::Earlier,
        };
    }

    let newest_prompt = span.compacted.iter().chain(&span.tail).rfind(|entry| starts_run(entry));
    let still_holds = |note: &Line| {
        !spec.has_moved_on
            && newest_prompt.is_none_or(|prompt| prompt.row < note.entry.row)
            && (spec.extent == Extent::Whole || note.standing == Standing::Task)
    };
    lines.retain(|line| line.kind != Kind::Extension || still_holds(line));
    for line in lines.iter_mut().filter(|line| matches!(line.kind, Kind::Prompt | Kind::Extension)) {
        // Attached files count as words only while they are being worked on.
        let is_whole = line.standing == Standing::Task && line.entry.skills.is_none();
        line.say(if is_whole { &line.entry.text } else { line.entry.words() });
    }
    lines
}

fn starts_run(entry: &PastEntry) -> bool {
    entry.role == Role::User && entry.joins_run != Some(true)
}

/// The last run that has lines is also the last of the branch.
fn goes_to_the_end(span: &Span, lines: &[Line]) -> bool {
    let last = span.tail.last().or(span.compacted.last());
    lines.last().zip(last).is_some_and(|(end, last)| end.entry.row == last.row)
}

/// The tail is read only as far as it tells how the last compacted run ended.
fn in_order<'a>(span: &Span<'a>, spec: &RecordSpec) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    let mut run = 0;
    // The run's newest entry, and how the run ends if nothing more comes.
    let mut newest: Option<(&PastEntry, Option<RunEnd>)> = None;
    for (position, &entry) in span.compacted.iter().chain(&span.tail).enumerate() {
        let is_compacted = position < span.compacted.len();
        let has_ended = newest.is_some_and(|(_, end)| end.is_some());
        let is_message_to_agent = matches!(entry.role, Role::User | Role::Extension);
        if let Some((last, end)) = newest
            && (starts_run(entry) || (has_ended && is_message_to_agent))
        {
            if last.role != Role::Extension || lines.last().is_some_and(|line: &Line| line.kind != Kind::Extension) {
                lines.push(Line::new(last, Kind::End(end.unwrap_or(RunEnd::Unanswered)), run));
            }
            if !is_compacted {
                return lines;
            }
            run += 1;
            newest = None;
        }
        // A shell command or a branch's summary comes between runs.
        if !matches!(entry.role, Role::Shell | Role::Summary) {
            newest = Some((entry, entry.run_end));
        }
        if is_compacted && let Some(kind) = kind_of(entry) {
            lines.push(Line::new(entry, kind, run));
        }
    }
    if let Some((last, end)) = newest {
        let otherwise = if spec.had_run_ended { RunEnd::Unanswered } else { RunEnd::UnderWay };
        // Pi may be about to retry what failed.
        let end = end.filter(|&end| end != RunEnd::Failed || spec.had_run_ended).unwrap_or(otherwise);
        lines.push(Line::new(span.tail.last().or(span.compacted.last()).unwrap_or(&last), Kind::End(end), run));
    }
    lines
}

fn kind_of(entry: &PastEntry) -> Option<Kind> {
    let has_words = !entry.words().trim().is_empty();
    match (entry.role, &entry.call) {
        (Role::User, _) if has_words => Some(Kind::Prompt),
        (Role::Extension, _) if has_words => Some(Kind::Extension),
        (Role::Assistant, _) if has_words && entry.absence != Some(Absence::Unfinished) => Some(Kind::Answer),
        (_, Some(call)) if call.tool != REQUEST_TOOL && (has_words || !call.given.is_empty()) => Some(Kind::Step),
        _ => None,
    }
}
