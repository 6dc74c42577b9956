//! The bounded lists of read and modified files that end a summary.

use crate::text::{grouped, harmless};
use napi_derive::napi;
use std::collections::HashSet;

/// Under 2,000 tokens even at two bytes a token.
const MAX_BYTES: usize = 3600;
const TAGS: [&str; 2] = ["read-files", "modified-files"];
const COUNT_SUFFIX: &str = " more files not listed)";

#[napi(object)]
#[derive(Clone, Debug)]
pub struct FileTouch {
    pub path: String,
    pub modified: bool,
}

#[napi(object)]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub read_files: Vec<String>,
    pub modified_files: Vec<String>,
    /// The last line of the read files, when some files are left out.
    pub rest: Option<String>,
    /// The lists in Pi's layout, to append to a summary.
    pub text: String,
}

/// Lists modified files first, then the most recent, then a count. `touches` are oldest first.
pub fn ledger(touches: &[FileTouch]) -> Ledger {
    let newest_first = || touches.iter().rev().filter(|touch| !touch.path.ends_with(COUNT_SUFFIX));
    let mut seen = HashSet::new();
    let ranked = newest_first().filter(|touch| touch.modified).chain(newest_first());
    let mut ledger = Ledger::default();
    let (mut room, mut left_out) = (MAX_BYTES, 0.0);
    for touch in ranked.filter(|touch| seen.insert(touch.path.as_str())) {
        let line = harmless(&touch.path).replace('\n', "\\n").replace("</", "<\\/");
        if line.len() >= room || (left_out > 0.0 && room < MAX_BYTES / 10) {
            left_out += 1.0;
            continue;
        }
        room -= line.len() + 1;
        if touch.modified { &mut ledger.modified_files } else { &mut ledger.read_files }.push(line);
    }
    ledger.read_files.sort();
    ledger.modified_files.sort();
    ledger.rest = (left_out > 0.0).then(|| format!("({}{COUNT_SUFFIX}", grouped(left_out)));
    let read: Vec<String> = ledger.read_files.iter().chain(&ledger.rest).cloned().collect();
    for (tag, lines) in TAGS.into_iter().zip([&read, &ledger.modified_files]).filter(|(_, lines)| !lines.is_empty()) {
        ledger.text += &format!("\n\n<{tag}>\n{}\n</{tag}>", lines.join("\n"));
    }
    ledger
}

/// Removes the lists, so that they appear once however often a summary is updated.
pub fn without_file_lists(summary: &str) -> String {
    let mut text = summary.to_owned();
    for tag in TAGS {
        let (open, close) = (format!("<{tag}>\n"), format!("</{tag}>"));
        while let Some((before, after)) =
            text.split_once(&open).and_then(|(before, rest)| Some((before, rest.split_once(&close)?.1)))
        {
            text = format!("{}{after}", before.trim_end());
        }
    }
    text.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn touch(path: &str, modified: bool) -> FileTouch {
        FileTouch { path: path.into(), modified }
    }

    #[test]
    fn a_file_is_listed_once_and_the_lists_come_off_again() {
        let ledger = ledger(&[touch("b", false), touch("a", true), touch("a", false), touch("b", false)]);
        assert_eq!(ledger.text, "\n\n<read-files>\nb\n</read-files>\n\n<modified-files>\na\n</modified-files>");
        assert_eq!(without_file_lists(&format!("Work.{0}\n\nMore.{0}", ledger.text)), "Work.\n\nMore.");
    }

    #[test]
    fn modified_files_outlast_newer_reads_and_the_rest_are_counted() {
        let mut touches = vec![touch("src/first.rs", true), touch("(7 more files not listed)", false)];
        touches.extend((0..6000).map(|n| touch(&format!("src/module_{n}.rs"), false)));
        let ledger = ledger(&touches);
        assert_eq!(ledger.modified_files, ["src/first.rs"]);
        assert!(ledger.read_files.contains(&"src/module_5999.rs".into()) && ledger.text.len() < 4000);
        assert_eq!(
            ledger.rest,
            Some(format!("({} more files not listed)", grouped((6000 - ledger.read_files.len()) as f64)))
        );
    }
}
