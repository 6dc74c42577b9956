//! What fits a model, and what its provider's refusals have taught about that.

use super::{Arbiter, Moment};
use crate::context::{Context, chunks, cut};
use crate::protocol::{Ending, Model, Notice};
use crate::text::short;
use std::collections::{HashMap, HashSet};

/// Pi takes this margin off the window before it grants any output.
const PI_MARGIN: f64 = 4096.0;
const LEAST_OUTPUT: f64 = 1024.0;
const AMPLE_OUTPUT: f64 = 8192.0;
/// The instructions in a summary request.
pub const PROMPT_TOKENS: f64 = 900.0;
/// Our sizes are measured, but not exact.
const SAFETY_SHARE: f64 = 0.9;
/// The guess at a provider's real limit, as a share of a size that it refused.
const REFUSED_SHARE: f64 = 0.6;
/// Hardly any real limit is lower, and keeping below one means constant compactions. So it must be hit twice.
const LEAST_LIKELY_LIMIT: f64 = 16_000.0;
/// Each rescue shrinks the context, and four cover a declared window eight times too large.
const MAX_RESCUES_IN_A_ROW: u32 = 4;

#[derive(Clone, Copy, Debug)]
struct Lesson {
    limit: f64,
    /// A lesson that is not firm lasts only until the next answer: the window may be right after all.
    is_firm: bool,
}

/// By model, for this session.
#[derive(Debug, Default)]
pub struct Lessons {
    limits: HashMap<String, Lesson>,
    refused_small: HashSet<String>,
    pub missed_cache: HashSet<String>,
    /// Pi's last attempt was refused for its size, so no other extension is supplying summaries.
    pub pi_was_refused: bool,
}

/// The provider's refusal of the agent's own request.
#[derive(Debug, Default)]
pub struct Refusal {
    pub is_open: bool,
    pub rescues: u32,
    /// The size of the summary request that Pi is making by itself.
    pub pi_request: f64,
}

impl Lessons {
    fn limit(&self, model: &Model) -> f64 {
        self.limits.get(&model.key).map_or(f64::INFINITY, |lesson| lesson.limit)
    }

    pub fn window(&self, model: &Model) -> f64 {
        model.window.min(self.limit(model))
    }

    /// The largest context on which the agent can still work.
    pub fn ceiling(&self, model: &Model) -> f64 {
        let headroom = model.reserve.min(model.window / 4.0).max(PI_MARGIN + LEAST_OUTPUT).min(model.window / 2.0);
        (model.window - headroom).min(self.limit(model) * SAFETY_SHARE)
    }

    /// The largest summary request that we would send.
    pub fn request_room(&self, model: &Model) -> f64 {
        let room = (model.window - PI_MARGIN - AMPLE_OUTPUT.min(model.window / 5.0)).max(model.window / 4.0);
        room.min(self.limit(model)) * SAFETY_SHARE
    }

    pub fn might_accept(&self, model: &Model, request: f64) -> bool {
        request <= (model.window - PI_MARGIN - LEAST_OUTPUT).min(self.limit(model))
    }

    pub fn learn_from_summary(&mut self, model: &Model, refused: f64) {
        self.learn(model, Lesson { limit: refused * REFUSED_SHARE, is_firm: refused >= LEAST_LIKELY_LIMIT });
    }

    fn learn(&mut self, model: &Model, lesson: Lesson) {
        let known = self.limits.entry(model.key.clone()).or_insert(lesson);
        *known = Lesson { limit: known.limit.min(lesson.limit), is_firm: known.is_firm || lesson.is_firm };
    }
}

/// The larger of the summary requests that Pi would make for `cut`.
pub fn pi_request_tokens(context: &Context, cut: usize, unsplit: bool) -> f64 {
    let split = cut::turn_start(context, cut).filter(|_| !unsplit).unwrap_or(cut);
    let history = context.summary_tokens() + chunks::digest_tokens(context, 0, split);
    PROMPT_TOKENS + history.max(chunks::digest_tokens(context, split, cut))
}

impl Arbiter {
    pub(super) fn note_ending(&mut self, now: &mut Moment, ending: Ending, size: f64) {
        let model = &now.facts.model;
        self.refusal.is_open = match ending {
            Ending::TooLarge | Ending::TooHeavy => true,
            Ending::Starved => size > self.lessons.ceiling(model),
            Ending::Complete | Ending::Failed | Ending::Aborted => false,
        };
        if matches!(ending, Ending::TooLarge | Ending::TooHeavy) {
            self.learn_from_refusal(now, ending == Ending::TooLarge);
        } else if ending == Ending::Complete {
            self.refusal.rescues = 0;
            self.lessons.limits.retain(|_, lesson| lesson.is_firm);
            if let Some(lesson) = self.lessons.limits.get_mut(&model.key) {
                lesson.limit = lesson.limit.max(now.context.size);
            }
        }
    }

    fn learn_from_refusal(&mut self, now: &mut Moment, is_about_tokens: bool) {
        let model = &now.facts.model;
        let refused = now.context.size.max(now.context.size_by_rows());
        if refused > self.lessons.ceiling(model) {
            return;
        }
        let accepted = self.history.unedited_reply().filter(|(_, reply)| reply.model == model.key);
        let limit = accepted.map_or(0.0, |(_, reply)| reply.prompt).clamp(refused * REFUSED_SHARE, refused);
        let unmeasured = now.context.cells.iter().filter(|cell| !self.history.entries()[cell.index].is_measured());
        let is_known = is_about_tokens && unmeasured.map(|cell| cell.tokens).sum::<f64>() < refused / 2.0;
        let is_firm =
            is_known && (refused >= LEAST_LIKELY_LIMIT || !self.lessons.refused_small.insert(model.key.clone()));
        self.lessons.learn(model, Lesson { limit, is_firm });
        if is_firm && self.may_rescue(now) && self.is_news(&format!("refused {}", model.key)) {
            now.notify(Notice::warning(format!(
                "{} refused about {} tokens, though it declares a window of {}. \
                 This session will stay below what it accepts. Check its contextWindow in models.json.",
                model.key,
                short(refused),
                short(model.window)
            )));
        }
    }

    pub(super) fn fits_now(&self, model: &Model) -> bool {
        self.context_for(model).size <= self.lessons.ceiling(model)
    }

    pub(super) fn may_rescue(&self, now: &Moment) -> bool {
        self.settings.rescue && now.facts.compaction_enabled
    }

    pub(super) fn owes_retry(&self, now: &Moment) -> bool {
        self.refusal.is_open
            && self.may_rescue(now)
            && self.refusal.rescues < MAX_RESCUES_IN_A_ROW
            && self.backoff.allows_attempt()
    }

    /// Whether a context of `size` is too large in a way that Pi will not fix: it sees no need, or nothing to cut.
    pub(super) fn is_stranded(&self, now: &Moment, size: f64) -> bool {
        let model = &now.facts.model;
        let pi_is_unaware = self.lessons.limit(model).is_finite() && size <= model.pi_trigger();
        self.may_rescue(now)
            && size > self.lessons.ceiling(model)
            && (pi_is_unaware || cut::by_pi(&now.context, model.keep_recent).is_none())
    }
}
