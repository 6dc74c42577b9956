//! The `piAutocompact` section of the user's settings.json.

mod file;
mod idle;
mod values;

use crate::limits::{Choice, Limits};
use crate::past::summary::briefing::MAX_INSTRUCTION_BYTES;
use crate::protocol::Budget;
pub use file::with_setting;
pub use idle::{IdleDelay, IdleSettings};
use serde_json::Value;
pub use values::Object;
use values::{Parsed, amount, boolean, complaint, limit, object, spelled, unknown_key};

pub const SECTION: &str = "piAutocompact";
const KEYS: &str = "enabled, modelLimits, defaultLimit, providerLimits, globalLimit, prepare, rescue, status, recall, keepUserTokens, keepAgentTokens, keepSkillTokens, keepNameTokens, instructions, summary and summaryModel";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SummaryMethod {
    Standard,
    Cached,
    Instant,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub limits: Limits,
    pub prepare: bool,
    /// `prepare` is set to true, so even a local server is asked twice at once.
    pub always_prepares: bool,
    pub rescue: bool,
    pub status: bool,
    pub recall: bool,
    /// The model searches the project's other sessions too.
    pub recalls_project: bool,
    /// `keepUserTokens` and its like. The total follows from the threshold or window.
    pub record: Budget,
    pub instructions: Option<String>,
    pub summary: Option<SummaryMethod>,
    pub summary_model: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            prepare: true,
            always_prepares: false,
            rescue: true,
            status: true,
            recall: true,
            recalls_project: false,
            record: Budget { total: f64::INFINITY, user: 20_000.0, skills: 10_000.0, agent: 16_000.0, names: 2000.0 },
            instructions: None,
            summary: None,
            summary_model: None,
        }
    }
}

impl Settings {
    /// Every good entry applies; every bad one yields a warning.
    pub fn read(file: &Object) -> (Self, Vec<String>) {
        let mut settings = Self::default();
        let mut warnings = misspelt_sections(file);
        let Some(section) = file.get(SECTION) else { return (settings, warnings) };
        match object(section) {
            Ok(entries) => {
                for (key, value) in entries {
                    if let Err(why) = settings.set(key, value, &mut warnings) {
                        warnings.push(complaint(&format!("{SECTION}.{key}"), value, &why));
                    }
                }
            }
            Err(why) => warnings.push(complaint(SECTION, section, &why)),
        }
        (settings, warnings)
    }

    /// A project must not choose where summaries are sent, so its section is not read.
    pub fn misplaced(project: &Object) -> Option<String> {
        let warning =
            || format!("{SECTION} in this project's settings.json is ignored. Move it to your user settings.json.");
        project.contains_key(SECTION).then(warning)
    }

    fn set(&mut self, key: &str, value: &Value, warnings: &mut Vec<String>) -> Parsed<()> {
        match key {
            // The host acts on this before it loads the core.
            "enabled" => _ = boolean(value)?,
            "modelLimits" => self.set_model_limits(object(value)?, warnings),
            "defaultLimit" => self.limits.default = Some(limit(value)?),
            "providerLimits" => self.set_provider_limits(object(value)?, warnings),
            "globalLimit" => self.limits.global = Some(cap(value)?),
            "prepare" => [self.prepare, self.always_prepares] = [boolean(value)?; 2],
            "rescue" => self.rescue = boolean(value)?,
            "status" => self.status = boolean(value)?,
            "recall" if spelled(value).eq_ignore_ascii_case("project") => self.recalls_project = true,
            "recall" => self.recall = boolean(value).map_err(|_| "it must be true, false or \"project\"")?,
            "keepUserTokens" => self.record.user = amount_or_zero(value)?,
            "keepAgentTokens" => self.record.agent = amount_or_zero(value)?,
            "keepSkillTokens" => self.record.skills = amount_or_zero(value)?,
            "keepNameTokens" => self.record.names = amount_or_zero(value)?,
            "instructions" => self.instructions = Some(instructions(value)?),
            "summary" => {
                self.summary = Some(match spelled(value).to_lowercase().as_str() {
                    "standard" => SummaryMethod::Standard,
                    "cached" => SummaryMethod::Cached,
                    "instant" => SummaryMethod::Instant,
                    _ => return Err("it must be \"standard\", \"cached\" or \"instant\"".into()),
                });
            }
            "summaryModel" => self.summary_model = Some(model_key(value.as_str().unwrap_or_default())?),
            _ => return Err(unknown_key(KEYS)),
        }
        Ok(())
    }

    fn set_provider_limits(&mut self, entries: &Object, warnings: &mut Vec<String>) {
        for (provider, value) in entries {
            let is_provider = !provider.trim().is_empty() && !provider.contains('/');
            match if is_provider {
                cap(value)
            } else {
                Err("a provider must be named alone, like \"anthropic\"".into())
            } {
                Ok(cap) => drop(self.limits.by_provider.insert(provider.trim().into(), cap)),
                Err(why) => warnings.push(complaint(&format!("{SECTION}.providerLimits[{provider:?}]"), value, &why)),
            }
        }
    }

    fn set_model_limits(&mut self, entries: &Object, warnings: &mut Vec<String>) {
        for (model, value) in entries {
            match model_key(model).and_then(|key| Ok((key, limit(value)?))) {
                Ok((key, limit)) => drop(self.limits.by_model.insert(key, limit)),
                Err(why) => warnings.push(complaint(&format!("{SECTION}.modelLimits[{model:?}]"), value, &why)),
            }
        }
    }
}

fn cap(value: &Value) -> Parsed<Choice> {
    Some(limit(value)?).filter(|choice| choice.is_size()).ok_or("a cap must be a size or a percentage".into())
}

fn amount_or_zero(value: &Value) -> Parsed<f64> {
    if spelled(value) == "0" { Ok(0.0) } else { amount(value) }
}

fn instructions(value: &Value) -> Parsed<String> {
    match value.as_str() {
        Some(text) if text.len() <= MAX_INSTRUCTION_BYTES => Ok(text.to_owned()),
        _ => Err(format!("it must be text of at most {MAX_INSTRUCTION_BYTES} bytes, such as \"Keep all test names\"")),
    }
}

fn model_key(typed: &str) -> Parsed<String> {
    match typed.trim().split_once('/') {
        Some((provider, id)) if !provider.is_empty() && !id.is_empty() => Ok(typed.trim().to_owned()),
        _ => Err("a model must be named like \"provider/model-id\"".into()),
    }
}

fn misspelt_sections(file: &Object) -> Vec<String> {
    let misspelling = |key: &String| {
        let letters = key.replace(['-', '_', ' '], "");
        let meant = [SECTION, idle::SECTION].into_iter().find(|name| name.eq_ignore_ascii_case(&letters))?;
        (key != meant).then(|| format!("The settings key {key:?} is ignored. Spell it \"{meant}\"."))
    };
    file.keys().filter_map(misspelling).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn read(file: Value) -> (Settings, Vec<String>) {
        Settings::read(file.as_object().unwrap())
    }

    #[test]
    fn values_may_be_quoted() {
        let (settings, warnings) = read(json!({ "piAutocompact": {
            "modelLimits": { "p/org/a": "0.3M", "p/b": 300000.0, "p/c": " Auto " },
            "defaultLimit": "200,000", "prepare": "false", "keepUserTokens": "0", "summary": "Cached" } }));
        assert_eq!(warnings, [""; 0]);
        let limits = ["p/org/a", "p/b", "p/c"].map(|key| settings.limits.by_model[key].to_string());
        assert_eq!(limits, ["300k", "300k", "auto"]);
        assert_eq!(settings.limits.default.unwrap().to_string(), "200k");
        assert_eq!((settings.prepare, settings.record.user), (false, 0.0));
        assert_eq!(settings.summary, Some(SummaryMethod::Cached));
    }

    #[test]
    fn each_bad_entry_warns_once_and_the_rest_apply() {
        let (settings, warnings) = read(json!({ "idle-compaction": {}, "piAutocompact": {
            "modelLimits": { "p/bad": -1, "p/good": 50000, "no-provider": 50000 }, "defaultLimt": 1, "status": 3 } }));
        assert_eq!(settings.limits.by_model.len(), 1);
        assert_eq!(warnings.len(), 5);
        for name in ["idle-compaction", "p/bad", "no-provider", "defaultLimt", "piAutocompact.status"] {
            assert_eq!(warnings.iter().filter(|warning| warning.contains(name)).count(), 1, "{name}");
        }
    }
}
