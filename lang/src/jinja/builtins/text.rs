//! Filters on text: Jinja's, and Salt's for regular expressions and the shell.

use std::sync::Arc;

use super::args::Arg;
use super::prelude::*;
use super::strings::{self, Side};
use crate::jinja::object::percent_format;
use crate::pattern::{self, Regex};

pub const FILTERS: Table = &[
    ("string", Plain(|value| if value.as_str().is_some() { Ok(value) } else { Ok((*value.text()?).into()) })),
    ("lower", Text(|text| text.to_lowercase().into())),
    ("upper", Text(|text| text.to_uppercase().into())),
    ("capitalize", Text(|text| strings::capitalize(text).into())),
    ("title", Text(title)),
    ("trim", With(|text, args| strings::strip(&text.text()?, args, Side::Both))),
    ("replace", With(|text, args| strings::replace(&text.text()?, args, Obj::text))),
    ("center", With(|text, args| strings::justify(&text.text()?, args, Side::Both))),
    ("format", With(format)),
    ("indent", With(indent)),
    ("truncate", With(truncate)),
    ("wordcount", Text(|text| text.split(|it| !is_word(it)).filter(|it| !it.is_empty()).count().into())),
    ("quote", Plain(quote)),
    ("contains_whitespace", Plain(|text| Ok(text.str()?.contains(strings::is_space).into()))),
    ("to_snake_case", Plain(snake_case)),
    ("to_camelcase", With(camel_case)),
    (
        "to_bytes",
        With(|text, args| if let Obj::Bytes(_) = text { Ok(text) } else { strings::encode(text, args) }),
    ),
    ("check_whitelist_blacklist", Full(is_allowed)),
    ("skip", Plain(|_| Ok("".into()))),
    ("regex_escape", Plain(|text| Ok(pattern::escape(text.str()?).into()))),
    ("regex_search", Full(|engine, text, args| groups(engine, text, args, Side::Both))),
    ("regex_match", Full(|engine, text, args| groups(engine, text, args, Side::Left))),
    ("regex_replace", Full(regex_replace)),
];

pub fn is_word(letter: char) -> bool {
    letter == '_' || letter.is_alphanumeric()
}

/// Unlike the method, this starts no word after an apostrophe or a digit.
fn title(text: &str) -> Obj {
    let words = text.split_inclusive(|letter: char| letter.is_whitespace() || "-({[<".contains(letter));
    words.map(strings::capitalize).collect::<String>().into()
}

fn format(template: Obj, args: Args) -> Result<Obj> {
    let operand = match (args.positional.is_empty(), args.keywords.is_empty()) {
        (_, true) => Obj::tuple(args.positional),
        (true, false) => Dict::from_iter(args.keywords).into(),
        (false, false) => bail!("the arguments must be all positional or all keywords"),
    };
    percent_format(&template.text()?, &operand).map(Obj::from)
}

fn indent(value: Obj, args: Args) -> Result<Obj> {
    let [width, first, blank] = args.bind(["width", "first", "blank"])?;
    let margin = match width.or(4_usize) {
        text @ (Obj::Str(_) | Obj::Markup(_)) => text,
        width => Obj::from(" ").operate(Operator::Multiply, &width.int()?.into())?,
    };
    let (first, blank, mut out) = (first.flag(false)?, blank.flag(false)?, String::new());
    for (index, line) in strings::lines(&[value.str()?, "\n"].concat(), false).enumerate() {
        let indented = if index == 0 { first } else { blank || !line.is_empty() };
        out.extend([if index == 0 { "" } else { "\n" }, if indented { margin.str()? } else { "" }, line]);
        limits::text(out.len())?;
    }
    Ok(if let Obj::Markup(_) = value { Obj::Markup(out.into()) } else { out.into() })
}

fn truncate(text: Obj, args: Args) -> Result<Obj> {
    let [length, cut_words, end, leeway] = args.bind(["length", "killwords", "end", "leeway"])?;
    let (length, end) = (length.size(255)?, end.str("...")?);
    let room =
        length.checked_sub(end.chars().count()).context("the length is less than that of the ending")?;
    if text.len()? <= length.saturating_add(leeway.size(5)?) {
        return Ok(text);
    }
    let head: String = text.str()?.chars().take(room).collect();
    let whole_words = head.rsplit_once(' ').map_or(&*head, |(words, _)| words);
    Ok([if cut_words.flag(false)? { &head } else { whole_words }, &end].concat().into())
}

fn snake_case(text: Obj) -> Result<Obj> {
    let letters: Vec<char> = text.str()?.chars().collect();
    let lower = |place: usize| letters.get(place).is_some_and(|it| it.is_lowercase());
    let mut out = String::new();
    for (place, letter) in letters.iter().enumerate() {
        let starts_word = place > 0 && letter.is_uppercase() && (lower(place - 1) || lower(place + 1));
        out.extend(starts_word.then_some('_').into_iter().chain(letter.to_lowercase()));
    }
    Ok(out.into())
}

fn camel_case(text: Obj, args: Args) -> Result<Obj> {
    let mut words = text.str()?.split('_');
    let kept = if args.optional("uppercamel")?.flag(false)? { None } else { words.next().map(str::to_owned) };
    Ok(kept.into_iter().chain(words.map(strings::capitalize)).collect::<String>().into())
}

/// Each entry of either list is tried as a glob and as a regular expression.
fn is_allowed(engine: &Engine, value: Obj, args: Args) -> Result<Obj> {
    let [allowed, barred] = args.bind(["whitelist", "blacklist"])?;
    let text = value.str()?;
    let fits = |entry: &str| {
        let whole = || engine.cache.regex(&format!(r"\A{entry}\Z"), "").ok()?.at_start(text).ok()?;
        pattern::glob(entry, text) || whole().is_some()
    };
    let listed = |list: Arg, if_empty| match list.or(()) {
        empty if !empty.truth()? => Ok(if_empty),
        Obj::Str(entry) => Ok(fits(&entry)),
        entries => entries.items().map(|entries| entries.iter().filter_map(Obj::as_str).any(fits)),
    };
    Ok((listed(allowed, true)? && !listed(barred, false)?).into())
}

/// Python's `shlex.quote`.
fn quote(value: Obj) -> Result<Obj> {
    let text = if value.truth()? { value.str()? } else { "" };
    let safe =
        !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "_@%+=:,./-".contains(it));
    Ok(if safe { text.into() } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)).into() })
}

pub fn regex(engine: &Engine, [pattern, ignore_case, multiline]: [Arg; 3]) -> Result<Arc<Regex>> {
    let flags =
        [if ignore_case.flag(false)? { "i" } else { "" }, if multiline.flag(false)? { "m" } else { "" }];
    engine.cache.regex(pattern.needed()?.str()?, &flags.concat())
}

/// The groups of a match, or the whole of it if the pattern has none.
fn groups(engine: &Engine, text: Obj, args: Args, anchor: Side) -> Result<Obj> {
    let (regex, text) = (regex(engine, args.bind(["rgx", "ignorecase", "multiline"])?)?, text.str()?);
    let found = if anchor == Side::Left { regex.at_start(text)? } else { regex.search(text)? };
    let Some(groups) = found.map(|found| found.groups) else { return Ok(Obj::None) };
    Ok(Obj::tuple(groups[usize::from(groups.len() > 1)..].iter().map(|&it| it.into()).collect::<Vec<_>>()))
}

fn regex_replace(engine: &Engine, text: Obj, args: Args) -> Result<Obj> {
    let [pattern, template, ignore_case, multiline] = args.bind(["rgx", "val", "ignorecase", "multiline"])?;
    let (regex, template, text) =
        (regex(engine, [pattern, ignore_case, multiline])?, template.needed()?, text.str()?);
    let (mut out, mut copied) = (String::new(), 0);
    for found in regex.all(text)? {
        out.extend([&text[copied..found.span.start], &regex.expand(&found, template.str()?)?]);
        copied = found.span.end;
        limits::text(out.len())?;
    }
    Obj::checked_text(out + &text[copied..])
}
