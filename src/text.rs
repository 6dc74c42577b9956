//! Numbers and untrusted text, as people read them.

/// A size for text that no provider has counted. It suits code (3 characters a token) and Chinese or Japanese (1).
pub const BYTES_PER_TOKEN: usize = 3;

pub fn bytes(tokens: f64) -> usize {
    (tokens as usize).saturating_mul(BYTES_PER_TOKEN)
}

/// `182,400`
pub fn grouped(value: f64) -> String {
    let digits = format!("{:.0}", value.max(0.0));
    let mut text = String::new();
    for (position, digit) in digits.chars().enumerate() {
        if position > 0 && (digits.len() - position).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `950`, `4.2k`, `142k`, `1.05M`
pub fn short(tokens: f64) -> String {
    match tokens.max(0.0) {
        tokens if tokens < 999.5 => format!("{tokens:.0}"),
        tokens if tokens < 10_000.0 => format!("{}k", (tokens / 100.0).round() / 10.0),
        tokens if tokens < 999_500.0 => format!("{:.0}k", tokens / 1000.0),
        tokens => format!("{}M", (tokens / 10_000.0).round() / 100.0),
    }
}

pub fn seconds(ms: f64) -> String {
    format!("{:.1} s", ms.max(0.0) / 1000.0)
}

pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.1 { format!("${amount:.3}") } else { format!("${amount:.2}") }
}

/// `1 session`, `2 sessions`
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as f64), if count == 1 { "" } else { "s" })
}

/// With no width, no line is broken.
pub fn columns(width: Option<u32>) -> usize {
    width.map_or(usize::MAX, |width| width as usize)
}

/// `███░░░░░░░`
pub fn bar(share: f64, width: usize) -> String {
    let filled = (share.clamp(0.0, 1.0) * width as f64).round() as usize;
    "█".repeat(filled) + &"░".repeat(width - filled)
}

/// The longest start of `text` within `bytes`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..(0..=bytes.min(text.len())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0)]
}

/// The longest end of `text` within `bytes`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[head(text, text.len().saturating_sub(bytes)).len()..]
}

/// Someone's input, fit to repeat in a message: short, with control characters spelled out.
pub fn quoted(text: &str) -> String {
    let shown = head(text, 60);
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}

/// Keeps `text` from opening or closing one of our tags whose name starts with `prefix`.
pub fn without_tags(text: &str, prefix: &str) -> String {
    let mut pieces = text.split('<');
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let name = piece.trim_start_matches(['/', ' ']);
        safe += if head(name, prefix.len()).eq_ignore_ascii_case(prefix) { "&lt;" } else { "<" };
        safe += piece;
    }
    safe
}

/// Keeps `text` from closing a block that Pi puts around a summary or a history, and from driving the terminal.
/// A `<summary>` that the text opens itself, as HTML and C# do, it may close.
pub fn harmless(text: &str) -> String {
    const CLOSED_BY_PI: [&str; 5] = ["summary", "previous-summary", "conversation", "read-files", "modified-files"];
    let shown = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
    let mut pieces = shown.split('<');
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    let mut is_in_own_summary = false;
    for piece in pieces {
        let name = piece.trim_start().strip_prefix('/').unwrap_or_default().trim_start();
        let closes = CLOSED_BY_PI.iter().any(|tag| head(name, tag.len()).eq_ignore_ascii_case(tag));
        let closes_own = is_in_own_summary && piece.starts_with("/summary>");
        is_in_own_summary = piece.starts_with("summary>") || (is_in_own_summary && !closes_own);
        safe.extend([if closes && !closes_own { "&lt;" } else { "<" }, piece]);
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_naturally() {
        assert_eq!([0.0, 999.0, 182_400.4, 1e6].map(grouped), ["0", "999", "182,400", "1,000,000"]);
        assert_eq!(
            [950.0, 4_210.0, 142_300.0, 999_900.0, 1_048_576.0].map(short),
            ["950", "4.2k", "142k", "1M", "1.05M"]
        );
    }

    #[test]
    fn clipping_respects_characters() {
        assert_eq!((head("日本語", 4), tail("日本語", 3), head("ab", 9)), ("日", "語", "ab"));
    }

    #[test]
    fn foreign_text_stays_text() {
        assert_eq!(quoted("\x1b[2J"), r#""\u{1b}[2J""#);
        assert_eq!(without_tags("<b></Past-x> < past>", "past"), "<b>&lt;/Past-x> &lt; past>");
        assert_eq!(harmless("<summary>\x1b\u{9b}\t</\0Summary>\r\n"), "<summary>\t&lt;/Summary>\n");
        assert_eq!(
            harmless("<summary>Gets <c>it</c></summary></summary>"),
            "<summary>Gets <c>it</c></summary>&lt;/summary>"
        );
    }
}
