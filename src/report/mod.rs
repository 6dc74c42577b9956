//! Reasons into sentences and tables. It decides nothing.

mod breakdown;
mod command;
mod costs;
mod layout;
mod line;
mod remarks;
mod saving;
mod status;
mod suggestion;
mod summary;

pub use breakdown::breakdown;
pub use command::*;
pub use costs::{cache_miss, cold_start, hint, wants_hint};
pub use line::{Credit, Landing, NOTHING_SUMMARIZED, line};
pub use remarks::{PAUSE_PROGRESS, cause, notice, progress, switch_question};
pub use saving::{not_saved, saved};
pub use status::{Activity, JobStatus, SwitchStatus, footer, overview};
pub use summary::{ready_summary, summary_heading, summary_omissions, unused_edit};
