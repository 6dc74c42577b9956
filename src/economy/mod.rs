//! What carrying and removing context cost. It knows only prices and sizes.

pub mod policy;
mod prices;

pub use prices::{Prices, amount, is_billed};
