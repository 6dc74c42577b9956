//! Search over the text that has left the model's context.

mod answer;
mod excerpt;
mod index;
mod postings;
mod query;
mod search;
mod terms;
#[cfg(test)]
mod tests;

pub use answer::{Recalled, answer};
pub use index::{Index, PastEntry, Role};
pub use query::Lookup;
pub use terms::{Term, terms};
