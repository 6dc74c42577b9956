//! The compactions in force, each on top of the one before. Edits, redos and undos rewrite the top.

use crate::protocol::{Revision, Row};

/// Where a context starts: with the summary at this history index, if any, and then from the first kept entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Base {
    pub summary: Option<usize>,
    pub first_kept: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Soundness {
    Sound,
    /// No model's summary is behind it.
    StandIn,
    /// A model's text that may be no summary. Its originals are read once more.
    Doubtful,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    base: Base,
    soundness: Soundness,
    is_handoff: bool,
    /// The record repeats nothing that this compaction replaced.
    starts_afresh: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Lineage(Vec<Link>);

impl Lineage {
    pub(super) fn push(&mut self, base: Base, row: &Row, soundness: Soundness) {
        let revision = row.revision;
        let revised = if revision.is_some() { self.0.pop() } else { None };
        let is_handoff = row.is_handoff == Some(true) || revised.is_some_and(|link| link.is_handoff);
        let starts_afresh = is_handoff || revised.is_some_and(|link| link.starts_afresh);
        // A restored summary takes the place of its original. With no original, nothing is in force.
        if revision != Some(Revision::Undo) {
            self.0.push(Link { base, soundness, is_handoff, starts_afresh });
        } else if let Some(original) = self.0.last_mut() {
            original.base = base;
        }
    }

    pub(super) fn start_afresh(&mut self) {
        if let Some(top) = self.0.last_mut() {
            top.starts_afresh = true;
        }
    }

    pub fn top(&self) -> Option<Base> {
        self.0.last().map(|link| link.base)
    }

    /// The entry at which the record starts.
    pub fn fresh_start(&self) -> usize {
        self.0.iter().rfind(|link| link.starts_afresh).map_or(0, |link| link.base.first_kept)
    }

    pub fn is_handoff(&self) -> bool {
        self.0.last().is_some_and(|link| link.is_handoff)
    }

    /// What an undo brings back.
    pub fn beneath(&self) -> Base {
        self.0.iter().rev().nth(1).map(|link| link.base).unwrap_or_default()
    }

    pub fn is_provisional(&self) -> bool {
        self.0.last().is_some_and(|link| link.soundness != Soundness::Sound)
    }

    /// What a summary may build on: never a provisional one, nor the one that it `replaces`.
    pub fn sound(&self, replaces: bool) -> Base {
        let mut has_passed_doubtful = false;
        for link in self.0.iter().rev().skip(usize::from(replaces)) {
            match link.soundness {
                Soundness::Sound => return link.base,
                // Its originals have been read once more by now, and the model said much the same.
                Soundness::Doubtful if has_passed_doubtful => return link.base,
                Soundness::Doubtful => has_passed_doubtful = true,
                Soundness::StandIn => {}
            }
        }
        Base::default()
    }
}
