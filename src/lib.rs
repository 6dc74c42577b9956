//! The core of pi-autocompact. It has no clock and does no I/O: see docs/architecture.md.

pub mod arbiter;
pub mod bindings;
pub mod carry;
pub mod context;
pub mod economy;
pub mod limits;
pub mod protocol;
pub mod recall;
pub mod settings;
pub mod summary;
pub mod text;
