//! A branch with its compactions undone: what was said, how large it was, and what the cache really did.

use crate::context::{Context, History};
use crate::protocol::{Reply, Row, RowKind};

/// What the definitions of our two tools add to each request.
pub const OUR_TOOLS_TOKENS: f64 = 400.0;

pub struct Recording {
    /// The system prompt and the tools, without ours.
    pub overhead: f64,
    pub items: Vec<Item>,
}

/// A message, or a refresh of the cache.
pub struct Item {
    /// As later edits have left it, with the usage that was reported at the time.
    pub row: Row,
    /// What it adds to the context.
    pub tokens: f64,
    /// For a request, the share of the one before it that was still cached. A compaction or another model hides that.
    pub survived: Option<f64>,
    /// An earlier item belongs to another branch or file, so it is replayed for nothing.
    pub is_billed: bool,
}

impl Recording {
    pub fn new(history: &History, billed_from: usize) -> Self {
        let context = Context::uncompacted(history);
        let mut items = Vec::new();
        let mut previous: Option<&Reply> = None;
        for (entry, cell) in history.entries().iter().zip(&context.cells) {
            let reply = entry.row.reply.as_ref();
            if cell.is_visible() || reply.is_some() || cell.kind == RowKind::CacheRefresh {
                items.push(Item {
                    row: Row { estimate: entry.estimate, digest: entry.digest, ..entry.row.clone() },
                    tokens: cell.tokens,
                    survived: previous.zip(reply).and_then(|(before, after)| survived(before, after)),
                    is_billed: cell.index >= billed_from,
                });
            }
            previous = if cell.kind.is_compaction() { None } else { reply.or(previous) };
        }
        let had_our_tools = items.iter().any(|item| item.row.has_our_tools == Some(true));
        Self { overhead: context.overhead - if had_our_tools { OUR_TOOLS_TOKENS } else { 0.0 }, items }
    }

    /// The first request from `position` on.
    pub fn next_request(&self, position: usize) -> Option<&Reply> {
        self.items[position..].iter().find_map(|item| item.row.reply.as_ref())
    }
}

fn survived(before: &Reply, after: &Reply) -> Option<f64> {
    (before.model == after.model).then(|| (after.cached / before.prompt.min(after.prompt)).min(1.0))
}
