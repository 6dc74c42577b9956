//! Where the verbatim tail begins. A cut is the history index of the first kept entry.

use super::{Cell, Context};
use crate::protocol::RowKind;

/// The least that a compaction at `threshold` must free, when it would leave `after` tokens.
/// One that cannot get below the threshold would be due again at once, so it must free more.
pub fn least_gain(threshold: f64, after: f64) -> f64 {
    if after < threshold { threshold / 5.0 } else { after / 2.0 }
}

/// The cut that Pi would prepare, or none where it would find nothing to compact.
pub fn by_pi(context: &Context, keep: f64) -> Option<usize> {
    let just_compacted = context.summary.is_some_and(|summary| summary.index + 1 == context.end);
    if just_compacted { None } else { by_estimates(&context.cells, keep) }
}

pub fn by_estimates(cells: &[Cell], keep: f64) -> Option<usize> {
    nearest(cells, keep, |cell| if cell.is_visible() { cell.estimate } else { 0.0 })
}

/// Pi's rule in real tokens. Like Pi, it keeps less than `keep` when that mark falls inside a tool result.
pub fn near(cells: &[Cell], keep: f64) -> Option<usize> {
    nearest(cells, keep, |cell| cell.tokens).filter(|&cut| is_clean(cells, cut))
}

/// The latest cut that keeps `keep` real tokens or more.
pub fn at_least(cells: &[Cell], keep: f64) -> Option<usize> {
    let (position, _) = clean_points(cells).find(|&(_, kept)| kept >= keep)?;
    with_something_to_summarize(cells, position)
}

/// The earliest cut that keeps `keep` real tokens or fewer. It may keep nothing.
pub fn at_most(context: &Context, keep: f64) -> usize {
    let earliest = clean_points(&context.cells).take_while(|&(_, kept)| kept <= keep).last();
    earliest.map_or(context.end, |(position, _)| context.cells[position].index)
}

/// The latest cut that keeps all that the model has not answered. `last_failed` discounts its last answer.
pub fn before_unanswered(context: &Context, last_failed: bool) -> usize {
    let mut visible =
        context.cells.iter().rev().filter(|cell| cell.is_visible() && cell.kind != RowKind::System).peekable();
    visible.next_if(|cell| last_failed && cell.kind == RowKind::Assistant);
    let mut first = None;
    for cell in visible {
        match (cell.kind, first) {
            (RowKind::Assistant, Some((RowKind::ToolResult, _))) => return cell.index,
            (RowKind::Assistant, _) if cell.estimate > 0.0 => break,
            (RowKind::Assistant, _) => {}
            (kind, _) => first = Some((kind, cell.index)),
        }
    }
    first.map_or(context.end, |(_, index)| index)
}

fn is_cut_point(cell: &Cell) -> bool {
    cell.is_visible() && (cell.kind.starts_run() || cell.kind == RowKind::Assistant)
}

fn is_call_or_result(cell: &Cell) -> bool {
    cell.is_visible() && matches!(cell.kind, RowKind::Assistant | RowKind::ToolResult)
}

/// The cut points that part no tool call from its result, newest first: each one's position and the tokens it keeps.
fn clean_points(cells: &[Cell]) -> impl Iterator<Item = (usize, f64)> {
    let mut result_awaits_call = false;
    let mut kept = 0.0;
    cells.iter().enumerate().rev().filter_map(move |(position, cell)| {
        kept += cell.tokens;
        if is_call_or_result(cell) {
            result_awaits_call = cell.kind == RowKind::ToolResult;
        }
        (is_cut_point(cell) && !result_awaits_call).then_some((position, kept))
    })
}

pub fn is_clean(cells: &[Cell], cut: usize) -> bool {
    let kept = &cells[cells.partition_point(|cell| cell.index < cut)..];
    kept.iter().find(|cell| is_call_or_result(cell)).is_none_or(|cell| cell.kind == RowKind::Assistant)
}

fn nearest(cells: &[Cell], keep: f64, size: impl Fn(&Cell) -> f64) -> Option<usize> {
    let mut kept = 0.0;
    let mark = cells.iter().rposition(|cell| {
        kept += size(cell);
        size(cell) > 0.0 && kept >= keep
    })?;
    let position = (mark..cells.len()).find(|&position| is_cut_point(&cells[position]));
    let position = position.or_else(|| cells.iter().rposition(is_cut_point))?;
    with_something_to_summarize(cells, position + usize::from(is_abandoned_attempt(&cells[position + 1..])))
}

/// After a failed request Pi omits the attempt. It may then summarize the input that led to it as well.
fn is_abandoned_attempt(rest: &[Cell]) -> bool {
    let replaces_something_else = |edit: &Cell| {
        edit.kind == RowKind::Replacement && !rest.iter().any(|cell| cell.omitted && Some(cell.index) == edit.target)
    };
    rest.iter().any(|cell| cell.omitted && cell.kind == RowKind::Assistant)
        && !rest.iter().any(|cell| cell.is_visible() || cell.kind.is_compaction() || replaces_something_else(cell))
}

/// Moves the cut back over entries that the model does not see, and checks that some message lies before it.
fn with_something_to_summarize(cells: &[Cell], position: usize) -> Option<usize> {
    let before = &cells[..position];
    let position = before.iter().rposition(|cell| cell.is_visible() || cell.kind.is_compaction())? + 1;
    before.iter().any(|cell| cell.is_visible() && cell.kind != RowKind::System).then(|| cells[position].index)
}
