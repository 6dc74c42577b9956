//! What a summarizer is given: both ends of long results, and the user's standing instructions.

use crate::text::{grouped, head};

/// Pi shows a summarizer this many UTF-16 units of a tool result.
const RESULT_UNITS: usize = 2000;
const END_MARK: &str = "\n[end of output]";
const HEADING: [&str; 2] = ["compact", "instructions"];
pub const MAX_INSTRUCTION_BYTES: usize = 4000;

/// A result in exactly the room that Pi gives it, or `None` if it fits whole. A failure's cause is mostly at its end.
pub fn both_ends(result: &str, failed: bool) -> Option<String> {
    let length = result.encode_utf16().count();
    if length <= RESULT_UNITS {
        return None;
    }
    let gap = format!("\n[… the middle of {} characters is left out …]\n", grouped(length as f64));
    let room = RESULT_UNITS - gap.encode_utf16().count() - END_MARK.len();
    let start_room = if failed { room / 5 } else { room / 2 };
    let start = &result[..bytes_within(result.chars(), start_room)];
    let end = &result[result.len() - bytes_within(result.chars().rev(), room - start_room)..];
    let text = [start, &gap, end, END_MARK].concat();
    let padding = RESULT_UNITS - text.encode_utf16().count();
    Some(text + &" ".repeat(padding))
}

fn bytes_within(chars: impl Iterator<Item = char>, mut units: usize) -> usize {
    chars.take_while(|c| units.checked_sub(c.len_utf16()).map(|left| units = left).is_some()).map(char::len_utf8).sum()
}

/// The setting, then each "Compact Instructions" section of the context files.
pub fn standing_instructions(setting: Option<&str>, context_files: &[String]) -> Option<String> {
    let sections = context_files.iter().flat_map(|file| sections(file));
    let mut texts: Vec<String> = Vec::new();
    for text in setting.map(str::to_owned).into_iter().chain(sections) {
        if !text.trim().is_empty() && !texts.iter().any(|known| known == text.trim()) {
            texts.push(text.trim().to_owned());
        }
    }
    (!texts.is_empty()).then(|| head(&texts.join("\n\n"), MAX_INSTRUCTION_BYTES).to_owned())
}

/// A section runs to the next heading of its own level or a higher one.
fn sections(markdown: &str) -> Vec<String> {
    let mut sections: Vec<String> = Vec::new();
    let mut open_level = None;
    let mut fence = None;
    let markdown = without_comments(markdown);
    let mut lines = markdown.trim_start_matches('\u{feff}').lines().peekable();
    while let Some(line) = lines.next() {
        let heading = if fence.is_none() { heading(line, lines.peek().copied()) } else { None };
        let mark = ["```", "~~~"].into_iter().find(|mark| line.trim_start().starts_with(mark));
        fence = if fence == mark { None } else { fence.or(mark) };
        open_level = open_level.filter(|&open| heading.is_none_or(|(level, _)| level > open));
        match (heading, sections.last_mut()) {
            (_, Some(section)) if open_level.is_some() => section.extend([line, "\n"]),
            (Some((level, title)), _) if title.to_lowercase().split_whitespace().eq(HEADING) => {
                lines.next_if(|next| underline_level(next).is_some());
                open_level = Some(level);
                sections.push(String::new());
            }
            _ => {}
        }
    }
    sections
}

/// Only one that starts a line: elsewhere it may be quoted.
fn without_comments(markdown: &str) -> String {
    let mut is_inside = false;
    let is_shown = |line: &&str| {
        let is_comment = is_inside || line.trim_start().starts_with("<!--");
        is_inside = is_comment && !line.contains("-->");
        !is_comment
    };
    markdown.split_inclusive('\n').filter(is_shown).collect()
}

fn heading<'a>(line: &'a str, next: Option<&str>) -> Option<(usize, &'a str)> {
    let after_marks = line.trim_start().trim_start_matches('#');
    let level = match line.trim_start().len() - after_marks.len() {
        0 if line.starts_with(char::is_alphanumeric) => underline_level(next?)?,
        level @ 1..=6 if after_marks.starts_with(char::is_whitespace) => level,
        _ => return None,
    };
    Some((level, after_marks.trim_matches(|c: char| !c.is_alphabetic())))
}

fn underline_level(line: &str) -> Option<usize> {
    let line = line.trim_end();
    let is_made_of = |mark| line.len() >= 3 && line.chars().all(|c| c == mark);
    ['=', '-'].into_iter().position(is_made_of).map(|position| position + 1)
}

const HANDOFF_REQUEST: &str = "This summary is a brief that hands the work over to its next phase. It is all that the \
    next agent will have: no recent message stays beside it. Write it for the goal below. \
    Keep what the goal needs: any plan in full, the decisions with their reasons, and the user's rules that still hold. \
    Leave out what served only the finished phase, such as its dead ends or a rule to only read. The goal:";

pub fn handoff_instructions(goal: &str) -> String {
    format!("{HANDOFF_REQUEST}\n{}", crate::text::harmless(goal))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_result_keeps_both_ends_and_a_failure_more_of_its_end() {
        assert_eq!(both_ends(&"語".repeat(2000), false), None);
        let result = format!("{}{}", "😀".repeat(3000), "z".repeat(3000));
        let [passed, failed] = [false, true].map(|failed| both_ends(&result, failed).unwrap());
        for text in [&passed, &failed] {
            assert!(text.starts_with('😀') && text.contains("z\n[end") && text.encode_utf16().count() == 2000);
        }
        assert!(passed.matches('z').count() > 900 && failed.matches('z').count() > 1500);
    }

    #[test]
    fn a_section_is_found_at_any_level_and_ends_at_its_peer() {
        let files = [
            "# A\n```\n# Compact Instructions\nquoted\n```\n### COMPACT instructions:\r\none\n#### Sub\n```\n# two\n```\n### B\nno",
            "Compact Instructions\n---\nthree\n\nOther\n===\nno",
            "## Compact Instructions\nthree\n<!-- no -->",
            "<!--\n## Compact Instructions\nno\n-->",
            "\u{feff}##\u{a0}Compact \t\u{a0}Instructions\u{3000}\nfour",
        ];
        let text = standing_instructions(Some("zero"), &files.map(String::from));
        assert_eq!(text.as_deref(), Some("zero\n\none\n#### Sub\n```\n# two\n```\n\nthree\n\nfour"));
        assert_eq!(standing_instructions(Some(" "), &["# Compact Instructions\n# Next".into()]), None);
    }
}
