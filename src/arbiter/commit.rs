//! Handing a summary to Pi, seeing it land, and what follows from a compaction's outcome.

use super::gate::{Gate, Place};
use super::goal::Cut;
use super::job::Summary;
use super::{Arbiter, Moment};
use crate::protocol::{Action, Commit, CompactionEnding, Event, Level, Note, Notice, RowKind, Trigger, Verdict};
use crate::summary::judge;
use crate::text::{grouped, head, seconds, short};

pub enum Outcome {
    Compacted,
    TooLittle,
    Cancelled,
    Failed(String),
    /// Pi has shown the error itself.
    FailedInPi(String),
}

/// A compaction of ours from its start, for the record that it leaves.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub trigger: Trigger,
    pub size_before: f64,
    pub rows_before: usize,
    pub since: f64,
}

/// A summary that Pi has been given. A later extension may still drop or replace it.
#[derive(Debug)]
pub struct Handover {
    attempt: Attempt,
    handed_at: f64,
    summary: Summary,
    shortened_to: Option<f64>,
}

impl Arbiter {
    pub(super) fn attempt(&self, now: &Moment, trigger: Trigger, since: f64) -> Attempt {
        Attempt { trigger, size_before: now.context.size, rows_before: self.history.len(), since }
    }

    pub(super) fn hand_over(&mut self, now: &mut Moment, gate: &Gate, trigger: Trigger, cut: Cut) -> Verdict {
        let Some(summary) = self.job.take().and_then(|job| job.summary) else { return Verdict::Pass };
        let at_boundary = matches!(gate.place, Place::Boundary { .. });
        let commit = Commit {
            trigger,
            summary: summary.text.clone(),
            first_kept_id: self.history.entries().get(cut.index).map(|entry| entry.row.id.clone()),
            spending: summary.spending,
            retry: at_boundary && self.refusal.is_open,
        };
        self.refusal.rescues += u32::from(std::mem::take(&mut self.refusal.is_open));
        self.backoff.stop_here();
        if at_boundary && matches!(trigger, Trigger::Switch | Trigger::Request) {
            // Pi reads its queue before it tells us anything more, so this cannot wait for the landing.
            self.finish_request(now, &Outcome::Compacted);
        }
        self.handover = Some(Handover {
            attempt: self.attempt(now, trigger, gate.since),
            handed_at: now.facts.now,
            summary,
            shortened_to: cut.is_shortened.then(|| now.context.tail(cut.index)),
        });
        Verdict::Commit { commit }
    }

    /// Boundary commits are not announced, so look for ours on the branch. A call settles its own when it returns.
    pub(super) fn confirm_handover(&mut self, now: &mut Moment, event: &Event) {
        let Some(handover) = self.handover.as_ref().filter(|_| self.call.is_none()) else { return };
        let (attempt, handed_at) = (handover.attempt, handover.handed_at);
        let pi_has_moved_on = matches!(
            event,
            Event::TurnStarted
                | Event::Boundary { .. }
                | Event::Settled { .. }
                | Event::PiCompacting { .. }
                | Event::PiFinished { .. }
                | Event::Shutdown
        );
        if self.landed(attempt) == Some(RowKind::OwnCompaction) {
            self.record(now, attempt, handed_at);
            self.conclude(now, attempt.trigger, Outcome::Compacted);
        } else if pi_has_moved_on {
            self.settle_handover(now, false);
            let outcome = match (self.landed(attempt), event) {
                (Some(_), _) => Outcome::Compacted,
                (None, Event::PiFinished { .. } | Event::Shutdown) => Outcome::Cancelled,
                (None, _) => {
                    self.backoff.fail();
                    Outcome::Failed("another extension dropped the summary before Pi could store it".into())
                }
            };
            self.conclude(now, attempt.trigger, outcome);
        }
    }

    /// The kind of compaction that has reached the branch since `attempt` began.
    pub(super) fn landed(&self, attempt: Attempt) -> Option<RowKind> {
        let index = self.history.compaction().filter(|&index| index >= attempt.rows_before)?;
        Some(self.history.entries()[index].row.kind)
    }

    pub(super) fn settle_handover(&mut self, now: &mut Moment, was_used: bool) {
        match self.handover.take() {
            Some(Handover { summary, .. }) if !was_used => self.write_off(now, summary.model, summary.spending),
            Some(Handover { shortened_to: Some(kept), .. }) => {
                let kept = if kept < 100.0 { "almost none".into() } else { format!("only {} tokens", short(kept)) };
                let text = format!(
                    "The recent messages did not fit the model, so {kept} of them were kept word for word, \
                     less than compaction.keepRecentTokens. The summary covers the rest."
                );
                self.warn_once(now, &format!("kept less on {}", now.facts.model.key), text);
            }
            _ => {}
        }
    }

    /// Leaves the line for a compaction that has landed.
    pub(super) fn record(&mut self, now: &mut Moment, attempt: Attempt, waited_until: f64) {
        let Some(index) = self.history.compaction() else { return };
        let row = &self.history.entries()[index].row;
        let (before, after) = (attempt.size_before, now.context.size);
        let waited_ms = if attempt.trigger == Trigger::Idle { 0.0 } else { waited_until - attempt.since };
        self.totals.compactions += 1.0;
        self.totals.freed += (before - after).max(0.0);
        self.totals.waited_ms += waited_ms;
        self.totals.used_cost += row.cost.unwrap_or(0.0);
        let was_used = row.kind == RowKind::OwnCompaction;
        let text = match attempt.trigger {
            Trigger::Idle => format!(
                "Idle compaction: compacted {} tokens after {} idle, since the prompt cache had expired.",
                grouped(before),
                self.idle_delay(&now.facts.model)
            ),
            trigger => format!(
                "{}: {} → {} tokens, waited {}.",
                title(trigger),
                grouped(before),
                grouped(after),
                seconds(waited_ms)
            ),
        };
        self.backoff.succeed();
        self.settle_handover(now, was_used);
        let note = Note {
            trigger: attempt.trigger,
            text,
            before: before.round(),
            after: after.round(),
            waited_ms,
            totals: self.totals,
        };
        now.actions.push(Action::Record { note });
    }

    pub(super) fn conclude(&mut self, now: &mut Moment, trigger: Trigger, outcome: Outcome) {
        match (trigger, &outcome) {
            (Trigger::Switch, _) => {
                self.finish_switch(now, &outcome);
                self.finish_request(now, &outcome);
            }
            (Trigger::Request, _) => self.finish_request(now, &outcome),
            (_, Outcome::Failed(why)) => {
                if let Some(next) = self.backoff.next_notice() {
                    let text =
                        format!("{} failed: {}. The context is unchanged. {next}", title(trigger), sentence(why));
                    now.notify(Notice { level: Level::Warning, text: text.trim_end().to_owned() });
                }
            }
            _ => {}
        }
    }

    pub(super) fn cancel_explicit(&mut self, now: &mut Moment) {
        if let Some(trigger) = self.explicit_trigger() {
            self.conclude(now, trigger, Outcome::Cancelled);
        }
    }

    pub(super) fn explicit_trigger(&self) -> Option<Trigger> {
        self.switch_target().map(|_| Trigger::Switch).or(self.request.as_ref().map(|_| Trigger::Request))
    }

    pub(super) fn pi_finished(&mut self, now: &mut Moment, ending: CompactionEnding, text: &str) {
        let pi_wrote_it = self
            .history
            .compaction()
            .is_some_and(|index| self.history.entries()[index].row.kind == RowKind::PiCompaction);
        let request = std::mem::take(&mut self.refusal.pi_request);
        match ending {
            CompactionEnding::Done => {
                self.lessons.pi_was_refused = false;
                if let Some(fault) = judge::fault_in_pi_summary(text).filter(|_| pi_wrote_it) {
                    self.backoff.distrust();
                    now.notify(Notice::warning(format!(
                        "Pi compacted the context, but {fault}. Nothing is lost from the session file: \
                         to go back, run /tree and choose the message just before the compaction."
                    )));
                }
            }
            CompactionEnding::TooLarge if request > 0.0 => {
                self.lessons.learn_from_summary(&now.facts.model, request);
                self.lessons.pi_was_refused = true;
                if self.call.is_none() && self.settings.rescue && now.facts.idle && self.backoff.turns_left() == 0 {
                    now.notify(Notice::info(
                        "The summary request was too large. Run /compact again: it will be sent in parts.",
                    ));
                }
            }
            // Whoever stopped Pi's attempt does not want another straight away.
            CompactionEnding::Cancelled | CompactionEnding::Failed
                if request > 0.0 || ending == CompactionEnding::Cancelled =>
            {
                self.backoff.stop_here()
            }
            _ => {}
        }
    }
}

fn title(trigger: Trigger) -> &'static str {
    match trigger {
        Trigger::Switch => "Compaction before the model switch",
        Trigger::Request => "Requested compaction",
        Trigger::Threshold => "Threshold compaction",
        Trigger::Auto => "Auto compaction",
        Trigger::Idle => "Idle compaction",
        Trigger::Rescue => "Rescue compaction",
    }
}

/// An error, short enough to sit inside a sentence of ours.
pub fn sentence(error: &str) -> &str {
    head(error, 300).trim().trim_end_matches('.')
}
