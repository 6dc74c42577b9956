//! The newest list of open items, word for word.

use super::words::clipped;
use super::{Past, inert};

pub const TAG: &str = "open-items";

pub fn block(past: &Past, room: usize, can_recall: bool) -> String {
    let newest = past.all().rev().find_map(|message| Some((message, message.plan.as_ref()?)));
    let Some((message, plan)) = newest.filter(|(_, plan)| plan.has_open_items) else { return String::new() };
    if plan.is_shown && past.kept.first().is_some_and(|first| message.row >= first.row) {
        return String::new();
    }
    let later_calls = past.all().filter(|later| later.row > message.row).flat_map(|later| later.calls());
    let is_edited =
        later_calls.into_iter().any(|call| call.tool == "edit" && call.path.is_some() && call.path == plan.path);
    let source = inert(&match (&plan.tool, &plan.path) {
        (_, Some(path)) => format!("wrote it to {path}{}", if is_edited { ", which it has edited since" } else { "" }),
        (Some(tool), None) => format!("kept it with the {tool} tool"),
        (None, None) => "wrote it".into(),
    });
    let opening = format!(
        "\n\n<{TAG}>\nThe agent's latest list when this summary was written, as it {source}. A later one replaces it.\n"
    );
    let closing = format!("\n</{TAG}>");
    let text = clipped(&inert(&plan.text), room.saturating_sub(opening.len() + closing.len()), &message.id, can_recall);
    opening + &text + &closing
}
