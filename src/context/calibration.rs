//! How many real tokens each model counts for one that Pi estimates.

/// A few tiny messages, mostly framing, must not set the ratio: start with this much evidence for 1.
const PRIOR_TOKENS: f64 = 500.0;
/// Older evidence fades over about this many estimated tokens, so that the ratio follows a change of language.
const MEMORY_TOKENS: f64 = 100_000.0;
/// Real tokens per estimated one. Outside this range something else changed the prompt.
const PLAUSIBLE_RATIO: std::ops::RangeInclusive<f64> = 0.25..=12.0;
/// What a provider may add around one message.
const FRAMING_TOKENS: f64 = 100.0;

pub fn is_plausible(tokens: f64, estimate: f64, messages: usize) -> bool {
    tokens >= estimate * PLAUSIBLE_RATIO.start()
        && tokens <= estimate * PLAUSIBLE_RATIO.end() + FRAMING_TOKENS * messages as f64
}

/// Hidden reasoning makes any large output plausible.
pub fn is_plausible_output(tokens: f64, estimate: f64) -> bool {
    tokens >= estimate * PLAUSIBLE_RATIO.start()
}

#[derive(Clone, Debug)]
struct Sample {
    model: String,
    tokens: f64,
    estimate: f64,
    /// What its prompts hold besides the summary, the record and the messages.
    overhead: Option<f64>,
}

/// Models are numbered in order of appearance.
#[derive(Clone, Debug, Default)]
pub struct Calibration(Vec<Sample>);

impl Calibration {
    pub fn find(&self, model: &str) -> Option<usize> {
        self.0.iter().position(|sample| sample.model == model)
    }

    pub fn number(&mut self, model: &str) -> usize {
        self.find(model).unwrap_or_else(|| {
            self.0.push(Sample { model: model.to_owned(), tokens: 0.0, estimate: 0.0, overhead: None });
            self.0.len() - 1
        })
    }

    pub fn learn(&mut self, model: usize, tokens: f64, estimate: f64) {
        let sample = &mut self.0[model];
        let kept = (-estimate / MEMORY_TOKENS).exp();
        sample.tokens = sample.tokens * kept + tokens;
        sample.estimate = sample.estimate * kept + estimate;
    }

    pub fn set_overhead(&mut self, model: usize, tokens: f64) {
        self.0[model].overhead = Some(tokens);
    }

    pub fn overhead(&self, model: Option<usize>) -> Option<f64> {
        self.0.get(model?)?.overhead
    }

    /// It has reported enough that no other model's counts are needed.
    pub fn knows(&self, model: Option<usize>) -> bool {
        self.known_ratio(model).is_some()
    }

    fn known_ratio(&self, model: Option<usize>) -> Option<f64> {
        let sample = self.0.get(model?).filter(|sample| sample.estimate >= PRIOR_TOKENS)?;
        Some((sample.tokens + PRIOR_TOKENS) / (sample.estimate + PRIOR_TOKENS))
    }

    /// The model's own ratio, else that of the best known model, else Pi's estimate as it is.
    pub fn ratio(&self, model: Option<usize>) -> f64 {
        let best_known = || (0..self.0.len()).max_by(|&a, &b| self.0[a].estimate.total_cmp(&self.0[b].estimate));
        self.known_ratio(model).or_else(|| self.known_ratio(best_known())).unwrap_or(1.0)
    }

    /// Turns tokens counted by one model into those of another.
    pub fn conversion(&self, from: usize, to: Option<usize>) -> f64 {
        self.known_ratio(to).zip(self.known_ratio(Some(from))).map_or(1.0, |(to, from)| to / from)
    }
}
