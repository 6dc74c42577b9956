//! Who writes the next part of a summary, given what has been tried.

use crate::moment::{REFUSED_SHARE, View};
use crate::protocol::Fault;
use crate::reasons::Failure;
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
pub enum Writer {
    Cache,
    SummaryModel,
    SessionModel,
    NoModel,
}

/// A request that failed.
#[derive(Clone, Debug)]
pub struct Try {
    pub writer: Writer,
    pub failure: Failure,
    /// Its size, if a smaller one could be made.
    pub could_shrink_from: Option<f64>,
    pub stated_length: bool,
}

/// Whether a summary is first asked for on the cached prefix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CacheUse {
    #[default]
    Never,
    IfCheaper,
    AtAnyCost,
}

/// What is not always open to a summary.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub cache: CacheUse,
    pub is_for_pi: bool,
    pub is_typed: bool,
    /// The session cannot go on without a compaction, so a summary with no model may be the last resort.
    pub may_skip_model: bool,
    /// Pi would show the failure as an error, so a text that was no summary is asked for once more.
    pub second_try: bool,
    /// The model's text is doubtful. All that is left is to add a summary with no model to it.
    pub appends_instant: bool,
}

impl Try {
    pub fn is_cut_off(&self) -> bool {
        self.failure == Failure::BadSummary(Fault::CutOff)
    }

    /// The same request may well get a summary the next time.
    fn may_be_chance(&self) -> bool {
        matches!(self.failure, Failure::BadSummary(fault) if !matches!(fault, Fault::CutOff | Fault::NoSmaller))
    }

    /// The same model may yet succeed, with a smaller request or a stated length.
    pub fn is_curable(&self) -> bool {
        let can_shrink = matches!(self.failure, Failure::TooLarge(_)) && self.could_shrink_from.is_some();
        matches!(self.writer, Writer::SummaryModel | Writer::SessionModel)
            && (can_shrink || (self.is_cut_off() && !self.stated_length))
    }
}

pub fn next(view: &View, options: Options, tried: &[Try]) -> Option<Writer> {
    let is_open = |writer| match writer {
        Writer::NoModel => view.is_instant() || options.may_skip_model || options.appends_instant,
        _ if view.is_instant() || options.appends_instant => false,
        Writer::Cache => options.cache != CacheUse::Never && tried.is_empty(),
        Writer::SummaryModel => view.other_writer().is_some(),
        Writer::SessionModel => true,
    };
    let is_spent = |writer| {
        let is_final = |earlier: &&Try| earlier.writer == writer && !earlier.is_curable();
        match tried.iter().filter(is_final).collect::<Vec<_>>().as_slice() {
            [] => false,
            [only] => !(options.second_try && writer == Writer::SessionModel && only.may_be_chance()),
            _ => true,
        }
    };
    let in_order = [Writer::Cache, Writer::SummaryModel, Writer::SessionModel, Writer::NoModel];
    in_order.into_iter().find(|&writer| is_open(writer) && !is_spent(writer))
}

/// The largest request to send, after those that `writer` refused.
pub fn max_request(writer: Writer, tried: &[Try]) -> f64 {
    let refused =
        tried.iter().filter(|earlier| earlier.writer == writer && matches!(earlier.failure, Failure::TooLarge(_)));
    refused.filter_map(|earlier| earlier.could_shrink_from).fold(f64::INFINITY, f64::min) * REFUSED_SHARE
}
