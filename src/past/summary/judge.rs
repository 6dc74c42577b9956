//! Tells a summary from something that must not replace history. Any language and layout passes.

use super::file_lists::without_file_lists;
use crate::protocol::Fault;
use crate::text::harmless;

impl Fault {
    /// A true summary could look like this too.
    pub fn is_doubt(self) -> bool {
        matches!(self, Self::EmptyHeadings | Self::Template | Self::Unrelated)
    }
}

/// How models write a tool call when their template leaks, in lower case.
const CALL_OPENERS: [&str; 17] = [
    "<tool_call",
    "<tool_use",
    "<tool_code",
    "<function_call",
    "<function=",
    "<invoke name=",
    "<minimax:tool_call",
    "<|tool_call",
    "<|python_tag|>",
    "<|channel|>",
    "<｜tool",
    "<｜dsml",
    "[tool_call",
    "[assistant tool calls]",
    "to=functions.",
    "```tool_",
    "{\"tool_calls\"",
];

/// Without the reasoning that some servers leave in an answer, and the file lists that a model may have copied into it.
pub fn cleaned(text: &str) -> String {
    const OPEN: &str = "<think>";
    const CLOSE: &str = "</think>";
    let is_quoting = |before: &str| before.matches("```").count() % 2 == 1;
    // Where the template opened the block, only its end is in the answer.
    let begun_before =
        text.split_once(&format!("\n{CLOSE}")).filter(|(before, _)| !before.contains(OPEN) && !is_quoting(before));
    let mut rest = begun_before.map_or(text, |(_, after)| after);
    let mut kept = String::new();
    while let Some((before, after)) = rest.split_once(OPEN) {
        kept += before;
        // One in the middle of a line is being talked about.
        let starts_line = kept.rsplit('\n').next().is_some_and(|line| line.trim_start().is_empty());
        if starts_line && !is_quoting(&kept) && (after.contains(CLOSE) || kept.trim().is_empty()) {
            rest = after.split_once(CLOSE).map_or("", |(_, after)| after);
        } else {
            kept += OPEN;
            rest = after;
        }
    }
    harmless(&without_file_lists(&(kept + rest)))
}

pub fn has_headings(summary: &str) -> bool {
    summary.lines().filter(|line| is_heading(line)).count() >= 2
}

pub(super) fn is_heading(line: &str) -> bool {
    line.trim_start().starts_with(['#', '【']) || line.trim_start().starts_with("**")
}

pub fn accept(text: &str) -> Result<String, Fault> {
    let summary = cleaned(text);
    if !has_words(&summary) {
        Err(Fault::Blank)
    } else if is_tool_call(&summary) {
        Err(Fault::ToolMarkup)
    } else if summary.lines().all(is_scaffolding) {
        Err(Fault::EmptyHeadings)
    } else {
        Ok(summary)
    }
}

/// The size of a fresh summary. The reported output may include reasoning, so it is only an upper bound.
pub fn tokens(summary: &str, ratio: f64, reported_output: f64) -> f64 {
    let wide = summary.chars().filter(|c| c.len_utf8() > 2).count() as f64;
    let estimate = summary.chars().count() as f64 / 4.0;
    let guess = (estimate * ratio).max(wide);
    if reported_output >= estimate / 2.0 { guess.min(reported_output) } else { guess }
}

fn has_words(text: &str) -> bool {
    text.chars().any(char::is_alphanumeric)
}

/// A call that comes before any real summary. One quoted inside a summary is fine.
fn is_tool_call(summary: &str) -> bool {
    const LEAD_IN_BYTES: usize = 300;
    let lowered = summary.to_lowercase();
    let json = lowered.trim_start_matches("```json").trim_matches(['`', '\n', ' ']);
    if let Ok(value) = serde_json::from_str::<serde_json::Value>(json) {
        let call = value.get(0).unwrap_or(&value);
        let has_any = |keys: &[&str]| keys.iter().any(|key| call.get(key).is_some());
        return has_any(&["tool_calls", "function"])
            || (has_any(&["name", "tool"]) && has_any(&["arguments", "parameters", "input", "args"]));
    }
    CALL_OPENERS.iter().filter_map(|opener| lowered.find(opener)).any(|at| {
        let lead_in = lowered[..at].trim_end_matches(' ');
        let stands_alone = lead_in.is_empty() || lead_in.ends_with('\n') || lowered.ends_with('>');
        stands_alone && lead_in.len() <= LEAD_IN_BYTES && !lead_in.lines().any(|line| line.starts_with('#'))
    })
}

pub(super) fn is_scaffolding(line: &str) -> bool {
    let line = line.trim();
    let item = line.trim_start_matches(|c: char| c.is_ascii_digit() || "-*. ".contains(c));
    let item = item.strip_prefix("[x]").unwrap_or(item);
    let is_label = |text: &str| text.split_whitespace().count() <= 3 && text.chars().count() <= 30;
    let word = item.trim_matches(|c: char| !c.is_alphanumeric());
    (line.starts_with('#') && line.trim_start_matches('#').starts_with(' ') && line.split_whitespace().count() <= 6)
        || (is_label(line) && (line.ends_with([':', '：']) || (line.starts_with("**") && line.ends_with("**"))))
        || word.is_empty()
        || ["none", "n/a"].iter().any(|placeholder| word.eq_ignore_ascii_case(placeholder))
}

#[cfg(test)]
mod tests {
    use super::*;
    use Fault::*;

    #[test]
    fn bad_summaries_are_refused() {
        for (text, fault) in [
            ("", Blank),
            (" \n\u{200b}...", Blank),
            ("<think>\n## Goal\nI should summarize.\n</think>\n", Blank),
            ("<think>Never closed", Blank),
            ("<read-files>\na.rs\n</read-files>", Blank),
            ("<tool_call>{\"name\":\"read\"}</tool_call>", ToolMarkup),
            ("Let me look first.\n<function_calls>\n<invoke name=\"read\">", ToolMarkup),
            ("I will read it. <tool_call>read</tool_call>", ToolMarkup),
            ("<｜DSML｜function_calls>read", ToolMarkup),
            ("[Assistant tool calls]: read(path=\"a\")", ToolMarkup),
            ("```json\n{\"name\": \"read\", \"arguments\": {}}\n```", ToolMarkup),
            ("## Goal\n\n## Progress\n### Done\n- [x]\n- (none)\n\n## Next Steps\n1.", EmptyHeadings),
            ("**Goal**\n\n**Next Steps:**\n---", EmptyHeadings),
        ] {
            assert_eq!(accept(text), Err(fault), "{text}");
        }
    }

    #[test]
    fn any_language_length_and_layout_is_accepted() {
        for text in [
            "Done.",
            "バグを修正した。",
            "## 目标\n修复解析器",
            "{\"goal\": \"ship\"}",
            "Fixed the parser for <tool_call> tags.",
            "## Goal\nParse this:\n<tool_call>x</tool_call>",
            "Stripped the <think> tags, and each </think> too.",
            "## Goal\nParse:\n```\n</think>\n```\nand\n```\n<think>\n```\n## Next",
            "# The user asked for a parser and it is done",
        ] {
            assert_eq!(accept(text).as_deref(), Ok(text));
        }
    }

    #[test]
    fn reasoning_is_no_part_of_a_summary() {
        for text in [
            "<think>Hm.</think>Done.",
            " <think>\nHm.\n</think>\n\nDone.",
            "Hm.\n</think>\nDone.",
            "Done.\n<think>Hm.</think>",
        ] {
            assert_eq!(cleaned(text), "Done.", "{text}");
        }
    }
}
