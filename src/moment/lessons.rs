//! What this session has taught about each model. Every lesson needs two recent sightings, yields to evidence against
//! it, and is tested again.

use std::collections::HashMap;

/// The guess at a provider's real limit, as a share of a size that it refused.
pub const REFUSED_SHARE: f64 = 0.6;
/// A lesson is tested again after this many answers, and twice as many each time that it still holds.
const FIRST_RETEST_ANSWERS: u32 = 40;
/// A sighting is recent for this many answers. Those of summaries come a whole compaction apart.
const RECENT_ANSWERS: u32 = 200;
/// Two refusals agree if the larger is at most this many times the smaller.
const AGREEMENT: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trait {
    /// It refuses requests well within its window.
    HasLimit,
    MissesCache,
    /// It answers only without the text that stands beside the summary.
    RefusesRecord,
    /// Its summaries run into the output limit.
    CutsOff,
    /// The agent's requests fail beside a summary.
    IsSerial,
    /// Something rewrites the history under each summary that is prepared.
    GoesStale,
}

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
    For(Trait),
    Against(Trait),
    TooLarge(Refusal),
    /// The agent got an answer to a request of this size.
    Accepted(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    /// One more sighting within this many answers confirms it.
    Suspected(u32),
    /// A limit that may not be one of tokens. It serves only to get the next answer.
    UntilNextAnswer,
    /// For this many more answers.
    Learnt(u32),
}

#[derive(Clone, Debug)]
struct Lesson {
    standing: Standing,
    retests: u32,
    last_refusal: Option<Refusal>,
    limit: Option<f64>,
}

/// By model.
#[derive(Clone, Debug, Default)]
pub struct Lessons(HashMap<String, HashMap<Trait, Lesson>>);

impl Refusal {
    fn is_refuted_by(&self, accepted: f64) -> bool {
        // Our sizes are not exact.
        accepted >= self.size || self.stated.is_some_and(|stated| accepted > 1.02 * stated)
    }

    /// Both point to about the same limit.
    fn agrees_with(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|refusal| refusal.stated.unwrap_or(f64::INFINITY).min(refusal.size));
        one.max(other) <= AGREEMENT * one.min(other)
    }
}

impl Lesson {
    fn suspected(last_refusal: Option<Refusal>) -> Self {
        Self { standing: Standing::Suspected(RECENT_ANSWERS), retests: 0, last_refusal, limit: None }
    }

    fn confirm(&mut self) {
        self.standing = Standing::Learnt(FIRST_RETEST_ANSWERS << self.retests.min(8));
    }

    fn refused_again(&mut self, refusal: Refusal) {
        let Refusal { size, accepted, stated, is_sure } = refusal;
        let earlier = self.last_refusal.replace(refusal.clone());
        let Some(earlier) = earlier.filter(|earlier| earlier.agrees_with(&refusal)) else { return };
        let stated = stated.or(earlier.stated).filter(|&stated| stated < size);
        let tokens = stated.unwrap_or(accepted.clamp(size * REFUSED_SHARE, size));
        self.limit = Some(self.limit.map_or(tokens, |known| known.min(tokens)));
        if stated.is_some() || (is_sure && earlier.is_sure) || matches!(self.standing, Standing::Learnt(_)) {
            self.confirm();
        } else {
            self.standing = Standing::UntilNextAnswer;
        }
    }

    /// Counts one answer. Returns false once the lesson is forgotten.
    fn age(&mut self) -> bool {
        match self.standing {
            Standing::Suspected(..=1) => return false,
            Standing::Suspected(left) => self.standing = Standing::Suspected(left - 1),
            Standing::Learnt(left @ 2..) => self.standing = Standing::Learnt(left - 1),
            Standing::Learnt(_) | Standing::UntilNextAnswer => {
                *self = Self { retests: self.retests + 1, ..Self::suspected(self.last_refusal.take()) };
            }
        }
        true
    }
}

impl Lessons {
    pub fn learn(&mut self, model: &str, evidence: Evidence) {
        let lessons = self.0.entry(model.into()).or_default();
        match evidence {
            Evidence::For(subject) => {
                lessons.entry(subject).and_modify(Lesson::confirm).or_insert(Lesson::suspected(None));
            }
            Evidence::Against(subject) => {
                lessons.remove(&subject);
            }
            Evidence::TooLarge(refusal) => match lessons.get_mut(&Trait::HasLimit) {
                Some(lesson) => lesson.refused_again(refusal),
                None => {
                    lessons.insert(Trait::HasLimit, Lesson::suspected(Some(refusal)));
                }
            },
            Evidence::Accepted(size) => {
                lessons.retain(|_, lesson| !lesson.last_refusal.as_ref().is_some_and(|one| one.is_refuted_by(size)));
                if let Some(Lesson { limit: Some(limit), .. }) = lessons.get_mut(&Trait::HasLimit) {
                    *limit = limit.max(size);
                }
                // The agent's answers are the clock for every model, since `summaryModel` gives none of its own.
                for lessons in self.0.values_mut() {
                    lessons.retain(|_, lesson| lesson.age());
                }
            }
        }
    }

    fn lesson(&self, model: &str, subject: Trait) -> Option<&Lesson> {
        self.0.get(model)?.get(&subject)
    }

    pub fn has_learnt(&self, model: &str, subject: Trait) -> bool {
        self.lesson(model, subject).is_some_and(|lesson| matches!(lesson.standing, Standing::Learnt(_)))
    }

    pub fn limit(&self, model: &str) -> f64 {
        self.lesson(model, Trait::HasLimit).and_then(|lesson| lesson.limit).unwrap_or(f64::INFINITY)
    }

    /// It refused a request, and has taken none as large since.
    pub fn has_refused(&self, model: &str) -> bool {
        self.lesson(model, Trait::HasLimit).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::{Evidence::*, *};

    #[test]
    fn a_lesson_needs_two_recent_sightings_yields_and_is_tested_again() {
        for subject in [Trait::HasLimit, Trait::MissesCache, Trait::CutsOff, Trait::IsSerial, Trait::GoesStale] {
            let refusal = Refusal { size: 50e3, accepted: 0.0, stated: None, is_sure: true };
            let seen = || vec![if subject == Trait::HasLimit { TooLarge(refusal.clone()) } else { For(subject) }];
            let against = || vec![Against(subject)];
            let answers = |count| vec![Accepted(1.0); count];
            for (why, evidence, holds) in [
                ("once", vec![seen()], false),
                ("twice", vec![seen(), answers(30), seen()], true),
                ("long apart", vec![seen(), answers(200), seen()], false),
                ("contradicted between", vec![seen(), against(), seen()], false),
                ("contradicted later", vec![seen(), seen(), against()], false),
                ("being tested", vec![seen(), seen(), answers(40)], false),
                ("confirmed", vec![seen(), seen(), answers(40), seen(), answers(60)], true),
            ] {
                let mut lessons = Lessons::default();
                evidence.concat().into_iter().for_each(|evidence| lessons.learn("p/m", evidence));
                assert_eq!(lessons.has_learnt("p/m", subject), holds, "{subject:?}, {why}");
            }
        }
    }

    #[test]
    fn two_refusals_teach_a_limit_only_if_they_agree() {
        for (first, second, limit) in [
            ((101e3, None), (37e3, None), f64::INFINITY),
            ((101e3, Some(100e3)), (38e3, Some(37e3)), f64::INFINITY),
            ((101e3, Some(32e3)), (37e3, Some(32e3)), 32e3),
            ((101e3, Some(32e3)), (37e3, None), 32e3),
            ((55e3, None), (50e3, None), 30e3),
        ] {
            let mut lessons = Lessons::default();
            for (size, stated) in [first, second] {
                lessons.learn("p/m", TooLarge(Refusal { size, accepted: 0.0, stated, is_sure: true }));
            }
            assert_eq!(lessons.limit("p/m"), limit, "{first:?} and {second:?}");
        }
    }
}
