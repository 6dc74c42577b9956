//! The text that stands in for compacted history.

pub mod briefing;
pub mod file_lists;
pub mod judge;
pub mod left_out;
pub mod reading;
