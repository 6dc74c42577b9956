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

pub use answer::{answer, no_match};
pub use index::Index;
pub use sieve::Sieve;
pub use terms::{Term, terms};
