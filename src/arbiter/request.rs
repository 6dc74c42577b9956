//! Calls of the `request_compaction` tool, merged into one compaction.

use super::commit::{Outcome, sentence};
use super::{Arbiter, Moment};
use crate::protocol::{Action, Level, Notice};

const DEFAULT_INSTRUCTIONS: &str =
    "Preserve task goal, completed work, changed/read files, decisions, blockers, and next steps.";

#[derive(Debug, Default)]
pub struct Request {
    instructions: Vec<String>,
    continuation: Option<String>,
}

impl Request {
    pub fn add(&mut self, instructions: Option<String>, continuation: Option<String>) {
        let filled = |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let instructions = filled(instructions).unwrap_or_else(|| DEFAULT_INSTRUCTIONS.into());
        if !self.instructions.contains(&instructions) {
            self.instructions.push(instructions);
        }
        self.continuation = filled(continuation).or(self.continuation.take());
    }

    pub fn instructions(&self) -> String {
        self.instructions.join("\n\n")
    }
}

impl Arbiter {
    pub(super) fn finish_request(&mut self, now: &mut Moment, outcome: &Outcome) {
        let Some(request) = self.request.take() else { return };
        let held_back = if request.continuation.is_some() { " The continuation was not sent." } else { "" };
        match outcome {
            Outcome::Compacted => {}
            Outcome::TooLittle => {
                now.notify(Notice::info("There is too little to compact, so the context stays as it is."))
            }
            Outcome::Cancelled => {
                return now.notify(Notice::info(format!("The requested compaction was cancelled.{held_back}")));
            }
            Outcome::Failed(why) | Outcome::FailedInPi(why) => {
                let text =
                    format!("The requested compaction failed: {}. The context is unchanged.{held_back}", sentence(why));
                return now.notify(Notice { level: Level::Error, text });
            }
        }
        now.actions.extend(request.continuation.map(|prompt| Action::Continue { prompt }));
    }
}
