//! How much may stand beside a summary, and how much is likely to.

use crate::protocol::{Budget, Row, RowKind};
use crate::text::BYTES_PER_TOKEN;
use std::collections::HashMap;

/// The agent's part takes at most this share of what was compacted, so that a chat shrinks too.
pub const AGENT_SHARE_OF_COMPACTED: f64 = 0.25;
/// About what the line for a step takes beside its result, and the most that it shows of that, in estimated tokens.
const STEP_TOKENS: f64 = 40.0;
const RESULT_TOKENS: f64 = 50.0;
const PATH_TOKENS: f64 = 8.0;

/// The sizes of some messages, in the units of `Entry::guess`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Said {
    pub by_user: f64,
    /// What the agent's words and steps would take in a record.
    pub by_agent: f64,
    pub in_all: f64,
}

impl Said {
    pub fn add(&mut self, row: &Row) {
        let size = row.estimate * row.density.unwrap_or(1.0);
        match row.kind {
            RowKind::User => self.by_user += size,
            RowKind::Assistant => self.by_agent += row.words.unwrap_or(0.0) * row.density.unwrap_or(1.0),
            RowKind::ToolResult if row.is_on_file == Some(true) => self.by_agent += PATH_TOKENS,
            RowKind::ToolResult => self.by_agent += STEP_TOKENS + size.min(RESULT_TOKENS),
            RowKind::Aside => {}
            _ => return,
        }
        self.in_all += size;
    }

    pub fn since(self, start: Self) -> Self {
        Self {
            by_user: (self.by_user - start.by_user).max(0.0),
            by_agent: (self.by_agent - start.by_agent).max(0.0),
            in_all: (self.in_all - start.in_all).max(0.0),
        }
    }
}

impl Budget {
    /// What the settings ask for, within a fifth of `limit`: the threshold or the window, whichever is smaller.
    pub fn within(self, limit: f64) -> Self {
        let total = limit / 5.0;
        Self {
            total,
            user: self.user.min(limit / 10.0),
            skills: self.skills.min(total),
            agent: self.agent.min(limit / 10.0),
            names: self.names.min(total),
        }
    }

    /// What the conversation takes in a record of `compacted`, in the same units.
    pub fn conversation(&self, compacted: Said) -> f64 {
        let estimated = |tokens: f64| tokens * BYTES_PER_TOKEN as f64 / 4.0;
        let agent = compacted.by_agent.min(compacted.in_all * AGENT_SHARE_OF_COMPACTED);
        compacted.by_user.min(estimated(self.user)) + agent.min(estimated(self.agent))
    }
}

/// A router's next model is unknown, and a record that followed the last one would lose every cache.
#[derive(Debug, Default)]
pub struct RoutedBudgets(HashMap<String, Budget>);

impl RoutedBudgets {
    pub fn least(&mut self, router: String, budget: Budget) -> Budget {
        let least = self.0.entry(router).or_insert(budget);
        if budget.total <= least.total {
            *least = budget;
        }
        *least
    }
}
