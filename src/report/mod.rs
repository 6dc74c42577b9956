//! Reasons into sentences and tables. It decides nothing.

mod breakdown;
mod command;
mod layout;
mod line;
mod remarks;
mod saving;
mod status;
mod suggestion;
mod summary;

pub use breakdown::breakdown;
pub use command::*;
pub use line::{Credit, Landing, NOTHING_SUMMARIZED, line};
pub use remarks::{PAUSE_PROGRESS, cause, notice, progress, switch_question};
pub use saving::{not_saved, saved};
pub use status::{Activity, JobStatus, SwitchStatus, footer, overview};
pub use suggestion::hint;
pub use summary::{ready_summary, summary_heading, summary_omissions, unused_edit};
