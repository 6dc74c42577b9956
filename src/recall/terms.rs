//! Turns text into search terms, the same way for history and for queries.
//!
//! `parseUserId` and `parse_user_id` both give `parse`, `user`, `id` and `parseuserid`.
//! Chinese, Japanese and Korean give every character and every pair of neighbours.

/// A term is stored as its FNV-1a hash. A collision can only add a candidate, which then ranks on its real text.
pub type Term = u32;

const HASH_START: Term = 0x811c_9dc5;

fn hash(state: Term, c: char) -> Term {
    (state ^ c as u32).wrapping_mul(0x0100_0193)
}

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0e00}'..='\u{0e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{2ffff}')
}

pub fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || (!c.is_ascii() && c.is_alphanumeric() && !is_unspaced(c))
}

pub fn each_term(text: &str, mut emit: impl FnMut(Term)) {
    let mut word_start = None;
    let mut previous_unspaced = None;
    for (at, c) in text.char_indices().chain([(text.len(), ' ')]) {
        if is_word_char(c) {
            word_start.get_or_insert(at);
        } else if let Some(start) = word_start.take() {
            each_term_of_word(&text[start..at], &mut emit);
        }
        let single = is_unspaced(c).then(|| hash(HASH_START, c));
        if let Some(single) = single {
            emit(single);
            previous_unspaced.into_iter().for_each(|previous| emit(hash(previous, c)));
        }
        previous_unspaced = single;
    }
}

fn each_term_of_word(word: &str, emit: &mut impl FnMut(Term)) {
    let mut start = 0;
    let mut previous = '_';
    let mut chars = word.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        let ends_acronym =
            c.is_uppercase() && previous.is_uppercase() && chars.peek().is_some_and(|(_, next)| next.is_lowercase());
        let starts_part =
            (c.is_uppercase() && previous.is_lowercase()) || ends_acronym || c.is_numeric() != previous.is_numeric();
        if c == '_' || starts_part {
            if start < at {
                emit(stem(&word[start..at]));
            }
            start = at + usize::from(c == '_');
        }
        previous = c;
    }
    if start > 0 && start < word.len() {
        emit(stem(&word[start..]));
    }
    emit(stem(word));
}

/// Folds case, underscores and the commonest English endings, so that `Failed` finds `fails`.
fn stem(word: &str) -> Term {
    let strip = |word: &'_ str, ending: &str| {
        let at = word.len().checked_sub(ending.len()).filter(|&at| at >= 3)?;
        word.as_bytes()[at..].eq_ignore_ascii_case(ending.as_bytes()).then_some(at)
    };
    let end = ["ing", "ed", "es", "e", "s"].iter().find_map(|ending| strip(word, ending)).unwrap_or(word.len());
    word[..end].chars().filter(|&c| c != '_').fold(HASH_START, |state, c| match c.is_ascii() {
        true => hash(state, c.to_ascii_lowercase()),
        false => c.to_lowercase().fold(state, hash),
    })
}

/// The distinct terms of `text`, sorted.
pub fn terms(text: &str) -> Vec<Term> {
    let mut terms = Vec::new();
    each_term(text, |term| terms.push(term));
    terms.sort_unstable();
    terms.dedup();
    terms
}
