//! The text that stands in for compacted history.

pub mod briefing;
pub mod instant;
pub mod judge;
pub mod ledger;
pub mod reading;
