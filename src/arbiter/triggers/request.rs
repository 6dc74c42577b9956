//! Calls of the `request_compaction` tool, merged into one compaction.

use crate::protocol::Action;
use crate::reasons::{Effect, Outcome, Remark};

const DEFAULT_INSTRUCTIONS: &str =
    "Preserve task goal, completed work, changed/read files, decisions, blockers, and next steps.";

#[derive(Debug, Default)]
pub struct Request {
    instructions: Vec<String>,
    continuation: Option<String>,
}

#[derive(Debug, Default)]
pub struct Requests {
    queued: Option<Request>,
}

impl Request {
    pub fn instructions(&self) -> String {
        self.instructions.join("\n\n")
    }

    fn merged(mut self, later: Self) -> Self {
        for instructions in later.instructions {
            if !self.instructions.contains(&instructions) {
                self.instructions.push(instructions);
            }
        }
        Self { continuation: later.continuation.or(self.continuation), ..self }
    }
}

impl Requests {
    pub fn add(&mut self, instructions: Option<String>, continuation: Option<String>) {
        let filled = |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let instructions = vec![filled(instructions).unwrap_or_else(|| DEFAULT_INSTRUCTIONS.into())];
        let request = Request { instructions, continuation: filled(continuation) };
        self.queued = Some(self.queued.take().unwrap_or_default().merged(request));
    }

    pub fn is_due(&self) -> bool {
        self.queued.is_some()
    }

    pub fn take(&mut self) -> Option<Request> {
        self.queued.take()
    }

    pub fn answer(&mut self, request: Request, outcome: &Outcome) -> Vec<Effect> {
        let had_continuation = request.continuation.is_some();
        let remark = match outcome {
            Outcome::Compacted(_) => None,
            Outcome::TooLittle => Some(Effect::Say(Remark::TooLittle)),
            Outcome::Withdrawn => {
                self.queued = Some(request.merged(self.queued.take().unwrap_or_default()));
                return Vec::new();
            }
            Outcome::Cancelled | Outcome::Vetoed => {
                return vec![Effect::Say(Remark::RequestCancelled { had_continuation })];
            }
            Outcome::Failed(failure) | Outcome::FailedAhead(failure) => {
                return vec![Effect::Say(Remark::RequestFailed { failure: failure.clone(), had_continuation })];
            }
        };
        let continuation = request.continuation.map(|prompt| Effect::Do(Action::Continue { prompt }));
        remark.into_iter().chain(continuation).collect()
    }
}
