//! Tells a summary from something that must not replace history. Any language and layout passes.

use super::ledger::without_file_lists;
use napi_derive::napi;

/// Pi joins the summaries of a split turn under this heading. Either half may be the bad one.
pub(super) const SPLIT_TURN: &str = "**Turn Context (split turn):**";

#[napi(string_enum = "camelCase", js_name = "SummaryFault")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Blank,
    CutOff,
    ToolCall,
    ToolMarkup,
    EmptyHeadings,
    NoSmaller,
    Echo,
    Template,
    Unrelated,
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

/// Returns the summary without the file lists that a model may have copied into it.
pub fn accept(text: &str) -> Result<String, Fault> {
    let summary = without_file_lists(text);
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

pub fn fault_in_pi_summary(text: &str) -> Option<Fault> {
    text.split(SPLIT_TURN).find_map(|half| accept(half).err())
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
    use super::{Fault::*, *};

    #[test]
    fn bad_summaries_are_refused() {
        for (text, fault) in [
            ("", Blank),
            (" \n\u{200b}...", Blank),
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
            "# The user asked for a parser and it is done",
        ] {
            assert_eq!(accept(text).as_deref(), Ok(text));
        }
    }

    #[test]
    fn a_blank_half_of_a_split_turn_is_noticed() {
        let joined = |half| format!("No prior history.\n\n---\n\n**Turn Context (split turn):**\n\n{half}");
        assert_eq!((fault_in_pi_summary(&joined("")), fault_in_pi_summary(&joined("Work."))), (Some(Blank), None));
    }
}
