//! The answer to `/autocompact context`.

use super::layout::clipped;
use crate::breakdown::{Breakdown, Share};
use crate::moment::View;
use crate::protocol::{ContextItem, Role};
use crate::text::{bar, grouped, short};
use textwrap::core::display_width;

const LABEL_COLUMNS: usize = 20;
const TOKEN_COLUMNS: usize = 9;
/// The label, the tokens and the percentage, with their gaps.
const TEXT_COLUMNS: usize = LABEL_COLUMNS + TOKEN_COLUMNS + 7;
const BAR_COLUMNS: usize = 30;
const ITEM_COLUMNS: usize = 100;
const OPENING_CHARS: usize = 60;

pub fn breakdown(view: &View, breakdown: &Breakdown, width: usize) -> String {
    let total = breakdown.total;
    let window = view.model.window;
    let basis = if breakdown.is_measured { "" } else { " (estimated until the next answer)" };
    let room = match window.is_finite() {
        true => format!(", {:.0}% of the window", 100.0 * total / window),
        false => String::new(),
    };
    let mut lines = vec![format!("The context holds {} tokens{basis}{room}.\n", grouped(total))];
    let bar_columns = width.saturating_sub(TEXT_COLUMNS).min(BAR_COLUMNS);
    lines.extend(breakdown.shares.iter().map(|&(share, tokens)| {
        let label = label(share);
        let part = tokens / total;
        let gap = " ".repeat(LABEL_COLUMNS.saturating_sub(display_width(&label)));
        format!("{label}{gap} {} {:>TOKEN_COLUMNS$} {:>3.0}%", bar(part, bar_columns), grouped(tokens), 100.0 * part)
    }));
    if !breakdown.largest.is_empty() {
        lines.push("\nLargest items (/autocompact drop <number> removes a result)".into());
    }
    let item_columns = width.saturating_sub(TOKEN_COLUMNS + 4).min(ITEM_COLUMNS);
    lines.extend(breakdown.largest.iter().zip(1..).map(|(&(item, tokens), number)| {
        format!("{number}.{:>TOKEN_COLUMNS$}  {}", grouped(tokens), clipped(&describe(item), item_columns))
    }));
    lines.push(match breakdown.freed {
        Some(freed) => {
            format!(
                "\nA compaction now would free about {} tokens and leave about {}.",
                short(freed),
                short(total - freed)
            )
        }
        None => "\nA compaction now would free nothing: the recent messages always stay.".into(),
    });
    lines.join("\n")
}

fn label(share: Share) -> String {
    match share {
        Share::SystemPrompt => "System prompt",
        Share::Tools => "Tool definitions",
        Share::Summary => "Summary",
        Share::Record(part) => return format!("Record: {}", part.to_lowercase()),
        Share::User => "User",
        Share::Assistant => "Assistant",
        Share::Reasoning => "Reasoning",
        Share::Shell => "Your shell commands",
        Share::Extensions => "From extensions",
        Share::BranchSummaries => "Branch summaries",
        Share::Results(tool) => return format!("Tool {}", clipped(tool, LABEL_COLUMNS - "Tool ".len())),
        Share::Unexplained => "Not in the session",
    }
    .into()
}

fn describe(item: &ContextItem) -> String {
    let source = match (item.role, item.tool.as_deref()) {
        (Role::Tool, tool) => tool.unwrap_or("tool").into(),
        (Role::Assistant, Some(tool)) => format!("call to {tool}"),
        (Role::Assistant, None) => "assistant:".into(),
        (Role::User, _) => "user:".into(),
        (Role::Pin, _) => "pin".into(),
        (Role::Shell, _) => "shell:".into(),
        (Role::Summary | Role::Compaction, _) => "branch summary:".into(),
        (Role::Extension, _) => "extension:".into(),
    };
    // A path is known by its end, and a message by its start.
    let opening: String = item.detail.chars().take(OPENING_CHARS).collect();
    let is_cut = item.tool.is_none() && item.role != Role::Shell && opening.len() < item.detail.len();
    if is_cut { format!("{source} {opening}…") } else { format!("{source} {}", item.detail) }
}
