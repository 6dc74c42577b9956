//! The one summary being written: a fold over chunks that can pause after a failure and be extended.

use super::fit::PROMPT_TOKENS;
use super::{Arbiter, Moment};
use crate::context::Basis;
use crate::context::chunks::{self, Bookmark, MAX_PARTS};
use crate::economy::policy::USUAL_CACHE_LIFETIME_MS;
use crate::limits::Limit;
use crate::protocol::{Action, Facts, Model, Part, Spending, SummaryEnding};
use crate::settings::SummaryMethod;
use crate::summary::judge::{self, Fault};

/// A request that keeps its connection alive but never ends is given up after this long, or four silences.
const LEAST_PATIENCE_MS: f64 = 15.0 * 60_000.0;
/// A refusal of a chunk this small is not about its size.
const LEAST_CHUNK_TOKENS: f64 = 500.0;

/// Who writes a part. Each falls back to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Writer {
    Cache,
    SummaryModel,
    SessionModel,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub text: String,
    pub tokens: f64,
    pub model: String,
    pub spending: Spending,
}

#[derive(Debug)]
struct Flight {
    part_id: u32,
    writer: Writer,
    model: Model,
    chunk_tokens: f64,
    request_tokens: f64,
    next: Bookmark,
    parts_left: usize,
    since: f64,
}

#[derive(Debug)]
pub struct Job {
    basis: Basis,
    /// The summary covers everything before this history index.
    pub cut: usize,
    pub instructions: Option<String>,
    pub summary: Option<Summary>,
    /// Prepared during a pause, for a user who returns after this time.
    pub cache_expires_at: Option<f64>,
    read: Bookmark,
    parts_done: usize,
    first_writer: Writer,
    flight: Option<Flight>,
    started_at: f64,
}

pub struct Answer {
    pub model: String,
    pub ending: SummaryEnding,
    pub text: String,
    pub spending: Spending,
}

impl Job {
    pub fn is_running(&self) -> bool {
        self.flight.is_some()
    }

    pub fn ready(&self) -> Option<&Summary> {
        self.summary.as_ref().filter(|_| self.read.has_reached(self.cut))
    }

    /// `part 2 of 5`, when there are several.
    pub fn progress(&self) -> Option<String> {
        let parts = self.parts_done + self.flight.as_ref()?.parts_left;
        (parts > 1).then(|| format!("part {} of {parts}", self.parts_done + 1))
    }
}

impl Arbiter {
    /// Starts the job, or carries on with a resting one, until it covers `cut`.
    pub(super) fn summarize(&mut self, now: &mut Moment, cut: usize, instructions: Option<String>) {
        let basis = self.history.basis();
        let job = self.job.get_or_insert_with(|| Job {
            basis,
            cut,
            instructions,
            summary: None,
            cache_expires_at: None,
            read: Bookmark::default(),
            parts_done: 0,
            first_writer: Writer::Cache,
            flight: None,
            started_at: 0.0,
        });
        if job.ready().is_some() {
            job.parts_done = 0;
        }
        (job.basis, job.cut, job.started_at) = (basis, job.cut.max(cut), now.facts.now);
        self.send_part(now);
    }

    fn send_part(&mut self, now: &mut Moment) {
        let Some(mut job) = self.job.take() else { return };
        let part_id = self.next_id();
        let planned =
            self.cached_part(now, &job, part_id).map(Ok).unwrap_or_else(|| self.standard_part(now, &job, part_id));
        match planned {
            Ok((flight, part)) => {
                job.cut = job.cut.max(flight.next.index);
                job.flight = Some(flight);
                now.actions.push(Action::Summarize { part });
                self.job = Some(job);
            }
            Err(why) => {
                self.job = Some(job);
                self.job_failed(why);
            }
        }
    }

    pub(super) fn may_use_cache(&self, model: &Model) -> bool {
        let is_auto = || matches!(self.settings.limits.for_model(model), Some((Limit::Auto, _)));
        self.settings.summary.map_or_else(is_auto, |method| method == SummaryMethod::Cached)
            && !self.lessons.missed_cache.contains(&model.key)
    }

    /// The index of the reply whose request is still cached and could carry a summary instruction.
    pub(super) fn cached_request(&self, now: &Moment) -> Option<(usize, f64)> {
        let model = &now.facts.model;
        let (index, reply) = self.history.unedited_reply().filter(|(_, reply)| reply.model == model.key)?;
        let lifetime = model.cache_lifetime_ms.unwrap_or(USUAL_CACHE_LIFETIME_MS);
        let is_warm = now.facts.now < self.history.cache_touched_at()? + lifetime;
        let has_room = reply.prompt <= self.lessons.ceiling(model);
        (now.facts.can_repeat_request && self.may_use_cache(model) && is_warm && has_room)
            .then_some((index, reply.prompt))
    }

    fn cached_part(&self, now: &Moment, job: &Job, part_id: u32) -> Option<(Flight, Part)> {
        let (index, prompt) = self.cached_request(now).filter(|&(index, _)| job.cut <= index)?;
        let is_wanted = self.settings.summary == Some(SummaryMethod::Cached) || self.outlook(now).cached_is_cheaper();
        (job.first_writer == Writer::Cache && job.summary.is_none() && is_wanted).then(|| {
            let flight = Flight {
                part_id,
                writer: Writer::Cache,
                model: now.facts.model.clone(),
                chunk_tokens: prompt,
                request_tokens: prompt,
                next: Bookmark { index, ..Bookmark::default() },
                parts_left: 1,
                since: now.facts.now,
            };
            let part = flight.part(job);
            (flight, part)
        })
    }

    fn standard_part(&self, now: &Moment, job: &Job, part_id: u32) -> Result<(Flight, Part), String> {
        let (writer, model) = match &now.facts.summary_model {
            Some(model) if job.first_writer <= Writer::SummaryModel && model.key != now.facts.model.key => {
                (Writer::SummaryModel, model)
            }
            _ => (Writer::SessionModel, &now.facts.model),
        };
        let context = &self.context_for(model);
        let room = self.lessons.request_room(model);
        let previous = context.summary.filter(|_| job.summary.is_none());
        let inherited = previous.filter(|summary| summary.tokens <= room / 3.0);
        let from = Bookmark {
            summary_offset: job.read.summary_offset.or((previous.is_some() && inherited.is_none()).then_some(0.0)),
            ..job.read
        };
        let carried = PROMPT_TOKENS
            + job.summary.as_ref().map_or(0.0, |so_far| so_far.tokens)
            + inherited.map_or(0.0, |cell| cell.tokens);
        let plan = chunks::plan(context, from, job.cut, (room - carried).max(room / 8.0));
        let mut plan = plan.filter(|plan| job.parts_done + plan.len() <= MAX_PARTS).ok_or_else(|| {
            format!(
                "summarizing this history on {} would take more than {MAX_PARTS} requests. \
                 Switch to a model with a larger window and run /compact, or start a /new session",
                model.key
            )
        })?;
        let parts_left = plan.len();
        let chunk = plan.drain(..).next().ok_or("there was nothing to summarize")?;
        let flight = Flight {
            part_id,
            writer,
            model: model.clone(),
            chunk_tokens: chunk.tokens,
            request_tokens: chunk.tokens + carried,
            next: chunk.next,
            parts_left,
            since: now.facts.now,
        };
        let part =
            Part { slices: chunk.slices, previous_row: inherited.map(|cell| cell.index as u32), ..flight.part(job) };
        Ok((flight, part))
    }

    pub(super) fn part_returned(&mut self, now: &mut Moment, part_id: u32, answer: Answer) {
        let flight = self.job.as_mut().and_then(|job| job.flight.take_if(|flight| flight.part_id == part_id));
        let (Some(flight), Some(job)) = (flight, self.job.as_mut()) else {
            return self.write_off(now, answer.model, answer.spending);
        };
        if flight.writer == Writer::Cache && answer.spending.cache_read < answer.spending.prompt() / 2.0 {
            self.lessons.missed_cache.insert(flight.model.key.clone());
        }
        let is_last = flight.next.has_reached(job.cut);
        let stands_for = now.context.replaced(job.cut).min(if is_last { f64::INFINITY } else { flight.request_tokens });
        match accept(&answer, now.context.ratio, stands_for) {
            Ok(mut summary) => {
                summary.spending += job.summary.take().map(|earlier| earlier.spending).unwrap_or_default();
                (job.summary, job.read, job.parts_done) = (Some(summary), flight.next, job.parts_done + 1);
                if is_last {
                    self.pace.record(now.facts.now - job.started_at);
                } else {
                    self.send_part(now);
                }
            }
            Err(why) => {
                self.write_off(now, answer.model, answer.spending);
                self.part_failed(now, &flight, answer.ending == SummaryEnding::TooLarge, why);
            }
        }
    }

    fn part_failed(&mut self, now: &mut Moment, flight: &Flight, too_large: bool, why: String) {
        let Some(job) = self.job.as_mut() else { return };
        match flight.writer {
            Writer::Cache => job.first_writer = Writer::SummaryModel,
            _ if too_large
                && flight.chunk_tokens > LEAST_CHUNK_TOKENS
                && flight.request_tokens <= self.lessons.request_room(&flight.model) =>
            {
                self.lessons.learn_from_summary(&flight.model, flight.request_tokens);
            }
            Writer::SummaryModel => job.first_writer = Writer::SessionModel,
            Writer::SessionModel => return self.job_failed(why),
        }
        self.send_part(now);
    }

    /// Keeps the parts that were paid for, so that the next attempt goes on from there.
    fn job_failed(&mut self, why: String) {
        self.job.take_if(|job| job.summary.is_none());
        self.backoff.fail();
        if let Some(gate) = &mut self.gate {
            gate.failure = Some(why);
        }
    }

    pub(super) fn job_deadline(&self, facts: &Facts) -> Option<f64> {
        let deadline = self.job.as_ref()?.flight.as_ref()?.since + LEAST_PATIENCE_MS.max(4.0 * facts.silence_limit_ms);
        deadline.is_finite().then_some(deadline)
    }

    pub(super) fn tend_job(&mut self, now: &mut Moment) {
        let turned_off = matches!(self.settings.limits.for_model(&now.facts.model), Some((Limit::Off, _)));
        if turned_off && self.gate.is_none() && self.call.is_none() && self.job.as_ref().is_some_and(Job::is_running) {
            self.discard_job(now);
        }
        if self.job_deadline(now.facts).is_some_and(|deadline| now.facts.now >= deadline)
            && let Some(flight) = self.job.as_mut().and_then(|job| job.flight.take())
        {
            now.actions.push(Action::Abort { part_id: flight.part_id });
            self.part_failed(now, &flight, false, "the summary request never finished".into());
        }
    }

    pub(super) fn drop_stale_job(&mut self, now: &mut Moment) {
        if self.job.as_ref().is_some_and(|job| !self.history.is_unchanged(job.basis, job.cut)) {
            self.discard_job(now);
            self.backoff.went_stale();
            if let Some(gate) = &mut self.gate {
                gate.failure = Some("the history changed while it was being summarized".into());
                self.backoff.stop_here();
            }
        }
    }

    pub(super) fn discard_job(&mut self, now: &mut Moment) {
        let Some(job) = self.job.take() else { return };
        now.actions.extend(job.flight.map(|flight| Action::Abort { part_id: flight.part_id }));
        if let Some(summary) = job.summary {
            self.write_off(now, summary.model, summary.spending);
        }
    }

    pub(super) fn write_off(&mut self, now: &mut Moment, model: String, spending: Spending) {
        if spending != Spending::default() {
            self.totals.discarded_cost += spending.cost;
            now.actions.push(Action::Bill { model, spending });
        }
    }
}

impl Flight {
    fn part(&self, job: &Job) -> Part {
        Part {
            id: self.part_id,
            model: self.model.key.clone(),
            cached: self.writer == Writer::Cache,
            slices: Vec::new(),
            so_far: job.summary.as_ref().map(|summary| summary.text.clone()),
            previous_row: None,
            instructions: job.instructions.clone(),
        }
    }
}

fn accept(answer: &Answer, ratio: f64, stands_for: f64) -> Result<Summary, String> {
    let text = match answer.ending {
        SummaryEnding::Complete => judge::accept(&answer.text),
        SummaryEnding::CutOff => Err(Fault::CutOff),
        SummaryEnding::ToolCall => Err(Fault::ToolCall),
        SummaryEnding::TooLarge | SummaryEnding::Failed => return Err(answer.text.clone()),
    };
    let text = text.map_err(|fault| fault.to_string())?;
    let tokens = judge::tokens(&text, ratio, answer.spending.output);
    if tokens >= stands_for {
        return Err(Fault::NoSmaller.to_string());
    }
    Ok(Summary { text, tokens, model: answer.model.clone(), spending: answer.spending })
}
