//! What the providers' answers have taught in this session, by model. A limit needs two sightings, and is tested again.

use std::collections::{HashMap, HashSet};

/// The guess at a provider's real limit, as a share of a size that it refused.
pub const REFUSED_SHARE: f64 = 0.6;
/// A limit is tested again after this many answers, and twice as many each time that it still holds.
const FIRST_RETEST_ANSWERS: u32 = 40;

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub size: f64,
    /// The last request that went through, or 0.
    pub accepted: f64,
    /// The limit that the provider named.
    pub stated: Option<f64>,
    /// False if bytes, images or sizes that we only guessed may have been at fault.
    pub is_sure: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    Refused {
        model: String,
        refusal: Refusal,
    },
    /// The server cut two prompts in a row. `limit` is the largest that it took whole.
    Truncated {
        model: String,
        limit: f64,
    },
    Accepted {
        model: String,
        size: f64,
    },
    CacheMissed {
        model: String,
    },
    /// A summary ran into the output limit.
    CutOff {
        model: String,
    },
    /// The agent's request failed beside a summary of ours.
    Collided {
        model: String,
    },
}

#[derive(Clone, Copy, Debug, Default)]
enum Limit {
    #[default]
    None,
    /// Until the next answer.
    Passing(f64),
    Firm {
        tokens: f64,
        answers_left: u32,
    },
}

#[derive(Clone, Debug, Default)]
struct Lesson {
    /// The last refusal that no accepted request has contradicted.
    sighting: Option<Refusal>,
    limit: Limit,
    retests: u32,
    misses_cache: bool,
    cuts_off: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Lessons {
    by_model: HashMap<String, Lesson>,
    serial_providers: HashSet<String>,
}

pub fn provider(model: &str) -> &str {
    model.split_once('/').map_or(model, |(provider, _)| provider)
}

impl Lesson {
    fn tokens(&self) -> f64 {
        match self.limit {
            Limit::None => f64::INFINITY,
            Limit::Passing(tokens) | Limit::Firm { tokens, .. } => tokens,
        }
    }

    fn settle_on(&mut self, tokens: f64) {
        let answers_left = FIRST_RETEST_ANSWERS << self.retests.min(8);
        self.limit = Limit::Firm { tokens: tokens.min(self.tokens()), answers_left };
    }

    fn refused(&mut self, refusal: Refusal) {
        let Refusal { size, accepted, stated, is_sure } = refusal;
        let Some(earlier) = self.sighting.replace(refusal) else { return };
        let stated = stated.or(earlier.stated).filter(|&stated| stated < size);
        let tokens = stated.unwrap_or(accepted.clamp(size * REFUSED_SHARE, size));
        if stated.is_some() || (is_sure && earlier.is_sure) || matches!(self.limit, Limit::Firm { .. }) {
            self.settle_on(tokens);
        } else {
            self.limit = Limit::Passing(tokens.min(self.tokens()));
        }
    }

    fn accepted(&mut self, size: f64) {
        self.sighting.take_if(|refusal| size >= refusal.size);
        self.limit = match self.limit {
            Limit::None | Limit::Passing(_) => Limit::None,
            // The sighting stays, so one more refusal brings the limit back.
            Limit::Firm { answers_left: 0, .. } => {
                self.retests += 1;
                Limit::None
            }
            Limit::Firm { tokens, answers_left } => {
                Limit::Firm { tokens: tokens.max(size), answers_left: answers_left - 1 }
            }
        };
    }
}

impl Lessons {
    pub fn learn(&mut self, evidence: Evidence) {
        match evidence {
            Evidence::Refused { model, refusal } => self.by_model.entry(model).or_default().refused(refusal),
            Evidence::Truncated { model, limit } => self.by_model.entry(model).or_default().settle_on(limit),
            Evidence::Accepted { model, size } => {
                if let Some(lesson) = self.by_model.get_mut(&model) {
                    lesson.accepted(size);
                }
            }
            Evidence::CacheMissed { model } => self.by_model.entry(model).or_default().misses_cache = true,
            Evidence::CutOff { model } => self.by_model.entry(model).or_default().cuts_off = true,
            Evidence::Collided { model } => drop(self.serial_providers.insert(provider(&model).into())),
        }
    }

    pub fn limit(&self, model: &str) -> f64 {
        self.by_model.get(model).map_or(f64::INFINITY, Lesson::tokens)
    }

    /// It refused a request, and has taken none as large since.
    pub fn has_refused(&self, model: &str) -> bool {
        self.by_model.get(model).is_some_and(|lesson| lesson.sighting.is_some())
    }

    pub fn is_firm(&self, model: &str) -> bool {
        self.by_model.get(model).is_some_and(|lesson| matches!(lesson.limit, Limit::Firm { .. }))
    }

    pub fn misses_cache(&self, model: &str) -> bool {
        self.by_model.get(model).is_some_and(|lesson| lesson.misses_cache)
    }

    pub fn cuts_off(&self, model: &str) -> bool {
        self.by_model.get(model).is_some_and(|lesson| lesson.cuts_off)
    }

    pub fn is_serial(&self, model: &str) -> bool {
        self.serial_providers.contains(provider(model))
    }
}
