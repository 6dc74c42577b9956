//! The text that stands in for compacted history.

pub mod judge;
pub mod ledger;
pub mod user_words;
