//! The one summary being written. It can pause after a failure, and be extended once it is ready.

use super::fold::{Brief, Flight, Fold, Summary};
use super::writer::{self, Options, Try, Writer};
use crate::moment::{Evidence, Prepared, Refusal, View};
use crate::protocol::{Action, Spending, SummaryEnding};
use crate::reasons::{Effect, Failure, Why};
use crate::report::JobStatus;
use crate::summary::judge::{self, Fault};
use strum::{IntoStaticStr, VariantNames};

/// A request that keeps its connection alive but never ends is given up after this long, or four silences.
const LEAST_PATIENCE_MS: f64 = 15.0 * 60_000.0;
/// A refusal of a chunk this small is not about its size.
const LEAST_CHUNK_TOKENS: f64 = 500.0;

#[derive(Debug, Default, IntoStaticStr, VariantNames)]
pub enum State {
    #[default]
    None,
    Writing(Fold, Box<Flight>),
    /// It keeps the parts that were paid for, so that the next attempt goes on from there.
    Paused(Fold),
    Ready(Fold),
}

#[derive(Debug, Default)]
pub struct Job {
    state: State,
    /// It outlasts a failed summary, so that nothing is paid for twice in one turn.
    tried: Vec<Try>,
    last_part_id: u32,
}

pub struct Answer {
    pub model: String,
    pub ending: SummaryEnding,
    pub text: String,
    pub spending: Spending,
    pub fault: Option<Fault>,
}

/// What came of one request.
#[derive(Default)]
pub struct Progress {
    pub effects: Vec<Effect>,
    pub evidence: Option<Evidence>,
    /// Call `resume`, once the evidence has been learnt.
    pub goes_on: bool,
    /// The summary is ready, after this long.
    pub took_ms: Option<f64>,
}

/// Bills a summary that will never be committed.
pub fn write_off(model: String, spending: Spending) -> Option<Effect> {
    (spending != Spending::default()).then_some(Effect::Do(Action::Bill { model, spending }))
}

impl Job {
    pub fn state(&self) -> &State {
        &self.state
    }

    fn fold(&self) -> Option<&Fold> {
        match &self.state {
            State::None => None,
            State::Writing(fold, _) | State::Paused(fold) | State::Ready(fold) => Some(fold),
        }
    }

    pub fn exists(&self) -> bool {
        self.fold().is_some()
    }

    pub fn is_writing(&self) -> bool {
        matches!(self.state, State::Writing(..))
    }

    /// It could be started or resumed for a threshold.
    pub fn is_free(&self) -> bool {
        !self.exists() || (matches!(self.state, State::Paused(_)) && self.follows(&Brief::default()))
    }

    pub fn follows(&self, brief: &Brief) -> bool {
        self.fold().is_some_and(|fold| fold.brief == *brief)
    }

    pub fn has_no_model(&self) -> bool {
        match &self.state {
            State::Writing(_, flight) => flight.writer == Writer::NoModel,
            _ => self.fold().and_then(|fold| fold.summary.as_ref()).is_some_and(|text| text.writer == Writer::NoModel),
        }
    }

    pub fn prepared(&self, brief: &Brief) -> Option<Prepared> {
        match &self.state {
            State::Ready(fold @ Fold { summary: Some(summary), .. }) if fold.brief == *brief => {
                Some(Prepared { covered: fold.cut, tokens: summary.tokens })
            }
            _ => None,
        }
    }

    pub fn status(&self) -> Option<JobStatus> {
        match &self.state {
            State::Writing(fold, flight) => {
                Some(JobStatus::Writing { part: fold.parts_done + 1, parts: fold.parts_done + flight.parts_left })
            }
            State::Ready(_) => Some(JobStatus::Ready),
            State::None | State::Paused(_) => None,
        }
    }

    pub fn is_stale(&self, view: &View) -> bool {
        self.fold().is_some_and(|fold| !view.history.is_unchanged(fold.basis, fold.cut))
    }

    pub fn deadline(&self, view: &View) -> Option<f64> {
        let State::Writing(_, flight) = &self.state else { return None };
        Some(flight.since + LEAST_PATIENCE_MS.max(4.0 * view.facts.silence_limit_ms)).filter(|at| at.is_finite())
    }

    pub fn forget_failures(&mut self) {
        if !self.is_writing() {
            self.tried.clear();
        }
    }

    /// Starts, or carries on from a rest, until the summary covers `cut`. One with another brief is discarded.
    pub fn write(&mut self, view: &View, cut: usize, brief: Brief) -> Progress {
        if self.is_writing() && self.follows(&brief) {
            return Progress::default();
        }
        // A summary with no model is written whole, and no model's is built on it.
        let effects = if self.follows(&brief) && !self.has_no_model() { Vec::new() } else { self.discard() };
        let fold = match std::mem::take(&mut self.state) {
            State::Paused(fold) => fold,
            State::Ready(fold) => Fold { parts_done: 0, ..fold },
            State::None | State::Writing(..) => Fold::new(view, brief),
        };
        let (basis, started_at) = (view.history.basis(), view.facts.now);
        self.state = State::Paused(Fold { basis, cut: fold.cut.max(cut), started_at, ..fold });
        Progress { effects, goes_on: true, ..Progress::default() }
    }

    /// Sends the next request, or fails once no writer is left.
    pub fn resume(&mut self, view: &View, options: Options) -> Result<Vec<Effect>, Failure> {
        let State::Paused(mut fold) = std::mem::take(&mut self.state) else { return Err(Failure::NothingToRead) };
        self.last_part_id += 1;
        while let Some(writer) = writer::next(view, Options { cache: fold.can_use_cache(view), ..options }, &self.tried)
        {
            let unused = fold.summary.take_if(|_| writer == Writer::NoModel);
            match fold.next_part(view, self.last_part_id, writer, &self.tried) {
                Ok((flight, part)) => {
                    fold.cut = fold.cut.max(flight.next.index);
                    self.state = State::Writing(fold, Box::new(flight));
                    let bill = unused.and_then(|summary| write_off(summary.model, summary.spending));
                    let request = [Effect::Log(Why::Asked(writer.into())), Effect::Do(Action::Summarize { part })];
                    return Ok(bill.into_iter().chain(request).collect());
                }
                Err(failure) => self.tried.push(Try { writer, failure, could_shrink_from: None, stated_length: true }),
            }
        }
        self.state = State::Paused(fold);
        self.rest();
        Err(self.tried.last().map_or(Failure::NothingToRead, |last| last.failure.clone()))
    }

    /// Gives up the request in flight, if any, and keeps the parts that were paid for.
    pub fn rest(&mut self) -> Option<Effect> {
        let flight = self.land(None).map(|(fold, flight)| {
            self.state = State::Paused(fold);
            flight
        });
        if matches!(self.state, State::Paused(Fold { summary: None, .. })) {
            self.state = State::None;
        }
        flight.map(|flight| Effect::Do(Action::Abort { part_id: flight.part_id }))
    }

    fn land(&mut self, part_id: Option<u32>) -> Option<(Fold, Box<Flight>)> {
        match std::mem::take(&mut self.state) {
            State::Writing(fold, flight) if part_id.is_none_or(|id| id == flight.part_id) => Some((fold, flight)),
            other => {
                self.state = other;
                None
            }
        }
    }

    pub fn returned(&mut self, view: &View, part_id: u32, answer: Answer) -> Progress {
        let bill = write_off(answer.model.clone(), answer.spending);
        let Some((mut fold, flight)) = self.land(Some(part_id)) else {
            return Progress { effects: bill.into_iter().collect(), ..Progress::default() };
        };
        let is_last = flight.next.has_reached(fold.cut);
        let source = fold.source(view, view.model);
        let stands_for = source.replaced(fold.cut).min(if is_last { f64::INFINITY } else { flight.request_tokens });
        let mut progress = match accept(&answer, flight.writer, view.context.ratio, stands_for) {
            Ok(mut summary) => {
                let has_model = flight.writer != Writer::NoModel;
                summary.is_clipped =
                    has_model && source.cells.iter().any(|cell| cell.index < fold.cut && cell.ends.is_some());
                summary.stands_in = self.tried.last().filter(|_| !has_model).map(|last| last.failure.clone());
                summary.spending += fold.summary.take().map(|earlier| earlier.spending).unwrap_or_default();
                (fold.summary, fold.read, fold.parts_done) = (Some(summary), flight.next, fold.parts_done + 1);
                let took_ms = is_last.then_some(view.facts.now - fold.started_at);
                self.state = if is_last { State::Ready(fold) } else { State::Paused(fold) };
                Progress { goes_on: !is_last, took_ms, ..Progress::default() }
            }
            Err(failure) => self.failed(view, fold, &flight, failure, bill),
        };
        if flight.writer == Writer::Cache && answer.spending.cache_read < answer.spending.prompt() / 2.0 {
            progress.evidence = Some(Evidence::CacheMissed { model: flight.model.key });
        }
        progress
    }

    pub fn give_up_if_overdue(&mut self, view: &View) -> Progress {
        let is_overdue = self.deadline(view).is_some_and(|deadline| view.facts.now >= deadline);
        let Some((fold, flight)) = is_overdue.then(|| self.land(None)).flatten() else { return Progress::default() };
        let abort = Effect::Do(Action::Abort { part_id: flight.part_id });
        self.failed(view, fold, &flight, Failure::TimedOut, Some(abort))
    }

    fn failed(
        &mut self,
        view: &View,
        fold: Fold,
        flight: &Flight,
        failure: Failure,
        first: Option<Effect>,
    ) -> Progress {
        let effects = first.into_iter().chain([Effect::Log(Why::PartFailed((&failure).into()))]).collect();
        let could_shrink =
            flight.chunk_tokens > LEAST_CHUNK_TOKENS && flight.request_tokens <= view.fit(&flight.model).request_room();
        let could_shrink_from = could_shrink.then_some(flight.request_tokens);
        let failed = Try { writer: flight.writer, failure, could_shrink_from, stated_length: flight.states_length };
        let evidence = failed.is_curable().then(|| evidence(view, flight, &failed)).flatten();
        self.tried.push(failed);
        self.state = State::Paused(fold);
        Progress { effects, evidence, goes_on: true, took_ms: None }
    }

    pub fn take_summary(&mut self) -> Option<Summary> {
        match std::mem::take(&mut self.state) {
            State::None => None,
            State::Writing(fold, _) | State::Paused(fold) | State::Ready(fold) => fold.summary,
        }
    }

    pub fn discard(&mut self) -> Vec<Effect> {
        let abort = self.rest();
        let bill = self.take_summary().and_then(|summary| write_off(summary.model, summary.spending));
        abort.into_iter().chain(bill).collect()
    }
}

/// What a request that was too large, or was cut off, teaches about its model.
fn evidence(view: &View, flight: &Flight, failed: &Try) -> Option<Evidence> {
    let (model, size) = (flight.model.key.clone(), flight.request_tokens);
    if failed.is_cut_off() {
        return Some(Evidence::CutOff { model });
    }
    // If the model has just taken more from the agent, the limit is on something else, such as one message.
    let took_more = !view.lessons.has_refused(&model)
        && view.history.unedited_reply().is_some_and(|(_, reply)| reply.model == model && reply.prompt >= size);
    (!took_more)
        .then_some(Evidence::Refused { model, refusal: Refusal { size, accepted: 0.0, stated: None, is_sure: true } })
}

fn accept(answer: &Answer, writer: Writer, ratio: f64, stands_for: f64) -> Result<Summary, Failure> {
    let text = match answer.ending {
        SummaryEnding::Complete if writer == Writer::NoModel => Ok(answer.text.clone()),
        SummaryEnding::Complete => answer.fault.map_or_else(|| judge::accept(&answer.text), Err),
        SummaryEnding::CutOff => Err(Fault::CutOff),
        SummaryEnding::ToolCall => Err(Fault::ToolCall),
        SummaryEnding::TooLarge => return Err(Failure::TooLarge(answer.text.clone())),
        SummaryEnding::Unauthorized => return Err(Failure::Unauthorized(answer.text.clone())),
        SummaryEnding::Failed => return Err(Failure::Error(answer.text.clone())),
    };
    let text = text.map_err(Failure::Refused)?;
    let tokens = judge::tokens(&text, ratio, answer.spending.output);
    if tokens >= stands_for && writer != Writer::NoModel {
        return Err(Failure::Refused(Fault::NoSmaller));
    }
    let (model, spending) = (answer.model.clone(), answer.spending);
    Ok(Summary { text, tokens, model, writer, spending, is_clipped: false, stands_in: None })
}
