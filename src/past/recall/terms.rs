//! Turns text into search terms, the same way for history and for queries.
//!
//! `parseUserId` and `parse_user_id` both give `parse`, `user`, `id` and `parseuserid`.
//! `probe-301-65` and `1.2.3` are terms as a whole too.
//! Chinese, Japanese and Korean give every character and every pair of neighbours.

use unicode_normalization::UnicodeNormalization;

/// A term is stored as its FNV-1a hash. A collision can only add a candidate, which then ranks on its real text.
pub type Term = u32;

const JOINERS: [char; 2] = ['-', '.'];
const HASH_START: Term = 0x811c_9dc5;

fn hash(state: Term, c: char) -> Term {
    (state ^ c as u32).wrapping_mul(0x0100_0193)
}

pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0e00}'..='\u{0e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{2ffff}')
}

pub fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || (!c.is_ascii() && (c.is_alphanumeric() || is_accent(c)) && !is_unspaced(c))
}

fn is_accent(c: char) -> bool {
    // The second range holds Arabic's vowel marks.
    matches!(c, '\u{300}'..='\u{36f}' | '\u{64b}'..='\u{65f}')
}

pub fn each_term(text: &str, mut emit: impl FnMut(Term)) {
    let mut word_start = None;
    // The words so far that single dots and hyphens have joined.
    let mut joined = 0..0;
    let mut previous_unspaced = None;
    for (at, c) in text.char_indices().chain([(text.len(), ' ')]) {
        if is_word_char(c) {
            word_start.get_or_insert(at);
        } else if let Some(start) = word_start.take() {
            each_term_of_word(&text[start..at], &mut emit);
            let goes_on = start == joined.end + 1 && joined.end > 0 && text[joined.end..].starts_with(JOINERS);
            joined = if goes_on { joined.start..at } else { start..at };
            if goes_on && !(JOINERS.contains(&c) && text[at + 1..].starts_with(is_word_char)) {
                each_term_of_compound(&text[joined.clone()], &mut emit);
            }
        }
        let single = is_unspaced(c).then(|| hash(HASH_START, c));
        if let Some(single) = single {
            emit(single);
            previous_unspaced.into_iter().for_each(|previous| emit(hash(previous, c)));
        }
        previous_unspaced = single;
    }
}

/// Also the id in `probe-1.json`, and the version in `pkg-1.2`.
fn each_term_of_compound(compound: &str, emit: &mut impl FnMut(Term)) {
    emit(whole(compound));
    if JOINERS.iter().all(|&joiner| compound.contains(joiner)) {
        let pieces = JOINERS.into_iter().flat_map(|joiner| compound.split(joiner));
        pieces.filter(|piece| piece.contains(JOINERS)).for_each(|piece| emit(whole(piece)));
    }
}

/// The one term that stands for all of `name`, which is a word or several that are joined.
pub fn whole(name: &str) -> Term {
    let version = name.strip_prefix('v').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    match name.contains(JOINERS) {
        true => version.unwrap_or(name).chars().flat_map(char::to_lowercase).fold(HASH_START, hash),
        false => stem(short_hash(name).unwrap_or(name)),
    }
}

/// A commit is named by its first seven digits as often as by all.
fn short_hash(word: &str) -> Option<&str> {
    let is_hash = word.bytes().all(|byte| byte.is_ascii_hexdigit()) && word.contains(|c: char| c.is_ascii_alphabetic());
    if is_hash { word.get(..7) } else { None }
}

/// The words of `text`, with those that are joined as one.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|c: char| !is_word_char(c) && !JOINERS.contains(&c));
    runs.map(|run| run.trim_matches(JOINERS)).filter(|name| !name.is_empty())
}

fn each_term_of_word(word: &str, emit: &mut impl FnMut(Term)) {
    short_hash(word).into_iter().for_each(|short| emit(stem(short)));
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

/// In upper case, where `ß` meets `ss` and `ς` meets `σ`.
fn unaccented(word: &str) -> String {
    word.nfkd().filter(|&c| !is_accent(c)).flat_map(char::to_uppercase).map(without_stroke).collect()
}

/// Unicode does not take these apart, but people type them as the plain letter.
fn without_stroke(letter: char) -> char {
    match letter {
        'Đ' => 'D',
        'Ħ' => 'H',
        'Ł' => 'L',
        'Ø' => 'O',
        _ => letter,
    }
}

/// Folds case, accents, underscores and the commonest English endings, so that `Failed` finds `fails`.
fn stem(word: &str) -> Term {
    let plain = (!word.is_ascii()).then(|| unaccented(word));
    let word = plain.as_deref().unwrap_or(word);
    let strip = |word: &'_ str, ending: &str| {
        let at = word.len().checked_sub(ending.len()).filter(|&at| at >= 3)?;
        word.as_bytes()[at..].eq_ignore_ascii_case(ending.as_bytes()).then_some(at)
    };
    let end = ["ying", "ing", "ied", "ies", "ed", "es", "e", "ys", "s", "y"]
        .iter()
        .find_map(|ending| strip(word, ending))
        .unwrap_or(word.len());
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
