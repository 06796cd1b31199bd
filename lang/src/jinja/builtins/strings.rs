//! The methods of Python's strings and bytes. Places and widths count characters.

use super::containers::clamped;
use super::prelude::*;
use crate::jinja::object::brace_format;

pub const METHODS: Table = &[
    ("split", With(|text, args| split(text.str()?, args, Side::Left))),
    ("format", Full(|engine, text, args| brace_format(engine, text.str()?, &args).map(Obj::from))),
    ("strip", With(|text, args| strip(text.str()?, args, Side::Both))),
    ("lstrip", With(|text, args| strip(text.str()?, args, Side::Left))),
    ("rstrip", With(|text, args| strip(text.str()?, args, Side::Right))),
    ("startswith", With(|text, args| has_affix(text.str()?, args, |text, it| text.starts_with(it)))),
    ("endswith", With(|text, args| has_affix(text.str()?, args, |text, it| text.ends_with(it)))),
    (
        "join",
        Pair(|glue, items| {
            join(glue.str()?, &items.items()?, |item, out| item.str().and_then(|_| item.write(out)))
        }),
    ),
    ("replace", With(|text, args| replace(text.str()?, args, |it| it.str().map(Into::into)))),
    ("lower", Text(|text| text.to_lowercase().into())),
    ("upper", Text(|text| text.to_uppercase().into())),
    ("casefold", Text(|text| text.to_uppercase().to_lowercase().into())),
    ("capitalize", Text(|text| capitalize(text).into())),
    ("title", Text(|text| title(text).into())),
    ("swapcase", Text(swap_case)),
    ("rsplit", With(|text, args| split(text.str()?, args, Side::Right))),
    (
        "splitlines",
        With(|text, args| Ok(lines(text.str()?, args.optional("keepends")?.flag(false)?).collect())),
    ),
    ("partition", Pair(|text, mark| partition(text.str()?, mark.str()?, Side::Left))),
    ("rpartition", Pair(|text, mark| partition(text.str()?, mark.str()?, Side::Right))),
    ("ljust", With(|text, args| justify(text.str()?, args, Side::Left))),
    ("rjust", With(|text, args| justify(text.str()?, args, Side::Right))),
    ("center", With(|text, args| justify(text.str()?, args, Side::Both))),
    ("zfill", With(zero_fill)),
    ("find", With(|text, args| Ok(find(text.str()?, args, Side::Left)?.map_or(Obj::Int(-1), Obj::from)))),
    ("rfind", With(|text, args| Ok(find(text.str()?, args, Side::Right)?.map_or(Obj::Int(-1), Obj::from)))),
    ("index", With(|text, args| find(text.str()?, args, Side::Left)?.map(Obj::from).context(ABSENT))),
    ("rindex", With(|text, args| find(text.str()?, args, Side::Right)?.map(Obj::from).context(ABSENT))),
    ("count", With(count)),
    ("removeprefix", Pair(|text, it| Ok(text.str()?.strip_prefix(it.str()?).unwrap_or(text.str()?).into()))),
    ("removesuffix", Pair(|text, it| Ok(text.str()?.strip_suffix(it.str()?).unwrap_or(text.str()?).into()))),
    ("expandtabs", With(expand_tabs)),
    ("format_map", Full(format_map)),
    ("maketrans", With(translation)),
    ("translate", Pair(translate)),
    ("encode", With(encode)),
    ("isdigit", Text(|text| all(text, is_digit))),
    ("isdecimal", Text(|text| all(text, |it| it.is_ascii_digit()))),
    ("isnumeric", Text(|text| all(text, char::is_numeric))),
    ("isalpha", Text(|text| all(text, char::is_alphabetic))),
    ("isalnum", Text(|text| all(text, char::is_alphanumeric))),
    ("isspace", Text(|text| all(text, is_space))),
    ("isascii", Text(|text| text.is_ascii().into())),
    ("islower", Text(|text| is_lower(text).into())),
    ("isupper", Text(|text| is_upper(text).into())),
    ("istitle", Text(|text| (text.contains(is_cased) && title(text) == text).into())),
    (
        "isprintable",
        Text(|text| (!text.contains(|it: char| it != ' ' && (it.is_control() || is_space(it)))).into()),
    ),
    ("isidentifier", Text(is_identifier)),
];

pub const BYTES_METHODS: Table =
    &[("decode", With(decode)), ("hex", Plain(|bytes| Ok(crate::digest::to_hex(bytes.bytes()?).into())))];

const ABSENT: &str = "the substring is not there";

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Left,
    Right,
    Both,
}

pub fn is_space(letter: char) -> bool {
    letter.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&letter)
}

fn is_digit(letter: char) -> bool {
    letter.is_ascii_digit() || "¹²³".contains(letter)
}

fn is_cased(letter: char) -> bool {
    letter.is_lowercase() || letter.is_uppercase()
}

pub fn is_lower(text: &str) -> bool {
    text.contains(char::is_lowercase) && !text.contains(char::is_uppercase)
}

pub fn is_upper(text: &str) -> bool {
    text.contains(char::is_uppercase) && !text.contains(char::is_lowercase)
}

fn all(text: &str, test: fn(char) -> bool) -> Obj {
    (!text.is_empty() && text.chars().all(test)).into()
}

fn is_identifier(text: &str) -> Obj {
    if text.starts_with(char::is_numeric) {
        false.into()
    } else {
        all(text, |it| it == '_' || it.is_alphanumeric())
    }
}

pub fn capitalize(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    first.to_uppercase() + &rest.to_lowercase()
}

fn title(text: &str) -> String {
    text.split_inclusive(|letter| !is_cased(letter)).map(capitalize).collect()
}

fn swap_case(text: &str) -> Obj {
    let swap = |it: char| {
        if it.is_lowercase() { it.to_uppercase().to_string() } else { it.to_lowercase().to_string() }
    };
    text.chars().map(swap).collect::<String>().into()
}

/// Python's `splitlines`, which knows more line breaks than `\n`.
pub fn lines(mut rest: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    let breaks = |it| matches!(it, '\n'..='\r' | '\u{1c}'..='\u{1e}' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        let end = rest.find(breaks).unwrap_or(rest.len());
        let next = if rest[end..].starts_with("\r\n") { end + 2 } else { rest.ceil_char_boundary(end + 1) };
        let line = &rest[..if keep_ends { next } else { end }];
        rest = &rest[next..];
        (next > 0).then_some(line)
    })
}

fn split(text: &str, args: Args, from: Side) -> Result<Obj> {
    let [separator, limit] = args.bind(["sep", "maxsplit"])?;
    // One part past the limit is enough to be refused.
    let (separator, most) = (separator.given(), limit.limit()?.min(limits::MAX_ITEMS) + 1);
    let mut parts: Vec<&str> = match (separator.as_ref().map(Obj::str).transpose()?, from) {
        (Some(""), _) => bail!("the separator is empty"),
        (Some(separator), Side::Left) => text.splitn(most, separator).collect(),
        (Some(separator), _) => text.rsplitn(most, separator).collect(),
        (None, _) => words(text, most, from),
    };
    limits::items(parts.len())?;
    if from == Side::Right {
        parts.reverse();
    }
    Ok(parts.into_iter().collect())
}

fn words(mut rest: &str, most: usize, from: Side) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        rest = trimmed(rest, from, is_space);
        let cut = match from {
            _ if words.len() + 1 == most => None,
            Side::Left => rest.split_once(is_space),
            _ => rest.rsplit_once(is_space).map(|(rest, word)| (word, rest)),
        };
        let Some((word, others)) = cut else {
            words.extend(Some(rest).filter(|last| !last.is_empty()));
            return words;
        };
        words.push(word);
        rest = others;
    }
}

fn trimmed(text: &str, side: Side, drop: impl Fn(char) -> bool) -> &str {
    match side {
        Side::Left => text.trim_start_matches(drop),
        Side::Right => text.trim_end_matches(drop),
        Side::Both => text.trim_matches(drop),
    }
}

pub fn strip(text: &str, args: Args, side: Side) -> Result<Obj> {
    let letters = args.optional("chars")?.given();
    let letters = letters.as_ref().map(Obj::str).transpose()?;
    Ok(trimmed(text, side, |it| letters.map_or(is_space(it), |letters| letters.contains(it))).into())
}

pub fn join(glue: &str, items: &[Obj], write: impl Fn(&Obj, &mut String) -> Result<()>) -> Result<Obj> {
    let mut out = String::new();
    for (index, item) in items.iter().enumerate() {
        out.push_str(if index == 0 { "" } else { glue });
        write(item, &mut out)?;
    }
    Obj::checked_text(out)
}

/// `read` gives an argument's text: the filter takes any value, and the method only strings.
pub fn replace(text: &str, args: Args, read: fn(&Obj) -> Result<std::borrow::Cow<'_, str>>) -> Result<Obj> {
    let [old, new, count] = args.bind(["old", "new", "count"])?;
    let (old, new, count) = (old.needed()?, new.needed()?, count.limit()?);
    let (old, new) = (read(&old)?, read(&new)?);
    let found = text.matches(&*old).take(count).count();
    limits::text(found.saturating_mul(new.len()).saturating_add(text.len() - found * old.len()))?;
    Ok(text.replacen(&*old, &new, count).into())
}

fn partition(text: &str, mark: &str, from: Side) -> Result<Obj> {
    let parts = match from {
        _ if mark.is_empty() => bail!("the separator is empty"),
        Side::Left => text.split_once(mark).map_or([text, "", ""], |(head, tail)| [head, mark, tail]),
        _ => text.rsplit_once(mark).map_or(["", "", text], |(head, tail)| [head, mark, tail]),
    };
    Ok(Obj::tuple(parts.map(Obj::from)))
}

pub fn justify(text: &str, args: Args, side: Side) -> Result<Obj> {
    let [width, fill] = args.bind(["width", "fillchar"])?;
    let (width, fill) = (width.size(80)?, fill.str(" ")?);
    if fill.chars().count() != 1 {
        bail!("the filling must be one character");
    }
    limits::text(width)?;
    let missing = width.saturating_sub(text.chars().count());
    let before = match side {
        Side::Left => 0,
        Side::Right => missing,
        // Python puts an odd one on the left only if the width is odd too.
        Side::Both => missing / 2 + (missing & width & 1),
    };
    Ok([&fill.repeat(before), text, &fill.repeat(missing - before)].concat().into())
}

fn zero_fill(text: Obj, args: Args) -> Result<Obj> {
    let (text, width) = (text.str()?, args.optional("width")?.size(0)?);
    limits::text(width)?;
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    Ok([sign, &"0".repeat(width.saturating_sub(text.chars().count())), digits].concat().into())
}

/// What is sought, the part of the text to search, and how many characters come before that part.
fn window(text: &str, args: Args) -> Result<(Obj, Option<&str>, usize)> {
    let [sought, start, end] = args.bind(["sub", "start", "end"])?;
    let (length, start) = (text.chars().count(), start.int(0)?);
    let byte = |place| text.char_indices().nth(clamped(place, length)).map_or(text.len(), |(byte, _)| byte);
    let part = text.get(byte(start)..byte(end.int(i128::MAX)?)).filter(|_| start <= length as i128);
    Ok((sought.needed()?, part, clamped(start, length)))
}

fn has_affix(text: &str, args: Args, has: fn(&str, &str) -> bool) -> Result<Obj> {
    let (affix, part, _) = window(text, args)?;
    let affixes =
        if matches!(&affix, Obj::Seq(seq) if seq.is_tuple()) { affix.items()? } else { vec![affix] };
    let affixes = affixes.iter().map(Obj::str).collect::<Result<Vec<_>>>()?;
    Ok(part.is_some_and(|part| affixes.iter().any(|affix| has(part, affix))).into())
}

fn find(text: &str, args: Args, from: Side) -> Result<Option<usize>> {
    let (sought, Some(part), skipped) = window(text, args)? else { return Ok(None) };
    let found = if from == Side::Left { part.find(sought.str()?) } else { part.rfind(sought.str()?) };
    Ok(found.map(|byte| skipped + part[..byte].chars().count()))
}

fn count(text: Obj, args: Args) -> Result<Obj> {
    let (sought, Some(part), _) = window(text.str()?, args)? else { return Ok(Obj::Int(0)) };
    Ok(part.matches(sought.str()?).count().into())
}

fn expand_tabs(text: Obj, args: Args) -> Result<Obj> {
    let size = args.optional("tabsize")?.size(8)?;
    let (mut out, mut column) = (String::new(), 0_usize);
    for letter in text.str()?.chars() {
        let (letter, times) = if letter == '\t' { (' ', size - column % size.max(1)) } else { (letter, 1) };
        limits::text(out.len().saturating_add(times))?;
        out.extend(std::iter::repeat_n(letter, times));
        column = if matches!(letter, '\n' | '\r') { 0 } else { column + times };
    }
    Ok(out.into())
}

fn format_map(engine: &Engine, text: Obj, args: Args) -> Result<Obj> {
    let mut fields = Args::default();
    fields.add_keywords(&args.single()?)?;
    brace_format(engine, text.str()?, &fields).map(Obj::from)
}

fn translation(_: Obj, args: Args) -> Result<Obj> {
    let [from, to, dropped] = args.bind(["x", "y", "z"])?;
    let code = |letter: &Obj| {
        letter.as_str().and_then(|it| it.chars().next()).map_or(letter.clone(), |it| (it as usize).into())
    };
    let mut pairs = match (from.needed()?, to.given()) {
        (table, None) => table.dict()?.pairs(),
        (from, Some(to)) if from.len()? != to.len()? => bail!("the two strings differ in length"),
        (from, Some(to)) => from.items()?.into_iter().zip(to.items()?.iter().map(code)).collect(),
    };
    pairs.extend(dropped.or("").items()?.into_iter().map(|letter| (letter, Obj::None)));
    pairs
        .into_iter()
        .map(|(from, to)| Ok((Key::new(code(&from))?, to)))
        .collect::<Result<Dict>>()
        .map(Obj::from)
}

fn translate(text: Obj, table: Obj) -> Result<Obj> {
    let mut out = String::new();
    for letter in text.str()?.chars() {
        match table.index(&(letter as usize).into())? {
            None => out.push(letter),
            Some(Obj::None) => {}
            Some(Obj::Int(code)) => {
                out.push(code.try_into().ok().and_then(char::from_u32).context("no such character")?)
            }
            Some(text) => text.write(&mut out)?,
        }
    }
    Ok(out.into())
}

/// The highest character of a one-byte encoding, or nothing for UTF-8; and what stands in for a misfit, or
/// nothing if that is an error.
fn codec(args: Args, stand_in: &'static str) -> Result<(Option<char>, Option<&'static str>)> {
    let [encoding, errors] = args.bind(["encoding", "errors"])?;
    let highest = match &*encoding.str("utf8")?.to_lowercase().replace(['-', '_'], "") {
        "utf8" => None,
        "ascii" | "usascii" => Some('\u{7f}'),
        "latin1" | "iso88591" => Some('\u{ff}'),
        other => bail!("saltern does not support the encoding '{other}' in templates"),
    };
    match &*errors.str("strict")? {
        "strict" => Ok((highest, None)),
        "ignore" => Ok((highest, Some(""))),
        "replace" => Ok((highest, Some(stand_in))),
        other => bail!("saltern does not support errors='{other}'"),
    }
}

pub fn encode(text: Obj, args: Args) -> Result<Obj> {
    let (Some(highest), stand_in) = codec(args, "?")? else { return Ok(Obj::Bytes(text.bytes()?.into())) };
    let mut bytes = Vec::new();
    for letter in text.str()?.chars() {
        match letter <= highest {
            true => bytes.push(letter as u8),
            false => {
                bytes.extend(stand_in.with_context(|| format!("the encoding has no {letter:?}"))?.bytes())
            }
        }
    }
    Ok(Obj::Bytes(bytes.into()))
}

fn decode(bytes: Obj, args: Args) -> Result<Obj> {
    let (highest, stand_in) = codec(args, "\u{fffd}")?;
    let misfit = || stand_in.context("the bytes are not valid in that encoding");
    let mut text = String::new();
    match highest {
        Some(highest) => {
            for letter in bytes.bytes()?.iter().map(|&byte| char::from(byte)) {
                if letter <= highest { text.push(letter) } else { text.push_str(misfit()?) }
            }
        }
        None => {
            for chunk in bytes.bytes()?.utf8_chunks() {
                text.extend([chunk.valid(), if chunk.invalid().is_empty() { "" } else { misfit()? }]);
            }
        }
    }
    Ok(text.into())
}
