//! Each trigger owns its state and says when it is due. None knows of the arbiter or of another: `priority` ranks them.

pub mod commands;
mod idle;
mod priority;
mod request;
mod rescue;
mod switch;
mod threshold;

pub use priority::Triggers;
pub use request::Request;
