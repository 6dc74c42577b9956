//! What we propose to a user who has no threshold. Every value must work for the model in use.

use crate::context::TYPICAL_SUMMARY_TOKENS;
use crate::economy::Prices;
use crate::moment::View;
use crate::text::{dollars, short};

const USUAL_THRESHOLD: f64 = 150_000.0;
/// A threshold leaves this much of the way to Pi's own trigger, so that it fires first.
const TRIGGER_SHARE: f64 = 0.9;
/// A compaction must get below this share of the threshold to be worth making.
const RESTING_SHARE: f64 = 0.8;
const HINT_TOKENS: f64 = 100_000.0;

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

/// A local server reads a cached context for nothing, so `auto` would lower no cost there.
pub fn hint(view: &View) -> Option<String> {
    let (settings, size) = (view.settings, view.context.size);
    let is_wanted = settings.status && settings.limits.are_untouched() && size > HINT_TOKENS;
    if !is_wanted || !view.may_compact() || view.model.is_local {
        return None;
    }
    let (outlook, prices) = (view.outlook(), Prices::of(view.model));
    let cost = size * prices.at(size).blended(if view.is_cache_warm() { outlook.meter.hit_rate() } else { 0.0 });
    let burden = match prices.are_typical || cost == 0.0 {
        true => format!("carries {} tokens", short(size)),
        false => format!("costs about {} to carry {} tokens", dollars(cost), short(size)),
    };
    (outlook.resting < RESTING_SHARE * size).then(|| {
        format!("Each request now {burden}. To lower that on every model from now on, run /autocompact auto --save-all")
    })
}
