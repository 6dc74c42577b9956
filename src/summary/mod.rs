//! The text that stands in for compacted history.

pub mod instant;
pub mod judge;
pub mod ledger;
pub mod reading;
pub mod user_words;
