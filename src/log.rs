//! One JSON line for each step, fit to attach to a bug report. It is built from names of variants, numbers and ids alone.

use crate::protocol::{Action, Event, Facts, Step};
use crate::reasons::Why;
use serde_json::{Value, json};
use std::hash::{DefaultHasher, Hash, Hasher};

/// What the arbiter knew and thought in one step.
#[derive(Debug, Default)]
pub struct Trace {
    pub size: f64,
    /// The phases of the attempt and of the job.
    pub before: [&'static str; 2],
    pub after: [&'static str; 2],
    pub reasons: Vec<Why>,
}

/// A local model's id is often a path.
fn fingerprint(model: &str) -> String {
    let mut hasher = DefaultHasher::new();
    model.hash(&mut hasher);
    format!("{:08x}", hasher.finish() as u32)
}

pub fn event(event: &Event) -> Value {
    let detail = match event {
        Event::Answered { ending, size, .. } => json!({ "ending": format!("{ending:?}"), "size": size }),
        Event::TurnEnded { run_goes_on } => json!({ "runGoesOn": run_goes_on }),
        Event::OthersAnswered { offer } => json!({ "offer": format!("{offer:?}") }),
        Event::SwitchAnswered { yes, .. } => json!({ "yes": yes }),
        Event::PiCompacting { cause, first_kept_id, .. } => {
            json!({ "cause": format!("{cause:?}"), "firstKeptId": first_kept_id })
        }
        Event::PiFinished { ending, .. } => {
            json!({ "ending": format!("{ending:?}") })
        }
        Event::PartReturned { part_id, ending, spending, .. } => {
            json!({ "partId": part_id, "ending": format!("{ending:?}"), "prompt": spending.prompt(), "output": spending.output })
        }
        _ => json!({}),
    };
    named(event.into(), detail)
}

fn action(action: &Action) -> Value {
    let detail = match action {
        Action::Summarize { part } => json!({ "partId": part.id, "cached": part.cached, "rows": part.slices.len() }),
        Action::Abort { part_id } => json!({ "partId": part_id }),
        Action::Append { commit } => json!({ "firstKeptId": commit.first_kept_id }),
        Action::Note { note } => json!({ "before": note.before, "after": note.after, "waitedMs": note.waited_ms }),
        _ => json!({}),
    };
    named(action.into(), detail)
}

fn named(kind: &str, mut detail: Value) -> Value {
    detail["kind"] = kind.into();
    detail
}

pub fn line(event: Value, facts: &Facts, step: &Step, trace: &Trace) -> String {
    let model = &facts.model;
    let line = json!({
        "at": facts.now,
        "event": event,
        "facts": {
            "model": fingerprint(&model.key),
            "window": model.window,
            "keepRecent": model.keep_recent,
            "reserve": model.reserve,
            "size": trace.size.round(),
            "compactionEnabled": facts.compaction_enabled,
            "othersListen": facts.others_listen,
            "idle": facts.idle,
            "hasQueuedMessages": facts.has_queued_messages,
            "hasUi": facts.has_ui,
            "canRepeatRequest": facts.can_repeat_request,
            "hasSummaryModel": facts.summary_model.is_some(),
        },
        "phase": [trace.before[0], trace.after[0]],
        "job": [trace.before[1], trace.after[1]],
        "wakeAt": step.wake_at,
        "verdict": <&str>::from(&step.verdict),
        "handover": step.handover.as_ref().map(<&str>::from),
        "actions": step.actions.iter().map(action).collect::<Vec<_>>(),
        "why": trace.reasons.iter().map(|why| format!("{why:?}")).collect::<Vec<_>>(),
    });
    line.to_string()
}
