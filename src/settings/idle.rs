//! The `idleCompaction` section, from the user's and a trusted project's settings.json.

use super::values::{Object, Parsed, amount, boolean, complaint, spelled, unknown_key};
use crate::protocol::Model;
use serde_json::Value;

pub const SECTION: &str = "idleCompaction";
const DEFAULT_MINUTES: f64 = 5.0;
const MAX_MINUTES: f64 = 1440.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IdleDelay {
    Minutes(f64),
    CacheLifetime,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IdleSettings {
    /// Unset follows Pi's `compaction.enabled`.
    pub enabled: Option<bool>,
    /// The user has written the section, and so has thought about it.
    pub is_set: bool,
    pub valid: bool,
    pub token_threshold: f64,
    pub delay: IdleDelay,
}

impl Default for IdleSettings {
    fn default() -> Self {
        Self { enabled: None, is_set: false, valid: true, token_threshold: 150_000.0, delay: IdleDelay::CacheLifetime }
    }
}

impl IdleSettings {
    /// The project wins, key by key.
    pub fn read(user: &Object, project: &Object) -> (Self, Vec<String>) {
        let mut merged = Object::new();
        for section in [user, project].into_iter().filter_map(|file| file.get(SECTION)) {
            match section {
                Value::Object(entries) => merged.extend(entries.clone()),
                shorthand => drop(merged.insert("enabled".into(), shorthand.clone())),
            }
        }
        let mut settings = Self { is_set: !merged.is_empty(), ..Self::default() };
        let mut warnings = Vec::new();
        for (key, value) in &merged {
            if let Err(why) = settings.set(key, value) {
                let complaint = complaint(&format!("{SECTION}.{key}"), value, &why);
                warnings.push(format!("{complaint} Idle compaction is off until this is fixed."));
            }
        }
        settings.valid = warnings.is_empty();
        (settings, warnings)
    }

    fn set(&mut self, key: &str, value: &Value) -> Parsed<()> {
        match key {
            "enabled" => self.enabled = Some(boolean(value)?),
            "tokenThreshold" => self.token_threshold = amount(value)?,
            "idleMinutes" if spelled(value).eq_ignore_ascii_case("auto") => self.delay = IdleDelay::CacheLifetime,
            "idleMinutes" => {
                let minutes = spelled(value).parse().ok().filter(|&minutes| minutes > 0.0 && minutes <= MAX_MINUTES);
                self.delay =
                    IdleDelay::Minutes(minutes.ok_or("it must be above 0 and at most 1440, like 5, or \"auto\"")?);
            }
            _ => return Err(unknown_key("enabled, tokenThreshold and idleMinutes")),
        }
        Ok(())
    }

    pub fn is_on(&self, pi_compaction_enabled: bool) -> bool {
        self.valid && self.enabled.unwrap_or(pi_compaction_enabled)
    }

    pub fn minutes(&self, model: &Model) -> f64 {
        match self.delay {
            IdleDelay::Minutes(minutes) => minutes,
            IdleDelay::CacheLifetime => (model.known_cache_ms().unwrap_or(0.0) / 60_000.0).max(DEFAULT_MINUTES),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn read(user: Value, project: Value) -> (IdleSettings, Vec<String>) {
        let file = |section| Object::from_iter([(SECTION.to_owned(), section)]);
        IdleSettings::read(&file(user), &file(project))
    }

    #[test]
    fn the_project_wins_key_by_key() {
        let (settings, _) =
            read(json!({ "idleMinutes": -1, "tokenThreshold": "90k" }), json!({ "idleMinutes": "0.5" }));
        assert_eq!((settings.token_threshold, settings.delay), (90e3, IdleDelay::Minutes(0.5)));
        assert!(settings.is_on(true) && !settings.is_on(false));
        assert!(!read(json!({ "enabled": true }), json!(false)).0.is_on(true));
        assert!(read(json!(false), json!({ "enabled": true })).0.is_on(false));
    }

    #[test]
    fn an_invalid_value_turns_it_off() {
        for minutes in [json!(0), json!(1441), json!("NaN"), json!(null), json!("soon")] {
            let (settings, warnings) = read(json!({ "idleMinutes": minutes, "enabled": true }), json!({}));
            assert_eq!((settings.is_on(true), warnings.len()), (false, 1), "{minutes}");
        }
    }

    #[test]
    fn auto_follows_the_cache_lifetime() {
        let (settings, _) = read(json!({ "idleMinutes": "auto" }), json!({}));
        assert_eq!(settings.minutes(&Model::default()), 5.0);
        assert_eq!(settings.minutes(&Model { cache_lifetime_ms: Some(3.6e6), ..Model::default() }), 60.0);
    }
}
