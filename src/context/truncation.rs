//! Notices a server that silently drops the front of a long prompt, and reports only what it kept.

/// A figure below this share of our own is far below it.
const FAR_SHARE: f64 = 0.9;
/// New messages may be this much smaller than we expected, plus some framing.
const SLACK: (f64, f64) = (0.75, 100.0);

#[derive(Clone, Copy, Debug)]
pub(super) struct Truncation {
    model: usize,
    largest_in_full: f64,
    expected: f64,
    far_in_a_row: u32,
}

impl Truncation {
    /// Takes in a reported `prompt`, which holds `added` tokens more than the one before.
    pub fn observe(known: Option<Self>, model: usize, prompt: f64, added: f64) -> Self {
        let in_full = Self { model, largest_in_full: prompt, expected: prompt, far_in_a_row: 0 };
        let Some(known) = known.filter(|known| known.model == model) else { return in_full };
        let expected = known.expected + added;
        if prompt >= expected - SLACK.0 * added - SLACK.1 {
            return in_full;
        }
        let far_in_a_row = if prompt < FAR_SHARE * expected { known.far_in_a_row + 1 } else { 0 };
        Self { expected, far_in_a_row, ..known }
    }

    /// The largest prompt that was reported in full, once two in a row were not.
    pub fn limit(self, model: Option<usize>) -> Option<f64> {
        (self.far_in_a_row >= 2 && Some(self.model) == model).then_some(self.largest_in_full)
    }
}
