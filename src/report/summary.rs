//! Who wrote the summary that `/autocompact summary` shows.

use napi_derive::napi;

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SummaryAuthor {
    Pi,
    Us,
    Extension,
}

#[napi(object)]
#[derive(Clone, Debug)]
pub struct SummaryOrigin {
    pub author: SummaryAuthor,
    pub model: Option<String>,
    /// The date and time in the user's own format.
    pub when: String,
}

pub fn summary_heading(origin: &SummaryOrigin) -> String {
    let author = match origin.author {
        SummaryAuthor::Pi => "Pi",
        SummaryAuthor::Us => "pi-autocompact",
        SummaryAuthor::Extension => "another extension",
    };
    let model = origin.model.as_ref().map_or(String::new(), |model| format!(" with {model}"));
    format!("Written by {author}{model} on {}. The model gets this:", origin.when)
}
