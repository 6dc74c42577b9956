//! What fills the context: the provider's count, shared among the parts of the request.

use crate::context::Cell;
use crate::moment::{Goal, Plan, View};
use crate::protocol::{Contents, ContextItem, Filler, Filling, Outline, Role, RowGroup, Trigger};
use std::collections::{BTreeMap, HashMap};

const LARGEST_SHOWN: usize = 5;
/// No provider counts the fixed parts on their own. What is left for them is believed within this factor of a guess.
const FIXED_LEEWAY: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Share<'a> {
    SystemPrompt,
    Tools,
    Summary,
    Record(&'a str),
    User,
    Assistant,
    Reasoning,
    Shell,
    Extensions,
    BranchSummaries,
    Results(&'a str),
    /// The provider counts more than the session holds, as when another extension adds to each request.
    Unexplained,
}

impl Share<'_> {
    fn filler(self) -> Filler {
        match self {
            Self::SystemPrompt | Self::Tools => Filler::System,
            Self::Summary => Filler::Summary,
            Self::Record(_) => Filler::Record,
            Self::User => Filler::User,
            Self::Assistant | Self::Reasoning => Filler::Agent,
            Self::Shell | Self::Results(_) => Filler::Results,
            Self::Extensions | Self::BranchSummaries | Self::Unexplained => Filler::Other,
        }
    }
}

pub struct Breakdown<'a> {
    pub total: f64,
    /// The provider has counted this context, but for any messages since its last answer.
    pub is_measured: bool,
    pub shares: Vec<(Share<'a>, f64)>,
    pub largest: Vec<(&'a ContextItem, f64)>,
    /// None if there is too little to compact.
    pub freed: Option<f64>,
}

impl<'a> Breakdown<'a> {
    pub fn new(view: &View, contents: &'a Contents) -> Self {
        let context = &view.context;
        let size_of = |row: u32| {
            let cell = context.cells.get(context.position(row as usize));
            cell.filter(|cell| cell.index == row as usize).map_or(0.0, |cell| cell.tokens)
        };
        // The cells leave out reasoning that would not outlast a compaction.
        let passing = context.size_by_rows() - context.size_after(0, context.summary_tokens());
        let mut shares = HashMap::from([(Share::Summary, context.summary_tokens()), (Share::Reasoning, passing)]);
        for group in &contents.groups {
            let mut tokens = 0.0;
            let mut reasoning = 0.0;
            for &row in &group.rows {
                let size = size_of(row);
                tokens += size;
                reasoning += reasoning_within(view, row, size);
            }
            *shares.entry(Share::Reasoning).or_default() += reasoning;
            *shares.entry(share_of(group)).or_default() += tokens - reasoning;
        }

        let is_measured =
            context.is_reported && view.history.since_compaction().iter().any(|entry| entry.row.reply.is_some());
        let messages: f64 = shares.values().sum();
        let estimate = (contents.system_prompt
            + contents.tools
            + contents.record.iter().map(|part| part.bytes / 4.0).sum::<f64>())
        .max(1.0);
        let guess = estimate * context.ratio;
        let fixed = match is_measured {
            true => (context.size.best - messages)
                .clamp(guess.min(estimate) / FIXED_LEEWAY, guess.max(estimate) * FIXED_LEEWAY),
            false => guess,
        };
        let record = contents.record.iter().map(|part| (Share::Record(&part.name), part.bytes / 4.0));
        let parts =
            [(Share::SystemPrompt, contents.system_prompt), (Share::Tools, contents.tools)].into_iter().chain(record);
        shares.extend(parts.map(|(share, part)| (share, fixed * part / estimate)));
        let total = if is_measured { context.size.best } else { messages + fixed };
        shares.insert(Share::Unexplained, total - messages - fixed);
        let scale = (total / (messages + fixed)).min(1.0);

        let scaled = shares.into_iter().map(|(share, tokens)| (share, tokens * scale));
        let mut shares: Vec<_> = scaled.filter(|&(_, tokens)| tokens >= 0.5).collect();
        shares.sort_by(|a, b| match (a.0, b.0) {
            (Share::Results(_), Share::Results(_)) => b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)),
            (first, second) => first.cmp(&second),
        });
        let largest =
            contents.largest.iter().map(|item| (item, shown_size(view, item.row, size_of(item.row)) * scale)).collect();
        let as_compact = Goal { preferred_cut: view.pi_cut(), ..Goal::new(view, Trigger::Request) };
        let freed = if view.is_just_compacted() { None } else { freed(view, &as_compact) };
        Self { total, is_measured, shares, largest, freed: freed.map(|tokens| tokens * scale) }
    }

    pub fn outline(&self, view: &View) -> Outline {
        let mut by_filler = BTreeMap::new();
        for &(share, tokens) in &self.shares {
            *by_filler.entry(share.filler()).or_default() += tokens;
        }
        let context = &view.context;
        let first_row = context.cells.first().map_or(context.end, |cell| cell.index);
        let mut sizes = vec![0.0; context.end - first_row];
        for cell in &context.cells {
            sizes[cell.index - first_row] = cell.tokens;
        }
        Outline {
            total: self.total,
            is_measured: self.is_measured,
            window: view.model.window,
            fillings: by_filler.into_iter().map(|(filler, tokens)| Filling { filler, tokens }).collect(),
            first_row: first_row as u32,
            sizes,
        }
    }
}

/// Only these are worth the host's describing.
pub fn largest_rows(view: &View) -> Vec<u32> {
    let mut cells: Vec<_> = view.context.cells.iter().filter(|cell| cell.tokens > 0.0).collect();
    let size = |cell: &Cell| shown_size(view, cell.index as u32, cell.tokens);
    cells.sort_by(|a, b| size(b).total_cmp(&size(a)));
    cells.into_iter().take(LARGEST_SHOWN).map(|cell| cell.index as u32).collect()
}

fn shown_size(view: &View, row: u32, tokens: f64) -> f64 {
    tokens - reasoning_within(view, row, tokens)
}

/// What an answer takes of the context beyond its visible output. Many models never get their reasoning back.
fn reasoning_within(view: &View, row: u32, tokens: f64) -> f64 {
    let reply = view.history.entries().get(row as usize).and_then(|entry| entry.row.reply.as_ref());
    match reply.and_then(|reply| Some((reply, reply.reasoning?))) {
        Some((reply, _)) if reply.model != view.model.key => 0.0,
        Some((reply, reasoning)) => (tokens - (reply.output - reasoning)).min(reasoning).max(0.0),
        None => 0.0,
    }
}

fn share_of(group: &RowGroup) -> Share<'_> {
    match group.role {
        Role::User | Role::Pin => Share::User,
        Role::Assistant => Share::Assistant,
        Role::Tool => Share::Results(group.tool.as_deref().unwrap_or_default()),
        Role::Shell => Share::Shell,
        Role::Summary | Role::Compaction => Share::BranchSummaries,
        Role::Extension => Share::Extensions,
    }
}

/// What a compaction would take out, less what it would put in.
pub fn freed(view: &View, goal: &Goal) -> Option<f64> {
    let plan = Plan::new(view, goal, None);
    let freed = view.context.size_by_rows() - plan.size_after(plan.cut()?.index);
    (freed > 0.0).then_some(freed)
}
