//! The line for a step: the tool, what it was given, and how it went.
//!
//! What a tool was given or returned is quoted on one line, so that it cannot pass for a message or close the record.

use super::credentials::{Credentials, without_assigned_values};
use super::excerpt::Excerpts;
use super::folders::Folders;
use super::inert;
use super::lines::{Kind, Line};
use super::page::{STEP_MARK, id_of};
use crate::protocol::{Absence, PastCall, PastEntry};
use crate::text::{head, tail};
use rustc_hash::FxHashMap;

const GIVEN_BYTES: usize = 240;
/// A result up to this size stands whole.
const SHORT_BYTES: usize = 400;
const LEAST_REPEAT_BYTES: usize = 70;
const EXCERPT_BYTES: usize = 200;
const FAILURE_BYTES: usize = 500;
/// A failed edit says why at once.
const FILE_FAILURE_BYTES: usize = 200;
/// Of what a tool's newest call was given, and of its result.
const WIDE_BYTES: usize = 3000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Nothing of a result that cannot stand whole.
    Bare,
    Usual,
    /// Up to this many bytes in all.
    Wide(usize),
}

/// What the steps of one record have in common.
pub struct Steps<'c> {
    credentials: &'c Credentials<'c>,
    excerpts: Excerpts,
    folders: Folders,
    /// For each result that is longer than saying so, the last row that holds it.
    last_rows: FxHashMap<&'c str, u32>,
    can_recall: bool,
}

impl<'c> Steps<'c> {
    pub fn of(lines: &[Line<'c>], credentials: &'c Credentials, can_recall: bool) -> Self {
        let steps = lines.iter().filter(|line| line.kind == Kind::Step);
        let whole = steps.clone().filter(|line| (LEAST_REPEAT_BYTES..=SHORT_BYTES).contains(&line.entry.text.len()));
        let last_rows = whole.map(|line| (line.entry.text.as_str(), line.entry.row)).collect();
        let calls = steps.filter_map(|line| Some((line.entry.call.as_ref()?, line.entry.text.as_str())));
        let given: Vec<String> =
            calls.clone().map(|(call, _)| credentials.masked(head(&call.given, GIVEN_BYTES))).collect();
        let results = calls.filter(|(call, _)| !call.is_on_file).map(|(call, result)| (result, call.has_failed));
        Self { credentials, excerpts: Excerpts::among(results), folders: Folders::of(&given), last_rows, can_recall }
    }

    pub fn legend(&self) -> String {
        self.folders.legend()
    }

    /// Without the mark. Of a file that was read or changed, only the path, since such steps share a line.
    pub fn text(&self, entry: &PastEntry, detail: Detail) -> String {
        let Some(call) = &entry.call else { return String::new() };
        let wide = if let Detail::Wide(bytes) = detail { bytes.min(2 * WIDE_BYTES) } else { 0 };
        let given = both_ends(&self.tidied(&call.given), GIVEN_BYTES.max(wide / 2));
        if is_plain_file_step(call) {
            return if given.chars().all(is_path_char) { given } else { quoted(&given) };
        }
        let tool = inert(head(&call.tool, 60)).replace(char::is_control, " ");
        let action = if given.is_empty() { tool } else { format!("{tool} {}", quoted(&given)) };
        let result = entry.text.strip_prefix(&format!("$ {}\n", call.given)).unwrap_or(&entry.text).trim();
        let is_repeat = self.last_rows.get(entry.text.as_str()).is_some_and(|&last| last > entry.row);
        if is_repeat && !call.has_failed && wide == 0 {
            return format!("{action}, with the same result as later");
        }
        let is_dropped = entry.absence == Some(Absence::Dropped);
        let room = match detail {
            _ if call.is_on_file => FILE_FAILURE_BYTES,
            _ if call.has_failed => FAILURE_BYTES,
            _ if result.len() <= SHORT_BYTES => SHORT_BYTES,
            Detail::Bare => 0,
            _ => EXCERPT_BYTES,
        };
        let room = if is_dropped { 0 } else { room.max(wide.saturating_sub(given.len()).min(WIDE_BYTES)) };
        let shown = self.excerpts.of(result, room, |text| self.tidied(&without_assigned_values(text)));
        let outcome = match (call.has_failed, shown.is_empty()) {
            (true, true) => " failed".into(),
            (true, false) => format!(" failed: {}", quoted(&shown)),
            (false, true) => String::new(),
            (false, false) => format!(": {}", quoted(&shown)),
        };
        let id = if result.len() > room && self.can_recall { format!(" ({})", id_of(entry)) } else { String::new() };
        action + &outcome + &id
    }

    fn tidied(&self, text: &str) -> String {
        self.folders.shortened(&inert(&self.credentials.masked(text)))
    }
}

fn is_plain_file_step(call: &PastCall) -> bool {
    call.is_on_file && !call.has_failed
}

fn is_path_char(c: char) -> bool {
    c.is_alphanumeric() || "/._-~@+…".contains(c)
}

/// As JSON writes it, with the line breaks that JSON leaves alone escaped too, and the end of Pi's own block.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text)
        .to_string()
        .replace(['\u{2028}', '\u{2029}'], "\\n")
        .replace("</summary", "<\\/summary")
}

pub fn both_ends(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{} … {}", head(text, bytes * 2 / 3), tail(text, bytes / 3))
}

/// Steps on files in a row do, and so do steps that are all the same.
pub fn share_a_line(one: &Line, next: &Line) -> bool {
    let is_on_file = |line: &Line| line.entry.call.as_ref().is_some_and(is_plain_file_step);
    one.kind == Kind::Step
        && next.kind == Kind::Step
        && ((is_on_file(one) && is_on_file(next)) || one.text == next.text)
}

/// `· read src/{a.ts, b.ts}; edit src/a.ts ×2`
pub fn line(steps: &[&Line]) -> String {
    let tool_of =
        |line: &Line| line.entry.call.as_ref().filter(|call| is_plain_file_step(call)).map(|call| call.tool.clone());
    let same_tool = steps.chunk_by(|a, b| tool_of(a) == tool_of(b));
    let texts: Vec<String> = same_tool
        .map(|steps| match tool_of(steps[0]) {
            Some(tool) => format!("{tool} {}", paths(steps)),
            None => times(&steps[0].text, steps.len()),
        })
        .collect();
    format!("{STEP_MARK}{}\n", texts.join("; "))
}

fn paths(steps: &[&Line]) -> String {
    let distinct = steps.chunk_by(|a, b| a.text == b.text);
    let counted: Vec<String> = distinct.map(|same| times(&same[0].text, same.len())).collect();
    let folder_of = |path: &str| if path.starts_with('"') { 0 } else { path.rfind('/').map_or(0, |at| at + 1) };
    let same_folder = counted.chunk_by(|a, b| a[..folder_of(a)] == b[..folder_of(b)]);
    let texts: Vec<String> = same_folder
        .map(|paths| match &paths[0][..folder_of(&paths[0])] {
            folder if folder.is_empty() || paths.len() == 1 => paths.join(", "),
            folder => {
                let names: Vec<&str> = paths.iter().map(|path| &path[folder.len()..]).collect();
                format!("{folder}{{{}}}", names.join(", "))
            }
        })
        .collect();
    texts.join(", ")
}

fn times(text: &str, count: usize) -> String {
    if count == 1 { text.to_owned() } else { format!("{text} ×{count}") }
}
