//! Each trigger owns its state and says when it is due. None knows of the arbiter or of another: `priority` ranks them.

mod idle;
mod priority;
mod request;
mod rescue;
pub mod revision;
mod switch;
mod threshold;

pub use priority::Triggers;
pub use request::Request;
