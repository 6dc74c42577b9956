//! Short forms for the folders that many steps name: `…/app` for `/home/someone/work/app`.
//!
//! A shell would expand a variable, if a model copied one. This form only fails.

use crate::past::names::each_word;
use rustc_hash::FxHashMap;

const MOST_FOLDERS: usize = 4;
/// A short form must save this much to be worth the reader's trouble.
const LEAST_SAVED_BYTES: usize = 300;
const ELLIPSIS: &str = "…";
/// A short form keeps whole names until it is this long, since many folders are called `src` or `test`.
const LEAST_NAME_BYTES: usize = 7;

/// Each folder with its short form, the longest first.
pub struct Folders(Vec<(String, String)>);

impl Folders {
    pub fn of(texts: &[String]) -> Self {
        let mut paths: Vec<&str> = Vec::new();
        for text in texts {
            each_word(text, |_, run| paths.extend((run.contains('/') && !run.starts_with("//")).then_some(run)));
        }
        let mut folders = Self(Vec::new());
        while folders.0.len() < MOST_FOLDERS
            && let Some(best) = folders.next_best(&paths)
        {
            folders.0.push(best);
            folders.0.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
        }
        folders
    }

    fn next_best(&self, paths: &[&str]) -> Option<(String, String)> {
        let mut savings: FxHashMap<&str, usize> = FxHashMap::default();
        for path in paths {
            let saved_already =
                self.0.iter().find(|(folder, _)| lies_in(path, folder)).map_or(0, |(folder, _)| saved_by(folder));
            let is_folder = !path.rsplit('/').next().unwrap_or_default().contains('.') && !path.ends_with('/');
            for end in path.match_indices('/').map(|(at, _)| at).chain(is_folder.then_some(path.len())) {
                *savings.entry(&path[..end]).or_default() += saved_by(&path[..end]).saturating_sub(saved_already);
            }
        }
        let is_distinct = |folder: &str| self.0.iter().all(|(other, _)| ending(other) != ending(folder));
        let worthwhile =
            savings.into_iter().filter(|&(folder, saved)| saved >= LEAST_SAVED_BYTES && is_distinct(folder));
        let (folder, _) = worthwhile.max_by_key(|&(folder, saved)| (saved, folder))?;
        Some((folder.to_owned(), format!("{ELLIPSIS}/{}", ending(folder))))
    }

    pub fn shortened(&self, text: &str) -> String {
        let mut short = String::new();
        let mut end = 0;
        each_word(text, |at, run| {
            if let Some((folder, form)) = self.0.iter().find(|(folder, _)| lies_in(run, folder)) {
                short.extend([&text[end..at], form]);
                end = at + folder.len();
            }
        });
        short + &text[end..]
    }

    pub fn legend(&self) -> String {
        self.0.iter().rev().map(|(folder, form)| format!("{form} is short for {folder}\n")).collect()
    }
}

fn lies_in(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn ending(path: &str) -> &str {
    let start = path.rmatch_indices('/').map(|(at, _)| at + 1).find(|at| path.len() - at >= LEAST_NAME_BYTES);
    &path[start.unwrap_or(0)..]
}

fn saved_by(folder: &str) -> usize {
    folder.len().saturating_sub(ending(folder).len() + ELLIPSIS.len() + 1)
}
