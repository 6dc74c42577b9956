//! The core of pi-autocompact. It does no I/O, and is told the time: see docs/architecture.md.

pub mod advice;
pub mod arbiter;
pub mod bindings;
pub mod breakdown;
pub mod command;
pub mod context;
pub mod economy;
pub mod limits;
pub mod log;
pub mod moment;
pub mod past;
pub mod protocol;
pub mod reasons;
pub mod report;
pub mod settings;
pub mod text;
