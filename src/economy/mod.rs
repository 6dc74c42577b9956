//! What carrying and removing context cost: the `auto` rule, and its replay over recorded sessions.

pub mod advice;
mod chart;
pub mod ledger;
pub mod policy;
mod prices;
pub mod replay;
pub mod report;
#[cfg(test)]
mod tests;

pub use prices::{Prices, amount};
pub use replay::saving;
