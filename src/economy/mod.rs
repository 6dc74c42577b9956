//! What carrying and removing context cost: the `auto` rule, and its replay over recorded sessions.

pub mod advice;
mod chart;
pub mod policy;
mod prices;
pub mod replay;

pub use prices::Prices;
