//! Changes one value in the text of settings.json.

use super::values::Parsed;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde::de::IgnoredAny;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Every other byte stays: the indentation, the line ends, the order of keys and how numbers are spelled.
pub fn with_setting(text: &str, keys: &[String], value: &str) -> Parsed<String> {
    let json = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    let mark = &text[..text.len() - json.len()];
    let json = if json.trim().is_empty() { "{}\n" } else { json };
    // The editor would take comments and trailing commas, which Pi does not.
    serde_json::from_str::<IgnoredAny>(json).map_err(|error| format!("it is not valid JSON ({error})"))?;
    let root = CstRootNode::parse(json, &ParseOptions::default()).map_err(|error| error.to_string())?;
    set(&root.object_value().ok_or("it does not hold a JSON object")?, keys, value)?;
    Ok(format!("{mark}{root}"))
}

fn set(object: &CstObject, keys: &[String], value: &str) -> Parsed<()> {
    let Some((key, inner)) = keys.split_first() else { return Ok(()) };
    // Of two equal keys, Pi reads the last.
    let existing = object.properties().into_iter().rfind(|property| property.decoded_name().as_ref() == Some(key));
    match existing {
        None => drop(object.append(key, nested(inner, value))),
        Some(property) if inner.is_empty() => property.set_value(value.into()),
        Some(property) => set(&property.object_value().ok_or(format!("its {key} is not an object"))?, inner, value)?,
    }
    Ok(())
}

fn nested(keys: &[String], value: &str) -> CstInputValue {
    keys.iter().rfold(value.into(), |inner, key| CstInputValue::Object(vec![(key.clone(), inner)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved(text: &str) -> Parsed<String> {
        with_setting(text, &["a".into(), "p/\"m\\".into()], "auto")
    }

    #[test]
    fn the_file_keeps_its_style() {
        assert_eq!(
            saved("\u{feff}{\r\n\t\"n\": 1.50\r\n}\r\n").unwrap(),
            "\u{feff}{\r\n\t\"n\": 1.50,\r\n\t\"a\": {\r\n\t\t\"p/\\\"m\\\\\": \"auto\"\r\n\t}\r\n}\r\n"
        );
        assert_eq!(saved(r#"{"a":1,"a":{"p/\"m\\":5}}"#).unwrap(), r#"{"a":1,"a":{"p/\"m\\":"auto"}}"#);
        assert_eq!(saved("").unwrap(), "{\n  \"a\": {\n    \"p/\\\"m\\\\\": \"auto\"\n  }\n}\n");
    }

    #[test]
    fn what_pi_could_not_read_is_refused() {
        for (text, cause) in [("{\"n\": 1,}", "JSON"), ("// c\n{}", "JSON"), ("[]", "object"), ("{\"a\": 1}", "its a")]
        {
            assert!(saved(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
