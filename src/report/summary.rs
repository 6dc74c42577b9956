//! What `/autocompact summary` and `edit` say of the summary.

use crate::protocol::{Notice, Revision, SummaryAuthor, SummaryOrigin};
use crate::text::counted;

pub fn summary_heading(origin: &SummaryOrigin) -> String {
    let author = match origin.author {
        SummaryAuthor::Pi => "Pi",
        SummaryAuthor::Us => "pi-autocompact",
        SummaryAuthor::Extension => "another extension",
    };
    let model = match &origin.model {
        Some(model) => format!(" with {model}"),
        None if origin.is_provisional => " with no model".into(),
        None => String::new(),
    };
    let writing = match origin.revision {
        Some(Revision::Edit) => "Edited by you".into(),
        Some(Revision::Rewrite) => format!("Written again by {author}{model}"),
        _ => format!("Written by {author}{model}"),
    };
    let restored = if origin.is_restored { ", and brought back by an undo" } else { "" };
    let stand_in =
        if origin.is_provisional { " It is a stand-in: /autocompact redo asks a model for one." } else { "" };
    format!("{writing} on {}{restored}.{stand_in} The model gets this:", origin.when)
}

pub fn ready_summary(text: &str) -> Notice {
    Notice::info(format!("This summary is ready for the next compaction. The model does not get it yet:\n\n{text}"))
}

pub fn summary_omissions(replaced: usize, omitted: usize, clipped: usize) -> String {
    let yours = match (omitted, clipped) {
        (0, 0) => String::new(),
        _ => format!(" Of your own, {omitted} did not fit beside it and {clipped} did only in part."),
    };
    format!(
        "Not shown: the full text of {}, which /autocompact recall searches.{yours}",
        counted(replaced, "earlier message")
    )
}

/// The user's work is handed back, unless there was none.
pub fn unused_edit(text: Option<&str>, is_outdated: bool) -> Notice {
    let why = if is_outdated { "The summary changed while you were editing it. " } else { "" };
    match text {
        Some(text) => Notice::warning(format!("{why}Your text was not used:\n\n{text}")),
        None => Notice::info("The summary is unchanged."),
    }
}
