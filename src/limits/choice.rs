//! A limit as the user gave it, before it is applied to a model.

use super::{AmountError, Limit, parse_amount};
use crate::protocol::Model;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    Limit(Limit),
    /// Of the model's window.
    Percent(f64),
}

impl Choice {
    pub fn parse(typed: &str) -> Result<Self, AmountError> {
        match typed.trim().to_lowercase().as_str() {
            "off" => Ok(Self::Limit(Limit::Off)),
            "auto" | "on" => Ok(Self::Limit(Limit::Auto)),
            amount => match amount.strip_suffix('%') {
                Some(number) => parse_percent(number.trim_end()).map(Self::Percent),
                None => parse_amount(amount).map(|tokens| Self::Limit(Limit::Tokens(tokens))),
            },
        }
    }

    pub fn is_size(self) -> bool {
        !matches!(self, Self::Limit(Limit::Off | Limit::Auto))
    }

    pub fn limit(self, model: &Model) -> Limit {
        match self {
            Self::Limit(limit) => limit,
            Self::Percent(percent) => Limit::Tokens((model.window * percent / 100.0).round()),
        }
    }
}

/// As `parse` reads it.
impl fmt::Display for Choice {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Limit(Limit::Off) => write!(out, "off"),
            Self::Limit(Limit::Auto) => write!(out, "auto"),
            Self::Limit(Limit::Tokens(tokens)) if tokens % 1000.0 == 0.0 => write!(out, "{}k", tokens / 1000.0),
            Self::Limit(Limit::Tokens(tokens)) => write!(out, "{tokens}"),
            Self::Percent(percent) => write!(out, "{percent}%"),
        }
    }
}

/// No percentage has thousands, so a comma can only be a decimal one.
fn parse_percent(number: &str) -> Result<f64, AmountError> {
    match number.replace(',', ".").parse::<f64>() {
        Ok(percent) if percent > 0.0 && percent < 100.0 => Ok(percent),
        Ok(percent) if percent.is_finite() => Err(AmountError::NotAShare),
        _ => Err(AmountError::NotANumber),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_written_as_it_is_read() {
        let typed = ["On", "off", "0.3m", "150,500", "50 %", "12,5%"];
        let written = typed.map(|typed| Choice::parse(typed).unwrap().to_string());
        assert_eq!(written, ["auto", "off", "300k", "150500", "50%", "12.5%"]);
        assert_eq!(written.map(|text| Choice::parse(&text)), typed.map(Choice::parse));
    }

    #[test]
    fn a_percentage_lies_within_the_window() {
        assert_eq!(["0%", "-5%", "100%"].map(Choice::parse), [Err(AmountError::NotAShare); 3]);
        assert_eq!(["%", "nan%", "5k%"].map(Choice::parse), [Err(AmountError::NotANumber); 3]);
    }
}
