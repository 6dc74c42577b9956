//! Writes the lines of a record as the model reads them.

use super::lines::{Kind, Line};
use super::{inert, repeats, steps};
use crate::protocol::{Count, Kept, PastEntry, RunEnd};
use crate::text::{counted, head, tail};

const OPENING: &str = "\n\n<earlier-conversation>\nA record of what was said and done before the messages that \
                       follow, oldest first. Each line that starts with · is a tool call and how it went.\n";
const CLOSING: &str = "</earlier-conversation>";
/// The most that the opening, the count of what is missing and the closing take.
pub const FRAME_BYTES: usize = OPENING.len() + 130 + CLOSING.len();
/// Stands on both sides of another extension's message. `inert` keeps it out of any other text.
pub const NOTE_EDGE: char = '\0';
pub const STEP_MARK: &str = "· ";
/// How the lines that are ours start.
const MARKS: [&str; 6] = ["[user", "[agent", "[extension", "[the ", "[this run", "·"];
/// The most that the mark in the middle of a clipped text takes.
pub const GAP_BYTES: usize = 70;
/// The most that the line on how a run ended takes, but for the last run.
pub const END_BYTES: usize = 50;

pub struct Page<'a> {
    pub lines: Vec<Line<'a>>,
    /// What the short forms of folders in the steps stand for.
    pub legend: String,
    can_recall: bool,
}

impl<'a> Page<'a> {
    pub fn new(mut lines: Vec<Line<'a>>, can_recall: bool) -> Self {
        repeats::fold(&mut lines, Kind::Prompt);
        Self { lines, legend: String::new(), can_recall }
    }

    /// Empty if no line is shown.
    pub fn framed(&self) -> String {
        let text = self.text();
        if text.is_empty() { text } else { [OPENING, &text, &self.missing(), CLOSING].concat() }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        let shown: Vec<&Line> = self.lines.iter().filter(|line| line.is_shown() || is_end(line)).collect();
        if shown.iter().any(|line| line.kind == Kind::Step) {
            text += &self.legend;
        }
        for run in shown.chunk_by(|a, b| a.run == b.run) {
            for alike in run.chunk_by(|a, b| steps::share_a_line(a, b)) {
                text += &match alike[0].kind {
                    Kind::Step => steps::line(alike),
                    Kind::End(end) => ending(end, alike[0].entry, run).into(),
                    _ => self.message(alike[0]),
                };
            }
        }
        text
    }

    pub fn message(&self, line: &Line) -> String {
        let speaker = match line.kind {
            Kind::Answer => "Agent",
            Kind::Extension => "Extension",
            _ if line.entry.is_relayed == Some(true) => "User, or an extension in their name",
            _ => "User",
        };
        let label = line.label.map(|number| format!(", text {number}")).unwrap_or_default();
        let reference = self.reference(line.entry);
        let images = match line.entry.images {
            Some(count) if reference.is_empty() => format!(" [with {}]", counted(count as usize, "image")),
            Some(count) => format!(" [with {}: {reference}]", counted(count as usize, "image")),
            None => String::new(),
        };
        let text = format!("[{speaker}{label}] {}{images}\n", clipped(&line.text, line.clip, &reference));
        if line.kind == Kind::Extension { format!("{NOTE_EDGE}{text}{NOTE_EDGE}") } else { text }
    }

    fn reference(&self, entry: &PastEntry) -> String {
        if self.can_recall { id_of(entry) } else { String::new() }
    }

    pub fn can_recall(&self) -> bool {
        self.can_recall
    }

    fn missing(&self) -> String {
        let Kept { prompts, answers, steps } = self.kept();
        let counts = [(prompts, "prompt"), (answers, "answer"), (steps, "step")];
        let missing = counts.into_iter().filter(|(count, _)| count.kept < count.of);
        let list: Vec<String> = missing.map(|(count, noun)| counted((count.of - count.kept) as usize, noun)).collect();
        let way = if self.can_recall { " recall_history finds them." } else { "" };
        if list.is_empty() { String::new() } else { format!("[The record leaves out {}.{way}]\n", list.join(", ")) }
    }

    pub fn kept(&self) -> Kept {
        let count = |kind: Kind| Count {
            kept: self.rows_of(kind, |line| line.is_shown() || line.is_repeat).len() as u32,
            of: self.rows_of(kind, |_| true).len() as u32,
        };
        Kept { prompts: count(Kind::Prompt), answers: count(Kind::Answer), steps: count(Kind::Step) }
    }

    pub fn rows_of(&self, kind: Kind, is_meant: impl Fn(&Line<'a>) -> bool) -> Vec<u32> {
        self.lines.iter().filter(|line| line.kind == kind && is_meant(line)).map(|line| line.entry.row).collect()
    }
}

fn is_end(line: &Line) -> bool {
    matches!(line.kind, Kind::End(_))
}

/// `run` holds the lines that are shown of it, and `last` is its last entry. An answer that is shown needs no comment.
fn ending(end: RunEnd, last: &PastEntry, run: &[&Line]) -> &'static str {
    let shows = |kind: Kind| run.iter().rfind(|line| line.kind == kind);
    match end {
        _ if shows(Kind::Prompt).or(shows(Kind::Extension)).is_none() => "",
        RunEnd::Answered if shows(Kind::Answer).is_some_and(|answer| answer.entry.row == last.row) => "",
        RunEnd::Answered => "[The agent answered.]\n",
        RunEnd::Failed => "[This run ended in an error.]\n",
        RunEnd::Stopped => "[The user stopped this run, or an extension did.]\n",
        RunEnd::Unanswered => "[This run ended unanswered.]\n",
        RunEnd::UnderWay => "[This run was still under way when the summary was written.]\n",
    }
}

pub fn id_of(entry: &PastEntry) -> String {
    format!("id={}", inert(head(&entry.id, 36)).replace('\n', ""))
}

/// Keeps a line of a message from passing for one of ours.
pub fn without_marks(text: &str) -> String {
    let escaped = |line: &str| {
        let is_mark = MARKS.iter().any(|mark| head(line.trim_start(), mark.len()).eq_ignore_ascii_case(mark));
        if is_mark { format!("\\{line}") } else { line.to_owned() }
    };
    text.split_inclusive(['\n', '\u{2028}', '\u{2029}']).map(escaped).collect()
}

/// Within `bytes`, by leaving out the middle. `reference` says how to read the rest, if there is a way.
pub fn clipped(text: &str, bytes: usize, reference: &str) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let half = bytes.saturating_sub(GAP_BYTES + 4) / 2;
    let way = if reference.is_empty() { String::new() } else { format!(": {reference}") };
    format!("{} [… clipped{way} …] {}", head(text, half), tail(text, half))
}
