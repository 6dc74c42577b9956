//! Each trigger owns its state and says when it is due. None knows of the arbiter or of another.

mod idle;
mod request;
mod rescue;
mod switch;
mod threshold;

pub use idle::Idleness;
pub use request::{Request, Requests};
pub use rescue::Rescue;
pub use switch::Switch;
pub use threshold::Thresholds;
