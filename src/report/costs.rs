//! The lines that say, unasked, what a large context or a lost cache costs. `status: false` silences them all.

use crate::economy::{Prices, is_billed};
use crate::moment::{Miss, View};
use crate::protocol::{Difference, Model};
use crate::text::{dollars, quoted, short};

/// Below this size neither a cold cache nor a choice of policy is worth a word.
const LARGE_TOKENS: f64 = 100_000.0;

/// Whether to find out what `auto` would have saved. A local server reads a cached context for nothing.
pub fn wants_hint(view: &View) -> bool {
    let has_no_limit = view.settings.limits.are_untouched() && view.may_compact();
    view.settings.status && has_no_limit && view.size().best > LARGE_TOKENS && !view.model.is_local
}

pub fn hint(model: &Model, auto_cost: f64, stock_cost: f64) -> String {
    let share = 100.0 * auto_cost / stock_cost;
    let figure = if is_billed(model) {
        format!("cost about {}, which is {share:.0}% of stock Pi's {}", dollars(auto_cost), dollars(stock_cost))
    } else {
        format!("taken about {share:.0}% of the usage that it takes in stock Pi")
    };
    format!(
        "With /autocompact auto, this session would so far have {figure}. To keep that on every model, run /autocompact auto --save-all"
    )
}

pub fn cold_start(view: &View) -> Option<String> {
    let size = view.size().best;
    let limit = view.threshold().map_or(f64::INFINITY, |threshold| threshold.limit).min(view.model.pi_trigger());
    let is_compacted_first = view.may_compact() && (size > limit || view.would_pay_twice(false));
    if !view.settings.status || size <= LARGE_TOKENS || view.is_cache_warm() || is_compacted_first {
        return None;
    }
    let cost = size * Prices::of(view.model).at(size).write;
    let price = if is_billed(view.model) { format!(", for about {}", dollars(cost)) } else { String::new() };
    Some(format!(
        "The cache is cold, so your next message will read all {} tokens{price}. \
         If a new phase starts here, /autocompact handoff <goal> begins it from a brief.",
        short(size)
    ))
}

pub fn cache_miss(view: &View, miss: Miss, difference: &Difference) -> String {
    let cause = match difference {
        Difference::Nothing => "nothing in the request had changed, so the provider lost it".into(),
        Difference::Tool { name } => format!("the tool {} was added, removed or changed", quoted(name)),
        Difference::SystemLine { number, text } => {
            format!("line {number} of the system prompt changed, and now reads {}", quoted(text))
        }
        Difference::Message { number, of, text } => {
            format!("message {number} of {of} changed, and now starts {}", quoted(text))
        }
    };
    let rates = Prices::of(view.model).at(miss.prompt);
    let cost = if is_billed(view.model) {
        format!("cost about {} more", dollars(miss.tokens * (rates.write - rates.read)))
    } else {
        format!("was {:.0}% of the request", 100.0 * miss.tokens / miss.prompt)
    };
    format!("The last request missed the cache: {cause}. Reading {} tokens again {cost}.", short(miss.tokens))
}
