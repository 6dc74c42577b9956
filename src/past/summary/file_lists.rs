//! The bounded lists of read and modified files that end a summary.

use crate::protocol::{FileLists, FileTouch};
use crate::text::{grouped, harmless};
use std::collections::HashSet;

/// Under 2,000 tokens even at two bytes a token.
const MAX_BYTES: usize = 3600;
const TAGS: [&str; 2] = ["read-files", "modified-files"];
const COUNT_SUFFIX: &str = " more files not listed)";

/// Lists modified files first, then the most recent, then a count. `touches` are oldest first.
pub fn file_lists(touches: &[FileTouch]) -> FileLists {
    let newest_first = || touches.iter().rev().filter(|touch| !touch.path.ends_with(COUNT_SUFFIX));
    let mut seen = HashSet::new();
    let ranked = newest_first().filter(|touch| touch.modified).chain(newest_first());
    let mut lists = FileLists::default();
    let mut room = MAX_BYTES;
    let mut left_out = 0.0;
    for touch in ranked.filter(|touch| seen.insert(touch.path.as_str())) {
        let line = harmless(&touch.path).replace(['\n', '\u{2028}', '\u{2029}'], "\\n").replace("</", "<\\/");
        if line.len() >= room || (left_out > 0.0 && room < MAX_BYTES / 10) {
            left_out += 1.0;
            continue;
        }
        room -= line.len() + 1;
        if touch.modified { &mut lists.modified_files } else { &mut lists.read_files }.push(line);
    }
    lists.read_files.sort();
    lists.modified_files.sort();
    lists.rest = (left_out > 0.0).then(|| format!("({}{COUNT_SUFFIX}", grouped(left_out)));
    let read: Vec<String> = lists.read_files.iter().chain(&lists.rest).cloned().collect();
    for (tag, lines) in TAGS.into_iter().zip([&read, &lists.modified_files]).filter(|(_, lines)| !lines.is_empty()) {
        lists.text += &format!("\n\n<{tag}>\n{}\n</{tag}>", lines.join("\n"));
    }
    lists
}

/// Removes the lists, so that they appear once however often a summary is updated.
pub fn without_file_lists(summary: &str) -> String {
    let mut text = summary.to_owned();
    for tag in TAGS {
        let open = format!("<{tag}>\n");
        let close = format!("</{tag}>");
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
        let lists = file_lists(&[touch("b", false), touch("a", true), touch("a", false), touch("b", false)]);
        assert_eq!(lists.text, "\n\n<read-files>\nb\n</read-files>\n\n<modified-files>\na\n</modified-files>");
        assert_eq!(without_file_lists(&format!("Work.{0}\n\nMore.{0}", lists.text)), "Work.\n\nMore.");
    }

    #[test]
    fn modified_files_outlast_newer_reads_and_the_rest_are_counted() {
        let mut touches = vec![touch("src/first.rs", true), touch("(7 more files not listed)", false)];
        touches.extend((0..6000).map(|n| touch(&format!("src/module_{n}.rs"), false)));
        let lists = file_lists(&touches);
        assert_eq!(lists.modified_files, ["src/first.rs"]);
        assert!(lists.read_files.contains(&"src/module_5999.rs".into()) && lists.text.len() < 4000);
        assert_eq!(
            lists.rest,
            Some(format!("({} more files not listed)", grouped((6000 - lists.read_files.len()) as f64)))
        );
    }
}
