//! Python's two ways of formatting: the `%` operator and `str.format`.

use std::fmt::Write;

use super::{Key, Obj};
use crate::bail;
use crate::error::{Context, Result};
use crate::jinja::builtins::Args;
use crate::jinja::eval::Engine;
use crate::jinja::limits;
use crate::value::float_repr;

/// How to lay out one value.
#[derive(Default)]
struct Spec {
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    alternate: bool,
    zero: bool,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
    kind: Option<char>,
}

/// The unread part of a format string.
struct Cursor<'t>(&'t str);

impl<'t> Cursor<'t> {
    fn one_of(&mut self, letters: &str) -> Option<char> {
        self.0.starts_with(|letter| letters.contains(letter)).then(|| self.letter())?
    }

    fn letter(&mut self) -> Option<char> {
        let letter = self.0.chars().next()?;
        self.0 = &self.0[letter.len_utf8()..];
        Some(letter)
    }

    fn until(&mut self, stop: impl FnMut(char) -> bool) -> &'t str {
        let (taken, rest) = self.0.split_at(self.0.find(stop).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn number(&mut self) -> usize {
        match self.until(|letter| !letter.is_ascii_digit()) {
            "" => 0,
            digits => digits.parse().unwrap_or(usize::MAX),
        }
    }
}

pub fn percent_format(template: &str, operand: &Obj) -> Result<String> {
    let mut values = match operand {
        Obj::Seq(seq) if seq.is_tuple() => operand.items()?.into_iter(),
        single => vec![single.clone()].into_iter(),
    };
    let mut next = || values.next().context("the format string needs more values than it was given");
    let (mut out, mut cursor) = (String::new(), Cursor(template));
    loop {
        out.push_str(cursor.until(|letter| letter == '%'));
        if cursor.letter().is_none() {
            break;
        }
        let name = cursor.one_of("(").map(|_| (cursor.until(|letter| letter == ')'), cursor.letter()).0);
        let mut spec = percent_spec(&mut cursor, &mut next)?;
        let kind = spec.kind.context("the format string ends within a '%'")?;
        let value = match (kind, name) {
            ('%', _) => "%".into(),
            (_, Some(name)) => {
                operand.dict()?.get(&Key::from(name)).with_context(|| format!("no key '{name}'"))?
            }
            _ => next()?,
        };
        let value = match kind {
            '%' => value,
            'c' if value.as_str().is_some() => value,
            kind @ ('s' | 'r' | 'a') => converted(&value, kind)?,
            'd' | 'i' | 'u' => {
                spec.kind = Some('d');
                Obj::Int(value.as_int().map_or_else(|| value.float().map(|it| it as i128), Ok)?)
            }
            kind if "xXoceEfFgG".contains(kind) => value.float().map(|_| value)?,
            kind => bail!("'%{kind}' is no format"),
        };
        if value.as_str().is_some() {
            (spec.kind, spec.sign, spec.zero) = (None, None, false);
        }
        spec.align = spec.align.or((!spec.zero).then_some('>'));
        out.push_str(&spec.apply(&value)?);
        limits::text(out.len())?;
    }
    if next().is_ok() && !matches!(operand, Obj::Dict(_)) && operand.as_list().is_none() {
        bail!("the format string was given more values than it uses");
    }
    Ok(out)
}

fn percent_spec(cursor: &mut Cursor, next: &mut impl FnMut() -> Result<Obj>) -> Result<Spec> {
    let flags = cursor.until(|letter| !"-+ #0".contains(letter));
    let mut amount = |cursor: &mut Cursor| match cursor.one_of("*") {
        Some(_) => next()?.int(),
        None => Ok(cursor.number() as i128),
    };
    let width = amount(cursor)?;
    let precision = cursor.one_of(".").map(|_| amount(cursor)).transpose()?;
    let left = flags.contains('-') || width < 0;
    cursor.one_of("hlL");
    Ok(Spec {
        align: left.then_some('<'),
        sign: ['+', ' '].into_iter().find(|&sign| flags.contains(sign)),
        alternate: flags.contains('#'),
        zero: flags.contains('0') && !left,
        width: width.unsigned_abs().try_into().unwrap_or(usize::MAX),
        precision: precision.map(|digits| digits.max(0).try_into().unwrap_or(usize::MAX)),
        kind: cursor.letter(),
        ..Spec::default()
    })
}

/// Python's `str`, `repr` or `ascii`.
fn converted(value: &Obj, conversion: char) -> Result<Obj> {
    Ok(match conversion {
        's' => (*value.text()?).into(),
        'r' => value.repr()?.into(),
        'a' => {
            let mut out = String::new();
            for letter in value.repr()?.chars() {
                let _ = match u32::from(letter) {
                    ..0x80 => out.write_char(letter),
                    code @ ..0x100 => write!(out, "\\x{code:02x}"),
                    code @ ..0x10000 => write!(out, "\\u{code:04x}"),
                    code => write!(out, "\\U{code:08x}"),
                };
            }
            out.into()
        }
        _ => bail!("'!{conversion}' is no conversion"),
    })
}

pub fn brace_format(engine: &Engine, template: &str, args: &Args) -> Result<String> {
    Fields { engine, args, automatic: 0 }.fill(template, false)
}

struct Fields<'a> {
    engine: &'a Engine<'a>,
    args: &'a Args,
    /// The argument that the next `{}` takes.
    automatic: usize,
}

impl Fields<'_> {
    fn fill(&mut self, template: &str, within_field: bool) -> Result<String> {
        let (mut out, mut cursor) = (String::new(), Cursor(template));
        loop {
            out.push_str(cursor.until(|letter| matches!(letter, '{' | '}')));
            match cursor.letter() {
                None => return Ok(out),
                Some('{') if cursor.one_of("{").is_some() => out.push('{'),
                Some('}') if cursor.one_of("}").is_some() => out.push('}'),
                Some('}') => bail!("the format string has a '}}' that closes nothing"),
                Some(_) => {
                    let mut open = 1;
                    let field = cursor.until(|letter| {
                        open += i32::from(letter == '{') - i32::from(letter == '}');
                        open == 0
                    });
                    cursor.letter().context("the format string has a '{' that is never closed")?;
                    if within_field && field.contains('{') {
                        bail!("the fields of the format string nest too deeply");
                    }
                    out.push_str(&self.field(Cursor(field))?);
                }
            }
            limits::text(out.len())?;
        }
    }

    fn field(&mut self, mut cursor: Cursor) -> Result<String> {
        let ends_name = |letter| ".[!:".contains(letter);
        let name = cursor.until(ends_name);
        self.automatic += usize::from(name.is_empty());
        let found = match if name.is_empty() { Ok(self.automatic - 1) } else { name.parse() } {
            Ok(index) => self.args.positional.get(index),
            Err(_) => self.args.keywords.iter().find(|(key, _)| **key == *name).map(|(_, value)| value),
        };
        let mut value = found.with_context(|| format!("there is no argument for '{{{name}}}'"))?.clone();
        while let Some(mark) = cursor.one_of(".[") {
            value = if mark == '.' {
                self.engine.attribute(&value, &cursor.until(ends_name).into())?
            } else {
                let key = (cursor.until(|letter| letter == ']'), cursor.letter()).0;
                self.engine.item(&value, &key.parse::<usize>().map_or_else(|_| key.into(), Obj::from))?
            };
        }
        if cursor.one_of("!").is_some() {
            value = converted(&value, cursor.letter().unwrap_or(' '))?;
        }
        cursor.one_of(":");
        match &*self.fill(cursor.0, true)? {
            "" => Ok(value.text()?.into_owned()),
            spec => Spec::parse(spec)?.apply(&value),
        }
    }
}

impl Spec {
    fn parse(text: &str) -> Result<Self> {
        let mut cursor = Cursor(text);
        let spec = Self {
            fill: text.chars().nth(1).filter(|&it| "<>=^".contains(it)).and_then(|_| cursor.letter()),
            align: cursor.one_of("<>=^"),
            sign: cursor.one_of("+- ").filter(|&sign| sign != '-'),
            alternate: cursor.one_of("#").is_some(),
            zero: cursor.one_of("0").is_some(),
            width: cursor.number(),
            grouping: cursor.one_of(",_"),
            precision: cursor.one_of(".").map(|_| cursor.number()),
            kind: cursor.letter(),
        };
        cursor.0.is_empty().then_some(spec).with_context(|| format!("'{text}' is no format"))
    }

    fn apply(&self, value: &Obj) -> Result<String> {
        limits::text(self.width)?;
        if let (Some(text), None | Some('s')) = (value.as_str(), self.kind) {
            return Ok(self.pad(
                "",
                &text.chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>(),
                '<',
            ));
        }
        if self.precision.is_some_and(|digits| digits > 1000) {
            bail!("the precision is more than the limit of 1000 digits");
        }
        let number = value.float()?;
        let (prefix, digits) = match (value.as_int(), self.kind) {
            (Some(whole), None | Some('d' | 'n' | 'x' | 'X' | 'o' | 'b' | 'c')) => self.integer(whole)?,
            (_, None | Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'n' | '%')) => ("", self.float(number.abs())),
            (_, Some(kind)) => bail!("the format '{kind}' does not apply to {}", value.kind()),
        };
        let sign = if number.is_sign_negative() && !number.is_nan() { Some('-') } else { self.sign };
        let lead: String = sign.into_iter().chain(prefix.chars().filter(|_| self.alternate)).collect();
        let digits = if matches!(self.kind, Some('E' | 'F' | 'G')) { digits.to_uppercase() } else { digits };
        let digits = self.grouped(digits, !prefix.is_empty(), lead.len());
        Ok(self.pad(&lead, &digits, if self.zero { '=' } else { '>' }))
    }

    fn integer(&self, number: i128) -> Result<(&'static str, String)> {
        let (size, least) = (number.unsigned_abs(), self.precision.unwrap_or(0));
        Ok(match self.kind {
            Some('x') => ("0x", format!("{size:0least$x}")),
            Some('X') => ("0X", format!("{size:0least$X}")),
            Some('o') => ("0o", format!("{size:0least$o}")),
            Some('b') => ("0b", format!("{size:0least$b}")),
            Some('c') => {
                ("", number.try_into().ok().and_then(char::from_u32).context("no such character")?.into())
            }
            _ => ("", format!("{size:0least$}")),
        })
    }

    fn float(&self, size: f64) -> String {
        let precision = self.precision.unwrap_or(6);
        let scientific = |decimals: usize| {
            let text = format!("{size:.decimals$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            (digits.to_owned(), exponent.parse::<i32>().unwrap_or_default())
        };
        let trimmed = |digits: String| match digits.contains('.') && !self.alternate {
            true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => digits,
        };
        match self.kind {
            _ if !size.is_finite() => float_repr(size),
            None if self.precision.is_none() => float_repr(size),
            Some('f' | 'F') => format!("{size:.precision$}"),
            Some('%') => format!("{:.precision$}%", size * 100.0),
            Some('e' | 'E') => {
                let (digits, exponent) = scientific(precision);
                format!("{digits}e{exponent:+03}")
            }
            general => {
                let decimals = precision.max(1) - 1;
                let (digits, exponent) = scientific(decimals);
                if !(-4..=decimals as i32 - i32::from(general.is_none())).contains(&exponent) {
                    return format!("{}e{exponent:+03}", trimmed(digits));
                }
                let fixed = trimmed(format!("{size:.*}", (decimals as i32 - exponent) as usize));
                if general.is_none() && !fixed.contains('.') { fixed + ".0" } else { fixed }
            }
        }
    }

    /// Puts in the thousands separators. Zeros that pad the number get them too.
    fn grouped(&self, digits: String, other_base: bool, lead: usize) -> String {
        let Some(separator) = self.grouping else { return digits };
        let end = digits.find(|it: char| !other_base && !it.is_ascii_digit()).unwrap_or(digits.len());
        let (whole, fraction) = digits.split_at(end);
        let least = if self.zero { self.width.saturating_sub(lead + fraction.len()) } else { 0 };
        let mut reversed = Vec::new();
        for (count, digit) in whole.chars().rev().chain(std::iter::repeat('0')).enumerate() {
            if count >= whole.len() && reversed.len() >= least {
                break;
            }
            reversed.extend((count > 0 && count % if other_base { 4 } else { 3 } == 0).then_some(separator));
            reversed.push(digit);
        }
        reversed.into_iter().rev().chain(fraction.chars()).collect()
    }

    fn pad(&self, lead: &str, body: &str, default_align: char) -> String {
        let missing = self.width.saturating_sub(lead.len() + body.chars().count());
        let fill = |count| self.fill.unwrap_or(if self.zero { '0' } else { ' ' }).to_string().repeat(count);
        match self.align.unwrap_or(default_align) {
            '<' => [lead, body, &fill(missing)].concat(),
            '^' => [&fill(missing / 2), lead, body, &fill(missing - missing / 2)].concat(),
            '=' => [lead, &fill(missing), body].concat(),
            _ => [&fill(missing), lead, body].concat(),
        }
    }
}
