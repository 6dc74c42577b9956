//! The compacted dialogue, in order: what the user said, what that answered, and how each run ended. It gives no orders.

use super::Past;
use crate::protocol::{PastMessage, Role, RunEnd};
use crate::text::BYTES_PER_TOKEN;

/// A reply this short says little without its question.
const SHORT_BYTES: usize = 60;
const REPLIES_EXPLAINED: usize = 3;
/// A longer result is as likely the output of a tool that only asked for consent, so few of those stay.
const ANSWER_BYTES: usize = 300;
const LONG_RESULTS_KEPT: usize = 3;
pub const QUESTION_BYTES: usize = 4000;
/// Once the user has moved on, no one message takes more: 20,000 tokens with its frame.
pub const MOST_BYTES: usize = 20_000 * BYTES_PER_TOKEN - 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speaker {
    User,
    Extension,
    /// A tool's result, which came of a dialog with the user.
    Dialog,
}

/// How much a line may claim of the budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Earlier,
    /// The newest short replies go back to it.
    Recent,
    /// It belongs to the run under way.
    Task,
}

#[derive(Clone, Debug)]
pub struct Line<'a> {
    pub message: &'a PastMessage,
    pub speaker: Speaker,
    /// The agent's words that it answers.
    pub question: Option<&'a PastMessage>,
    /// None if the same run went on with a later line.
    pub end: Option<RunEnd>,
    pub standing: Standing,
    /// It is in the tail, and only its question is to be shown.
    pub is_kept: bool,
}

impl Line<'_> {
    /// Attached files count as words only while they are being worked on.
    pub fn text(&self) -> &str {
        match self.standing {
            _ if self.is_kept => "",
            Standing::Task => &self.message.text,
            _ => self.message.as_typed(),
        }
    }

    fn is_short(&self) -> bool {
        self.speaker == Speaker::User && self.message.as_typed().len() <= SHORT_BYTES
    }
}

/// A task with a message of over `most_task_bytes` no longer counts as under way.
pub fn lines(past: &Past, most_task_bytes: usize) -> Vec<Line<'_>> {
    let mut lines: Vec<Line> = Vec::new();
    // The agent's last message in the run that the lines from `run_start` on belong to.
    let (mut run_start, mut last): (usize, Option<&PastMessage>) = (0, None);
    for (position, message) in past.all().enumerate() {
        let speaker = match message.role {
            Role::Assistant => {
                last = Some(message);
                continue;
            }
            Role::User => Speaker::User,
            Role::Extension => Speaker::Extension,
            Role::Tool if message.asked.is_some() => Speaker::Dialog,
            _ => continue,
        };
        let ended = last.filter(|last| last.run_end.is_some());
        let question = ended.filter(|last| last.run_end == Some(RunEnd::Answered));
        if let Some(ended) = ended {
            lines[run_start..].last_mut().into_iter().for_each(|line| line.end = ended.run_end);
            (run_start, last) = (lines.len(), None);
        }
        // An extension's message is a task only if nothing else came between it and the run.
        let unanswered =
            lines.pop_if(|line| line.speaker == Speaker::Extension && line.end.is_none() && last.is_none());
        let question = question.or(unanswered.and_then(|line| line.question));
        if speaker != Speaker::Extension || (lines.len() == run_start && last.is_none()) {
            let is_kept = position >= past.compacted.len();
            lines.push(Line { message, speaker, question, end: None, standing: Standing::Earlier, is_kept });
        }
    }
    lines.pop_if(|line| line.speaker == Speaker::Extension && line.end.is_none() && last.is_none());
    let end = last.and_then(|last| last.run_end).filter(|&end| end != RunEnd::Retried).unwrap_or(RunEnd::UnderWay);
    let run = lines.get_mut(run_start..).unwrap_or_default();
    if end == RunEnd::UnderWay && run.iter().all(|line| line.message.text.len() <= most_task_bytes) {
        run.iter_mut().for_each(|line| line.standing = Standing::Task);
    }
    // The tail shows how a run ended only if the agent answered.
    run.iter_mut().rev().take(1).for_each(|line| line.end = Some(end));
    mark_recent(&mut lines, run_start, end);
    keep_newest_questions(&mut lines, past);
    let is_long_result = |line: &Line| line.speaker == Speaker::Dialog && line.message.text.len() > ANSWER_BYTES;
    let newest_left_out = lines.iter().rev().filter(|line| is_long_result(line)).nth(LONG_RESULTS_KEPT);
    let left_out_up_to = newest_left_out.map(|line| line.message.row);
    lines.retain(|line| match line.speaker {
        _ if is_long_result(line) && Some(line.message.row) <= left_out_up_to => false,
        Speaker::Extension => line.standing > Standing::Earlier && !line.is_kept,
        _ if line.is_kept => line.question.is_some(),
        _ => !line.message.text.is_empty() || line.message.images.is_some(),
    });
    lines
}

/// A run that did not end in an answer, and whatever a row of short replies goes back to.
fn mark_recent(lines: &mut [Line], run_start: usize, end: RunEnd) {
    if end == RunEnd::Answered {
        return;
    }
    let (earlier, run) = lines.split_at_mut(run_start.min(lines.len()));
    run.iter_mut().for_each(|line| line.standing = line.standing.max(Standing::Recent));
    let origin = earlier.iter_mut().rfind(|line| !line.is_short() && line.speaker != Speaker::Dialog);
    if let Some(origin) = origin.filter(|_| run.first().is_some_and(Line::is_short)) {
        origin.standing = Standing::Recent;
    }
}

fn keep_newest_questions(lines: &mut [Line], past: &Past) {
    let is_compacted = |question: &PastMessage| past.compacted.last().is_some_and(|last| question.row <= last.row);
    // What was proposed right after the last full prompt may be what all the short replies since are about.
    let first_reply = lines.iter().rposition(|line| line.speaker == Speaker::User && !line.is_short()).map(|at| at + 1);
    let mut explained = 0;
    for (position, line) in lines.iter_mut().enumerate().rev() {
        let is_short = line.is_short();
        line.question = line.question.filter(|question| {
            let is_first = Some(position) == first_reply && question.as_typed().len() <= QUESTION_BYTES;
            is_short
                && is_compacted(question)
                && !question.as_typed().is_empty()
                && (explained == 0
                    || is_first
                    || (explained < REPLIES_EXPLAINED && question.as_typed().len() <= QUESTION_BYTES))
        });
        explained += usize::from(line.question.is_some());
    }
}
