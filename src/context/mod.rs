//! The branch as numbers: how large each message really is, where to cut, and how to chunk a summary.

mod budget;
mod calibration;
pub mod chunks;
mod contacts;
pub mod cut;
mod fit;
mod growth;
mod history;
mod lineage;
mod size;
mod sized;
#[cfg(test)]
pub mod tests;
mod usage;

pub use budget::{AGENT_SHARE_OF_COMPACTED, RoutedBudgets, Said};
pub use fit::{Fit, PROMPT_TOKENS};
pub use history::{Basis, Entry, History};
pub use lineage::Base;
pub use size::Size;
pub use sized::{Cell, Context, TYPICAL_SUMMARY_TOKENS};
