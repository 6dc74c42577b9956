//! What `/autocompact save` wrote, or could not.

use crate::limits::Choice;
use crate::protocol::{Model, Notice};
use serde_json::{Value, json};

/// `outranked_by` is the current model's own entry, if that differs from a saved default.
pub fn saved(keys: &[String], value: &str, path: &str, outranked_by: Option<(&Model, Choice)>) -> Notice {
    let name = match keys {
        [section, table, model] => format!("{section}.{table}[{}]", json!(model)),
        keys => keys.join("."),
    };
    let caveat = outranked_by.map_or(String::new(), |(model, own)| {
        format!(" {} still has \"{own}\" in modelLimits, which comes first. --save replaces that.", model.key)
    });
    Notice::info(format!("Saved {name} = \"{value}\" in {path}.{caveat}"))
}

pub fn not_saved(keys: &[String], value: &str, path: &str, problem: &str) -> Notice {
    let entry = |inner: String, key: &String| format!("{{ {}: {inner} }}", Value::from(key.as_str()));
    let json = keys.iter().rfold(json!(value).to_string(), entry);
    Notice::warning(format!("{path} was left alone: {problem}. To keep your choice, merge this into it:\n{json}"))
}
