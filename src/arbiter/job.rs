//! The one summary being written. It can pause after a failure, and be extended once it is ready.

use super::fold::{Brief, Flight, Fold, Summary};
use super::ladder::{self, Rung, Writer, is_cut_off};
use crate::moment::{Evidence, Prepared, REFUSED_SHARE, View};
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
    pub next: Next,
}

#[derive(Default)]
pub enum Next {
    #[default]
    Nothing,
    /// Call `resume`, once the evidence has been learnt.
    Resume,
    Done {
        took_ms: f64,
    },
    Failed(Failure),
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

    /// Starts, or carries on from a rest, until the summary covers `cut`. One with another brief is discarded.
    pub fn write(&mut self, view: &View, cut: usize, brief: Brief, mut rung: Rung) -> Progress {
        if view.is_instant() {
            rung.writer = Writer::NoModel;
        }
        // A summary with no model is written whole, and no model's is built on it.
        let has_no_model = |rung: Rung| rung.writer == Writer::NoModel;
        let is_foldable = self.fold().is_some_and(|fold| !has_no_model(fold.rung) && !has_no_model(rung));
        let is_under_way =
            matches!(&self.state, State::Writing(fold, _) if has_no_model(fold.rung) == has_no_model(rung));
        let effects = if self.follows(&brief) && (is_foldable || is_under_way) { Vec::new() } else { self.discard() };
        let fold = match std::mem::take(&mut self.state) {
            State::None => Fold::new(view, brief, rung),
            State::Paused(fold) => fold,
            State::Ready(fold) => Fold { parts_done: 0, ..fold },
            writing @ State::Writing(..) => {
                self.state = writing;
                return Progress::default();
            }
        };
        let (basis, started_at) = (view.history.basis(), view.facts.now);
        let rung = if rung == Rung::default() { fold.rung } else { rung };
        self.state = State::Paused(Fold { basis, rung, cut: fold.cut.max(cut), started_at, ..fold });
        Progress { effects, evidence: None, next: Next::Resume }
    }

    /// Sends the next request.
    pub fn resume(&mut self, view: &View) -> Result<Effect, Failure> {
        let State::Paused(mut fold) = std::mem::take(&mut self.state) else { return Err(Failure::NothingToRead) };
        self.last_part_id += 1;
        match fold.next_part(view, self.last_part_id) {
            Ok((flight, part)) => {
                fold.cut = fold.cut.max(flight.next.index);
                self.state = State::Writing(fold, Box::new(flight));
                Ok(Effect::Do(Action::Summarize { part }))
            }
            Err(failure) => {
                self.rest(fold);
                Err(failure)
            }
        }
    }

    /// Gives up the request in flight, and keeps the parts that were paid for.
    pub fn give_way(&mut self) -> Option<Effect> {
        let (fold, flight) = self.land(None)?;
        self.rest(fold);
        Some(Effect::Do(Action::Abort { part_id: flight.part_id }))
    }

    fn rest(&mut self, fold: Fold) {
        self.state = if fold.summary.is_some() { State::Paused(fold) } else { State::None };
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
        let missed_cache =
            flight.writer == Writer::Cache && answer.spending.cache_read < answer.spending.prompt() / 2.0;
        let is_last = flight.next.has_reached(fold.cut);
        let source = fold.source(view, view.model);
        let stands_for = source.replaced(fold.cut).min(if is_last { f64::INFINITY } else { flight.request_tokens });
        let mut progress = match accept(&answer, flight.writer, view.context.ratio, stands_for) {
            Ok(mut summary) => {
                let is_clipped = source.cells.iter().any(|cell| cell.index < fold.cut && cell.ends.is_some());
                summary.is_clipped = is_clipped && flight.writer != Writer::NoModel;
                summary.spending += fold.summary.take().map(|earlier| earlier.spending).unwrap_or_default();
                (fold.summary, fold.read, fold.parts_done) = (Some(summary), flight.next, fold.parts_done + 1);
                let next =
                    if is_last { Next::Done { took_ms: view.facts.now - fold.started_at } } else { Next::Resume };
                self.state = if is_last { State::Ready(fold) } else { State::Paused(fold) };
                Progress { next, ..Progress::default() }
            }
            Err(failure) => self.try_next_writer(view, fold, &flight, failure, bill),
        };
        if missed_cache && answer.spending.prompt() > 0.0 {
            progress.evidence = Some(Evidence::CacheMissed { model: flight.model.key });
        }
        progress
    }

    pub fn give_up_if_overdue(&mut self, view: &View) -> Progress {
        let is_overdue = self.deadline(view).is_some_and(|deadline| view.facts.now >= deadline);
        let Some((fold, flight)) = is_overdue.then(|| self.land(None)).flatten() else { return Progress::default() };
        let abort = Effect::Do(Action::Abort { part_id: flight.part_id });
        self.try_next_writer(view, fold, &flight, Failure::TimedOut, Some(abort))
    }

    fn try_next_writer(
        &mut self,
        view: &View,
        mut fold: Fold,
        flight: &Flight,
        failure: Failure,
        first: Option<Effect>,
    ) -> Progress {
        let effects = first.into_iter().chain([Effect::Log(Why::PartFailed((&failure).into()))]).collect();
        let can_shrink = matches!(failure, Failure::TooLarge(_))
            && flight.chunk_tokens > LEAST_CHUNK_TOKENS
            && flight.request_tokens <= view.fit(&flight.model).request_room();
        let mut evidence = None;
        let lesson = || ladder::evidence(view, &flight.model.key, &failure, flight.request_tokens);
        match flight.writer {
            Writer::Cache => fold.rung.writer = Writer::SummaryModel,
            _ if can_shrink => {
                fold.rung.max_request = Some(flight.request_tokens * REFUSED_SHARE);
                evidence = lesson();
            }
            Writer::SummaryModel | Writer::SessionModel if is_cut_off(&failure) && !flight.states_length => {
                evidence = lesson();
            }
            Writer::SummaryModel if !fold.rung.skips_session_model => fold.rung.writer = Writer::SessionModel,
            Writer::SummaryModel | Writer::SessionModel | Writer::NoModel => {
                fold.rung = Rung { max_request: fold.rung.max_request, ..Rung::default() };
                self.rest(fold);
                return Progress { effects, evidence, next: Next::Failed(failure) };
            }
        }
        self.state = State::Paused(fold);
        Progress { effects, evidence, next: Next::Resume }
    }

    pub fn take_summary(&mut self) -> Option<Summary> {
        match std::mem::take(&mut self.state) {
            State::None => None,
            State::Writing(fold, _) | State::Paused(fold) | State::Ready(fold) => fold.summary,
        }
    }

    pub fn discard(&mut self) -> Vec<Effect> {
        let abort = match &self.state {
            State::Writing(_, flight) => Some(Effect::Do(Action::Abort { part_id: flight.part_id })),
            _ => None,
        };
        let bill = self.take_summary().and_then(|summary| write_off(summary.model, summary.spending));
        abort.into_iter().chain(bill).collect()
    }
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
    Ok(Summary { text, tokens, model: answer.model.clone(), writer, spending: answer.spending, is_clipped: false })
}
