//! What an unquoted scalar means to kubectl, which reads YAML 1.1 with go-yaml v2.

use serde_json::Value;

use crate::documents::Problem;

pub(crate) fn resolve(text: &str) -> Result<Value, Problem> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            false.into()
        }
        ".nan" | ".NaN" | ".NAN" => return Err(Problem::NotFinite),
        _ if matches!(without_sign(text), ".inf" | ".Inf" | ".INF") => {
            return Err(Problem::NotFinite);
        }
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) {
        return None;
    }
    let text = text.replace('_', "");
    integer(&text).or_else(|| float(&text))
}

/// Go's integer literals, in which a leading zero means octal.
fn integer(text: &str) -> Option<Value> {
    let unsigned = without_sign(text).to_ascii_lowercase();
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (if unsigned.starts_with('0') { 8 } else { 10 }, unsigned.as_str()),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') {
        0_i64.checked_sub_unsigned(magnitude).map(Value::from)
    } else {
        Some(magnitude.into())
    }
}

fn float(text: &str) -> Option<Value> {
    let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
    // Go writes a whole float to JSON without a fraction, so the API server gets an integer.
    Some(float.to_string().parse::<i64>().map_or_else(|_| float.into(), Value::from))
}

fn without_sign(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn yaml_1_1_gives_booleans_numbers_and_nulls() {
        let cases = [
            ("no", json!(false)),
            ("on", json!(true)),
            ("Y", json!(true)),
            ("~", json!(null)),
            ("4.10", json!(4.1)),
            (".5", json!(0.5)),
            ("120.0", json!(120)),
            ("1e3", json!(1000)),
            ("1_000", json!(1000)),
            ("0", json!(0)),
            ("0123", json!(83)),
            ("0189", json!(189)),
            ("0o17", json!(15)),
            ("0x1f", json!(31)),
            ("-0b101", json!(-5)),
            ("+12", json!(12)),
            ("18446744073709551615", json!(u64::MAX)),
        ];
        for (text, value) in cases {
            assert_eq!(resolve(text), Ok(value), "{text}");
        }
    }

    #[test]
    fn what_only_resembles_them_stays_text() {
        let texts = [
            "nO",
            "2024-01-02",
            "2024-01-02T03:04:05Z",
            "1:30",
            "4.5.1",
            "10.0.0.1",
            "0x",
            "0x+1",
            "1e999",
            "-inf",
            "_1",
            "-",
            ".",
        ];
        for text in texts {
            assert_eq!(resolve(text), Ok(json!(text)));
        }
    }

    #[test]
    fn json_has_no_infinity() {
        for text in [".inf", "-.Inf", ".NaN"] {
            assert_eq!(resolve(text), Err(Problem::NotFinite));
        }
    }
}
