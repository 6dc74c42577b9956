//! Search over the text that has left the model's context.

mod answer;
mod excerpt;
mod index;
mod keys;
mod postings;
mod query;
mod search;
mod sieve;
mod terms;
#[cfg(test)]
mod tests;

pub use answer::{Recalled, answer, no_match};
pub use index::{Index, PastEntry, Role};
pub use query::Lookup;
pub use sieve::Sieve;
pub use terms::{Term, terms};
