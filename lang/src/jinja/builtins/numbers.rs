//! Filters that make or take numbers and booleans.

use super::prelude::*;

pub const FILTERS: Table = &[
    ("int", With(int)),
    (
        "float",
        With(|value, args| {
            Ok(to_float(value.defined()?).map_or(args.optional("default")?.or(0.0), Obj::from))
        }),
    ),
    ("round", With(round)),
    ("abs", Plain(abs)),
    ("to_bool", Plain(to_bool)),
    ("to_num", Plain(to_number)),
    ("str_to_num", Plain(to_number)),
    ("is_hex", Check(is_hex)),
    ("filesizeformat", With(file_size)),
    ("human_to_bytes", With(byte_count)),
];

pub const METHODS: Table = &[
    ("is_integer", Plain(|number| Ok((number.float()?.fract() == 0.0).into()))),
    ("bit_length", Plain(|number| Ok(Obj::Int((128 - number.int()?.unsigned_abs().leading_zeros()).into())))),
];

/// A number's text without its spaces and the underscores between its digits.
fn bare(text: &str) -> Option<String> {
    let between_digits = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with('.');
    let text = text.trim();
    (!text.contains('_') || text.split('_').all(between_digits)).then(|| text.replace('_', ""))
}

/// Python's `int(text, base)`. Base 0 goes by the prefix.
pub fn parse_int(text: &str, base: i128) -> Option<i128> {
    let text = bare(text)?.to_lowercase();
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(|(prefix, radix)| {
        digits.strip_prefix(prefix).filter(|_| base == 0 || base == radix).map(|digits| (digits, radix))
    });
    let (digits, radix) = prefixed.unwrap_or((digits, if base == 0 { 10 } else { base }));
    let valid = (2..=36).contains(&radix) && !digits.starts_with(['+', '-']);
    valid.then(|| i128::from_str_radix(&[sign, digits].concat(), radix as u32).ok())?
}

/// Python's `float()`.
pub fn to_float(value: &Obj) -> Option<f64> {
    value.as_float().or_else(|| bare(value.as_str()?)?.parse().ok())
}

fn whole_part(number: f64) -> Result<i128> {
    if number.abs() < i128::MAX as f64 {
        Ok(number as i128)
    } else {
        bail!("{number:e} does not fit in 128 bits")
    }
}

fn int(value: Obj, args: Args) -> Result<Obj> {
    let [default, base] = args.bind(["default", "base"])?;
    let base = base.int(10)?;
    match (value.defined()?.as_int().or_else(|| parse_int(value.as_str()?, base)), to_float(&value)) {
        (Some(whole), _) => Ok(whole.into()),
        (None, Some(number)) if number.is_finite() => whole_part(number).map(Obj::from),
        _ => Ok(default.or(0_usize)),
    }
}

fn is_hex(value: &Obj) -> bool {
    // Not by parsing, since a digest is longer than any integer here.
    let text = value.as_str().and_then(bare).unwrap_or_default().to_lowercase();
    let digits = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let digits = digits.strip_prefix("0x").unwrap_or(digits);
    !digits.is_empty() && digits.chars().all(|digit| digit.is_ascii_hexdigit())
}

/// Reads `1.5 GiB` and the like. What can't be read is zero.
fn byte_count(value: Obj, args: Args) -> Result<Obj> {
    let [default_unit, metric] = args.bind(["default_unit", "handle_metric"])?;
    let (text, default_unit) = (value.text()?.trim().to_lowercase(), default_unit.str("b")?.to_lowercase());
    let (number, unit) = text.split_at(text.find(|it| !matches!(it, '0'..='9' | '.')).unwrap_or(text.len()));
    let unit = if unit.is_empty() { &default_unit } else { unit.trim() };
    let (letter, suffix) = unit.split_at(unit.ceil_char_boundary(1));
    let (base, power): (i128, _) = match ("bkmgtpezy".find(letter), suffix) {
        (Some(power @ 1..), "b") if metric.flag(false)? => (1000, power),
        (Some(power), "") | (Some(power @ 1..), "b" | "ib") => (1024, power),
        _ => return Ok(Obj::Int(0)),
    };
    match to_number(number.into())? {
        Obj::Str(_) => Ok(Obj::Int(0)),
        number => int(number.operate(Operator::Multiply, &base.pow(power as u32).into())?, Args::default()),
    }
}

pub fn to_number(value: Obj) -> Result<Obj> {
    let Some(text) = value.as_str() else { return whole_part(value.float()?).map(Obj::from) };
    Ok(parse_int(text, 10).map(Obj::from).or_else(|| to_float(&value).map(Obj::from)).unwrap_or(value))
}

pub fn abs(number: Obj) -> Result<Obj> {
    number.operate(Operator::Multiply, &Obj::Int(if number.float()?.is_sign_negative() { -1 } else { 1 }))
}

fn round(value: Obj, args: Args) -> Result<Obj> {
    let [precision, method] = args.bind(["precision", "method"])?;
    let (number, precision) = (value.float()?, precision.int(0)?.clamp(-300, 300) as i32);
    let scale = 10_f64.powi(precision);
    Ok(Obj::Float(match &*method.str("common")? {
        // Adding zero turns a negative zero into the plain one that Python's integer would give.
        "ceil" => (number * scale).ceil() / scale + 0.0,
        "floor" => (number * scale).floor() / scale + 0.0,
        "common" if precision < 0 => {
            let unit = 10_f64.powi(-precision);
            let rounded = (number / unit).round_ties_even() * unit;
            return if value.as_int().is_some() {
                whole_part(rounded).map(Obj::from)
            } else {
                Ok(rounded.into())
            };
        }
        "common" if let Some(whole) = value.as_int() => return Ok(whole.into()),
        // Printing rounds the exact value, as Python does; scaling it first would not.
        "common" => format!("{number:.*}", precision as usize).parse().unwrap_or(number),
        _ => bail!("the method must be 'common', 'ceil' or 'floor'"),
    }))
}

fn to_bool(value: Obj) -> Result<Obj> {
    Ok(Obj::Bool(match value.defined()? {
        Obj::Str(text) | Obj::Markup(text) => matches!(&*text.to_lowercase(), "yes" | "1" | "true"),
        Obj::Dict(_) | Obj::View(..) => value.truth()?,
        other => other.as_int().is_some_and(|it| it > 0) || other.as_list().is_some_and(|it| it.len() > 0),
    }))
}

fn file_size(value: Obj, args: Args) -> Result<Obj> {
    let bytes = to_float(&value).ok_or_else(|| value.is_not("a number"))?;
    let binary = args.optional("binary")?.flag(false)?;
    let (base, letters, unit) = if binary { (1024_f64, "KMGTPEZY", "iB") } else { (1000.0, "kMGTPEZY", "B") };
    let power = (0..8).find(|power| bytes < base.powi(power + 1)).unwrap_or(8);
    Ok(Obj::from(match power as usize {
        0 if bytes == 1.0 => "1 Byte".into(),
        0 => format!("{} Bytes", bytes as i128),
        place => format!("{:.1} {}{unit}", bytes / base.powi(power), &letters[place - 1..place]),
    }))
}
