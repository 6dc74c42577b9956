//! The plain data that crosses N-API. index.d.ts is generated from it.
//!
//! Numbers are `f64`, since N-API silently wraps values that do not fit an integer type.
//! Sizes are in tokens, times in milliseconds since 1970, and money in dollars.

mod actions;
mod commands;
mod events;
mod facts;
mod past;
mod recall;
mod record;
mod rows;

pub use actions::*;
pub use commands::*;
pub use events::*;
pub use facts::*;
pub use past::*;
pub use recall::*;
pub use record::*;
pub use rows::*;
