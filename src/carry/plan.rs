//! The newest list of open items, word for word.

use super::words::clipped;
use super::{Past, inert};
use crate::protocol::{PastMessage, PastPlan, Role};
use crate::text::counted;
use std::collections::HashSet;

pub const TAG: &str = "open-items";
const LEAST_BYTES: usize = 100;

/// A checklist in a file may be a template or a fixture, so it displaces only a list that it shares an item with.
pub fn block(past: &Past, room: usize, can_recall: bool) -> String {
    let newest_first = || past.all().rev().filter_map(|message| Some((message, message.plan.as_ref()?)));
    let in_file = newest_first().next().filter(|(_, plan)| plan.path.is_some());
    let is_rewritten = |(_, own): &(_, &PastPlan)| {
        newest_first().take_while(|(_, later)| later.path.is_some()).any(|(_, later)| share_an_item(own, later))
    };
    let own = newest_first().find(|(_, plan)| plan.path.is_none()).filter(|own| !is_rewritten(own));
    let is_wanted = |(message, plan): &(&PastMessage, &PastPlan)| {
        plan.has_open_items && !(plan.is_shown && past.kept.first().is_some_and(|first| message.row >= first.row))
    };
    own.into_iter().chain(in_file).filter(is_wanted).fold(String::new(), |text, (message, plan)| {
        let room = room.saturating_sub(text.len());
        text + &framed(past, message, plan, room, can_recall)
    })
}

fn share_an_item(one: &PastPlan, other: &PastPlan) -> bool {
    fn items(plan: &PastPlan) -> impl Iterator<Item = &str> {
        plan.text.lines().filter_map(|line| Some(line.split_once("] ")?.1.trim()))
    }
    let known: HashSet<&str> = items(one).collect();
    items(other).any(|item| known.contains(item))
}

fn framed(past: &Past, message: &PastMessage, plan: &PastPlan, room: usize, can_recall: bool) -> String {
    let source = inert(&match (&plan.tool, &plan.path) {
        (_, Some(path)) => format!("The boxes of the checklist that the agent last wrote to a file, {path}."),
        (Some(tool), None) => format!("The agent's latest list, as it kept it with the {tool} tool."),
        (None, None) => "The agent's latest list, as it wrote it.".into(),
    });
    let since = match past.all().filter(|later| later.row > message.row && later.role == Role::User).count() {
        0 => String::new(),
        count => {
            format!(" After it came {} of the user's, which may have refused or ended it.", counted(count, "message"))
        }
    };
    let (opening, closing) =
        (format!("\n\n<{TAG}>\n{source}{since} A later list replaces it.\n"), format!("\n</{TAG}>"));
    let Some(room) = room.checked_sub(opening.len() + closing.len() + LEAST_BYTES) else { return String::new() };
    opening + &clipped(&inert(&plan.text), room + LEAST_BYTES, &message.id, can_recall) + &closing
}
