//! Single values of settings.json. Numbers and booleans may be in quotes.

use crate::limits::{Choice, parse_amount};
use crate::text::head;
use serde_json::{Map, Value};

pub type Object = Map<String, Value>;

/// What was wrong and what would be right.
pub type Parsed<T> = Result<T, String>;

pub fn complaint(name: &str, value: &Value, why: &str) -> String {
    format!("{name} is {}, but {why}.", head(&value.to_string(), 80))
}

/// The value as one would type it.
pub fn spelled(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
}

pub fn boolean(value: &Value) -> Parsed<bool> {
    spelled(value).to_lowercase().parse().map_err(|_| "it must be true or false".into())
}

pub fn amount(value: &Value) -> Parsed<f64> {
    parse_amount(&spelled(value)).map_err(|why| format!("{why}. Write it like 150000 or \"150k\""))
}

pub fn limit(value: &Value) -> Parsed<Choice> {
    Choice::parse(&spelled(value))
        .map_err(|why| format!("{why}. Write a size in tokens, a share like \"50%\", \"auto\" or \"off\""))
}

pub fn object(value: &Value) -> Parsed<&Object> {
    value.as_object().ok_or_else(|| "it must be an object".into())
}

pub fn unknown_key(known: &str) -> String {
    format!("there is no such setting. The keys are {known}")
}
