//! Token amounts as people type them.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AmountError {
    #[error("it is not a number")]
    NotANumber,
    #[error("it must be above zero")]
    NotPositive,
    #[error("a comma or space may only separate groups of three digits; use a point for decimals")]
    Grouping,
    #[error("the point could be a decimal point or a thousands separator")]
    AmbiguousPoint,
    #[error("it is not a whole number of tokens")]
    Fractional,
    #[error("exponents are not supported")]
    Exponent,
    #[error("it is too large")]
    TooLarge,
    #[error("a percentage must lie above 0 and below 100")]
    NotAShare,
}

/// Reads `300k`, `0.3M`, `300,000` and the like. Shifting digits, not multiplying, keeps `0.29m` exact.
pub fn parse_amount(typed: &str) -> Result<f64, AmountError> {
    let lowered = typed.trim().to_lowercase();
    let (number, zeros) = match (lowered.strip_suffix('k'), lowered.strip_suffix('m')) {
        (Some(number), _) => (number.trim_end(), 3),
        (_, Some(number)) => (number.trim_end(), 6),
        _ => (lowered.as_str(), 0),
    };
    if number.parse::<f64>().is_ok() && number.contains('e') {
        return Err(AmountError::Exponent);
    }
    let (whole, fraction) =
        number.trim_start_matches(['-', '+']).split_once('.').unwrap_or((number.trim_start_matches(['-', '+']), ""));
    let groups: Vec<&str> = whole.split(|c: char| matches!(c, ',' | '_' | '\'') || c.is_whitespace()).collect();
    let digits = groups.concat() + fraction;
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(AmountError::NotANumber);
    }
    if number.starts_with('-') || digits.bytes().all(|byte| byte == b'0') {
        return Err(AmountError::NotPositive);
    }
    if let [first, rest @ ..] = groups.as_slice()
        && !rest.is_empty()
        && (!(1..=3).contains(&first.len()) || first.starts_with('0') || rest.iter().any(|group| group.len() != 3))
    {
        return Err(AmountError::Grouping);
    }
    if zeros == 0 && fraction.len() == 3 {
        return Err(AmountError::AmbiguousPoint);
    }
    let fraction = fraction.trim_end_matches('0');
    if fraction.len() > zeros {
        return Err(AmountError::Fractional);
    }
    format!("{}{fraction:0<zeros$}", groups.concat()).parse::<u32>().map(f64::from).map_err(|_| AmountError::TooLarge)
}

#[cfg(test)]
mod tests {
    use super::{AmountError::*, *};

    #[test]
    fn every_spelling_of_an_amount_is_the_same_amount() {
        for typed in [
            "300k",
            "300K",
            "0.3m",
            "0.3M",
            ".3m",
            "300000",
            "300,000",
            "300_000",
            "300 k",
            "  300k ",
            "300 000",
            "300\u{202f}000",
            "300'000",
            "300000.0",
            "0.300m",
            "+300k",
        ] {
            assert_eq!(parse_amount(typed), Ok(300_000.0), "{typed}");
        }
        assert_eq!(parse_amount("0.29m"), Ok(290_000.0));
        assert_eq!(parse_amount("1,500k"), Ok(1_500_000.0));
    }

    #[test]
    fn anything_else_names_its_cause() {
        for (typed, cause) in [
            ("abc", NotANumber),
            ("k", NotANumber),
            ("", NotANumber),
            ("1.2.3m", NotANumber),
            ("300kk", NotANumber),
            ("inf", NotANumber),
            ("-5", NotPositive),
            ("0", NotPositive),
            ("0.0k", NotPositive),
            ("1e999", Exponent),
            ("0,3m", Grouping),
            ("0,300m", Grouping),
            ("30,00", Grouping),
            ("300.000", AmbiguousPoint),
            ("1.5", Fractional),
            ("1.2345k", Fractional),
            ("99999999999999999999999", TooLarge),
        ] {
            assert_eq!(parse_amount(typed), Err(cause), "{typed}");
        }
    }
}
