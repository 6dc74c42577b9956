//! Reasons into sentences and tables. It decides nothing.

mod command;
mod remarks;
mod status;

pub use command::*;
pub use remarks::{line, notice, progress, switch_question};
pub use status::{Activity, JobStatus, SwitchStatus, footer, overview};
