//! A summary as a fold over parts: how far it has read, and the request that comes next.

use super::writers::Writer;
use crate::context::Basis;
use crate::context::chunks::{self, Bookmark, MAX_PARTS};
use crate::moment::{PROMPT_TOKENS, View};
use crate::protocol::{Model, Part, Spending};
use crate::reasons::Failure;
use crate::settings::SummaryMethod;

#[derive(Clone, Debug)]
pub struct Summary {
    pub text: String,
    pub tokens: f64,
    pub model: String,
    pub spending: Spending,
}

#[derive(Debug)]
pub struct Fold {
    pub basis: Basis,
    /// The summary is to cover everything before this history index.
    pub cut: usize,
    pub instructions: Option<String>,
    pub summary: Option<Summary>,
    pub read: Bookmark,
    pub parts_done: usize,
    pub first_writer: Writer,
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
    pub next: Bookmark,
    pub parts_left: usize,
    pub since: f64,
}

impl Fold {
    pub fn new(view: &View, instructions: Option<String>) -> Self {
        Self {
            basis: view.history.basis(),
            cut: 0,
            instructions,
            summary: None,
            read: Bookmark::default(),
            parts_done: 0,
            first_writer: Writer::Cache,
            started_at: view.facts.now,
        }
    }

    pub fn next_part(&self, view: &View, part_id: u32) -> Result<(Flight, Part), Failure> {
        self.cached_part(view, part_id).map_or_else(|| self.standard_part(view, part_id), Ok)
    }

    fn cached_part(&self, view: &View, part_id: u32) -> Option<(Flight, Part)> {
        let (index, prompt) = view.cached_request().filter(|&(index, _)| self.cut <= index)?;
        let is_wanted = view.settings.summary == Some(SummaryMethod::Cached) || view.outlook().cached_is_cheaper();
        (self.first_writer == Writer::Cache && self.summary.is_none() && is_wanted).then(|| {
            let flight = Flight {
                part_id,
                writer: Writer::Cache,
                model: view.model.clone(),
                chunk_tokens: prompt,
                request_tokens: prompt,
                next: Bookmark { index, ..Bookmark::default() },
                parts_left: 1,
                since: view.facts.now,
            };
            let part = self.part(&flight);
            (flight, part)
        })
    }

    fn standard_part(&self, view: &View, part_id: u32) -> Result<(Flight, Part), Failure> {
        let (writer, model) = match &view.facts.summary_model {
            Some(model) if self.first_writer <= Writer::SummaryModel && model.key != view.model.key => {
                (Writer::SummaryModel, model)
            }
            _ => (Writer::SessionModel, view.model),
        };
        let context = &view.context_for(model);
        let room = view.fit(model).request_room();
        let previous = context.summary.filter(|_| self.summary.is_none());
        let inherited = previous.filter(|summary| summary.tokens <= room / 3.0);
        let from = Bookmark {
            summary_offset: self.read.summary_offset.or((previous.is_some() && inherited.is_none()).then_some(0.0)),
            ..self.read
        };
        let carried = PROMPT_TOKENS
            + self.summary.as_ref().map_or(0.0, |so_far| so_far.tokens)
            + inherited.map_or(0.0, |cell| cell.tokens);
        let plan = chunks::plan(context, from, self.cut, (room - carried).max(room / 8.0))
            .filter(|plan| self.parts_done + plan.len() <= MAX_PARTS)
            .ok_or_else(|| Failure::TooManyParts { model: model.key.clone() })?;
        let parts_left = plan.len();
        let chunk = plan.into_iter().next().ok_or(Failure::NothingToRead)?;
        let flight = Flight {
            part_id,
            writer,
            model: model.clone(),
            chunk_tokens: chunk.tokens,
            request_tokens: chunk.tokens + carried,
            next: chunk.next,
            parts_left,
            since: view.facts.now,
        };
        let previous_row = inherited.map(|cell| cell.index as u32);
        let part = Part { slices: chunk.slices, previous_row, ..self.part(&flight) };
        Ok((flight, part))
    }

    fn part(&self, flight: &Flight) -> Part {
        Part {
            id: flight.part_id,
            model: flight.model.key.clone(),
            cached: flight.writer == Writer::Cache,
            slices: Vec::new(),
            so_far: self.summary.as_ref().map(|summary| summary.text.clone()),
            previous_row: None,
            instructions: self.instructions.clone(),
        }
    }
}
