//! What the providers' answers have taught in this session, by model.

use std::collections::{HashMap, HashSet};

/// The guess at a provider's real limit, as a share of a size that it refused.
const REFUSED_SHARE: f64 = 0.6;
/// Hardly any real limit is lower, and keeping below one means constant compactions. So it must be hit twice.
const LEAST_LIKELY_LIMIT: f64 = 16_000.0;

#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    /// `accepted` is the last request that went through. `is_sure` is false if bytes or guessed sizes were at fault.
    AgentRefused {
        model: String,
        size: f64,
        accepted: f64,
        is_sure: bool,
    },
    SummaryRefused {
        model: String,
        size: f64,
        was_pis: bool,
    },
    Accepted {
        model: String,
        size: f64,
    },
    CacheMissed {
        model: String,
    },
    Compacted,
}

#[derive(Clone, Copy, Debug)]
struct Lesson {
    limit: f64,
    /// A lesson that is not firm lasts only until the next answer: the window may be right after all.
    is_firm: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Lessons {
    limits: HashMap<String, Lesson>,
    refused_small: HashSet<String>,
    missed_cache: HashSet<String>,
    pi_was_refused: bool,
}

impl Lessons {
    pub fn learn(&mut self, evidence: Evidence) {
        match evidence {
            Evidence::AgentRefused { model, size, accepted, is_sure } => {
                let is_firm = is_sure && (size >= LEAST_LIKELY_LIMIT || !self.refused_small.insert(model.clone()));
                self.lower(model, Lesson { limit: accepted.clamp(size * REFUSED_SHARE, size), is_firm });
            }
            Evidence::SummaryRefused { model, size, was_pis } => {
                self.pi_was_refused |= was_pis;
                self.lower(model, Lesson { limit: size * REFUSED_SHARE, is_firm: size >= LEAST_LIKELY_LIMIT });
            }
            Evidence::Accepted { model, size } => {
                self.limits.retain(|_, lesson| lesson.is_firm);
                if let Some(lesson) = self.limits.get_mut(&model) {
                    lesson.limit = lesson.limit.max(size);
                }
            }
            Evidence::CacheMissed { model } => drop(self.missed_cache.insert(model)),
            Evidence::Compacted => self.pi_was_refused = false,
        }
    }

    fn lower(&mut self, model: String, lesson: Lesson) {
        let known = self.limits.entry(model).or_insert(lesson);
        *known = Lesson { limit: known.limit.min(lesson.limit), is_firm: known.is_firm || lesson.is_firm };
    }

    pub fn limit(&self, model: &str) -> f64 {
        self.limits.get(model).map_or(f64::INFINITY, |lesson| lesson.limit)
    }

    pub fn is_firm(&self, model: &str) -> bool {
        self.limits.get(model).is_some_and(|lesson| lesson.is_firm)
    }

    pub fn misses_cache(&self, model: &str) -> bool {
        self.missed_cache.contains(model)
    }

    /// Pi's last attempt was refused for its size, so no other extension is supplying summaries.
    pub fn pi_was_refused(&self) -> bool {
        self.pi_was_refused
    }
}
