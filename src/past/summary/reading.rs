//! Judges a summary against the history that it replaces and the prompt that asked for it.
//!
//! Refusing a good summary costs money, so a text with a summary's length and shape needs no overlap at all.

use super::judge::{accept, is_heading, is_scaffolding};
use crate::past::names::each_name;
use crate::past::recall::{Term, terms};
use crate::protocol::Fault;
use rustc_hash::FxHashSet;

/// Any text may stand for a history this short, or for one that is at most ten times its size.
const SHORT_HISTORY_BYTES: usize = 1500;
/// A summary's length: under headings or as a list, and as plain prose.
const SHAPED_BYTES: usize = 160;
const PROSE_BYTES: usize = 600;
/// A history that is this many times larger holds nearly any word by chance.
const CHANCE_RATIO: usize = 300;
/// Any reply to a request for a summary may use these, so they show nothing.
const WORDS_OF_THE_REQUEST: &str = "summary summarize summarization conversation context message history content \
                                    provide request assistant information previous continue please cannot about there \
                                    would could should which these";

pub fn fault(summary: &str, history: &str, prompt: Option<&str>) -> Option<Fault> {
    let summary = match accept(summary) {
        Ok(summary) => summary,
        Err(fault) => return Some(fault),
    };
    let text = Text::new(&summary);
    if prompt.is_some_and(|prompt| text.copies(prompt)) {
        Some(Fault::Echo)
    } else if text.is_template(history) {
        Some(Fault::Template)
    } else {
        (!text.may_stand_for(history)).then_some(Fault::Unrelated)
    }
}

struct Text<'a> {
    /// The lines that say something.
    lines: Vec<&'a str>,
    bytes: usize,
    headings: usize,
}

impl<'a> Text<'a> {
    fn new(text: &'a str) -> Self {
        let all = || text.lines().map(str::trim);
        let lines: Vec<&str> = all().filter(|line| !is_scaffolding(line)).collect();
        let headings = all().filter(|line| is_heading(line)).count();
        Self { bytes: lines.iter().map(|line| line.len()).sum(), lines, headings }
    }

    fn may_stand_for(&self, history: &str) -> bool {
        history.len() <= SHORT_HISTORY_BYTES.max(10 * self.bytes)
            || self.has_length_and_shape()
            || self.is_about(history)
    }

    fn has_length_and_shape(&self) -> bool {
        let items = self.lines.iter().filter(|line| item(line).len() < line.len() || is_labelled(line)).count();
        let is_list = items >= 3 && items * 4 >= self.lines.len() * 3;
        self.bytes >= if self.headings >= 2 || is_list { SHAPED_BYTES } else { PROSE_BYTES }
    }

    fn is_about(&self, history: &str) -> bool {
        let names = self.shared_names(history);
        if names >= 2 || history.len() > CHANCE_RATIO * self.bytes {
            return names >= 2;
        }
        let known = terms(history);
        let empty = terms(WORDS_OF_THE_REQUEST);
        let long_words = self.lines.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric()));
        let own: FxHashSet<Term> = long_words.filter(|word| word.len() >= 5).flat_map(terms).collect();
        let own: Vec<Term> = own.into_iter().filter(|term| empty.binary_search(term).is_err()).collect();
        let shared = own.iter().filter(|term| known.binary_search(term).is_ok()).count();
        // A name is all that a summary in another language can share.
        (names == 1 && shared >= 1) || (shared >= 3 && shared * 5 >= own.len() * 2) || (shared == 2 && own.len() <= 3)
    }

    /// Counts no further than two.
    fn shared_names(&self, history: &str) -> usize {
        const MOST_TRIED: usize = 40;
        let mut names = Vec::new();
        for line in &self.lines {
            each_name(line, |_, name| {
                // Capitals and hyphens alone are also the way of prose.
                let is_prose = name.bytes().all(|byte| byte.is_ascii_uppercase())
                    || name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
                if !is_prose && names.len() < MOST_TRIED && !names.contains(&name) {
                    names.push(name);
                }
            });
        }
        names.into_iter().filter(|name| history.contains(name)).take(2).count()
    }

    /// Most of its runs of four words are the prompt's.
    fn copies(&self, prompt: &str) -> bool {
        let words = |text: &str| -> Vec<String> {
            text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
        };
        let asked = words(&Text::new(prompt).lines.join(" "));
        let own = words(&self.lines.join(" "));
        let runs: FxHashSet<&[String]> = asked.windows(4).collect();
        let copied = own.windows(4).filter(|run| runs.contains(run)).count();
        copied >= 5 && copied * 5 >= own.windows(4).len() * 3
    }

    /// Much of it is phrases in square brackets, which repeat or name nothing of the history.
    fn is_template(&self, history: &str) -> bool {
        let bracketed =
            self.lines.iter().flat_map(|line| line.split('[').skip(1)).filter_map(|rest| rest.split_once(']'));
        let placeholders: Vec<&str> = bracketed
            .filter(|(inside, after)| inside.trim().contains(' ') && !after.starts_with('('))
            .map(|(inside, _)| inside)
            .collect();
        let distinct = placeholders.iter().collect::<FxHashSet<_>>().len();
        placeholders.len() >= 3
            && placeholders.iter().map(|inside| inside.len()).sum::<usize>() * 4 >= self.bytes
            && (placeholders.len() >= distinct + 2 || self.shared_names(history) < 2)
    }
}

/// A line without its bullet, number or checkbox.
pub fn item(line: &str) -> &str {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let item =
        ["- ", "* ", ". ", ") ", "• ", "・"].iter().find_map(|mark| after_number.strip_prefix(mark)).unwrap_or(line);
    ["[x] ", "[ ] "].iter().find_map(|checkbox| item.strip_prefix(checkbox)).unwrap_or(item)
}

/// `Goal: …`, or a key of JSON.
fn is_labelled(line: &str) -> bool {
    line.split_once([':', '：']).is_some_and(|(label, rest)| label.len() <= 30 && !rest.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use Fault::*;

    const PROMPT: &str = "Stop working and describe the exchange above for whoever takes over from you.\n## Goal\n## Next \
                          Steps\nKeep it brief, copy every path exactly, and call no tool while you write it.";

    fn history(times: usize) -> String {
        "[User]: Sorry, can you help with that request? The invoice parser drops refunds; see the conversation.\n\
         [Assistant]: I cannot provide it yet. parseRefund in src/invoice.rs ignores negative amounts.\n"
            .repeat(times)
    }

    #[test]
    fn what_is_not_about_the_history_is_refused() {
        let template =
            "## Goal\n[What is wanted]\n## Done\n- [x] [Work so far]\n- **[Choice]**: [The reason]\n1. [A step]";
        let repeated =
            format!("## Goal\nMend parseRefund in src/invoice.rs\n{}", "- [Important data or references]\n".repeat(6));
        for (text, expected) in [
            ("I'm sorry, but I can't help with that request.", Unrelated),
            ("申し訳ありませんが、そのリクエストにはお応えできません。", Unrelated),
            ("Fine.", Unrelated),
            ("## Goal\nNo conversation was provided.\n## Next Steps\n1. Ask for it.", Unrelated),
            (
                "I see no conversation. Could you paste:\n- the messages\n- any files\nThen I will summarize it.",
                Unrelated,
            ),
            ("Preheat the oven, whisk three eggs with sugar, and bake until golden.", Unrelated),
            (PROMPT, Echo),
            (&format!("Sure! {}", PROMPT.to_uppercase()), Echo),
            (template, Template),
            (&repeated, Template),
            (" ", Blank),
        ] {
            for times in [30, 20_000] {
                assert_eq!(fault(text, &history(times), Some(PROMPT)), Some(expected), "{text}");
            }
            assert!(fault(text, &history(30), None).is_some(), "{text}");
        }
    }

    #[test]
    fn a_real_summary_passes_in_any_language_and_layout() {
        let french = "Le client souhaite que les remboursements soient pris en compte dans les factures. ";
        for (text, times) in [
            ("Bonjour échangé.", 2),
            ("The invoice parser loses refunds because negative amounts are skipped.", 30),
            ("parseRefund の返金処理を修正する。", 30),
            ("src/invoice.rs の parseRefund を修正する。", 20_000),
            (&french.repeat(8), 20_000),
            (&format!("## But\n{french}\n## Suite\n{french}"), 20_000),
            (&format!("- {french}\n").repeat(3), 20_000),
            ("## Goal\n[Mend parseRefund now]\n- [Read src/invoice.rs first]\n- [Add a test]", 20_000),
            (&format!("{}\n[Ask the client]\n[Check the totals]\n[Ship it today]", french.repeat(95)), 20_000),
        ] {
            assert_eq!(fault(text, &history(times), Some(PROMPT)), None, "{text}");
        }
    }
}
