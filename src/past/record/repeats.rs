//! Lets a text that comes again and again, such as a prompt template, stand once.
//!
//! The newest copy stays, since old lines are the first to give way. Earlier ones refer to it by a number.

use super::lines::{Kind, Line, Standing};
use rustc_hash::FxHashMap;

/// A shorter passage is hardly longer than the reference to it.
const LEAST_BYTES: usize = 80;
/// Two texts may share a few lines by chance, as stack traces do. So a shorter passage must be a third of its message.
const SURE_BYTES: usize = 400;

/// Folds the repeats among the shown lines of one kind.
pub fn fold(lines: &mut [Line], kind: Kind) {
    let mut holders: FxHashMap<String, usize> = FxHashMap::default();
    let mut labels = lines.iter().filter(|line| line.label.is_some()).count();
    for position in (0..lines.len()).rev() {
        if lines[position].kind != kind || !lines[position].is_shown() {
            continue;
        }
        let text = std::mem::take(&mut lines[position].text);
        let may_fold = lines[position].standing != Standing::Task;
        let holder_of = |sentence: &str| if may_fold { holders.get(sentence.trim()).copied() } else { None };
        let sentences: Vec<(&str, Option<usize>)> = sentences(&text).map(|one| (one, holder_of(one))).collect();
        let mut folded = String::new();
        for passage in sentences.chunk_by(|a, b| a.1.is_some() == b.1.is_some()) {
            let whole: String = passage.iter().map(|(sentence, _)| *sentence).collect();
            match passage.iter().max_by_key(|(sentence, _)| sentence.len()) {
                Some(&(_, Some(holder))) if whole.len() >= (text.len() / 3).clamp(LEAST_BYTES, SURE_BYTES) => {
                    let label = *lines[holder].label.get_or_insert_with(|| {
                        labels += 1;
                        labels
                    });
                    folded += &format!("[… as in text {label} below …]{}", &whole[whole.trim_end().len()..]);
                }
                _ => folded += &whole,
            }
        }
        for (sentence, _) in sentences {
            holders.entry(sentence.trim().to_owned()).or_insert(position);
        }
        lines[position].text = folded;
    }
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
