//! A summary as a fold over parts: how far it has read, and the request that comes next.

use super::writer::{self, CacheUse, Try, Writer};
use crate::context::chunks::{self, Bookmark, MAX_PARTS};
use crate::context::{Base, Basis, Context, PROMPT_TOKENS};
use crate::economy::Prices;
use crate::moment::{Goal, Trait, View};
use crate::protocol::{Fault, Instant, Model, Part, Spending, Trigger};
use crate::reasons::Failure;

/// The length to ask for once a summary has been cut off, as a share of the window and at most.
const STATED_WORDS_SHARE: f64 = 0.02;
const MOST_STATED_WORDS: f64 = 600.0;

/// A summary with no model takes at most this, and a tenth of the threshold or window.
const MOST_INSTANT_TOKENS: f64 = 5000.0;

/// What makes two summaries of the same history differ.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub instructions: Option<String>,
    /// It takes the place of the summary in force, so it must not build on that.
    pub replaces: bool,
    /// It is all that will be left, so it may be as long as it needs.
    pub is_handoff: bool,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub text: String,
    pub tokens: f64,
    pub model: String,
    pub writer: Writer,
    pub spending: Spending,
    /// Only the ends of some message were read.
    pub is_clipped: bool,
    /// Why no model wrote it, if one was meant to.
    pub stands_in: Option<Failure>,
    /// Why the model's text may be no summary.
    pub doubt: Option<Fault>,
}

#[derive(Debug)]
pub struct Fold {
    pub basis: Basis,
    /// The summary is to cover everything before this history index.
    pub cut: usize,
    /// A cached request repeats all that was sent, which may go past the cut.
    pub repeated_end: usize,
    pub spec: Spec,
    pub summary: Option<Summary>,
    pub read: Bookmark,
    pub parts_done: usize,
    pub started_at: f64,
}

/// The request that is under way.
#[derive(Debug)]
pub struct Flight {
    pub part_id: u32,
    pub writer: Writer,
    pub model: Model,
    pub chunk_tokens: f64,
    pub request_tokens: f64,
    pub states_length: bool,
    pub next: Bookmark,
    pub parts_left: usize,
    pub since: f64,
}

impl Spec {
    /// Any threshold can use a summary of this kind.
    pub const PLAIN: Self = Self { instructions: None, replaces: false, is_handoff: false };

    pub fn of(goal: &Goal) -> Self {
        Self {
            instructions: goal.instructions.clone(),
            replaces: goal.revision.is_some(),
            is_handoff: goal.trigger == Trigger::Handoff,
        }
    }
}

impl Summary {
    /// The user vouches for it, whoever wrote the draft.
    pub fn reviewed(self, text: String) -> Self {
        Self { text, stands_in: None, doubt: None, ..self }
    }

    /// The model that wrote it, if one did.
    pub fn author(&self) -> Option<&str> {
        (self.writer != Writer::NoModel || self.doubt.is_some()).then_some(&self.model)
    }
}

impl Flight {
    /// What it costs if it is aborted. A provider bills the prompt, and may not say so by then.
    pub fn estimate(&self) -> Spending {
        let prices = Prices::of(&self.model);
        let tokens = self.request_tokens.round();
        let rates = prices.at(tokens);
        match self.writer {
            _ if prices.are_typical || self.model.is_local => Spending::default(),
            Writer::Cache => Spending {
                cache_read: tokens,
                cache_read_cost: tokens * rates.read,
                cost: tokens * rates.read,
                ..Spending::default()
            },
            _ => Spending {
                input: tokens,
                input_cost: tokens * rates.input,
                cost: tokens * rates.input,
                ..Spending::default()
            },
        }
    }

    /// One that covers everything before `index` by itself.
    fn whole(view: &View, part_id: u32, writer: Writer, index: usize, tokens: f64) -> Self {
        Self {
            part_id,
            writer,
            model: view.model.clone(),
            chunk_tokens: tokens,
            request_tokens: tokens,
            states_length: false,
            next: Bookmark { index, ..Bookmark::default() },
            parts_left: 1,
            since: view.facts.now,
        }
    }
}

impl Fold {
    pub fn new(view: &View, spec: Spec) -> Self {
        Self {
            basis: view.history.basis(),
            cut: 0,
            repeated_end: 0,
            spec,
            summary: None,
            read: Bookmark::default(),
            parts_done: 0,
            started_at: view.facts.now,
        }
    }

    pub fn read_end(&self) -> usize {
        self.cut.max(self.repeated_end)
    }

    fn base(&self, view: &View) -> Base {
        view.history.lineage().sound(self.spec.replaces)
    }

    /// What it reads: the last sound summary, and the messages since.
    pub fn source(&self, view: &View, model: &Model) -> Context {
        let mut context = view.context_from(self.base(view), model);
        context.clip_giants(view.model.window);
        context
    }

    /// The model is done, but its text must not stand alone.
    pub fn needs_instant_appended(&self) -> bool {
        self.read.has_reached(self.cut)
            && self.summary.as_ref().is_some_and(|text| text.doubt.is_some() && text.writer != Writer::NoModel)
    }

    pub fn next_part(
        &self,
        view: &View,
        part_id: u32,
        writer: Writer,
        tried: &[Try],
    ) -> Result<(Flight, Part), Failure> {
        match (writer, view.cached_request()) {
            (Writer::NoModel, _) => Ok(self.instant_part(view, part_id)),
            (Writer::Cache, Some((index, prompt))) => {
                let flight = Flight::whole(view, part_id, writer, index, prompt);
                let part = self.part(view, &flight);
                Ok((flight, part))
            }
            _ => self.standard_part(view, part_id, writer, tried),
        }
    }

    fn instant_part(&self, view: &View, part_id: u32) -> (Flight, Part) {
        let base = self.base(view);
        let flight = Flight::whole(view, part_id, Writer::NoModel, self.cut, 0.0);
        let replaced = if self.spec.replaces {
            self.source(view, view.model).replaced(self.cut)
        } else {
            view.context.replaced(self.cut)
        };
        let room = replaced - self.summary.as_ref().map_or(0.0, |doubtful| doubtful.tokens);
        let max_tokens = MOST_INSTANT_TOKENS.min(view.working_size(view.model) / 10.0).min(room / 2.0);
        let instant = Some(Instant { cut_row: self.cut as u32, max_tokens });
        let part = Part { instant, previous_row: base.summary.map(|index| index as u32), ..self.part(view, &flight) };
        (flight, part)
    }

    pub fn can_use_cache(&self, view: &View, wish: CacheUse) -> bool {
        let covers_cut = view.cached_request().is_some_and(|(index, _)| self.cut <= index);
        let is_wanted = || wish == CacheUse::AtAnyCost || view.outlook().cached_is_cheaper();
        // The cached request shows whatever stands as the summary now, and cannot change its effort.
        let will_do = self.base(view).summary == view.history.compaction() && !view.has_learnt(Trait::CutsOff);
        covers_cut && self.summary.is_none() && will_do && is_wanted()
    }

    fn standard_part(
        &self,
        view: &View,
        part_id: u32,
        writer: Writer,
        tried: &[Try],
    ) -> Result<(Flight, Part), Failure> {
        let model = if writer == Writer::SummaryModel { view.other_writer().unwrap_or(view.model) } else { view.model };
        let context = &self.source(view, model);
        let room = view.fit(model).request_room().min(writer::max_request(writer, tried));
        let previous = if self.summary.is_none() { context.summary } else { None };
        let inherited = previous.filter(|summary| summary.tokens <= room / 3.0);
        let from = Bookmark {
            summary_offset: self.read.summary_offset.or((previous.is_some() && inherited.is_none()).then_some(0.0)),
            ..self.read
        };
        let fixed = PROMPT_TOKENS
            + self.summary.as_ref().map_or(0.0, |so_far| so_far.tokens)
            + inherited.map_or(0.0, |cell| cell.tokens);
        let plan = chunks::plan(context, from, self.cut, (room - fixed).max(room / 8.0))
            .filter(|plan| self.parts_done + plan.len() <= MAX_PARTS)
            .ok_or_else(|| Failure::TooManyParts { model: model.key.clone() })?;
        let parts_left = plan.len();
        let chunk = plan.into_iter().next().ok_or(Failure::NothingToRead)?;
        let flight = Flight {
            part_id,
            writer,
            model: model.clone(),
            chunk_tokens: chunk.tokens,
            request_tokens: chunk.tokens + fixed,
            states_length: view.lessons.has_learnt(&model.key, Trait::CutsOff)
                || tried.iter().any(|earlier| earlier.writer == writer && earlier.is_cut_off()),
            next: chunk.next,
            parts_left,
            since: view.facts.now,
        };
        let previous_row = inherited.map(|cell| cell.index as u32);
        let part = Part { slices: chunk.slices, previous_row, ..self.part(view, &flight) };
        Ok((flight, part))
    }

    fn part(&self, view: &View, flight: &Flight) -> Part {
        let words = (view.model.window * STATED_WORDS_SHARE / 10.0).round() * 10.0;
        Part {
            id: flight.part_id,
            model: flight.model.key.clone(),
            is_for_pi: false,
            is_typed: false,
            is_handoff: self.spec.is_handoff,
            cached: flight.writer == Writer::Cache,
            cut_row: self.cut.max(flight.next.index) as u32,
            slices: Vec::new(),
            so_far: self.summary.as_ref().map(|summary| summary.text.clone()),
            previous_row: None,
            instructions: self.spec.instructions.clone(),
            max_words: flight.states_length.then(|| words.min(MOST_STATED_WORDS)),
            instant: None,
        }
    }
}
