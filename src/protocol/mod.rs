//! The plain data that crosses N-API. index.d.ts is generated from it.
//!
//! Numbers are `f64`, since N-API silently wraps values that do not fit an integer type.
//! Sizes are in tokens, times in milliseconds since 1970, and money in dollars.

mod actions;
mod commands;
mod events;
mod facts;
mod recall;
mod rows;
mod texts;

pub use actions::*;
pub use commands::*;
pub use events::*;
pub use facts::*;
pub use recall::*;
pub use rows::*;
pub use texts::*;
