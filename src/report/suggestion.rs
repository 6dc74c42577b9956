//! What we propose to a user who has no threshold. Every value must work for the model in use.

use crate::context::TYPICAL_SUMMARY_TOKENS;
use crate::moment::View;

const USUAL_THRESHOLD: f64 = 150_000.0;
/// A threshold leaves this much of the way to Pi's own trigger, so that it fires first.
const TRIGGER_SHARE: f64 = 0.9;
/// A compaction must get below this share of the threshold to be worth making.
const RESTING_SHARE: f64 = 0.8;

/// A threshold, as one would type it, that is accepted, fires, and leaves room to work.
pub fn workable_size(view: &View) -> Option<String> {
    let highest = TRIGGER_SHARE * view.ceiling().min(view.model.pi_trigger());
    let resting = view.context.overhead + view.model.keep_recent + TYPICAL_SUMMARY_TOKENS.min(highest / 5.0);
    let thousands = (USUAL_THRESHOLD.max(2.0 * resting).min(highest) / 1000.0).floor();
    (RESTING_SHARE * thousands * 1000.0 > resting).then(|| format!("{thousands}k"))
}

/// `/autocompact 150k or /autocompact auto`
pub fn choices(view: &View) -> String {
    workable_size(view).map_or("/autocompact auto".into(), |size| format!("/autocompact {size} or /autocompact auto"))
}
