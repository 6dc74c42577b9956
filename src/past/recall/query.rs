//! What is being looked for. A query is only ever text.

use super::terms::is_word_char;
use crate::protocol::{Lookup, PastEntry, Role};

/// Models send empty strings for the parameters that they do not use.
pub fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

/// They also spell out that a filter admits everything.
fn filter(value: &Option<String>) -> Option<&str> {
    given(value).filter(|text| !["*", ".", "any", "all", "null", "none"].contains(&text.to_lowercase().as_str()))
}

impl Lookup {
    pub fn has_filter(&self) -> bool {
        self.role.is_some() || filter(&self.tool).is_some() || filter(&self.path).is_some()
    }

    pub fn admits(&self, entry: &PastEntry) -> bool {
        let author = match entry.role {
            Role::Pin => Role::User,
            Role::Compaction => Role::Summary,
            role => role,
        };
        self.role.is_none_or(|role| role == author)
            && filter(&self.tool).is_none_or(|tool| entry.tools.iter().any(|name| name.eq_ignore_ascii_case(tool)))
            && filter(&self.path).is_none_or(|path| entry.paths.iter().any(|known| is_same_file(known, path)))
    }
}

/// One may be absolute and the other relative, or a folder.
fn is_same_file(known: &str, wanted: &str) -> bool {
    let plain = |path: &str| path.trim_start_matches("./").replace('\\', "/").to_lowercase();
    let known = plain(known);
    let wanted = plain(wanted);
    known.contains(&wanted) || wanted.ends_with(&format!("/{known}"))
}

/// Lower case with single spaces, the form in which phrases are compared.
pub fn folded(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        if !folded.is_empty() {
            folded.push(' ');
        }
        folded.push_str(word);
    }
    folded.to_lowercase()
}

pub fn unquoted(query: &str) -> &str {
    query.strip_prefix(['"', '“', '`']).and_then(|rest| rest.strip_suffix(['"', '”', '`'])).unwrap_or(query)
}

/// The folded phrases in double quotes.
pub fn phrases(query: &str) -> Vec<String> {
    let pieces: Vec<&str> = query.split(['"', '“', '”', '「', '」']).collect();
    let closed = pieces.iter().take(pieces.len() - 1).skip(1).step_by(2);
    closed.map(|phrase| folded(phrase)).filter(|phrase| !phrase.is_empty()).collect()
}

/// Whether `needle` occurs in `text` other than inside a longer word.
pub fn holds_whole(text: &str, needle: &str) -> bool {
    text.match_indices(needle).any(|(at, _)| {
        let runs_in = needle.starts_with(is_word_char) && text[..at].ends_with(is_word_char);
        let runs_on = needle.ends_with(is_word_char) && text[at + needle.len()..].starts_with(is_word_char);
        !runs_in && !runs_on
    })
}
