//! Judges the answer to one summary request, and says what it teaches.

use super::fold::{Flight, Fold, Summary};
use super::writer::{Try, Writer};
use crate::context::PROMPT_TOKENS;
use crate::moment::{Evidence, Refusal, Trait, View};
use crate::past::summary::judge;
use crate::protocol::{Fault, Spending, SummaryEnding};
use crate::reasons::Failure;

/// A refusal of a chunk this small is not about its size.
const LEAST_CHUNK_TOKENS: f64 = 500.0;

pub struct Answer {
    pub model: String,
    pub ending: SummaryEnding,
    pub text: String,
    pub spending: Spending,
    pub fault: Option<Fault>,
}

impl Answer {
    /// The summary so far, with this part in it.
    pub fn judge(&self, view: &View, fold: &Fold, flight: &Flight, accepts_doubtful: bool) -> Result<Summary, Try> {
        let could_shrink =
            flight.chunk_tokens > LEAST_CHUNK_TOKENS && flight.request_tokens <= view.fit(&flight.model).request_room();
        let writer = flight.writer;
        let could_shrink_from = could_shrink.then_some(flight.request_tokens);
        let failed = |failure| Try { writer, failure, could_shrink_from, stated_length: flight.states_length };
        // A provider of another extension's may ignore the payload that we hand it, and send only our instruction.
        let prompt = self.spending.prompt();
        if writer == Writer::Cache && prompt > 0.0 && prompt < PROMPT_TOKENS.min(flight.request_tokens / 20.0) {
            return Err(failed(Failure::Error("the request did not hold the history".into())));
        }
        let earlier = fold.summary.as_ref();
        let (text, tokens) = match (self.text_by(writer, accepts_doubtful).map_err(failed)?, earlier) {
            (text, Some(doubtful)) if writer == Writer::NoModel => (
                format!("{}\n\n---\n\n{text}", doubtful.text),
                doubtful.tokens + judge::tokens(&text, view.context.ratio, 0.0),
            ),
            (text, _) => (text.clone(), judge::tokens(&text, view.context.ratio, self.spending.output)),
        };
        let source = fold.source(view, view.model);
        let is_last_part = flight.next.has_reached(fold.cut);
        let replaced = source.replaced(fold.cut);
        let stands_for = if is_last_part { replaced } else { replaced.min(flight.request_tokens) };
        if tokens >= stands_for && !(fold.spec.is_handoff && is_last_part) {
            return Err(failed(Failure::BadSummary(Fault::NoSmaller)));
        }
        let mut spending = self.spending;
        spending += earlier.map(|earlier| earlier.spending).unwrap_or_default();
        let model = match earlier {
            Some(doubtful) if writer == Writer::NoModel => doubtful.model.clone(),
            _ => self.model.clone(),
        };
        let is_clipped =
            writer != Writer::NoModel && source.cells.iter().any(|cell| cell.index < fold.cut && cell.ends.is_some());
        let doubt = self.fault.or(earlier.and_then(|earlier| earlier.doubt));
        Ok(Summary { text, tokens, model, writer, spending, is_clipped, stands_in: None, doubt })
    }

    fn text_by(&self, writer: Writer, accepts_doubtful: bool) -> Result<String, Failure> {
        let text = judge::cleaned(&self.text);
        let fault = match self.ending {
            SummaryEnding::Complete if writer == Writer::NoModel => return Ok(self.text.clone()),
            SummaryEnding::Complete if writer == Writer::Cache && !judge::has_headings(&text) => {
                Some(Fault::NoHeadings)
            }
            SummaryEnding::Complete => self.fault.filter(|fault| !(accepts_doubtful && fault.is_doubt())),
            SummaryEnding::CutOff => Some(Fault::CutOff),
            SummaryEnding::ToolCall => Some(Fault::ToolCall),
            SummaryEnding::TooLarge => return Err(Failure::TooLarge(self.text.clone())),
            SummaryEnding::Unauthorized => return Err(Failure::Unauthorized(self.text.clone())),
            SummaryEnding::Failed => return Err(Failure::Error(self.text.clone())),
        };
        fault.map_or(Ok(text), |fault| Err(Failure::BadSummary(fault)))
    }

    pub fn evidence(&self, view: &View, flight: &Flight, failed: Option<&Try>) -> Option<Evidence> {
        let model = &flight.model.key;
        let size = flight.request_tokens;
        // If the model has just taken more from the agent, the limit is on something else, such as one message.
        let took_more = !view.lessons.has_refused(model)
            && view.history.unedited_reply().is_some_and(|(_, reply)| reply.model == *model && reply.prompt >= size);
        match (flight.writer, failed.filter(|failed| failed.is_curable())) {
            (Writer::Cache, _) if self.spending.prompt() == 0.0 || !view.history.reports_cached_tokens(model) => None,
            (Writer::Cache, _) if self.spending.cache_read < self.spending.prompt() / 2.0 => {
                Some(Evidence::For(Trait::MissesCache))
            }
            (Writer::Cache, _) => Some(Evidence::Against(Trait::MissesCache)),
            (Writer::NoModel, _) => None,
            (_, Some(failed)) if failed.is_cut_off() => Some(Evidence::For(Trait::CutsOff)),
            (_, Some(_)) => {
                (!took_more).then_some(Evidence::TooLarge(Refusal { size, accepted: 0.0, stated: None, is_sure: true }))
            }
            (_, None) => (failed.is_none() && !flight.states_length).then_some(Evidence::Against(Trait::CutsOff)),
        }
    }
}
