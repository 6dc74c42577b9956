//! Lets a text that comes again and again, such as a prompt template, stand once.
//!
//! The newest copy stays, since old lines are the first to give way. Earlier ones refer to it by a number.

use super::lines::{Kind, Line, Standing};
use crate::text::{head, tail};
use rustc_hash::FxHashMap;

/// A shorter passage is hardly longer than the reference to it.
const LEAST_BYTES: usize = 80;
/// Two texts may share a few lines by chance, as stack traces do. So a shorter passage must be a third of its message.
const SURE_BYTES: usize = 400;

/// So much stays of both ends of a passage, to show which part of the other text is meant.
const END_BYTES: usize = 20;

/// The sentences of the newer lines.
#[derive(Default)]
struct Newer {
    /// Each with the position of its line, newest line first.
    sentences: Vec<(String, usize)>,
    /// Where each sentence first stands in that list.
    places: FxHashMap<String, usize>,
}

impl Newer {
    fn add(&mut self, sentences: &[&str], position: usize) {
        for sentence in sentences {
            self.places.entry(sentence.trim().to_owned()).or_insert(self.sentences.len());
            self.sentences.push((sentence.trim().to_owned(), position));
        }
    }

    /// The line that holds the first of `sentences`, and how many of them it holds in a row.
    fn holder_of(&self, sentences: &[&str]) -> Option<(usize, usize)> {
        let theirs = &self.sentences[*self.places.get(sentences.first()?.trim())?..];
        let holder = theirs[0].1;
        let pairs = sentences.iter().zip(theirs);
        Some((holder, pairs.take_while(|(own, (other, position))| *position == holder && own.trim() == other).count()))
    }
}

/// Folds the repeats among the shown lines of one kind.
pub fn fold(lines: &mut [Line], kind: Kind) {
    let mut newer = Newer::default();
    let mut labels = lines.iter().filter(|line| line.label.is_some()).count();
    for position in (0..lines.len()).rev() {
        if lines[position].kind != kind || !lines[position].is_shown() {
            continue;
        }
        let text = std::mem::take(&mut lines[position].text);
        let may_fold = lines[position].standing != Standing::Task;
        let least_bytes = (text.len() / 3).clamp(LEAST_BYTES, SURE_BYTES);
        let sentences: Vec<&str> = sentences(&text).collect();
        let mut folded = String::new();
        let mut rest = &sentences[..];
        while !rest.is_empty() {
            let found = newer.holder_of(rest);
            let (passage, after) = rest.split_at(found.map_or(1, |(_, count)| count));
            let passage = passage.concat();
            match found {
                Some((holder, _)) if may_fold && passage.len() >= least_bytes => {
                    let label = *lines[holder].label.get_or_insert_with(|| {
                        labels += 1;
                        labels
                    });
                    folded += &reference(&passage, label, passage.trim() == lines[holder].text.trim());
                }
                _ => folded += &passage,
            }
            rest = after;
        }
        newer.add(&sentences, position);
        lines[position].text = folded;
    }
}

fn reference(passage: &str, label: usize, is_whole_text: bool) -> String {
    let (words, space) = passage.split_at(passage.trim_end().len());
    if is_whole_text {
        return format!("[… as in text {label} below …]{space}");
    }
    let start = head(words, END_BYTES);
    let start = start.rsplit_once(char::is_whitespace).map_or(start, |(whole_words, _)| whole_words);
    let end = tail(words, END_BYTES);
    let end = end.split_once(char::is_whitespace).map_or(end, |(_, whole_words)| whole_words);
    format!("{start} [… as in text {label} below …] {end}{space}")
}

/// Each ends with its full stop or its line, and the white space after that.
fn sentences(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_end = |&(at, mark): &(usize, &str)| mark != "." || text[at + 1..].starts_with(' ');
        let end = text.match_indices(['\n', '.', '。']).find(is_end).map_or(text.len(), |(at, mark)| at + mark.len());
        let (sentence, rest) = text.split_at(text.len() - text[end..].trim_start().len());
        text = rest;
        (!sentence.is_empty()).then_some(sentence)
    })
}
