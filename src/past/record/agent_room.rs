//! Fits the agent's words and steps into their budget. No rule depends on keywords or on a language.
//!
//! Everything starts out shown. Then comes a list of ways to give way, the least loss first, and as few of them are
//! applied as make the page fit: old steps that went well, then the middle of long answers, then the oldest lines.

use super::credentials::Credentials;
use super::lines::{Kind, Line};
use super::page::Page;
use super::steps::{Detail, Steps};
use super::{repeats, user_room};
use crate::protocol::PastEntry;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;

/// No budget has room for more lines than this, so older ones are not even looked at.
const MOST_LINES: usize = 6000;
/// The newest steps are not old, as far as they take this share of the room.
const RECENT_STEPS_SHARE: f64 = 0.35;
/// The newest call of each tool gets more room, until those together take this share.
const NEWEST_CALLS_SHARE: f64 = 0.3;
/// Long answers are clipped to each of these in turn, oldest first.
const ANSWER_CLIPS: [usize; 3] = [2400, 1200, 600];
/// Words this short before a call only lead in to it, like "Now the tests:". They say nothing once that step has gone.
const LEAD_IN_BYTES: usize = 100;

/// One way to give way: the line at this position is shown with this text, within this many bytes, or not at all.
enum Loss {
    Rewrite(usize, String),
    Clip(usize, usize),
    Hide(usize),
}

/// Returns the bytes used.
pub fn fit(page: &mut Page, tail: &[&PastEntry], credentials: &Credentials, room: usize) -> usize {
    if room == 0 {
        return 0;
    }
    let before = page.text().len();
    let steps = fill_in(page, credentials);
    let newest_calls = widen_newest_calls(page, tail, &steps, room);
    let mut losses = old_steps(&page.lines, &steps, &newest_calls, room);
    let lead_ins = lead_ins(&page.lines, &losses);
    losses.extend(long_answers(&page.lines, room, &ANSWER_CLIPS[..2]));
    losses.extend(lead_ins);
    losses.extend(long_answers(&page.lines, room, &ANSWER_CLIPS[2..]));
    losses.extend(oldest(&page.lines, &newest_calls));
    apply_fewest(page, &losses, before + room);
    page.text().len().saturating_sub(before).min(room)
}

/// Shows only the newest lines, of any kind.
pub fn keep_newest(page: &mut Page, credentials: &Credentials, room: usize) {
    fill_in(page, credentials);
    for line in &mut page.lines {
        line.clip = line.clip.min(if line.kind == Kind::Step { usize::MAX } else { user_room::TYPED_BYTES });
    }
    let losses: Vec<Loss> = (0..page.lines.len()).map(Loss::Hide).collect();
    apply_fewest(page, &losses, room);
}

fn fill_in<'c, 'a: 'c>(page: &mut Page<'a>, credentials: &'c Credentials) -> Steps<'c> {
    let start = page.lines.len().saturating_sub(MOST_LINES);
    let can_recall = page.can_recall();
    let lines = &mut page.lines[start..];
    let steps = Steps::of(lines, credentials, can_recall);
    for line in lines {
        match line.kind {
            Kind::Answer => line.say(line.entry.words()),
            Kind::Step => {
                line.text = steps.text(line.entry, Detail::Usual);
                line.clip = usize::MAX;
            }
            _ => {}
        }
    }
    repeats::fold(&mut page.lines, Kind::Answer);
    page.legend = steps.legend();
    steps
}

/// A tool's newest call tells its state, such as a todo list, unless the tail shows a later one. Returns their positions.
fn widen_newest_calls(page: &mut Page, tail: &[&PastEntry], steps: &Steps, room: usize) -> FxHashSet<usize> {
    let mut tools: FxHashSet<&str> = tail.iter().filter_map(|entry| Some(entry.call.as_ref()?.tool.as_str())).collect();
    let mut left = (room as f64 * NEWEST_CALLS_SHARE) as usize;
    let mut positions = FxHashSet::default();
    for (position, line) in page.lines.iter_mut().enumerate().rev() {
        let Some(call) = &line.entry.call else { continue };
        if line.kind == Kind::Step && line.is_shown() && !call.is_on_file && tools.insert(&call.tool) {
            line.text = steps.text(line.entry, Detail::Wide(left));
            left = left.saturating_sub(line.text.len());
            positions.insert(position);
        }
    }
    positions
}

/// First their excerpts go, and then they do. The busiest tool loses first, so a rare one, such as a dialog, lasts.
fn old_steps(lines: &[Line], steps: &Steps, newest_calls: &FxHashSet<usize>, room: usize) -> Vec<Loss> {
    let mut recent_room = (room as f64 * RECENT_STEPS_SHARE) as usize;
    let mut newer_bytes: FxHashMap<&str, usize> = FxHashMap::default();
    let mut old = Vec::new();
    for (position, line) in shown(lines, Kind::Step).rev().filter(|(position, _)| !newest_calls.contains(position)) {
        let Some(call) = &line.entry.call else { continue };
        recent_room = recent_room.saturating_sub(line.text.len());
        let bytes = newer_bytes.entry(&call.tool).or_default();
        *bytes += line.text.len();
        if recent_room == 0 && !call.has_failed {
            old.push((Reverse(*bytes), position));
        }
    }
    old.sort_unstable();
    let bare = old.iter().map(|&(_, at)| Loss::Rewrite(at, steps.text(lines[at].entry, Detail::Bare)));
    bare.chain(old.iter().map(|&(_, at)| Loss::Hide(at))).collect()
}

/// The newest answer may be the plan that is being carried out, so it keeps up to half of the room.
fn long_answers(lines: &[Line], room: usize, clips: &[usize]) -> Vec<Loss> {
    let mut answers: Vec<(usize, &Line)> = shown(lines, Kind::Answer).collect();
    let mut losses: Vec<Loss> = answers.pop().map(|(newest, _)| Loss::Clip(newest, room / 2)).into_iter().collect();
    for &clip in clips {
        let long = answers.iter().filter(|(_, line)| line.text.len() > clip);
        losses.extend(long.map(|&(position, _)| Loss::Clip(position, clip)));
    }
    losses
}

/// Those of the steps that `losses` leave out, oldest first.
fn lead_ins(lines: &[Line], losses: &[Loss]) -> Vec<Loss> {
    let is_lead_in = |line: &Line| line.kind == Kind::Answer && line.text.len() <= LEAD_IN_BYTES;
    let mut positions: Vec<usize> = (losses.iter())
        .filter_map(|loss| if let Loss::Hide(step) = loss { step.checked_sub(1) } else { None })
        .filter(|&before| is_lead_in(&lines[before]) && lines[before].entry.run_end.is_none())
        .collect();
    positions.sort_unstable();
    positions.into_iter().map(Loss::Hide).collect()
}

fn oldest(lines: &[Line], newest_calls: &FxHashSet<usize>) -> Vec<Loss> {
    let mut positions: Vec<usize> =
        shown(lines, Kind::Answer).chain(shown(lines, Kind::Step)).map(|(at, _)| at).collect();
    positions.sort_by_key(|position| (newest_calls.contains(position), *position));
    positions.into_iter().map(Loss::Hide).collect()
}

fn shown<'l, 'a>(lines: &'l [Line<'a>], kind: Kind) -> impl DoubleEndedIterator<Item = (usize, &'l Line<'a>)> {
    lines.iter().enumerate().filter(move |(_, line)| line.kind == kind && line.is_shown())
}

/// Steps share lines, so only the page itself tells its size.
fn apply_fewest(page: &mut Page, losses: &[Loss], most_bytes: usize) {
    let whole = page.lines.clone();
    let counts: Vec<usize> = (0..losses.len()).collect();
    let fewest = counts.partition_point(|&count| {
        page.lines = after(&losses[..count], &whole);
        page.text().len() > most_bytes
    });
    page.lines = after(&losses[..fewest], &whole);
}

fn after<'a>(losses: &[Loss], whole: &[Line<'a>]) -> Vec<Line<'a>> {
    let mut lines = whole.to_vec();
    for loss in losses {
        match *loss {
            Loss::Rewrite(position, ref text) => lines[position].text.clone_from(text),
            Loss::Clip(position, bytes) => lines[position].clip = lines[position].clip.min(bytes),
            Loss::Hide(position) => lines[position].hide(),
        }
    }
    lines
}
