//! The *job*: the one summary that is being written, or is ready and waits for a compaction.
//!
//! It belongs to no attempt, so it can start ahead of need and outlive a compaction that was stopped. `Fold` says what
//! its next request reads, and `writer::next` who answers it. After a failure it pauses and keeps what was paid for.
//! Once ready, it can be extended over what has come since.

use super::answer::Answer;
use super::fold::{Flight, Fold, Spec, Summary};
use super::writer::{self, CacheUse, Options, Try, Writer};
use crate::context::chunks::Bookmark;
use crate::moment::{Evidence, MOST_LAG_TOKENS, Prepared, View};
use crate::past::summary::judge;
use crate::protocol::{Action, Part, Shelved, Spending};
use crate::reasons::{Effect, Failure, Why};
use crate::report::JobStatus;
use strum::{IntoStaticStr, VariantNames};

const SENDING_MS: f64 = 500.0;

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

/// What came of one request.
#[derive(Default)]
pub struct Progress {
    pub effects: Vec<Effect>,
    /// With the model that it is about.
    pub evidence: Option<(String, Evidence)>,
    /// Call `send_next`, once the evidence has been learnt.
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

    /// It could be started or resumed for a threshold that wants `cut`, or has fallen too far behind that.
    pub fn is_free_for(&self, view: &View, cut: usize) -> bool {
        match &self.state {
            State::None => true,
            State::Writing(..) => false,
            State::Paused(_) => self.follows(&Spec::PLAIN),
            State::Ready(fold) => view.context.tail(fold.cut) - view.context.tail(cut) > MOST_LAG_TOKENS,
        }
    }

    pub fn is_by_former_model(&self, view: &View) -> bool {
        let author = match &self.state {
            State::Writing(_, flight) => Some(flight.model.key.as_str()),
            _ => self.fold().and_then(|fold| fold.summary.as_ref()?.author()),
        };
        author.is_some_and(|key| key != view.model.key && view.other_writer().is_none_or(|other| other.key != key))
    }

    pub fn follows(&self, spec: &Spec) -> bool {
        self.fold().is_some_and(|fold| fold.spec == *spec)
    }

    pub fn has_no_model(&self) -> bool {
        match &self.state {
            State::Writing(_, flight) => flight.writer == Writer::NoModel,
            _ => self.fold().and_then(|fold| fold.summary.as_ref()).is_some_and(|text| text.writer == Writer::NoModel),
        }
    }

    pub fn doubt(&self) -> Option<Failure> {
        self.fold()?.summary.as_ref()?.doubt.map(Failure::BadSummary)
    }

    pub fn prepared(&self, spec: &Spec) -> Option<Prepared> {
        match &self.state {
            State::Ready(fold @ Fold { summary: Some(summary), .. }) if fold.spec == *spec => {
                Some(Prepared { covered: fold.cut, tokens: summary.tokens })
            }
            _ => None,
        }
    }

    pub fn ready_text(&self) -> Option<&str> {
        let State::Ready(fold) = &self.state else { return None };
        Some(&fold.summary.as_ref()?.text)
    }

    /// The newest entry that it read, if it is sound and followed no instructions, so that it could serve again.
    pub fn last_read_id(&self, view: &View) -> Option<String> {
        if !self.follows(&Spec::PLAIN) || self.doubt().is_some() || self.has_no_model() {
            return None;
        }
        Some(view.history.entries().get(self.fold()?.read_end().checked_sub(1)?)?.row.id.clone())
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

    /// Something that it read has left the branch, or has been edited or hidden.
    pub fn is_stale(&self, view: &View) -> bool {
        self.fold().is_some_and(|fold| !view.history.is_unchanged(fold.basis, fold.read_end()))
    }

    /// When the request in flight was sent.
    pub fn sent_at(&self) -> Option<f64> {
        let State::Writing(_, flight) = &self.state else { return None };
        Some(flight.since)
    }

    /// When that request will have been silent for longer than Pi allows a connection.
    pub fn stalls_at(&self, view: &View) -> Option<f64> {
        Some(self.sent_at()?.max(view.facts.summary_heard_at) + view.facts.silence_limit_ms)
    }

    /// The request is so new that it may not have left yet.
    pub fn is_on_its_way(&self, view: &View) -> bool {
        self.sent_at().is_some_and(|sent| view.facts.summary_heard_at < sent && view.facts.now - sent < SENDING_MS)
    }

    pub fn is_stalled(&self, view: &View) -> bool {
        self.stalls_at(view).is_some_and(|at| view.facts.now >= at)
    }

    pub fn is_on_cache(&self) -> bool {
        matches!(&self.state, State::Writing(_, flight) if flight.writer == Writer::Cache)
    }

    pub fn failure_on_cache(&self) -> Option<Failure> {
        self.tried.last().filter(|last| last.writer == Writer::Cache).map(|last| last.failure.clone())
    }

    /// The session's model is up: it has answered with no summary, or has refused a request for its size.
    pub fn has_reached_session_model(&self) -> bool {
        let is_reply = |failure: &Failure| matches!(failure, Failure::BadSummary(_) | Failure::TooLarge(_));
        self.tried.iter().any(|one| one.writer == Writer::SessionModel && is_reply(&one.failure))
    }

    pub fn forget_failures(&mut self) {
        if !self.is_writing() {
            self.tried.clear();
        }
    }

    /// Makes the job one that is to cover `cut`. It sends nothing yet. A job of another spec is discarded.
    pub fn aim_at(&mut self, view: &View, cut: usize, spec: Spec) -> Progress {
        if self.is_writing() && self.follows(&spec) {
            return Progress::default();
        }
        // A summary with no model is written whole, and no model's is built on it.
        let effects = if self.follows(&spec) && !self.has_no_model() { Vec::new() } else { self.discard() };
        let fold = match std::mem::take(&mut self.state) {
            State::Paused(fold) => fold,
            State::Ready(fold) => Fold { parts_done: 0, ..fold },
            State::None | State::Writing(..) => Fold::new(view, spec),
        };
        let basis = view.history.basis();
        let started_at = view.facts.now;
        self.state = State::Paused(Fold { basis, cut: fold.cut.max(cut), started_at, ..fold });
        Progress { effects, goes_on: true, ..Progress::default() }
    }

    /// Sends the next request, or fails once no writer is left.
    pub fn send_next(&mut self, view: &View, options: Options) -> Result<Vec<Effect>, Failure> {
        let State::Paused(mut fold) = std::mem::take(&mut self.state) else { return Err(Failure::NothingToRead) };
        self.last_part_id += 1;
        let appends_instant = fold.needs_instant_appended();
        let cache = if fold.can_use_cache(view, options.cache) { options.cache } else { CacheUse::Never };
        let options = Options { cache, appends_instant, ..options };
        while let Some(writer) = writer::next(view, options, &self.tried) {
            let unused = if writer == Writer::NoModel && !appends_instant { fold.summary.take() } else { None };
            match fold.next_part(view, self.last_part_id, writer, &self.tried) {
                Ok((flight, part)) => {
                    fold.cut = fold.cut.max(flight.next.index);
                    if writer == Writer::Cache {
                        fold.repeated_end = view.history.end_of_messages();
                    }
                    self.state = State::Writing(fold, Box::new(flight));
                    let bill = unused.and_then(|summary| write_off(summary.model, summary.spending));
                    let part = Part { is_for_pi: options.is_for_pi, is_typed: options.is_typed, ..part };
                    let request = [Effect::Log(Why::Asked(writer.into())), Effect::Do(Action::Summarize { part })];
                    return Ok(bill.into_iter().chain(request).collect());
                }
                Err(failure) => self.tried.push(Try { writer, failure, could_shrink_from: None, stated_length: true }),
            }
        }
        self.state = State::Paused(fold);
        self.abort_request();
        Err(self.tried.last().map_or(Failure::NothingToRead, |last| last.failure.clone()))
    }

    /// Gives up the request in flight, if any, and keeps the parts that were paid for.
    pub fn abort_request(&mut self) -> Vec<Effect> {
        let flight = self.take_flight(None).map(|(fold, flight)| {
            self.state = State::Paused(fold);
            flight
        });
        if matches!(self.state, State::Paused(Fold { summary: None, .. })) {
            self.state = State::None;
        }
        let Some(flight) = flight else { return Vec::new() };
        let bill = write_off(flight.model.key.clone(), flight.estimate());
        [Effect::Do(Action::Abort { part_id: flight.part_id })].into_iter().chain(bill).collect()
    }

    fn take_flight(&mut self, part_id: Option<u32>) -> Option<(Fold, Box<Flight>)> {
        match std::mem::take(&mut self.state) {
            State::Writing(fold, flight) if part_id.is_none_or(|id| id == flight.part_id) => Some((fold, flight)),
            other => {
                self.state = other;
                None
            }
        }
    }

    pub fn returned(&mut self, view: &View, part_id: u32, answer: &Answer, accepts_doubtful: bool) -> Progress {
        let bill = write_off(answer.model.clone(), answer.spending);
        // One that we aborted has been billed at an estimate.
        let Some((mut fold, flight)) = self.take_flight(Some(part_id)) else { return Progress::default() };
        let judged = answer.judge(view, &fold, &flight, accepts_doubtful);
        let evidence =
            answer.evidence(view, &flight, judged.as_ref().err()).map(|found| (flight.model.key.clone(), found));
        let mut progress = Progress { evidence, goes_on: true, ..Progress::default() };
        match judged {
            Ok(summary) => {
                let stands_in =
                    if summary.author().is_none() { self.tried.last().map(|last| last.failure.clone()) } else { None };
                fold.summary = Some(Summary { stands_in, ..summary });
                fold.read = flight.next;
                fold.parts_done += 1;
                progress.goes_on = !fold.read.has_reached(fold.cut) || fold.needs_instant_appended();
                progress.took_ms = (!progress.goes_on).then_some(view.facts.now - fold.started_at);
            }
            Err(failed) => {
                progress.effects =
                    bill.into_iter().chain([Effect::Log(Why::PartFailed((&failed.failure).into()))]).collect();
                self.tried.push(failed);
            }
        }
        self.state = if progress.goes_on { State::Paused(fold) } else { State::Ready(fold) };
        progress
    }

    /// Keeps for the next start a sound summary that is ready, and discards anything else.
    pub fn shelve(&mut self, view: &View) -> Vec<Effect> {
        let ready = self.prepared(&Spec::PLAIN);
        let last = ready.and_then(|ready| view.history.entries().get(ready.covered.checked_sub(1)?));
        let Some((last, last_read_id)) = last.zip(self.last_read_id(view)) else { return self.discard() };
        let Some(Summary { text, model, spending, .. }) = self.take_summary() else { return Vec::new() };
        let shelved = Shelved { text, model, last_id: last.row.id.clone(), last_read_id, spending };
        vec![Effect::Do(Action::Shelve { shelved })]
    }

    /// Takes up what was shelved at `row`, unless what it covers has changed since.
    pub fn take_up(&mut self, view: &View, row: usize, shelved: Shelved) -> Option<Effect> {
        let Shelved { text, model, last_id, last_read_id, spending } = shelved;
        let end_of = |id: &str| view.history.index_of(id).map(|index| index + 1);
        let (Some(cut), Some(repeated_end)) = (end_of(&last_id), end_of(&last_read_id)) else {
            return write_off(model, spending);
        };
        if self.exists() || view.is_instant() || !view.history.is_untouched_since(row, repeated_end) {
            return write_off(model, spending);
        }
        let tokens = judge::tokens(&text, view.context.ratio, spending.output);
        let is_other = view.other_writer().is_some_and(|other| other.key == model);
        let writer = if is_other { Writer::SummaryModel } else { Writer::SessionModel };
        let summary =
            Some(Summary { text, tokens, model, writer, spending, is_clipped: false, stands_in: None, doubt: None });
        let read = Bookmark { index: cut, ..Bookmark::default() };
        self.state = State::Ready(Fold { cut, repeated_end, summary, read, ..Fold::new(view, Spec::PLAIN) });
        None
    }

    pub fn take_summary(&mut self) -> Option<Summary> {
        match std::mem::take(&mut self.state) {
            State::None => None,
            State::Writing(fold, _) | State::Paused(fold) | State::Ready(fold) => fold.summary,
        }
    }

    pub fn discard(&mut self) -> Vec<Effect> {
        let abort = self.abort_request();
        let bill = self.take_summary().and_then(|summary| write_off(summary.model, summary.spending));
        abort.into_iter().chain(bill).collect()
    }
}
