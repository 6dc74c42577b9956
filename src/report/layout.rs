//! Text laid out for a terminal's width. Pi would wrap it too, but to the left margin.

use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

/// With less room beside the labels, each text goes below its label.
const LEAST_TEXT_COLUMNS: usize = 30;

/// A column of labels, and beside each a text that keeps its indentation.
pub fn labelled(rows: impl Iterator<Item = (impl AsRef<str>, String)>, width: usize) -> String {
    let rows: Vec<_> = rows.collect();
    let margin = rows.iter().map(|(label, _)| display_width(label.as_ref()) + 2).max().unwrap_or(0);
    let lines = rows.iter().map(|(label, text)| match label.as_ref() {
        label if width >= margin + LEAST_TEXT_COLUMNS => hanging(&format!("{label:<margin$}"), margin, text, width),
        label => format!("{label}\n{}", hanging("  ", 2, text, width)),
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn hanging(start: &str, margin: usize, text: &str, width: usize) -> String {
    let indent = " ".repeat(margin);
    let options = Options::new(width).word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(text, options.initial_indent(start).subsequent_indent(&indent))
}

/// One line of at most `width` columns. The middle gives way, since a path is known by its end.
pub fn clipped(text: &str, width: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if display_width(&line) <= width {
        return line;
    }
    let take = |chars: &mut dyn Iterator<Item = char>, mut room: usize| -> Vec<char> {
        let fits =
            |c: &char| room.checked_sub(display_width(c.encode_utf8(&mut [0; 4]))).map(|left| room = left).is_some();
        chars.take_while(fits).collect()
    };
    let start = take(&mut line.chars(), width.saturating_sub(1) / 2);
    let end = take(&mut line.chars().rev(), width / 2);
    start.into_iter().chain(['…']).chain(end.into_iter().rev()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_keeps_its_indentation_at_any_width() {
        let rows = || [("Label", "one two three four five six seven eight".to_owned())].into_iter();
        assert_eq!(labelled(rows(), usize::MAX), "Label  one two three four five six seven eight");
        assert_eq!(labelled(rows(), 37), "Label  one two three four five six\n       seven eight");
        assert_eq!(labelled(rows(), 25), "Label\n  one two three four five\n  six seven eight");
    }

    #[test]
    fn clipping_counts_columns() {
        assert_eq!(
            [clipped("a\n b", 3), clipped("日本語の道/x.rs", 10), clipped("abc", 0)],
            ["a b", "日本…/x.rs", "…"]
        );
    }
}
