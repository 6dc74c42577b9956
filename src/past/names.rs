//! Finds the names in a text: what cannot be guessed, only remembered.

use crate::protocol::{PastEntry, Role};
use crate::text::{head, tail};

/// How much is read, newest first, of results and of everything else. What is older would score next to nothing.
const SCAN_BYTES: usize = 700_000;
const MESSAGE_SCAN_BYTES: usize = 60_000;
const MAX_PATH_BYTES: usize = 200;
const MAX_SYMBOL_BYTES: usize = 64;
const EXTENSIONS: &str = "c cc cfg conf cpp cs css csv dart db el ex exs go h hpp hs html ini java jl js json jsonl jsx kt \
                          lock log lua md mjs cjs ml mod nix pdf php png proto py rb rs scss sh sql svg swift tex tf toml \
                          ts tsx txt vue xml yaml yml zig zip";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Path,
    /// An identifier or a literal.
    Symbol,
    /// A call on something, with what it is called on.
    Method,
}

pub struct RecentText<'a> {
    pub text: &'a str,
    pub row: u32,
    pub is_result: bool,
    pub requests_ago: f64,
}

/// The texts that are searched for names, newest first.
pub fn recent_texts<'a>(entries: &[&'a PastEntry]) -> Vec<RecentText<'a>> {
    let mut texts = Vec::new();
    let mut requests_ago = 0.0;
    let mut result_room = SCAN_BYTES;
    let mut message_room = SCAN_BYTES;
    for entry in entries.iter().rev() {
        let is_result = matches!(entry.role, Role::Tool | Role::Shell);
        let room = if is_result { &mut result_room } else { &mut message_room };
        if *room > 0 {
            for text in ends(&entry.text) {
                *room = room.saturating_sub(text.len());
                texts.push(RecentText { text, row: entry.row, is_result, requests_ago });
            }
        }
        requests_ago += f64::from(entry.role == Role::Assistant);
    }
    texts
}

/// The whole of a text, or the whole lines at both ends of a very long one.
fn ends(text: &str) -> [&str; 2] {
    if text.len() <= MESSAGE_SCAN_BYTES {
        return [text, ""];
    }
    let start = head(text, MESSAGE_SCAN_BYTES / 2);
    let end = tail(text, MESSAGE_SCAN_BYTES / 2);
    [start.rsplit_once('\n').map_or(start, |(lines, _)| lines), end.split_once('\n').map_or(end, |(_, lines)| lines)]
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// A table, since every byte of the history is looked up in it.
const IS_NAME_BYTE: [bool; 128] = {
    let mut table = [false; 128];
    let mut byte = 0_u8;
    while byte < 128 {
        let is_mark = matches!(byte, b'/' | b'.' | b'-' | b'_' | b'@' | b'~' | b'+' | b'#');
        table[byte as usize] = is_mark || byte.is_ascii_alphanumeric();
        byte += 1;
    }
    table
};

/// Scripts without case mostly have no spaces either, and would run into the names beside them.
fn is_name_char(c: char) -> bool {
    IS_NAME_BYTE.get(c as usize).copied().unwrap_or_else(|| c.is_lowercase() || c.is_uppercase())
}

/// Calls `emit` with each unbroken run of the characters that names are made of, and its offset.
pub fn each_word<'a>(text: &'a str, mut emit: impl FnMut(usize, &'a str)) {
    let mut end = 0;
    while let Some(gap) = text[end..].find(is_name_char) {
        let start = end + gap;
        end = text[start..].find(|c| !is_name_char(c)).map_or(text.len(), |length| start + length);
        emit(start, &text[start..end]);
    }
}

pub fn each_name<'a>(text: &'a str, mut emit: impl FnMut(Kind, &'a str)) {
    each_word(text, |at, run| {
        let run = run.trim_end_matches(['.', '-', '+', '#']);
        let is_plain_word = || matches!(run.as_bytes(), [first, rest @ ..] if first.is_ascii_alphabetic() && rest.iter().all(u8::is_ascii_lowercase));
        if run.len() < 3 || is_plain_word() {
            return;
        }
        let is_called = text.as_bytes().get(at + run.len()) == Some(&b'(');
        if run.starts_with("//") && text[..at].ends_with(':') {
            return emit(Kind::Path, url_around(text, at));
        }
        if is_path(run) && !is_called {
            return emit(Kind::Path, run);
        }
        if is_number(run) {
            return emit(Kind::Symbol, run);
        }
        // A figure with its unit is a measurement.
        if run.starts_with(|c: char| c.is_ascii_digit()) && run.contains(['.', '/']) {
            return;
        }
        for piece in run.split(['.', '/', '+', '@', '~']) {
            let is_method = is_called && run.strip_suffix(piece).is_some_and(|receiver| receiver.ends_with('.'));
            let piece = if piece.starts_with("--") { piece } else { piece.trim_start_matches('-') };
            if piece.len() <= MAX_SYMBOL_BYTES && is_symbol(piece) {
                if is_method { emit(Kind::Method, run) } else { emit(Kind::Symbol, piece) }
            }
        }
    });
}

/// `at` is just after the scheme's colon.
fn url_around(text: &str, at: usize) -> &str {
    let start = text[..at - 1].trim_end_matches(|c: char| c.is_ascii_alphabetic()).len();
    let rest = head(&text[at..], MAX_PATH_BYTES);
    let length = rest.find(|c: char| !c.is_ascii_graphic() || "\"'`<>()[]{},?\\".contains(c)).unwrap_or(rest.len());
    text[start..at + length].trim_end_matches(['.', ':', ';'])
}

fn is_path(run: &str) -> bool {
    if run.len() > MAX_PATH_BYTES || !run.contains(['/', '.']) || !run.contains(char::is_alphabetic) {
        return false;
    }
    // A rate such as `48.52it/s`, or the end of a regular expression.
    let has_word = |part: &str| part.len() > 1 && !part.starts_with(|c: char| c.is_ascii_digit());
    if run.starts_with("//")
        || !run.split('/').any(|part| has_word(part) || (part.contains('.') && run.ends_with(part)))
    {
        return false;
    }
    let (folders, file) = run.rsplit_once('/').unwrap_or(("", run));
    let extension = file.rsplit_once('.').filter(|(stem, extension)| {
        (1..=5).contains(&extension.len())
            && extension.starts_with(|c: char| c.is_ascii_lowercase())
            && extension.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
            && (stem.len() >= 2 || run.contains('/'))
    });
    match extension {
        // Without a folder, `config.name` is likelier a field than a file.
        Some((_, extension)) => run.contains('/') || EXTENSIONS.split(' ').any(|known| known == extension),
        // `and/or` is no path.
        None => {
            !folders.is_empty() && (folders.contains(['/', '.', '@', '~']) || file.is_empty() || is_folder(folders))
        }
    }
}

fn is_folder(word: &str) -> bool {
    ["src", "lib", "bin", "test", "tests", "docs", "packages", "crates", "origin", "feature", "feat", "fix"]
        .contains(&word)
}

/// A port, a version or an address, but not a small count or a decimal.
fn is_number(run: &str) -> bool {
    let digits = run.strip_prefix('v').unwrap_or(run);
    digits.starts_with(|c: char| c.is_ascii_digit())
        && digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        && match digits.matches('.').count() {
            0 => (4..=10).contains(&digits.len()),
            dots => (2..=3).contains(&dots) && digits.len() <= 15,
        }
}

/// Spelled as no word of prose is: with humps, underscores, hyphens, digits or in capitals.
fn is_symbol(word: &str) -> bool {
    let bytes = word.as_bytes();
    if bytes.len() < 4 || !bytes.iter().any(u8::is_ascii_alphabetic) {
        return bytes.len() >= 4 && bytes[0] == b'#' && bytes[1..].iter().all(u8::is_ascii_digit);
    }
    bytes.windows(2).any(|pair| {
        (is_word_byte(pair[0]) && pair[1].is_ascii_uppercase())
            || (matches!(pair[0], b'_' | b'-') && is_word_byte(pair[1]))
            || pair[0].is_ascii_digit()
            || pair[1].is_ascii_digit()
    })
}

/// Short quoted text, which its author meant exactly.
pub fn each_quotation<'a>(text: &'a str, mut emit: impl FnMut(&'a str)) {
    for line in text.lines() {
        let mut rest = line;
        while let Some(start) = rest.find(['"', '`']) {
            let Some((inside, after)) = rest[start + 1..].split_once(char::from(rest.as_bytes()[start])) else { break };
            let is_plain = !inside.contains(['$', '\\', '{', '(', '|', '*', '<', '"']) && inside.trim() == inside;
            if (4..=40).contains(&inside.len()) && is_plain && inside.contains(char::is_alphabetic) {
                emit(inside);
            }
            rest = after;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Kind::*, *};

    fn names(text: &str) -> Vec<(Kind, &str)> {
        let mut found = Vec::new();
        each_name(text, |kind, name| found.push((kind, name)));
        found
    }

    #[test]
    fn names_are_told_from_prose() {
        assert_eq!(names("The user and/or an agent, e.g. this one, said 12 or 3.5 things. Done."), []);
        assert_eq!(names("48.52it/s 1.2MB/s 3/10 //g 12.5ms "), []);
        assert_eq!(names("userName.startsWith(1)"), [(Symbol, "userName"), (Method, "userName.startsWith")]);
        assert_eq!(
            names("設定はsrc/données.rsに。See Cargo.toml, https://example.org/a?k=v and ~/work/app."),
            [(Path, "src/données.rs"), (Path, "Cargo.toml"), (Path, "https://example.org/a"), (Path, "~/work/app")]
        );
        let symbols = ["parseUserId", "MAX_DEPTH", "--dry-run", "E0502", "8080", "v1.2.3", "#1234", "x-trace-id"];
        assert_eq!(names(&format!("this.{}.", symbols.join(", "))), symbols.map(|symbol| (Symbol, symbol)));
    }
}
