//! Sends the arbiter an event and does what it says, as the host would, checking each action on the way.

use super::audit::summary_text;
use super::pi::Run;
use super::world::{WINDOWS, World};
use crate::arbiter::attempt::Phase;
use crate::arbiter::job::State;
use crate::arbiter::writer::Writer;
use crate::economy::policy;
use crate::log;
use crate::protocol::*;
use crate::reasons::{Outcome, Why};

impl World {
    pub fn send(&mut self, event: Event) -> Verdict {
        self.facts.idle = self.is_idle();
        self.census.count(&event);
        if matches!(
            event,
            Event::Prompted
                | Event::TurnStarted
                | Event::PiCompacting { .. }
                | Event::Revised { .. }
                | Event::Answered { .. }
        ) {
            self.addressed.insert(self.facts.model.key.clone());
        }
        let logged = self.is_traced.then(|| log::event(&event));
        let is_timer = matches!(event, Event::Tick | Event::PartReturned { .. });
        // An idle compaction may ask for its next part, and give way to another terminal in the same step.
        let trigger = self.arbiter.attempt.as_ref().map(|attempt| attempt.goal.trigger);
        let was_awaited = trigger == Some(Trigger::Idle);
        let was_explicit = self.steps.last().is_some_and(|step| step.is_requested)
            || self.wanted_model.is_some()
            || trigger == Some(Trigger::UpToHere);
        self.was_requested = self.steps.last().is_some_and(|step| step.is_requested);
        let facts = self.known.adapted(self.arbiter.lessons(), self.facts.clone());
        let (step, trace) = self.arbiter.step(&self.known, &facts, event);
        logged.into_iter().for_each(|event| println!("{}", log::line(event, &self.facts, &step, &trace)));
        self.census.count_name::<Phase>(trace.after[0]);
        self.census.count_name::<State>(trace.after[1]);
        self.census.count(&step.verdict);
        self.arbiter.attempt.iter().for_each(|attempt| self.census.count(&attempt.waiter));
        for why in trace.reasons {
            match why {
                Why::Asked(name) => self.census.count_name::<Writer>(name),
                Why::Ended(trigger, name) => {
                    self.census.count(&trigger);
                    self.census.count_name::<Outcome>(name);
                }
                _ => {}
            }
        }
        self.steps.push(step.clone());
        // Pi and the host answer these only after the step is over.
        let is_later =
            |action: &Action| matches!(action, Action::Compact { .. } | Action::Append { .. } | Action::StopPi);
        let (later, at_once): (Vec<_>, _) = step.actions.into_iter().partition(is_later);
        for action in at_once.into_iter().chain(later) {
            self.census.count(&action);
            match &action {
                Action::Summarize { part } if part.instant.is_none() && !was_explicit => {
                    let is_in_run = matches!(self.run, Run::AfterTurn { .. } | Run::Between { .. } | Run::Held { .. });
                    assert!(!self.failed_here || !is_in_run, "7: a retry in the same turn");
                    let is_awaited = was_awaited || self.arbiter.attempt.is_some();
                    assert!(!self.is_stopped || is_awaited, "6: a request after a stop");
                    let is_named = self.facts.summary_model.as_ref().is_some_and(|model| model.key == part.model);
                    let is_asked_for =
                        self.arbiter.attempt.as_ref().is_some_and(|attempt| !attempt.goal.trigger.is_optional());
                    assert!(
                        is_named || is_asked_for || self.addressed.contains(&part.model),
                        "15: a model that was only selected"
                    );
                }
                Action::Compact { .. }
                    if is_timer && !was_explicit && self.prompt.is_none() && self.run == Run::None =>
                {
                    self.idle_compactions += 1;
                    assert_eq!(self.idle_compactions, 1, "7: two compactions in one idle period");
                }
                _ => {}
            }
            self.perform(action);
        }
        step.verdict
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Summarize { part } => {
                self.audit.requested(&part, &self.branch, WINDOWS[part.model[2..].parse::<usize>().unwrap()]);
                self.paid_requests += u32::from(part.instant.is_none());
                self.story
                    .push(if part.instructions.is_some() { "summarize with instructions" } else { "summarize" }.into());
            }
            Action::Abort { part_id } => {
                self.ended = self.audit.live.take_if(|part| part.id == part_id);
                self.story.push("abort".into());
            }
            Action::Compact { is_overflow, .. } => {
                self.compact(if is_overflow { Cause::Overflow } else { Cause::Threshold }, true)
            }
            Action::Append { commit } => {
                self.commit(&commit);
                self.finish_in_pi(CompactionEnding::Done, None);
            }
            Action::Review { text } => self.brief = Some(text),
            Action::StopPi => self.end_compaction(CompactionEnding::Cancelled, None),
            Action::Remember { others_write } => self.facts.others_write = others_write,
            Action::StopRun => self.was_run_stopped = true,
            Action::RevertModel { model } => self.set_model(&model),
            Action::SetModel { model } => {
                assert_eq!(self.wanted_model.take(), Some(model.clone()), "8: a switch that the user does not want");
                self.set_model(&model);
                self.story.push("switch".into());
            }
            Action::Ask { switch_id, .. } => self.question = Some(switch_id),
            Action::CloseQuestion => self.question = None,
            Action::Continue { prompt } => {
                assert!(self.audit.continuations.remove(&prompt), "6: a continuation that was sent or given up");
                self.story.push("continue".into());
            }
            Action::FailRun => assert!(self.last_ending != Ending::Complete, "a run that succeeded was failed"),
            Action::Note { .. } => self.push(RowKind::Other, 0.0, None),
            Action::Shelve { shelved } => {
                self.shelved = Some((self.branch.rows.len() as u32, shelved));
                self.push(RowKind::Other, 0.0, None);
            }
            Action::Bill { .. } | Action::Waited { .. } | Action::Notify { .. } => {}
        }
    }

    pub fn write_instant(&mut self, part: &Part) {
        self.audit.accepted(part);
        self.deliver(part, SummaryEnding::Complete, summary_text(part), None);
    }

    pub fn commit(&mut self, commit: &Commit) {
        let before = self.branch.size();
        let is_for_request = self.was_requested && commit.trigger == Trigger::Request;
        let cut = self.audit.committed(commit, &self.branch, is_for_request);
        if commit.revision.is_none() {
            self.assert_wanted(commit.trigger, before);
        }
        commit.revision.iter().for_each(|revision| self.census.count(revision));
        let row = self.row(RowKind::OwnCompaction, 3.0, Some(cut));
        let restored = commit.restored_row.map(|index| &self.branch.rows[index as usize]);
        let is_provisional = restored.map_or(Some(commit.is_provisional), |original| original.is_provisional);
        let is_handoff = Some(commit.trigger == Trigger::Handoff);
        self.land(Row { revision: commit.revision, is_handoff, is_provisional, ..row });
        assert!(
            commit.revision.is_some() || commit.trigger == Trigger::Handoff || self.branch.size() < before,
            "4: the context did not shrink"
        );
    }

    /// The cause of a commit must still hold, wherever it is made.
    fn assert_wanted(&self, trigger: Trigger, size: f64) {
        let model = &self.facts.model;
        let typed = self.limits.get(&model.key).copied().unwrap_or("none");
        // The arbiter does not know the real size of a message that no request has carried yet.
        let is_above = |limit: f64| size > 0.75 * limit;
        match trigger {
            Trigger::Threshold => assert!(typed.parse().is_ok_and(is_above), "8: committed at {size} under {typed}"),
            Trigger::Auto => {
                let floor = policy::floor(model).min(model.pi_trigger());
                assert!(typed == "auto" && is_above(floor), "8: auto committed at {size} under {typed}");
            }
            Trigger::Switch => {
                let is_wanted = self.wanted_model.is_some() || self.was_requested || self.asked_model == model.key;
                assert!(is_wanted, "8: compacted for a switch that the user does not want");
            }
            Trigger::Idle => {
                assert!(matches!(self.run, Run::None | Run::Held { .. }), "8: idle compaction under a run")
            }
            _ => {}
        }
    }
}
