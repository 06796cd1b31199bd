//! What type a plain scalar has.

use crate::value::Value;

/// Types an unquoted scalar. Unlike in YAML 1.1, `0644` is 644 and a date stays text.
pub fn scalar(text: &str) -> Value {
    typed(text).unwrap_or_else(|| text.into())
}

/// The value of an unquoted scalar, unless it is a string.
pub(super) fn typed(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false.into()),
        ".nan" | ".NaN" | ".NAN" => Some(f64::NAN.into()),
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            integer(text).map(Value::Int).or_else(|| float(text).map(Value::Float))
        }
        _ => None,
    }
}

fn signed(text: &str) -> (i8, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    }
}

fn digits(text: &str, radix: u32) -> Option<i128> {
    let fits = text.chars().all(|letter| letter == '_' || letter.is_digit(radix));
    fits.then(|| i128::from_str_radix(&text.replace('_', ""), radix).ok())?
}

/// A decimal number, or base 60 as in `1:30`.
fn decimal(text: &str) -> Option<i128> {
    let mut parts = text.split(':');
    let first = digits(parts.next().filter(|first| !first.starts_with('_'))?, 10)?;
    parts.try_fold(first, |total, part| {
        let part = digits(part, 10).filter(|&it| it < 60 && part.len() <= 2 && !part.contains('_'))?;
        total.checked_mul(60)?.checked_add(part)
    })
}

pub(super) fn integer(text: &str) -> Option<i128> {
    let (sign, body) = signed(text);
    let size = if let Some(rest) = body.strip_prefix("0x") {
        digits(rest, 16)
    } else if let Some(rest) = body.strip_prefix("0b") {
        digits(rest, 2)
    } else if text.starts_with('0') {
        // Salt drops the zeros of what YAML takes for octal, but only where there is no sign.
        digits(body, 8).and(digits(body, 10))
    } else if body.starts_with('0') {
        digits(body, 8)
    } else {
        decimal(body)
    };
    Some(size? * i128::from(sign))
}

pub(super) fn float(text: &str) -> Option<f64> {
    let (sign, body) = signed(text);
    let (whole, rest) = body.split_once('.')?;
    let (fraction, exponent) = rest.split_at(rest.find(['e', 'E']).unwrap_or(rest.len()));
    let size = if matches!(body, ".inf" | ".Inf" | ".INF") {
        f64::INFINITY
    } else {
        let whole = match whole {
            "" if body == text && fraction.starts_with(|it: char| it.is_ascii_digit()) => 0,
            _ if whole.contains(':') && !exponent.is_empty() => return None,
            _ => decimal(whole)?,
        };
        let signed_exponent = exponent.is_empty() || exponent[1..].starts_with(['+', '-']);
        let plain_fraction = fraction.chars().all(|letter| letter == '_' || letter.is_ascii_digit());
        let written = format!("{whole}.{}{exponent}", fraction.replace('_', ""));
        written.parse().ok().filter(|_| signed_exponent && plain_fraction)?
    };
    Some(size * f64::from(sign))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_are_typed_as_salt_types_them() {
        let written = "0644 -010 08 0x1F 0o7 1_000 1:30 1:60 1e3 1.5e+3 .5 1.2.3 2020-01-02 y Off ~ - . 1.";
        let typed: Value = written.split(' ').map(scalar).collect();
        let expected = "[644, -8, '08', 31, '0o7', 1000, 90, '1:60', '1e3', 1500.0, 0.5, '1.2.3', \
                        '2020-01-02', 'y', False, None, '-', '.', 1.0]";
        assert_eq!(typed.to_string(), expected);
    }
}
